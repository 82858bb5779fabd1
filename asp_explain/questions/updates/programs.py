"""The program of an update repair, and clingo's search of it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.questions.updates.clusters import Cluster, FoundUpdates
from asp_explain.questions.updates.columns import NULL, left_of, right_of
from asp_explain.questions.updates.neighbourhood import OTHER, Neighbourhood
from asp_explain.runtime.budget import Budget

_VAGUE = Atom("vague")  # Some cell takes `OTHER`.


def update_program(
    cluster: Cluster, near: Neighbourhood, facts: Mapping[str, Sequence[Any]], ending: str = ""
) -> str:
    dependencies = [
        ([near.numbers[name] for name in left_of(one)], near.numbers[right_of(one)])
        for one in cluster.dependencies
    ]
    return render(
        "repairs/updates",
        facts=facts,
        dependencies=dependencies,
        null=NULL,
        other=OTHER,
        ending=ending,
    )


def clingo_updates(cluster: Cluster, known: FoundUpdates, budget: Budget) -> FoundUpdates:
    """Solve the neighbourhood of the violations, which grows until its optimum holds everywhere."""
    near = Neighbourhood(cluster, merge=cluster.limit == 1, budget=budget)
    for version in known.versions:
        near.hint(version)
    while True:
        budget.check("updating")
        program = update_program(cluster, near, near.facts())
        with Solver(program, budget, [*CORE_GUIDED, "--project"]) as solver:
            listed = solver.optimum({_VAGUE: False}, cluster.limit)
            if not sum(near.admit_violations(near.version(model)) for model in listed.models):
                return _improved(cluster, known, near, listed, solver.optimum({_VAGUE: True}))


def _improved(
    cluster: Cluster, known: FoundUpdates, near: Neighbourhood, listed: Outcome, vague: Outcome
) -> FoundUpdates:
    """From the optima with listed values, and the optimum in which some cell takes `OTHER`."""
    if listed.impossible and vague.impossible:
        return FoundUpdates(proved=True, complete=True)
    lower = max(known.lower, int(min(_least_cost(listed), _least_cost(vague))))
    versions = list(map(near.version, listed.models))
    if not listed.optimal:
        versions = sorted([*known.versions, *versions], key=cluster.cost)[:1]
    proved = bool(versions) and cluster.cost(versions[0]) <= lower
    none_missing = listed.finished and _least_cost(vague) > lower
    complete = proved and (len(versions) == cluster.limit or none_missing)
    return FoundUpdates(versions, proved, complete, lower)


def _least_cost(outcome: Outcome) -> float:
    return math.inf if outcome.impossible else sum(outcome.lower[:1])
