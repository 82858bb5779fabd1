"""How results show the conflicts behind their findings."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from asp_explain.arrays import Bools, Rows
from asp_explain.formulas.partitions import dense, totals
from asp_explain.relational.constraints.conflicts import KNOWN, NEEDS, OFFERS, Conflicts
from asp_explain.relational.constraints.kinds import Constraints, Stated
from asp_explain.relational.constraints.players import Name, Players
from asp_explain.relational.constraints.values import cell_texts
from asp_explain.report.view import Hypergraph

S_REPAIR = "A consistent subset of the rows to which no deleted rows can return."
C_REPAIR = "A consistent subset of the rows that deletes the fewest, or the least weight."

_EDGES = 3  # Drawn for each row.
_GROUPS = 50  # Searched for them.


def label_and_position(label: str, name: Name) -> list[str]:
    """Two cells of a table. A label that ends with the position need not repeat it."""
    return [label.removesuffix(f" (row {name[1]})"), str(name[1])]


def hypergraph(
    conflicts: Conflicts, players: Players, shown: Rows, marked: Rows, marked_as: str
) -> list[Hypergraph]:
    """A few of the conflicts of each shown player."""
    edges: dict[tuple[int, ...], None] = {}
    conflicts = conflicts[conflicts.side != KNOWN]
    spared = conflicts.per_claim(np.isin(conflicts.player, marked)) == 0
    for player in shown.tolist():
        near = np.isin(conflicts.group, conflicts.group[conflicts.player == player][:_GROUPS])
        edges |= dict.fromkeys(islice(_edges(conflicts[near], spared[near], player), _EDGES))
    rows = np.array(sorted({player for edge in edges for player in edge}), dtype=np.int64)
    labels = dict(zip(rows.tolist(), players.labels(rows), strict=True))
    deleted = frozenset(np.intersect1d(rows, marked).tolist())
    return [Hypergraph("Conflicts", labels, list(edges), deleted, marked_as)] if edges else []


def _edges(near: Conflicts, spared: Bools, player: int) -> Iterator[tuple[int, ...]]:
    """The player's conflicts. Those with unmarked players come first: they show why it goes."""
    own = near.per_claim(near.player == player) > 0
    is_whole_group = totals(dense(near.group), ~own) == 0
    on_own_side = totals(dense(near.group, near.side), own) > 0
    is_rival = ~own & (~on_own_side | near.is_ruled)
    heads = near.heads[(is_whole_group | is_rival)[near.heads]]
    for head in heads[np.argsort(~spared[heads], kind="stable")]:
        together = (near.claim == near.claim[head]) | (own & (near.group == near.group[head]))
        yield tuple(np.unique(near.player[together]).tolist())


def row_evidence(constraints: Constraints, stated: Stated, name: Name) -> str:
    """A row by its values in the constraint's columns."""
    table, row = name[:2]
    [text] = cell_texts(constraints.catalog, table, [row], constraints.columns_of(stated, table))
    return text


def rival_evidence(constraints: Constraints, stated: Stated, rivals: Sequence[Name]) -> str:
    """The other rows of a violation, as in `towns row 3: zip=10115 city=Berlin`."""
    described = []
    for table, row in dict.fromkeys(name[:2] for name in rivals):
        values = row_evidence(constraints, stated, (table, row))
        described.append(f"{table} row {row}: {values}" if values else f"{table} row {row}")
    return "; ".join(described)


def rivals_of(conflicts: Conflicts, constraint: int, player: int, deleted: Rows) -> Rows:
    """The other players of one violation of a constraint, kept ones if there are such."""
    own = (conflicts.player == player) & (conflicts.constraint == constraint)
    near = conflicts[np.isin(conflicts.group, conflicts.group[own & ~conflicts.is_ruled][:_GROUPS])]
    # What a child lacks is no row, and other children are no rivals.
    if (near.side == NEEDS).any():
        near = near[(near.side == OFFERS) | (near.player == player)]
    others_gone = np.isin(near.player, deleted) & (near.player != player)
    edge = next(_edges(near, near.per_claim(others_gone) == 0, player), ()) if len(near) else ()
    return np.array([other for other in edge if other != player], dtype=np.int64)
