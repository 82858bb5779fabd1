"""What `Database.consistent_answers` was asked."""

from dataclasses import dataclass
from typing import Any

from asp_explain.questions.repairs.question import RepairQuestion
from asp_explain.relational.queries import Query
from asp_explain.text import Text


@dataclass(frozen=True)
class ConsistentQuestion:
    query: Query
    repairs: RepairQuestion  # The repairs that the query is asked of.
    ranges: bool = False  # Whether the least and greatest value of its aggregate are wanted.

    @property
    def texts(self) -> tuple[Text, ...]:
        return (self.query.text, *self.repairs.texts)

    @property
    def arguments(self) -> dict[str, Any]:
        """As a result records them."""
        of_repairs = {key: value for key, value in self.repairs.arguments.items() if key != "limit"}
        return {self.query.language: self.query.text.content, **of_repairs, "ranges": self.ranges}
