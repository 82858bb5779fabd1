"""The program of an update repair, and clingo's search of it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.questions.updates.clusters import Cluster, FoundUpdates
from asp_explain.questions.updates.columns import NULL, left_of, right_of
from asp_explain.questions.updates.neighbourhood import OTHER, UpdateScope
from asp_explain.runtime.budget import Budget

_VAGUE = Atom("vague")  # Some cell takes `OTHER`.
# Levels of the cost. The last one, of rarity, only breaks ties.
_WEIGHT, _ABOVE_RARITY = slice(1), slice(-1)


def update_program(
    cluster: Cluster,
    near: UpdateScope,
    facts: Mapping[str, Sequence[Any]],
    knowledge: str,
    ending: str = "",
) -> str:
    dependencies = [
        ([near.numbers[name] for name in left_of(one)], near.numbers[right_of(one)])
        for one in cluster.dependencies
    ]
    return render(
        "repairs/updates",
        facts=facts,
        columns=[(number, *name) for name, number in near.numbers.items()],
        dependencies=dependencies,
        null=NULL,
        other=OTHER,
        knowledge=knowledge,
        ending=ending,
    )


def clingo_updates(
    cluster: Cluster, known: FoundUpdates, patience: int, budget: Budget
) -> FoundUpdates:
    """Solve the neighbourhood of the violations, which grows until its optimum holds everywhere.

    Once some repair is known, each search gives up after `patience` conflicts and leaves bounds.
    """
    limit_if_known = patience if known.versions and cluster.limit == 1 else None
    near = UpdateScope(cluster, merge=cluster.limit == 1 and not cluster.knowledge, budget=budget)
    for version in known.versions:
        near.hint(version)
    while True:
        budget.check("updating")
        knowledge = near.knowledge_text()
        program = update_program(cluster, near, near.facts(), knowledge)
        with Solver(program, budget, [*CORE_GUIDED, "--project"]) as solver:
            listed = solver.optimum({_VAGUE: False}, cluster.limit, conflicts=limit_if_known)
            inconsistent = [near.admit_violations(near.version(model)) for model in listed.models]
            if not any(inconsistent):
                conflicts = patience if listed.models else limit_if_known
                vague = solver.optimum({_VAGUE: True}, conflicts=conflicts)
                return _improved(cluster, known, near, listed, vague)


def _improved(
    cluster: Cluster, known: FoundUpdates, near: UpdateScope, listed: Outcome, vague: Outcome
) -> FoundUpdates:
    """From the optima with listed values, and the optimum in which some cell takes `OTHER`."""
    if listed.impossible and vague.impossible:
        return FoundUpdates(proved=True, complete=True)
    versions = list(map(near.version, listed.models))
    if not listed.optimal:
        versions = sorted([*known.versions, *versions], key=cluster.cost)[:1]
    if cluster.knowledge and cluster.knowledge.preferences:
        least, least_vague = _lower(listed, _ABOVE_RARITY), _lower(vague, _ABOVE_RARITY)
        lower, proved = 0, listed.optimal and least <= least_vague
    else:
        least, least_vague = _lower(listed, _WEIGHT), _lower(vague, _WEIGHT)
        lower = max(known.lower, int(sum(min(least, least_vague))))
        proved = bool(versions) and cluster.cost(versions[0]) <= lower
    none_missing = listed.finished and least < least_vague
    complete = proved and (len(versions) == cluster.limit or none_missing)
    return FoundUpdates(versions, proved, complete, lower)


def _lower(outcome: Outcome, levels: slice) -> tuple[float, ...]:
    return (math.inf,) if outcome.impossible else outcome.lower[levels]
