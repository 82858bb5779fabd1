"""For a query that has no lineage: list the repairs, and run it as it was written on each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from asp_explain.arrays import Rows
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


def all_repairs(problem: RepairProblem, most: int, budget: Budget) -> Sequence[Rows] | None:
    """The players that each repair deletes; None if there are more repairs, or time ran out."""
    listing = replace(problem, question=replace(problem.question, limit=most + 1))
    found = Found()
    with suppress(LimitError):  # The repairs are too large to list so many.
        found = listing.solve(budget)
    return found.deletions if found.complete and len(found.deletions) <= most else None


@contextmanager
def on_each_repair(
    query: Query, problem: RepairProblem, budget: Budget
) -> Iterator[tuple[str, int]]:
    """A table of the rows that each `repair` returns, and the number of the repairs.

    The rows stay in DuckDB, as only it knows which are equal: by a collation, say, or as NaN.
    """
    repairs, catalog = all_repairs(problem, MOST_REPAIRS, budget), problem.players.catalog
    budget.check(_DOING)
    if repairs is None:
        raise Declined("As it is, the query must run on each repair, and they are too many.")
    with catalog.scratch() as lasting:
        table = lasting()
        for number, deleted in enumerate(repairs):
            with catalog.scratch() as scratch:
                kept = Removal(problem.players.names(deleted), catalog, scratch).of
                rows = returned_rows(query, scratch, budget, kept, whole=True)
                store = f"INSERT INTO {table}" if number else f"CREATE TABLE {table} AS"
                select = f"SELECT *, {number} AS repair FROM {rows}"
                catalog.run(f"{store} {select}", budget, doing=_DOING)
        yield table, len(repairs)
