"""Least deletions under denials as an integer program, for a component on which clingo stalls.

A group's classes make one clique inequality, which bounds far better than its pairs would.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.errors import OutOfTime
from asp_explain.formulas.partitions import dense
from asp_explain.questions.repairs.found import Found, Part, Wanted
from asp_explain.relational.constraints.conflicts import DENIED, PROTECTED, Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted

_FEASIBLE = 2  # HiGHS's `primal_solution_status` when it holds a solution.


class _Report(NamedTuple):
    deleted: Rows | None  # A consistent subset, if HiGHS has one.
    lower: int


def highs_repairs(wanted: Wanted, part: Part, budget: Budget) -> Part:
    """Up to `wanted.limit` optima; at a time-out, the best so far and a proved bound."""
    conflicts, before = part.conflicts, part.found
    reports: list[_Report] = []
    with suppress(OutOfTime):
        budget.check("solving")
        with Hosted(_IntegerProgram) as program:
            request = conflicts, wanted.limit, 0.9 * budget.remaining
            for report in program.stream("solve", *request, budget=budget, doing="solving"):
                reports.append(report)
    lower = max([before.lower, *(report.lower for report in reports)])
    known = [report.deleted for report in reports if report.deleted is not None]
    if optimal := [deleted for deleted in known if conflicts.cost(deleted) <= lower]:
        listed_all = len(optimal) == len(reports) and not budget.expired
        return replace(part, found=Found(optimal, True, listed_all, lower))
    return replace(part, found=Found([*before.deletions, *known], lower=lower))


class _IntegerProgram:
    """A 0/1 variable for deleting each player, then one for each class that keeps a claim."""

    def solve(self, conflicts: Conflicts, limit: int, seconds: float) -> Iterator[_Report]:
        import highspy

        budget = Budget().share(at_most=seconds)
        players, first, player = np.unique(conflicts.player, return_index=True, return_inverse=True)
        weights = conflicts.weight[first]
        self._highs = highs = highspy.Highs()
        for option, value in {"output_flag": False, "mip_rel_gap": 0.0, "threads": 1}.items():
            highs.setOptionValue(option, value)
        self._state(conflicts, player, weights)
        least = None
        for _ in range(limit):
            highs.setOptionValue("time_limit", budget.remaining)
            highs.run()
            info, status = highs.getInfo(), highs.getModelStatus()
            chosen = np.flatnonzero(np.array(highs.getSolution().col_value[: len(players)]) > 0.5)
            cost = int(weights[chosen].sum())
            if status == highspy.HighsModelStatus.kOptimal and least in (None, cost):
                least = cost
                yield _Report(players[chosen], cost)
                self._bound_sums(np.zeros_like(chosen), chosen, -math.inf, len(chosen) - 1)
                continue
            if least is None:
                feasible = info.primal_solution_status == _FEASIBLE
                bound = math.ceil(max(info.mip_dual_bound, 0) * (1 - 1e-9) - 1e-6)
                yield _Report(players[chosen] if feasible else None, bound)
            elif status == highspy.HighsModelStatus.kTimeLimit:
                yield _Report(None, least)  # It marks the list as cut short.
            return

    def _state(self, conflicts: Conflicts, player: Ints, weights: Ints) -> None:
        claim, heads = dense(conflicts.claim), conflicts.heads
        classed = heads[conflicts.side[heads] != DENIED]
        classes = len(weights) + dense(conflicts.group[classed], conflicts.side[classed])
        _, first = np.unique(classes, return_index=True)
        count, columns = len(weights) + len(first), np.arange(len(weights), dtype=np.int32)
        upper = np.concatenate([weights != PROTECTED, np.ones(len(first))])
        _require(self._highs.addVars(count, np.zeros(count), upper))
        _require(self._highs.changeColsCost(len(weights), columns, weights.astype(float)))
        _require(self._highs.changeColsIntegrality(len(weights), columns, np.ones_like(columns)))
        # A claim loses a player or keeps its class, and a group keeps at most one class.
        self._bound_sums(np.append(claim, claim[classed]), np.append(player, classes), 1, math.inf)
        self._bound_sums(dense(conflicts.group[classed][first]), classes[first], -math.inf, 1)

    def _bound_sums(self, row: Ints, column: Ints, low: float, high: float) -> None:
        """Bound the sum of the columns in each row."""
        sizes, order = np.bincount(row), np.argsort(row, kind="stable")
        bounds = np.full(len(sizes), low, dtype=float), np.full(len(sizes), high, dtype=float)
        matrix = np.cumsum(sizes) - sizes, column[order], np.ones(len(row))
        _require(self._highs.addRows(len(sizes), *bounds, len(row), *matrix))


def _require(status: Any) -> None:
    """highspy reports a bad model by its return value alone, and then solves what is left."""
    assert status.name == "kOk", status
