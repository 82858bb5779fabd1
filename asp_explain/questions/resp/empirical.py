"""Resp where a feature is redrawn from the rows that agree with the entity on all the others.

Only a contingency that leads to some row of the data has a distribution, so the rows are the
candidates and nothing needs searching.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Entities
from asp_explain.models.batches import paced
from asp_explain.models.entities import differs, distinct_entities
from asp_explain.models.grid import among
from asp_explain.models.search.problem import SearchProblem
from asp_explain.runtime.budget import Budget

_BATCH = 8192


def best_rows(
    problem: SearchProblem, budget: Budget
) -> Iterator[tuple[Fraction, dict[str, Any] | None]]:
    """Each feature's Resp, and the contingency that attains it."""
    case, space = problem.case, problem.model.space
    rows = problem.asked.subject.distribution.rows
    rows = rows[case.admits(rows, budget)]
    flips = _flips(problem, rows, budget)
    offered = np.column_stack([among(codes, case.offered(at)) for at, codes in enumerate(rows.T)])
    for cause in range(len(space)):
        budget.check("grouping the rows")
        usable = np.delete(offered, cause, axis=1).all(axis=1)
        usable &= offered[:, cause] | (cause not in case.declared.domain)
        points = rows[usable]
        points[:, cause] = case.entity[cause]
        first, group = distinct_entities(points)
        points, hits = points[first], np.bincount(group[flips[usable]], minlength=len(first))
        fit = hits > 0
        fit[fit] = ~_flips(problem, points[fit], budget)
        fit[fit] = case.admits(points[fit], budget)
        if not fit.any():
            yield Fraction(0), None
            continue
        changed, totals = differs(points, case.entity), np.bincount(group)
        best = np.lexsort((-hits / totals, changed.sum(axis=1), ~fit))[0]
        score = Fraction(int(hits[best]), int(totals[best] * (1 + changed[best].sum())))
        values = zip(space.decode(points[best]).items(), changed[best], strict=True)
        yield score, dict(pair for pair, new in values if new)


def _flips(problem: SearchProblem, entities: Entities, budget: Budget) -> Bools:
    decision = problem.asked.decision
    flips = [
        decision.succeeds(problem.label, some, budget) for some in paced(entities, _BATCH, budget)
    ]
    return np.concatenate([np.zeros(0, dtype=bool), *flips])
