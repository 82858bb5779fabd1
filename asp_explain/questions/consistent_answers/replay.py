"""For a query that has no lineage: list the repairs, and run it as it was written on each."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from asp_explain.errors import LimitError
from asp_explain.questions.repairs.found import Found
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.relational.answers import returned_rows
from asp_explain.relational.constraints.replay import Removal
from asp_explain.relational.queries import Query
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

MOST_REPAIRS = 1_000
_DOING = "running the query on each repair"


@contextmanager
def on_each_repair(
    query: Query, problem: RepairProblem, budget: Budget
) -> Iterator[tuple[str, int]]:
    """A table of the rows that each `repair` returns, and the number of the repairs.

    The rows stay in DuckDB, as only it knows which are equal: by a collation, say, or as NaN.
    """
    listing = replace(problem, question=replace(problem.question, limit=MOST_REPAIRS + 1))
    found, catalog = Found(), problem.players.catalog
    with suppress(LimitError):  # The repairs are too large to list so many.
        found = listing.solve(budget)
    budget.check(_DOING)
    if len(found.deletions) > MOST_REPAIRS or not found.complete:
        raise Declined("As it is, the query must run on each repair, and they are too many.")
    with catalog.scratch() as lasting:
        table = lasting()
        for number, deleted in enumerate(found.deletions):
            with catalog.scratch() as scratch:
                kept = Removal(problem.players.names(deleted), catalog, scratch).of
                rows = returned_rows(query, scratch, budget, kept, whole=True)
                store = f"INSERT INTO {table}" if number else f"CREATE TABLE {table} AS"
                select = f"SELECT *, {number} AS repair FROM {rows}"
                catalog.run(f"{store} {select}", budget, doing=_DOING)
        yield table, len(found.deletions)
