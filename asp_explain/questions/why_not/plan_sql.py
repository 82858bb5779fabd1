"""Parts of a plan as plain SQL, so that each can be run by itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from asp_explain.relational.catalog import quote
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery


@dataclass(frozen=True)
class Renderer:
    """`inlined` columns are written as the expressions behind them."""

    query: BoundQuery
    inlined: dict[str, exp.Expr] = field(default_factory=dict)

    def value(self, expression: exp.Expr) -> str:
        subqueries = self.query.found.subqueries

        def spelt(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column):
                return node
            if node.name in self.inlined:
                return exp.Var(this=self.value(self.inlined[node.name]))
            if (inner := subqueries.get(node.name)) is None:
                return node
            select = f"(SELECT {inner.column or 1} FROM {self.rows(inner.plan)})"
            return exp.Var(this=select if inner.column else f"EXISTS {select}")

        return f"({expression.transform(spelt).sql('duckdb', comments=False)})"

    def reads(self, expression: exp.Expr) -> set[str]:
        """The columns that an expression needs from its FROM clause."""
        subqueries, found = self.query.found.subqueries, set()
        for name in plans.names_in(expression):
            if name in self.inlined:
                found |= self.reads(self.inlined[name])
            elif name in subqueries:
                free = plans.free_names(subqueries[name].plan, subqueries)
                found = found.union(*(self.reads(plans.column(one)) for one in free))
            else:
                found.add(name)
        return found

    def columns(self, scan: plans.Scan) -> list[str]:
        used = self.query.found.used
        return [f"{quote(own)} AS {name}" for name, own in scan.columns.items() if name in used]

    def rows(self, plan: plans.Plan) -> str:
        """What can follow FROM."""
        match plan:
            case plans.Scan():
                columns = ", ".join(self.columns(plan)) or "1"
                return f"(SELECT {columns} FROM {self.query.tables[plan.table.name].sql})"
            case plans.Listed():
                return plan.sql(self.value(plan.item)[1:-1], f"listed_{plan.columns[0]}")
            case plans.Feedback():
                return f"found_{plan.columns[0]}"
            case plans.Filter():
                return f"(FROM {self.rows(plan.input)} WHERE {self.value(plan.condition)})"
            case plans.Project():
                return (
                    f"(SELECT {', '.join(self._named(plan.outputs))} FROM {self.rows(plan.input)})"
                )
            case plans.Join():
                sides = f"{self.rows(plan.left)} {plan.kind} JOIN {self.rows(plan.right)}"
                return f"({sides} ON {self.value(plan.condition)})"
            case plans.AsOfJoin():
                sides = f"{self.rows(plan.left)} ASOF {plan.kind} JOIN {self._nearest(plan)}"
                return f"({sides} ON {self.value(plan.condition)})"
            case plans.Window():
                calls = (
                    f"{call.rewritten(self._spelt).sql()} AS {name}"
                    for name, call in plan.calls.items()
                )
                return f"(SELECT *, {', '.join(calls)} FROM {self.rows(plan.input)})"
            case plans.Aggregate():
                items = ", ".join(
                    self._named(plan.keys) + list(map(self._call, plan.calls.items()))
                )
                keys = ", ".join(str(k + 1) for k in range(len(plan.keys))) or "()"
                return f"(SELECT {items or 1} FROM {self.rows(plan.input)} GROUP BY {keys})"
            case plans.SetOperation():
                operator = plan.operator if plan.distinct else f"{plan.operator} ALL"
                return f"({self.rows(plan.left)} {operator} {self.rows(plan.right)})"
        found, names = self.rows(plan.feedback), ", ".join(plan.feedback.columns)
        renamed = f"FROM {found} AS renamed({', '.join(plan.union.columns)})"
        return f"(WITH RECURSIVE {found}({names}) AS {self.rows(plan.union)} {renamed})"

    def _named(self, values: Mapping[str, exp.Expr]) -> list[str]:
        return [f"{self.value(value)} AS {name}" for name, value in values.items()]

    def _call(self, named: tuple[str, plans.AggregateCall]) -> str:
        name, call = named
        return f"{call.rewritten(self._spelt).sql()} AS {name}"

    def _spelt(self, expression: exp.Expr) -> exp.Expr:
        return exp.Var(this=self.value(expression))

    def _nearest(self, plan: plans.AsOfJoin) -> str:
        """The right side's rows, without those that lose a tie."""
        rivals = (*(theirs for _, theirs in plan.keys), plan.nearest.right)
        call = plans.AggregateCall("row_number", exp.null(), False, "")
        number = plans.WindowCall(call, rivals, ties=plan.ties).rewritten(self._spelt)
        return f"(FROM {self.rows(plan.right)} QUALIFY {number.sql()} = 1)"
