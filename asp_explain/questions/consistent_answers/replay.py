"""For a query that has no lineage: list the repairs, and run it as it was written on each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from asp_explain.errors import Error, LimitError, UnsupportedError
from asp_explain.questions.repairs.found import Found
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import Query
from asp_explain.relational.replay import Replay
from asp_explain.relational.selection import Key
from asp_explain.runtime.budget import Budget

MOST_REPAIRS = 1_000
_DOING = "running the query on each repair"


def on_each_repair(
    query: Query, shape: AnswerShape, problem: RepairProblem, obstacle: Error, budget: Budget
) -> Iterator[list[tuple[Key, Any]]]:
    """The keys and values that each repair returns. `obstacle` is why nothing quicker applies."""
    listing = replace(problem, question=replace(problem.question, limit=MOST_REPAIRS + 1))
    found = Found()
    with suppress(LimitError):  # The repairs are too large to list so many.
        found = listing.solve(budget)
    budget.check(_DOING)
    if len(found.deletions) > MOST_REPAIRS or not found.complete:
        raise UnsupportedError(
            f"{obstacle} As it is, the query must run on each repair, and they are too many."
        )
    replay = Replay(problem.players.catalog, query, shape, Exogenous())
    for deleted in found.deletions:
        budget.check(_DOING)
        yield replay(problem.players.names(deleted))
