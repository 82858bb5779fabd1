"""Answering `Database.repairs(update=True)`."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.errors import InputError, LimitError, OutOfTime, notify
from asp_explain.questions.repairs.problem import pose
from asp_explain.questions.repairs.question import RepairQuestion
from asp_explain.questions.repairs.weights import WholeWeights, are_exogenous, weigh
from asp_explain.questions.updates.clusters import Cluster, FoundUpdates, clusters_of
from asp_explain.questions.updates.columns import contested
from asp_explain.questions.updates.methods import METHODS
from asp_explain.questions.updates.suggestions import Suggestion, suggestions
from asp_explain.relational.constraints.conflicts import PROTECTED
from asp_explain.relational.constraints.doubts import Doubt, doubts
from asp_explain.relational.constraints.edits import ColumnName
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import Solution, distinct_names, for_engine, solve

REPAIR_LIMIT = 1_000  # Each is a version of the constrained columns.


@dataclass(frozen=True)
class UpdateFindings:
    question: RepairQuestion
    clusters: Sequence[Cluster]
    found: Sequence[FoundUpdates]  # For each cluster.
    repairs: Sequence[Sequence[Suggestion]]  # In each, the change of the most rows comes first.
    bounds: tuple[float, float]
    proved: bool
    complete: bool
    doubts: Sequence[Doubt]
    methods: tuple[str, ...]
    weights: WholeWeights
    generated: Sequence[str]  # The warnings on generated columns.


@dataclass(frozen=True)
class _CellWeights:
    """A cell costs what its row does."""

    rows: WholeWeights  # Of the constrained tables, one after another.
    starts: Mapping[str, int]
    by_table: Mapping[str, Ints]  # The same, with `PROTECTED` for exogenous rows.

    def total(self, changes: Sequence[Suggestion]) -> float:
        rows = [self.starts[change.table] + change.rows for change in changes]
        return self.rows.total(np.concatenate(rows)) if rows else 0.0


def ask_updates(question: RepairQuestion, budget: Budget) -> UpdateFindings:
    limit = min(question.limit or REPAIR_LIMIT + 1, REPAIR_LIMIT + 1)
    weights, scale = _weights(question, budget)
    clusters = list(clusters_of(question.constraints, weights.by_table, limit, budget))
    if question.knowledge:  # It may relate any two cells, and may forbid even changing none.
        no_cells = Cluster({}, [], question.constraints.only(), set(), weights.by_table, limit)
        whole = Cluster.union([no_cells, *clusters], question.constraints)
        clusters = [replace(whole, knowledge=question.knowledge, scale=scale)]
    clusters.sort(key=lambda cluster: len(cluster.columns))  # A hard one gets the time left.
    solutions = list(
        spread(_solve, question.engine, clusters, _local(budget), "updating", compiled=True)
    )
    found = [solution.known for solution in solutions]
    for cluster, one in zip(clusters, found, strict=True):
        if not one.versions:
            _refuse(question, cluster, one.complete, budget)
    if min(math.prod(len(one.versions) for one in found), limit) > REPAIR_LIMIT:
        raise LimitError(f"there are more than {REPAIR_LIMIT:,} update repairs. Ask for fewer.")
    each = [
        [list(suggestions(cluster, version)) for version in one.versions]
        for cluster, one in zip(clusters, found, strict=True)
    ]
    repairs = [
        sorted(itertools.chain(*choice), key=lambda change: -len(change.rows))
        for choice in itertools.islice(itertools.product(*each), limit)
    ]
    cost = weights.total(repairs[0])
    proved = all(one.proved for one in found) and not (weights.rows.rounding and cost)
    low = cost if proved else min(cost, weights.rows.at_least(sum(one.lower for one in found)))
    return UpdateFindings(
        question,
        clusters,
        found,
        repairs,
        bounds=(low, cost),
        proved=proved,
        complete=proved and all(one.complete for one in found),
        doubts=_doubts(question, clusters, budget),
        methods=distinct_names(*(solution.methods for solution in solutions)) or ("sql",),
        weights=weights.rows,
        generated=_generated(question, repairs, budget),
    )


def _local(budget: Budget) -> Budget:
    """A cluster's search queries the tables between two solves, so it stays in this process."""
    return replace(budget, executor=None)


def _solve(engine: str, cluster: Cluster, budget: Budget) -> Solution[FoundUpdates]:
    return solve(for_engine(METHODS, engine), cluster, FoundUpdates(), budget)


def _weights(question: RepairQuestion, budget: Budget) -> tuple[_CellWeights, int]:
    catalog, tables = question.constraints.catalog, question.constraints.load(budget).values()
    ids = np.concatenate([stored.offset + np.arange(stored.size) for stored in tables])
    weights, scale = weigh(question, ids, budget)
    costs = np.where(
        are_exogenous(ids, question.exogenous, catalog, budget), PROTECTED, weights.whole
    )
    starts, by_table, start = {}, {}, 0
    for stored in tables:
        starts[stored.table.name] = start
        by_table[stored.table.name] = costs[start : start + stored.size]
        start += stored.size
    return _CellWeights(weights, starts, by_table), scale


def _refuse(question: RepairQuestion, cluster: Cluster, proved: bool, budget: Budget) -> NoReturn:
    """Say why a cluster has no repair."""
    involved = {one.stated for one in cluster.dependencies}.union(cluster.others.stated)
    for check in question.constraints.checks:
        if check.required and ColumnName(check.table.name, check.required) in cluster.required:
            involved.add(check.stated)
    constraints = question.constraints.only(*involved)
    demands = list(map(str, constraints.stated))
    if cluster.knowledge:
        demands.append("the knowledge")
    named = " and ".join(demands)
    if not proved:
        budget.check("looking for a first update repair")
        raise LimitError(f"no update repair was found for {named}. Delete rows instead.")
    # Where even deleting all other rows does not help, exogenous rows are at fault.
    deleting = pose(replace(question, constraints=constraints, knowledge=None), budget)
    deleting.refuse_conflicting_protection(deleting.conflicts, budget)
    raise InputError(
        f"no update repair exists, since the cells that may change cannot satisfy {named}. "
        "Let more rows change, or delete rows instead."
    )


def _doubts(question: RepairQuestion, clusters: Sequence[Cluster], budget: Budget) -> list[Doubt]:
    suspects: dict[str, Ints] = {}
    for cluster in clusters:
        for dependency in cluster.dependencies:
            rows = np.flatnonzero(contested(dependency, cluster.codes))
            table = dependency.table.name
            suspects[table] = np.union1d(rows, suspects.get(table, rows))
    found: list[Doubt] = []
    with suppress(OutOfTime):  # The repair matters more than the warning.
        found = doubts(question.constraints, suspects, budget)
    if found:
        notify(str(found[0]))
    return found


def _generated(
    question: RepairQuestion, repairs: Sequence[Sequence[Suggestion]], budget: Budget
) -> list[str]:
    changed, found = {change.table for changes in repairs for change in changes}, list[str]()
    with suppress(OutOfTime):
        found = question.generated_warnings(changed, budget)
    for warning in found:
        notify(warning)
    return found
