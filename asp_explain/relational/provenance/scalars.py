"""Where a scalar subquery may have several rows on some subset, which is an error in DuckDB.

The tracer joins all of them. As after an overflow, the query really returns nothing there.
"""

from dataclasses import dataclass, field

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Ints, Nodes
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.close_calls import finds_all
from asp_explain.formulas.formula import FALSE, FormulaBuilder
from asp_explain.formulas.truth_table import all_worlds
from asp_explain.formulas.walker import Walker
from asp_explain.relational.provenance.rounding import Doubt
from asp_explain.relational.sql import plan as plans

_TRIED_NODES = 10_000  # A larger formula is not evaluated on every subset.


def has_one_row_at_most(plan: plans.Plan) -> bool:
    """Whether its form shows that, as for an aggregate without GROUP BY, or a LIMIT 1."""
    match plan:
        case plans.Aggregate() if not plan.keys:
            return True
        case plans.Filter(input=plans.Window() as window) if _keeps_one(window, plan.condition):
            return True
        case plans.Project() | plans.Filter() | plans.Window() | plans.Aggregate():
            return has_one_row_at_most(plan.input)
    return False


def _keeps_one(window: plans.Window, condition: exp.Expr) -> bool:
    """Whether the condition leaves a single row number."""
    numbers = [
        plans.column(name)
        for name, one in window.calls.items()
        if one.call.function == "row_number" and not one.partition
    ]
    bounds = {
        type(test): int(test.right.to_py())
        for test in plans.conjuncts(condition)
        if isinstance(test, exp.EQ | exp.GT | exp.LTE)
        and test.left in numbers[:1]
        and test.right.is_int
    }
    return exp.EQ in bounds or bounds.get(exp.LTE, np.inf) - bounds.get(exp.GT, 0) <= 1


@dataclass
class Scalars:
    """The rows of scalar subqueries that tracing has met, where one outer row has several."""

    rivals: list[tuple[Ints, Nodes]] = field(default_factory=list)  # Outer rows, and gates.

    def meet(self, outer: Ints, gates: Nodes) -> None:
        outer, gates = outer[gates != FALSE], gates[gates != FALSE]
        if (is_shared := np.bincount(outer)[outer] > 1).any():
            self.rivals.append(
                (np.unique(outer[is_shared], return_inverse=True)[1], gates[is_shared])
            )

    def doubts(self, builder: FormulaBuilder) -> list[Doubt]:
        may_fail = any(_may_coincide(builder, outer, gates) for outer, gates in self.rivals)
        return [Doubt.SEVERAL_ROWS] if may_fail else []


def _may_coincide(builder: FormulaBuilder, outer: Ints, gates: Nodes) -> bool:
    """False only if every subset was tried, and none has two gates of one outer row."""
    formula, gates = untangle(*builder.build().part(gates))
    if not finds_all(formula) or len(formula) + len(gates) > _TRIED_NODES:
        return True
    walker, worlds = Walker(formula), all_worlds(len(formula.leaves))
    return any(np.bincount(outer, walker.move_to(world)[gates]).max() > 1 for world in worlds)
