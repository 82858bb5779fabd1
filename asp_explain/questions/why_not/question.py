"""What a `why-not` asks."""

from dataclasses import dataclass
from typing import Any

from asp_explain.asp.parser import Constants
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import Query
from asp_explain.relational.selection import Selection, recorded


@dataclass(frozen=True)
class WhyNotQuestion:
    """Without an `answer`, it asks what each join and filter does to the rows."""

    catalog: Catalog
    query: Query
    answer: Selection
    exogenous: Exogenous
    constants: Constants | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        """The question as the JSON records it."""
        return {
            **self.query.arguments,
            "answer": recorded(self.answer),
            "exogenous": self.exogenous.written,
            "constants": self.constants,
        }
