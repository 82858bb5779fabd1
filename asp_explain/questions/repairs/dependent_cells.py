"""Among equally small cell repairs, the one that blanks the dependent cells."""

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.formulas.partitions import dense, totals
from asp_explain.relational.constraints.conflicts import DENIED, PROTECTED, Conflicts


def blank_dependent_cells(conflicts: Conflicts, blanked: Rows) -> Rows:
    """Blank `maker` in place of `model`, wherever `model -> maker` is all that keeps it out."""
    gone = np.isin(conflicts.player, blanked)
    stands = conflicts.per_claim(gone) == 0
    may_return = (conflicts.side >= 0) & (
        totals(dense(conflicts.group, conflicts.side), stands) > 0
    )
    heads, sizes = conflicts.heads, conflicts.claim_sizes[conflicts.heads]
    substitute = np.repeat(conflicts.player[heads + sizes - 1], sizes)  # The claim's last cell.
    # Other rows may rely on a cell that an inclusion or the user's rules read.
    relied_on = conflicts.player[(conflicts.side < DENIED) | (conflicts.weight == PROTECTED)]
    fits = (conflicts.side >= 0) & ~np.isin(substitute, relied_on)

    kept_out = gone & ~may_return
    cells, cell = np.unique(conflicts.player[kept_out], return_inverse=True)
    chosen = np.zeros(len(cells), dtype=np.int64)
    chosen[cell] = substitute[kept_out]
    objections = np.bincount(cell, ~fits[kept_out] | (substitute[kept_out] != chosen[cell]))
    swapped = objections == 0
    return np.union1d(np.setdiff1d(blanked, cells[swapped]), chosen[swapped])
