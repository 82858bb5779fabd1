"""Parts of a plan as plain SQL, so that each can be run by itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from asp_explain.relational.catalog import ROW, quote
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.bound_calls import AggregateCall, WindowCall


def origin_of(plan: plans.Plan) -> plans.Scan | None:
    """The first table of a plan, unless its rows are merged or mixed with others on the way."""
    match plan:
        case plans.Filter() | plans.Project() | plans.Window():
            return origin_of(plan.input)
        case plans.Join(kind="inner" | "left") | plans.AsOfJoin():
            return origin_of(plan.left)
    return plan if isinstance(plan, plans.Scan) else None


@dataclass(frozen=True)
class Renderer:
    """`inlined` columns are written as the expressions behind them.

    `collated` has the type of a UNION's column, where one side may owe its collation to the other.
    """

    query: BoundQuery
    inlined: dict[str, exp.Expr] = field(default_factory=dict)
    collated: dict[str, str] = field(default_factory=dict)

    def copy(self) -> "Renderer":
        return Renderer(self.query, dict(self.inlined), dict(self.collated))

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

    def rows(self, plan: plans.Plan, marker: str = "") -> str:
        """What can follow FROM. A `marker` holds each row's position in `origin_of(plan)`."""
        match plan:
            case plans.Scan():
                used = self.query.found.used
                items = [
                    f"{quote(own)} AS {name}" for name, own in plan.columns.items() if name in used
                ]
                if marker:
                    items.append(f"{ROW} AS {marker}")
                table = self.query.tables[plan.table.name].sql
                return f"(SELECT {', '.join(items) or 1} FROM {table})"
            case plans.Listed():
                return plan.sql(self.value(plan.item)[1:-1], f"listed_{plan.columns[0]}")
            case plans.Feedback():
                return f"found_{plan.columns[0]}"
            case plans.Filter():
                return f"(FROM {self.rows(plan.input, marker)} WHERE {self.value(plan.condition)})"
            case plans.Project():
                items = self._named(plan.outputs) + ([marker] if marker else [])
                return f"(SELECT {', '.join(items)} FROM {self.rows(plan.input, marker)})"
            case plans.Join():
                sides = f"{self.rows(plan.left, marker)} {plan.kind} JOIN {self.rows(plan.right)}"
                return f"({sides} ON {self.value(plan.condition)})"
            case plans.AsOfJoin():
                sides = (
                    f"{self.rows(plan.left, marker)} ASOF {plan.kind} JOIN {self._nearest(plan)}"
                )
                return f"({sides} ON {self.value(plan.condition)})"
            case plans.Window():
                items = ["*", *self._calls(plan.calls)]
                return f"(SELECT {', '.join(items)} FROM {self.rows(plan.input, marker)})"
            case plans.Aggregate():
                items = self._named(plan.keys) + self._calls(plan.calls)
                keys = ", ".join(str(k + 1) for k in range(len(plan.keys))) or "()"
                return (
                    f"(SELECT {', '.join(items) or 1} FROM {self.rows(plan.input)} GROUP BY {keys})"
                )
            case plans.SetOperation():
                operator = plan.operator if plan.distinct else f"{plan.operator} ALL"
                return f"({self.rows(plan.left)} {operator} {self.rows(plan.right)})"
        found, names = self.rows(plan.feedback), ", ".join(plan.feedback.columns)
        renamed = f"FROM {found} AS renamed({', '.join(plan.union.columns)})"
        return f"(WITH RECURSIVE {found}({names}) AS {self.rows(plan.union)} {renamed})"

    def _named(self, values: Mapping[str, exp.Expr]) -> list[str]:
        return [f"{self.value(value)} AS {name}" for name, value in values.items()]

    def _calls(self, calls: Mapping[str, AggregateCall | WindowCall]) -> list[str]:
        return [f"{call.rewritten(self._spelt).sql()} AS {name}" for name, call in calls.items()]

    def _spelt(self, expression: exp.Expr) -> exp.Expr:
        return exp.Var(this=self.value(expression))

    def _nearest(self, plan: plans.AsOfJoin) -> str:
        """The right side's rows, without those that lose a tie."""
        rivals = (*(theirs for _, theirs in plan.keys), plan.nearest.right)
        call = AggregateCall("row_number", exp.null(), False, "")
        number = WindowCall(call, rivals, ties=plan.ties).rewritten(self._spelt)
        return f"(FROM {self.rows(plan.right)} QUALIFY {number.sql()} = 1)"
