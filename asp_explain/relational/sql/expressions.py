"""Bind an expression: columns become the plan's names, and subqueries names of their own."""

from dataclasses import dataclass

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.sql.context import Context, Relation
from asp_explain.relational.sql.parser import aggregate_names, function_name
from asp_explain.relational.sql.plan import (
    AggregateCall,
    Filter,
    Plan,
    Subquery,
    column,
    names_in,
    written_as,
)
from asp_explain.relational.sql.scope import Scope

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_SYNONYMS = {
    **dict.fromkeys(("mean", "favg"), "avg"),
    **dict.fromkeys(("fsum", "kahan_sum", "sumkahan"), "sum"),
    "count_star": "count",
    "bool_or": "max",
    "bool_and": "min",
}


@dataclass(frozen=True)
class Binder:
    """`calls` collects the aggregates, where any may stand."""

    context: Context
    scope: Scope
    calls: dict[str, AggregateCall] | None = None

    def __call__(self, node: exp.Expr) -> exp.Expr:
        """A bound copy. The original keeps its form, with each column spelt as its table has it."""
        copy = node.copy()
        originals = dict(zip(map(id, copy.walk()), node.walk(), strict=True))

        def replaced(one: exp.Expr) -> exp.Expr:
            if (bound := self._bound(originals[id(one)])) is None:
                return one
            written_as(bound.unnest(), one.sql("duckdb", comments=False))
            return bound

        return copy.transform(replaced, copy=False)

    def _bound(self, node: exp.Expr) -> exp.Expr | None:
        if isinstance(node, exp.Column):
            return self._column(node)
        if is_aggregate(node):
            return self._aggregate(node)
        if isinstance(node, exp.Exists):
            return self._named(self.context.query(node.this, self.scope).plan, node)
        if isinstance(node, exp.In) and (query := node.args.get("query")):
            return self._any(node, exp.EQ, query)
        if isinstance(node, _COMPARISONS) and isinstance(node.expression, exp.Any | exp.All):
            if isinstance(query := node.expression.this, exp.Query):
                return self._any(node, type(node), query, isinstance(node.expression, exp.All))
        elif isinstance(node, exp.Select) and not isinstance(node.parent, exp.Subquery):
            raise self.context.parsed.unsupported(
                node, "a list made by a subquery", "Join instead."
            )
        elif isinstance(node, exp.Subquery):
            relation = self._of_width(node, 1)
            return self._named(relation.plan, node, relation.columns[0])
        return None

    def _column(self, node: exp.Column) -> exp.Expr:
        place = self.context.parsed.place(node)
        if isinstance(node.this, exp.Star):
            raise self.context.parsed.unsupported(node, "`*` in an expression", "Name the columns.")
        try:
            entry = self.scope.resolve(node.table, node.name, place)
        except InputError:
            *path, field = node.parts
            names = {one.name.casefold() for one in self.scope.entries}
            if not path or path[-1].name.casefold() not in names or self.scope.visible(node.table):
                raise
            struct = exp.column(path[-1].name, path[0].name if path[1:] else None)
            return exp.Dot(this=exp.paren(self._column(struct)), expression=field.copy())
        if entry.name.casefold() != node.name.casefold():
            node.this.set("this", entry.name)
            node.this.set("quoted", True)
        if node.db and entry.table:
            node.set("db", None)
            node.set("catalog", None)

        self.context.found.used.update(names_in(entry.value))
        if isinstance(entry.value, exp.Column):
            return entry.value.copy()
        return exp.paren(entry.value)

    def _aggregate(self, node: exp.Expr) -> exp.Expr:
        parsed = self.context.parsed
        call = node.this if isinstance(node, exp.Filter) else node
        name, argument = function_name(call), call.this
        if isinstance(call, exp.Anonymous):
            argument = next(iter(call.expressions), None)
        if isinstance(call.parent, exp.Dot):
            raise parsed.unsupported(node, f"`.{name}()`", f"Write {name}(…).")
        inner = Binder(self.context, self.scope)
        if isinstance(argument, exp.Order):  # It changes none of the aggregates that are explained.
            inner(exp.Tuple(expressions=[key.this.copy() for key in argument.expressions]))
            argument = argument.this
        distinct = isinstance(argument, exp.Distinct)
        if name not in ("count", "count_if", "sum", "avg", "min", "max", *_SYNONYMS) or any(
            call.args.get(key) for key in ("count", "order")
        ):
            for part in node.iter_expressions():  # It is refused only if its value is needed.
                for name_or_query in part.find_all(exp.Column):
                    inner(name_or_query)
            return self._called(
                AggregateCall(f"{name}(…)", exp.null(), False, parsed.place(node)), node
            )
        argument = argument.expressions[0] if distinct else argument
        every_row = argument is None or isinstance(argument, exp.Star)
        value = exp.Literal.number(1) if every_row else inner(argument)
        own = set(names_in(*(entry.value for entry in self.scope.entries)))
        read = set(names_in(value)) - set(self.context.found.subqueries)
        if read and not read & own:
            what = "an aggregate of an outer query's column"
            raise parsed.unsupported(node, what, "Compute it in that query's FROM clause.")
        if name == "count_if":
            name, value = "sum", exp.cast(value, "INTEGER")
        if isinstance(node, exp.Filter):
            value = exp.Case().when(inner(node.expression.this), value)
        return self._called(
            AggregateCall(_SYNONYMS.get(name, name), value, distinct, parsed.place(node)), node
        )

    def _called(self, call: AggregateCall, node: exp.Expr) -> exp.Expr:
        if self.calls is None:
            raise InputError("no aggregate can stand here. Move it to HAVING.", call.place)
        same = (call.function, call.argument, call.distinct)
        known = (k for k, c in self.calls.items() if (c.function, c.argument, c.distinct) == same)
        name = next(known, None) or self.context.fresh()
        self.calls.setdefault(name, call)
        self.context.found.spellings[name] = node
        return column(name)

    def _any(
        self, node: exp.Expr, operator: type[exp.Expr], query: exp.Expr, every: bool = False
    ) -> exp.Expr:
        """`x op ANY (q)` is true if some row matches, else NULL if some might, else false."""
        written = node.this.unnest()
        sides = written.expressions if isinstance(written, exp.Tuple) else [node.this]
        left = [exp.paren(self(side)) for side in sides]
        relation = self._of_width(query, len(left))
        right = list(map(column, relation.columns))

        def exists(*conditions: exp.Expr) -> exp.Expr:
            return self._named(Filter(relation.plan, exp.and_(exp.true(), *conditions)), node)

        if len(left) == 1:
            test: exp.Expr = operator(this=left[0].copy(), expression=right[0].copy())
            # Two tests with no join between them, so that a large NOT IN stays linear.
            unsure: exp.Expr = exp.or_(
                exists(right[0].is_(exp.null())), exp.and_(left[0].is_(exp.null()), exists())
            )
        else:
            if operator not in (exp.EQ, exp.NEQ):
                raise self.context.parsed.unsupported(node, "ordering rows", "Compare columns.")
            test = exp.and_(*(one.eq(other) for one, other in zip(left, right, strict=True)))
            test = exp.not_(test) if operator is exp.NEQ else test
            unsure = exists(exp.paren(test).is_(exp.null()))
        if every and isinstance(test, exp.NEQ):
            some = exists(exp.EQ(**test.args))
        else:
            some = exists(exp.not_(test) if every else test)
        outcome = exp.paren(exp.or_(some, exp.and_(unsure, exp.cast(exp.null(), "BOOLEAN"))))
        return exp.paren(exp.not_(outcome)) if every else outcome

    def _of_width(self, query: exp.Expr, width: int) -> Relation:
        relation = self.context.query(query, self.scope)
        if len(relation.outputs) != width:
            message = f"this subquery has {len(relation.outputs)} columns. Select {width}."
            raise InputError(message, self.context.parsed.place(query))
        return relation

    def _named(self, plan: Plan, node: exp.Expr, value: str | None = None) -> exp.Expr:
        name = self.context.fresh()
        self.context.found.subqueries[name] = Subquery(plan, value)
        self.context.found.spellings[name] = node
        return column(name)


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in aggregate_names()
    return isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup)
