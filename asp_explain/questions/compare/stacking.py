"""One relation with a table's rows from both sides of a comparison, and how the sides differ."""

from collections.abc import Callable, Sequence

from asp_explain.errors import notify
from asp_explain.questions.compare.game import SIDE
from asp_explain.questions.compare.question import AFTER, BEFORE, CompareQuestion
from asp_explain.relational.catalog import ROW, quote
from asp_explain.runtime.budget import Budget

Scratch = Callable[[], str]


def stacked_rows(question: CompareQuestion, name: str, scratch: Scratch, budget: Budget) -> str:
    """A table's rows of both sides, with the columns that the question has read so far."""
    home, selects = question.catalog, []
    columns = home.columns_read(name)
    for side, period in enumerate(question.periods):
        table = period.catalog.table(name, "before", budget)  # Only a snapshot can lack it.
        own = [table.column(one, "before") for one in columns]
        stored = period.catalog.load(table.name, budget, own)
        values = [
            f"{quote(theirs)} AS {quote(ours)}" for theirs, ours in zip(own, columns, strict=True)
        ]
        select = (
            f"SELECT {', '.join([*values, f'2 * {ROW} + {side} AS {ROW}'])} FROM {stored.sql} "
            f"WHERE {period.conditions.get(name, 'true')}"
        )
        if period.catalog is not home:
            home.receive(received := scratch(), period.catalog, select)
            select = f"FROM {received}"
        selects.append(select)
    return f"({' UNION ALL '.join(selects)})"


def count_changes(
    question: CompareQuestion, name: str, scratch: Scratch, budget: Budget
) -> tuple[int, int]:
    """How many of a table's rows on both sides changed, and how many there are."""
    catalog, rows = question.catalog, stacked_rows(question, name, scratch, budget)
    if question.of_snapshots:
        unmatched = unmatched_rows(rows, catalog.columns_read(name))
        select = f"SELECT sum(surplus), sum(size) FROM ({unmatched})"
        [(changes, size)] = catalog.run(select, budget).fetchall()
        return changes or 0, size or 0
    select = f"SELECT count(*) - count_if({SIDE} = 1), count_if({SIDE} = 1) FROM {rows}"
    [sizes] = catalog.run(select, budget).fetchall()
    for side, word in (BEFORE, "before"), (AFTER, "after"):
        if not sizes[side] and (condition := question.periods[side].written.get(name)):
            notify(f"{word}: no row of `{name}` has {condition}. Check the condition.")
    total = sum(filter(None, sizes))
    return total, total


def unmatched_rows(rows: str, columns: Sequence[str], segment: str = "true") -> str:
    """For each set of equal rows in a `segment`: its `size`, and the `surplus` of one side."""
    surplus, values = f"abs(sum(2 * ({SIDE}) - 1))", ", ".join([*map(quote, columns), segment])
    return (
        f"SELECT count(*) AS size, {surplus} AS surplus, any_value({segment}) AS segment "
        f"FROM {rows} GROUP BY ({values})"
    )
