"""What a query makes of the numbers and the order of rows, which stacking changes."""

import re
from collections.abc import Collection

from asp_explain.asp.parser import parse_rules
from asp_explain.asp.syntax import Kind
from asp_explain.errors import UnsupportedError
from asp_explain.questions.compare.question import CompareQuestion
from asp_explain.relational.catalog import ROW
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.programs.sorts import Sorts
from asp_explain.relational.programs.table_program import answer_head
from asp_explain.relational.queries import bound_of
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.bound_calls import AggregateCall
from asp_explain.runtime.budget import Budget

_ORDER_FREE = re.compile(
    r"sum|count|count_if|avg|min|max|product|median|mad|quantile(_cont|_disc)?|corr|grouping"
    r"|(stddev|var|covar|regr|bit)\w*|(dense_|percent_)?rank|cume_dist"
)


def require_unnumbered_rows(
    question: CompareQuestion, stacked: Collection[str], budget: Budget
) -> None:
    """In rules, the row of a stacked table may meet only other rows of that table."""
    if question.query.language != "rules":
        return
    sorts = _sorts(question, budget)
    head = answer_head(parse_rules(question.query.text, question.constants))
    arguments = (sorts.of_argument(head.signature, at) for at in range(len(head.arguments)))
    shown = [part for sort in arguments for part in sort.parts()]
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


def computes_with(
    question: CompareQuestion, columns: Collection[tuple[str, str]], budget: Budget
) -> bool:
    """Whether rules do arithmetic on the values of some tables' columns."""
    sorts = _sorts(question, budget)
    return any(sorts.of_column(column).computed for column in sorts.columns & set(columns))


def _sorts(question: CompareQuestion, budget: Budget) -> Sorts:
    rules = parse_rules(question.query.text, question.constants)
    clauses = [one for rule in rules.statements if rule.kind != Kind.SHOW for one in rule.clauses]
    return Sorts(clauses, Schema((), question.catalog, budget), ())
