"""Turn recursion over trees, and over graphs with few paths, into a formula like any other."""

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.formulas.formula import OR, Formula
from asp_explain.formulas.ragged import distinct, gather

_MOST_PATHS = 100  # Past this, diagrams and clingo do better on the graph than on a list of paths.


def untangle(formula: Formula, roots: Nodes) -> tuple[Formula, Nodes]:
    """The same formula and roots, renumbered.

    Nodes that rest on no cycle and on few paths come first, each after its inputs. The others
    keep their order.
    """
    if not formula.recursive.any():
        return formula, roots
    fans, readers, _ = formula.fans()
    waiting, paths = np.diff(formula.starts), (formula.kinds != OR).astype(float)
    levels = [np.flatnonzero(waiting == 0)]
    while len(levels[-1]):
        spans, read = gather(fans, levels[-1])
        reading, brought = readers[read], np.repeat(paths[levels[-1]], np.diff(spans))
        is_or = formula.kinds[reading] == OR
        np.subtract.at(waiting, reading, 1)
        np.add.at(paths, reading[is_or], brought[is_or])
        with np.errstate(all="ignore"):
            np.multiply.at(paths, reading[~is_or], brought[~is_or])
        few = (paths[reading] <= _MOST_PATHS) | ~formula.recursive[reading]
        levels.append(distinct(reading[few & (waiting[reading] == 0)]))
    first = np.concatenate(levels)
    nodes = np.append(first, np.delete(np.arange(len(formula)), first))
    return formula.renumbered(nodes, roots)
