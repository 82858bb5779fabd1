"""Bind an expression: columns become the plan's names, and subqueries names of their own."""

from dataclasses import dataclass, replace

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.sql.bound_calls import AggregateCall, WindowCall
from asp_explain.relational.sql.calls import bind_call, bind_window, call_with_ties
from asp_explain.relational.sql.context import Context, Relation
from asp_explain.relational.sql.functions import SetFunction, function_name, printed
from asp_explain.relational.sql.parser import with_quoting_advice
from asp_explain.relational.sql.plan import (
    COMPARISONS,
    Filter,
    Plan,
    Subquery,
    column,
    names_in,
    written_as,
)
from asp_explain.relational.sql.positions import TieBreak
from asp_explain.relational.sql.scope import Scope
from asp_explain.translation.refusals import without_guards


@dataclass(frozen=True)
class Binder:
    """`calls` collects the aggregates and `windows` the window functions, where any may stand."""

    context: Context
    scope: Scope
    calls: dict[str, AggregateCall] | None = None
    windows: dict[str, tuple[exp.Window, WindowCall]] | None = None

    def __call__(self, node: exp.Expr) -> exp.Expr:
        """A bound copy. The original keeps its form, with each column spelt as its table has it."""
        copy = node.copy()
        originals = dict(zip(map(id, copy.walk()), node.walk(), strict=True))

        def replaced(one: exp.Expr) -> exp.Expr:
            if (bound := self._bound(originals[id(one)])) is None:
                return one
            written_as(bound.unnest(), printed(without_guards(one)))
            return bound

        return copy.transform(replaced, copy=False)

    def _bound(self, node: exp.Expr) -> exp.Expr | None:
        if isinstance(node, exp.Column):
            return _as_variable(node) or self._column(node)
        if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Ordered):
            raise self.context.parsed.unsupported(node, "`*` in an expression", "Name the columns.")
        if isinstance(node, exp.Window):
            return self._window(node)
        if isinstance(node, SetFunction):
            return self._aggregate(node)
        if isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup):
            message = f"DuckDB has no aggregate `{function_name(node)}`. Use its own name for it."
            raise InputError(message, self.context.parsed.place(node))
        if isinstance(node, exp.Exists):
            return self._named(self.context.query(node.this, self.scope).plan, node)
        if isinstance(node, exp.In) and (query := node.args.get("query")):
            return self._any(node, exp.EQ, query)
        if isinstance(node, COMPARISONS) and isinstance(node.expression, exp.Any | exp.All):
            if isinstance(query := node.expression.this, exp.Query):
                return self._any(node, type(node), query, isinstance(node.expression, exp.All))
        elif isinstance(node, exp.Select) and not isinstance(node.parent, exp.Subquery):
            what = "a list made by a subquery"
            raise self.context.parsed.unsupported(node, what, "Join instead.")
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
        except InputError as error:
            *path, field = node.parts
            names = {one.name.casefold() for one in self.scope.entries}
            is_field_of_a_column = path and path[-1].name.casefold() in names
            if not is_field_of_a_column or self.scope.visible(node.table):
                sql = self.context.parsed.text.content
                raise with_quoting_advice(error, node.name, sql) from None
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

    def _aggregate(self, node: SetFunction) -> exp.Expr:
        parsed, found = self.context.parsed, self.context.found
        if isinstance(node.parent, exp.Dot) and node.arg_key == "expression":
            raise parsed.unsupported(node, f"`.{node.name}()`", f"Write {node.name}(…).")
        call = bind_call(Binder(self.context, self.scope), node, parsed.place(node))
        own = set(names_in(*(entry.value for entry in self.scope.entries)))
        read = set(names_in(*call.operands)) - set(found.subqueries)
        if read and not read & own:
            what = "an aggregate of an outer query's column"
            raise parsed.unsupported(node, what, "Compute it in that query's FROM clause.")
        if self.calls is None:
            raise InputError("no aggregate can stand here. Move it to HAVING.", call.place)
        call = call_with_ties(found.edits, node, call, TieBreak.of(self.scope.positions))
        equal_calls = (name for name, other in self.calls.items() if other == call)
        name = next(equal_calls, None) or self.context.fresh()
        self.calls.setdefault(name, call)
        found.spellings[name] = node
        return column(name)

    def _window(self, node: exp.Window) -> exp.Expr:
        place = self.context.parsed.place(node)
        if not isinstance(node.this, SetFunction):
            message = f"DuckDB has no window function `{function_name(node.this)}`. Check its name."
            raise InputError(message, place)
        if self.windows is None:
            raise InputError("no window function can stand here. Move it to QUALIFY.", place)
        name = self.context.fresh()
        self.windows[name] = node, bind_window(replace(self, windows=None), node, place)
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
        if every and isinstance(test, exp.NEQ):  # As an equality, it is a hash join.
            some = exists(exp.EQ(**test.args))
        else:
            some = exists(exp.not_(test) if every else test)
        null_if_unsure = exp.and_(unsure, exp.cast(exp.null(), "BOOLEAN"))
        outcome = exp.paren(exp.or_(some, null_if_unsure))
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


def _as_variable(node: exp.Column) -> exp.Expr | None:
    """The variable of a lambda or list comprehension that a name means. It hides columns."""
    name = node.parts[0].name.casefold()
    part: exp.Expr = node
    while (around := part.parent) is not None:
        variables = []
        if isinstance(around, exp.Lambda):
            variables = around.expressions
        elif isinstance(around, exp.Comprehension) and part.arg_key != "iterator":
            variables = [around.expression, around.args.get("position")]
        if any(one and one.name.casefold() == name for one in variables):
            return node.to_dot()
        part = around
    return None
