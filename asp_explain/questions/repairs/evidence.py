"""How results show the conflicts behind their findings."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from asp_explain.arrays import Bools, Rows
from asp_explain.relational.constraints.conflicts import RULED, Conflicts, dense, totals
from asp_explain.relational.constraints.players import Players
from asp_explain.report.view import Hypergraph

S_REPAIR = "A consistent subset of the rows to which no deleted rows can return."
C_REPAIR = "A consistent subset of the rows that deletes the fewest, or the least weight."

_EDGES = 3  # Drawn for each row.
_GROUPS = 50  # Searched for them.


def hypergraph(
    conflicts: Conflicts, players: Players, shown: Rows, marked: Rows, marked_as: str
) -> list[Hypergraph]:
    """A few of the conflicts of each shown player."""
    edges: dict[tuple[int, ...], None] = {}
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
    is_rival = ~own & (~on_own_side | (near.side <= RULED))
    heads = near.heads[(is_whole_group | is_rival)[near.heads]]
    for head in heads[np.argsort(~spared[heads], kind="stable")]:
        together = (near.claim == near.claim[head]) | (own & (near.group == near.group[head]))
        yield tuple(np.unique(near.player[together]).tolist())
