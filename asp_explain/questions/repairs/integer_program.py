"""Least deletions under denials as an integer program, for a component on which clingo stalls.

A group's classes make one clique inequality, which bounds far better than its pairs would.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import OutOfTime
from asp_explain.relational.constraints.conflicts import DENIED, PROTECTED, Conflicts, dense
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted


def least_deletions(
    conflicts: Conflicts, limit: int, budget: Budget
) -> Iterator[tuple[Array | None, int]]:
    """Up to `limit` optima, with a proved bound on the cost; at a time-out, the best so far."""
    seconds = budget.remaining * 0.9
    with suppress(OutOfTime), Hosted(_IntegerProgram) as program:
        yield from program.stream(
            "solve", conflicts, limit, seconds, budget=budget, doing="solving"
        )


class _IntegerProgram:
    """A 0/1 variable for deleting each player, then one for each class that keeps a claim."""

    def solve(
        self, conflicts: Conflicts, limit: int, seconds: float
    ) -> Iterator[tuple[Array | None, int]]:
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
                yield players[chosen], cost
                self._rows(np.zeros_like(chosen), chosen, -math.inf, len(chosen) - 1)
                continue
            if least is None or status == highspy.HighsModelStatus.kTimeLimit:
                found = least is None and info.primal_solution_status == 2
                bound = math.ceil(max(info.mip_dual_bound, 0) * (1 - 1e-9) - 1e-6)
                yield players[chosen] if found else None, bound if least is None else least
            return

    def _state(self, conflicts: Conflicts, player: Array, weights: Array) -> None:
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
        self._rows(np.append(claim, claim[classed]), np.append(player, classes), 1, math.inf)
        self._rows(dense(conflicts.group[classed][first]), classes[first], -math.inf, 1)

    def _rows(self, row: Array, column: Array, low: float, high: float) -> None:
        """Bound the sum of the columns in each row."""
        sizes, order = np.bincount(row), np.argsort(row, kind="stable")
        bounds = np.full(len(sizes), low, dtype=float), np.full(len(sizes), high, dtype=float)
        matrix = np.cumsum(sizes) - sizes, column[order], np.ones(len(row))
        _require(self._highs.addRows(len(sizes), *bounds, len(row), *matrix))


def _require(status: Any) -> None:
    """highspy reports a bad model by its return value alone, and then solves what is left."""
    assert status.name == "kOk", status
