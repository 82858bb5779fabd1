"""The program of an update repair, and clingo's search of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.questions.updates.clusters import Cluster, FoundUpdates
from asp_explain.questions.updates.columns import NULL, left_of, right_of
from asp_explain.questions.updates.neighbourhood import OTHER, Neighbourhood
from asp_explain.runtime.budget import Budget

_WIDENINGS = 10  # Each lists twice as many new values for a cell as the one before.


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
    """Solve the neighbourhood of the violations, and grow it until its optimum is a repair."""
    near = Neighbourhood(cluster, merge=cluster.limit == 1, budget=budget)
    for version in known.versions:
        near.hint(version)
    widenings = 0
    with suppress(OutOfTime):
        while True:
            is_relaxation = widenings < _WIDENINGS
            outcome = _optimum(cluster, near, is_relaxation, budget)
            if is_relaxation:
                if outcome.impossible:
                    return FoundUpdates(proved=True, complete=True)
                known = replace(known, lower=max(known.lower, sum(outcome.lower[:1])))
            versions = list(map(near.version, outcome.models))
            if not versions:
                break
            if sum(near.list_more_values(version, 2**widenings) for version in versions):
                widenings += 1
            elif not sum(near.admit_violations(version) for version in versions):
                if outcome.optimal and is_relaxation:
                    return FoundUpdates(versions, True, outcome.finished, cluster.cost(versions[0]))
                known = replace(
                    known, versions=[min([*known.versions, *versions], key=cluster.cost)]
                )
                break
    proved = any(cluster.cost(version) <= known.lower for version in known.versions)
    return replace(known, proved=proved, complete=proved and cluster.limit == 1)


def _optimum(cluster: Cluster, near: Neighbourhood, with_other: bool, budget: Budget) -> Outcome:
    budget.check("updating")
    program = update_program(cluster, near, near.facts())
    with Solver(program, budget, [*CORE_GUIDED, "--project"]) as solver:
        return solver.optimum({} if with_other else {Atom("vague"): False}, cluster.limit)
