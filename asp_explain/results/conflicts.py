"""What the results about constraints share: the conflict hypergraph, and what audits replay."""

from collections.abc import Mapping, Set
from itertools import islice
from typing import Any

import numpy as np

from asp_explain.budget import Budget
from asp_explain.check.repairs import BRUTE_FORCE_LIMIT, Instance, Name
from asp_explain.db.catalog import Catalog
from asp_explain.db.constraints.conflicts import DENIED, Conflicts
from asp_explain.db.constraints.kinds import Constraints
from asp_explain.db.constraints.players import Players
from asp_explain.db.constraints.reading import read_constraints
from asp_explain.db.constraints.replay import violated
from asp_explain.db.exogenous import Exogenous
from asp_explain.db.repairs.minimal import violating_sets
from asp_explain.db.repairs.problem import are_exogenous, weights_of
from asp_explain.report.view import Hypergraph
from asp_explain.scores import Array
from asp_explain.text import Text

S_REPAIR = "A consistent subset of the rows to which no deleted rows can return."
C_REPAIR = "A consistent subset of the rows that deletes the fewest, or the least weight."


def hypergraph(
    conflicts: Conflicts, players: Players, shown: Array, marked: Array, marked_as: str
) -> list[Hypergraph]:
    """A few of the conflicts of each shown player."""
    edges: dict[tuple[int, ...], None] = {}
    for player in shown.tolist():
        own = conflicts.player == player
        near = conflicts[np.isin(conflicts.group, conflicts.group[own][:3])]
        near = near[np.isin(near.claim, _rival_claims(near, player))]
        edges |= dict.fromkeys(islice((one for one in violating_sets(near) if player in one), 3))
        ruled = near[near.side < DENIED]
        edges |= {tuple(sorted(group.weights))[:6]: None for group in ruled.split(ruled.group)}
    rows = np.array(sorted({player for edge in edges for player in edge}), dtype=np.int64)
    labels = dict(zip(rows.tolist(), players.labels(rows), strict=True))
    deleted = frozenset(np.intersect1d(rows, marked).tolist())
    return [Hypergraph("Conflicts", labels, list(edges), deleted, marked_as)] if edges else []


def _rival_claims(groups: Conflicts, player: int) -> list[int]:
    """In each group, the player's claims and a few on other sides."""
    claims = []
    for group in groups.split(groups.group):
        own = group.player == player
        others = (group.side != group.side[own][0]) | (group.side < DENIED)
        claims += [*group.claim[own], *group.claim[others & ~own][:3]]
    return claims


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
