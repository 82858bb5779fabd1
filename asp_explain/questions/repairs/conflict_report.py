"""What the results about constraints share: the conflict hypergraph, and what audits replay."""

from collections.abc import Iterator, Mapping, Set
from itertools import islice
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.check.repairs import BRUTE_FORCE_LIMIT, Instance, Name
from asp_explain.questions.repairs.problem import are_exogenous, weights_of
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.conflicts import RULED, Conflicts, dense, totals
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.reader import read_constraints
from asp_explain.relational.constraints.replay import violated
from asp_explain.relational.exogenous import Exogenous
from asp_explain.report.view import Hypergraph
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

S_REPAIR = "A consistent subset of the rows to which no deleted rows can return."
C_REPAIR = "A consistent subset of the rows that deletes the fewest, or the least weight."

_EDGES = 3  # Drawn for each row.


def hypergraph(
    conflicts: Conflicts, players: Players, shown: Array, marked: Array, marked_as: str
) -> list[Hypergraph]:
    """A few of the conflicts of each shown player."""
    edges: dict[tuple[int, ...], None] = {}
    spared = conflicts.per_claim(np.isin(conflicts.player, marked)) == 0
    for player in shown.tolist():
        near = np.isin(conflicts.group, conflicts.group[conflicts.player == player][:50])
        edges |= dict.fromkeys(islice(_edges(conflicts[near], spared[near], player), _EDGES))
    rows = np.array(sorted({player for edge in edges for player in edge}), dtype=np.int64)
    labels = dict(zip(rows.tolist(), players.labels(rows), strict=True))
    deleted = frozenset(np.intersect1d(rows, marked).tolist())
    return [Hypergraph("Conflicts", labels, list(edges), deleted, marked_as)] if edges else []


def _edges(near: Conflicts, spared: Array, player: int) -> Iterator[tuple[int, ...]]:
    """The player's conflicts. Those with unmarked players come first: they show why it goes."""
    own = near.per_claim(near.player == player) > 0
    alone = totals(dense(near.group), own) == totals(dense(near.group), np.ones(len(near)))
    allied = totals(dense(near.group, near.side), own) > 0
    heads = near.heads[(alone | ~own & (~allied | (near.side <= RULED)))[near.heads]]
    for head in heads[np.argsort(~spared[heads], kind="stable")]:
        together = (near.claim == near.claim[head]) | own & (near.group == near.group[head])
        yield tuple(np.unique(near.player[together]).tolist())


def instance_of(arguments: Mapping[str, Any], catalog: Catalog) -> Instance:
    """The question in a JSON document, read afresh and run as plain SQL."""
    budget = Budget()
    texts = [Text(content, "constraints") for content in arguments["constraints"]]
    constraints = read_constraints(texts, catalog, arguments["constants"], budget)
    exogenous = Exogenous.of(arguments.get("exogenous"), catalog, budget)

    def ids(names: Set[Name]) -> Array:
        offsets = {table: catalog.load(table, budget, ()).offset for table in {n[0] for n in names}}
        return np.array([offsets[name[0]] + name[1] for name in names], dtype=np.int64)

    def cost(names: Set[Name]) -> float:
        return float(weights_of(ids(names), arguments.get("weights") or {}, catalog, budget).sum())

    def touches_protected(names: Set[Name]) -> bool:
        return bool(are_exogenous(ids(names), exogenous, catalog, budget).any())

    every = _names(constraints, bool(arguments.get("cells")))
    free = None if every is None else [name for name in every if not touches_protected({name})]
    return Instance(
        violated=lambda names: violated(constraints, names, budget),
        cost=cost,
        protected=touches_protected,
        players=free,
        complete=not constraints.embedded,
    )


def _names(constraints: Constraints, cells: bool) -> list[Name] | None:
    """Every row or cell that the constraints read, if they are few."""
    read = constraints.columns
    names = (
        (stored.table.name, row, *column)
        for stored in constraints.load(Budget()).values()
        for row in range(stored.size)
        for column in (zip(sorted(read[stored.table.name])) if cells else [()])
    )
    first = list(islice(names, BRUTE_FORCE_LIMIT + 1))
    return first if len(first) <= BRUTE_FORCE_LIMIT else None
