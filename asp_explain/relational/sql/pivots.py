"""Rewrite PIVOT as GROUP BY, with a filtered aggregate for each column that it makes.

Those columns are the ones that the whole database gives, so that every sub-instance has the same.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

from sqlglot import exp

from asp_explain.errors import LimitError
from asp_explain.relational.catalog import literal
from asp_explain.relational.sql.functions import SetFunction, printed
from asp_explain.relational.sql.parser import Parsed
from asp_explain.text import Text

COLUMN_LIMIT = 1000

#: Runs a SELECT on the whole database. It returns the names of its columns, and its rows.
Run = Callable[[exp.Select], tuple[list[str], list[tuple[Any, ...]]]]


@dataclass(frozen=True)
class _Heading:
    """One value of a column that is pivoted on."""

    name: str
    test: exp.Expr


def rewrite_pivots(parsed: Parsed, run: Run) -> Text:
    """Returns the query's text with an IN for each column that is pivoted on and has values."""
    lists: dict[int, str] = {}  # By where they go.
    for pivot in _in_order_of_use(list(parsed.tree.find_all(exp.Pivot, bfs=False))):
        if pivot.args.get("unpivot"):
            raise parsed.unsupported(pivot, "UNPIVOT", "Use UNION ALL.")
        item = pivot.parent
        assert item is not None
        is_statement = pivot.arg_key == "this"  # PIVOT t ON …, and not FROM t PIVOT (…).
        if is_statement:
            on, aggregates, source = pivot.expressions, pivot.args.get("using"), pivot.this.copy()
        else:
            on, aggregates, source = pivot.args["fields"], pivot.expressions, item.copy()
            source.set("pivots", None)
        if not is_statement and len(item.args.get("pivots") or ()) != 1:
            raise parsed.unsupported(pivot, "a PIVOT of a join or a PIVOT", "Put that in a CTE.")

        def query(select: exp.Select, source: exp.Expr = source, at: exp.Expr = pivot) -> Any:
            return run(_with_ctes_at(at, select.from_(source.copy())))

        headings = [_headings(parsed, one, query) for one in on]
        for one, own in zip(on, headings, strict=True):
            if own and not isinstance(one, exp.In):
                end = max(part.meta.get("end", 0) for part in one.walk())
                lists[end + 1] = f" IN ({', '.join(literal(value.name) for value in own)})"
        select = _grouped(parsed, pivot, on, headings, aggregates, query).from_(source, copy=False)
        alias = item.args.get("alias") if is_statement else pivot.args.get("alias")
        item.replace(exp.Subquery(this=select, alias=alias))
    content = parsed.text.content
    for place in sorted(lists, reverse=True):
        content = content[:place] + lists[place] + content[place:]
    return replace(parsed.text, content=content)


def _in_order_of_use(pivots: list[exp.Pivot]) -> list[exp.Pivot]:
    """A pivot comes after those that it may read: those inside it, and those in earlier CTEs."""

    def end(pivot: exp.Pivot) -> int:
        return int(max(one.meta.get("start", 0) for one in pivot.walk()))

    return sorted(pivots, key=end)


def _grouped(
    parsed: Parsed,
    pivot: exp.Pivot,
    on: list[exp.Expr],
    headings: list[list[_Heading]],
    given: list[exp.Expr] | None,
    run: Run,
) -> exp.Select:
    aggregates = given or [SetFunction(this="count", expressions=[exp.Star()])]
    if len(aggregates) * prod(map(len, headings)) > COLUMN_LIMIT:
        message = f"this PIVOT makes more than {COLUMN_LIMIT:,} columns. List some with IN."
        raise LimitError(message, parsed.place(pivot))
    if group := pivot.args.get("group"):
        keys = [key.copy() for key in group.expressions]
    else:
        pivoted = [one.this if isinstance(one, exp.In) else one for one in on]
        read = {c.name.casefold() for one in pivoted + aggregates for c in one.find_all(exp.Column)}
        names, _ = run(exp.select("*").limit(0))
        keys = [exp.column(name, quoted=True) for name in names if name.casefold() not in read]
    select = exp.select(*keys)
    for combination in product(*headings):
        for aggregate in aggregates:
            parts = [heading.name for heading in combination]
            if aggregate.alias or len(aggregates) > 1:
                parts.append(aggregate.alias or _duckdb_name(aggregate))
            value = _filtered(aggregate.unalias(), exp.and_(*(one.test for one in combination)))
            select.append("expressions", exp.alias_(value, "_".join(parts), quoted=True))
    return select.group_by(*keys) if keys else select


def _headings(parsed: Parsed, on: exp.Expr, run: Run) -> list[_Heading]:
    """Without a list, the values that the column has, as text and in their own order."""
    if not isinstance(on, exp.In):
        text = exp.cast(on, "VARCHAR")
        values = exp.select(text).where(on.is_(exp.null()).not_()).group_by(on).order_by(on)
        _, rows = run(values.limit(COLUMN_LIMIT + 1))
        return [_Heading(value, text.eq(exp.Literal.string(value))) for (value,) in rows]
    if not on.expressions:
        raise parsed.unsupported(on, "a PIVOT on the values of a query or an enum", "List them.")
    headings = []
    for entry in on.expressions:
        value = entry.this if isinstance(entry, exp.Alias) else entry
        if isinstance(value, exp.Column):  # A bare word here is text.
            value = exp.Literal.string(value.name)
        name = entry.alias or (value.name if value.is_string else printed(value).lower())
        test = exp.NullSafeEQ(this=exp.paren(on.this), expression=value.copy())
        headings.append(_Heading("NULL" if name == "null" else name, test))
    return headings


def _filtered(value: exp.Expr, test: exp.Expr) -> exp.Expr:
    copy = value.copy()
    for call in copy.find_all(SetFunction):
        own = call.args.get("where")
        call.set("where", exp.and_(own, test) if own else test.copy())
    return copy


def _duckdb_name(aggregate: exp.Expr) -> str:
    if not isinstance(aggregate, SetFunction):
        return printed(aggregate)
    if aggregate.find(exp.Star):
        return "count_star()"
    return aggregate.name + printed(aggregate)[len(aggregate.name) :]


def _with_ctes_at(node: exp.Expr, select: exp.Select) -> exp.Select:
    """A SELECT that can read the CTEs which are in scope at a node."""
    ctes: list[exp.Expr] = []
    recursive = False
    while (around := node.parent) is not None:
        clause = around if isinstance(around, exp.With) else around.args.get("with_")
        if clause is not None and clause is not node:
            earlier = clause.expressions[: node.index] if clause is around else clause.expressions
            ctes = [cte.copy() for cte in earlier] + ctes
            recursive = recursive or bool(clause.recursive)
        node = around
    if ctes:
        select.set("with_", exp.With(expressions=ctes, recursive=recursive))
    return select
