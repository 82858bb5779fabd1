"""Refuse a query that would read the stacked rows of both sides otherwise than each side's own.

Stacking numbers the rows anew, gives each column one type, and takes the later side's columns
and views.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from functools import partial
from itertools import compress

from asp_explain.asp.parser import parse_rules
from asp_explain.asp.syntax import Kind
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.questions.compare.game import SIDE, rows_under
from asp_explain.questions.compare.question import CompareQuestion
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.programs.sorts import Sort, Sorts
from asp_explain.relational.programs.table_program import answer_head
from asp_explain.relational.queries import Query, bound_of, reread_query
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.bound_calls import AggregateCall
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find

#: The rows that are tried together, as a divisor and a remainder of their positions.
_PARTS = [(divisor, rest) for divisor in (1, 2, 7) for rest in range(divisor)]
_ORDER_FREE = re.compile(
    r"sum|count|count_if|avg|min|max|product|median|mad|quantile(_cont|_disc)?|corr|grouping"
    r"|(stddev|var|covar|regr|bit)\w*|(dense_|percent_)?rank|cume_dist"
)
_NUMBERS = int, float, Decimal


def require_unnumbered_rows(
    question: CompareQuestion, stacked: Collection[str], budget: Budget
) -> None:
    """In rules, the row of a stacked table may meet only other rows of that table."""
    if question.query.language != "rules":
        return
    sorts = _sorts(question, budget)
    head = answer_head(parse_rules(question.query.text, question.constants))
    arguments = (sorts.of_argument(head.signature, at) for at in range(len(head.arguments)))
    shown = [part for sort in arguments for part in _parts(sort, [])]
    for column in sorts.columns & {(name, ROW) for name in stacked}:
        sort = sorts.of_column(column)
        if len(sort.columns) > 1 or sort.constants or sort.computed or sort in shown:
            raise UnsupportedError(
                "these rules depend on the numbers of rows, which a mixture of `before` and "
                "`after` does not keep. Name a row by a column, such as its key.",
                sort.columns[column],
            )


def depends_on_order(question: CompareQuestion, budget: Budget) -> bool:
    """Whether the same rows in another order might give another value."""
    if question.query.language != "rules":
        if (bound := bound_of(question.query)) is None or question.query.breaks_ties:
            return True
        calls: list[AggregateCall] = []
        for plan in plans.walk(bound.relation.plan, bound.found.subqueries):
            if isinstance(plan, plans.Aggregate):
                calls += plan.calls.values()
            elif isinstance(plan, plans.Window):
                calls += (window.call for window in plan.calls.values())
        return not all(_ORDER_FREE.fullmatch(call.function) for call in calls)
    sorts = _sorts(question, budget)
    return any(sorts.of_column(column).ordered for column in sorts.columns if column[1] == ROW)


def _sorts(question: CompareQuestion, budget: Budget) -> Sorts:
    rules = parse_rules(question.query.text, question.constants)
    clauses = [one for rule in rules.statements if rule.kind != Kind.SHOW for one in rule.clauses]
    return Sorts(clauses, Schema((), question.catalog, budget), ())


def _parts(sort: Sort, around: list[Sort]) -> Iterator[Sort]:
    """A sort, and those of the arguments of its compound terms."""
    if sort not in around:
        yield sort
        for fields in sort.fields.values():
            for field in fields:
                yield from _parts(field.root, [*around, sort])


def retyped_column(
    question: CompareQuestion, stacked: Collection[str], budget: Budget
) -> str | None:
    """The refusal for a column that the question reads, and whose type differs by side."""
    before, after = (period.catalog for period in question.periods)
    if not question.of_snapshots:
        return None
    for name in stacked:
        earlier = before.table(name, "before", budget)
        for column in after.columns_read(name):
            old = _type_of(before, earlier.name, earlier.column(column, "before"), budget)
            if old != (new := _type_of(after, name, column, budget)):
                return (
                    f"`{name}.{column}` is {old} before and {new} after, and one type for both "
                    "changes what the query returns. Give it the same type in both snapshots."
                )
    return None


def _type_of(catalog: Catalog, name: str, column: str, budget: Budget) -> str:
    """With what its collation ignores, which shows in a union with the column."""
    if (kind := catalog.table(name).columns[column]) != "VARCHAR":
        return kind
    none = f"SELECT {quote(column)} AS text FROM {catalog.load(name, budget, [column]).sql} LIMIT 0"
    select = f"SELECT text = 'A', text = 'á' FROM (({none}) UNION ALL SELECT 'a')"
    [equal] = catalog.run(select, budget).fetchall()
    return " ".join([kind, *compress(("NOCASE", "NOACCENT"), equal)])


def redefined_table(question: CompareQuestion, budget: Budget) -> str | None:
    """The refusal for a view or a table that SQL may read otherwise in the earlier snapshot."""
    before, after = (period.catalog for period in question.periods)
    if not question.of_snapshots or question.query.language != "sql":
        return None
    if not all(find(name, before.names) for name in after.views_read):
        return None  # Only the later views give the query a meaning.
    for name in sorted(after.views_read):
        if before.view(name, budget) != after.view(name, budget):
            return (
                f"the view `{name}` is defined otherwise before, which changes what the query "
                "returns. Name one of its columns in `by`, to compare the view's own rows."
            )
    for name in question.query.tables:
        earlier, later = before.table(name, "before", budget), after.table(name)
        if dropped := [one for one in earlier.columns if not find(one, later.columns)]:
            return (
                f"`{name}.{dropped[0]}` exists only before, which changes what the query returns. "
                "Name the columns in place of `*` or NATURAL."
            )
    return None


def require_same_answers(
    question: CompareQuestion, stacks: Mapping[str, str], refusal: str, budget: Budget
) -> None:
    """Each side of the stacked rows, and some parts of it, must give what the snapshot does.

    On the whole side alone, the differences in single rows might cancel.
    """
    arguments = {**question.query.arguments, "constants": question.constants}
    stacked = question.catalog.replacing(stacks, ROW, 0)
    query = reread_query(stacked, arguments, budget)
    for side, period in enumerate(question.periods):
        original = reread_query(period.catalog, arguments, budget)
        for divisor, rest in _PARTS:
            own = dict.fromkeys(stacks, f"{ROW} % {divisor} = {rest}")
            same = dict.fromkeys(stacks, f"{SIDE} = {side} AND {ROW} // 2 % {divisor} = {rest}")
            expected = _answers(period.catalog, original, own, budget)
            if _answers(stacked, query, same, budget) != expected:
                raise UnsupportedError(refusal, query.text.name)


def _answers(
    catalog: Catalog, query: Query, conditions: Mapping[str, str], budget: Budget
) -> set[tuple[str, ...]] | None:
    """As text, in which neither a number's type shows nor the order in which floats were added.

    None if the query ends in an error.
    """
    with catalog.scratch() as scratch:
        try:
            returned = query.plain(scratch, budget, partial(rows_under, conditions), whole=True)
            rows = catalog.run(returned, budget).fetchall()
        except InputError:
            return None
    return {
        tuple(f"{float(one):.9g}" if isinstance(one, _NUMBERS) else str(one) for one in row)
        for row in rows
    }
