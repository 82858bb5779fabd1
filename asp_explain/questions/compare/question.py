"""What a `compare` asks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

from asp_explain.asp.parser import Constants
from asp_explain.errors import InputError, notify, require_choice
from asp_explain.questions.result import Call
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.queries import Query
from asp_explain.relational.row_expressions import row_condition
from asp_explain.relational.segments import Segmentation, behind_view, view_over
from asp_explain.relational.selection import Selection, recorded
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import ENGINES

BEFORE, AFTER = SIDES = (0, 1)


@dataclass(frozen=True)
class Period:
    """One side of a comparison: the tables of a catalog, some of them under a condition."""

    catalog: Catalog
    conditions: Mapping[str, str] = field(default_factory=dict)  # Checked SQL, by table.
    written: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, catalog: Catalog, query: Query, side: str, budget: Budget) -> Self:
        if not isinstance(given, Mapping) or not given:
            raise InputError(
                'give a condition for a table, such as {"orders": "month = 5"}. For two '
                "snapshots, give the earlier Database as `before`, and no `after`.",
                side,
            )
        written = {catalog.table(name, side, budget).name: str(given[name]) for name in given}
        if len(written) < len(given):
            raise InputError("one table is named twice. Join its conditions with AND.", side)
        conditions = {
            name: row_condition(catalog, name, text, side, budget) for name, text in written.items()
        }
        for name in written:
            if name in query.tables:
                others = (one for one in query.tables if one not in written)
                if view := view_over(name, others, catalog, budget):
                    notify(f"{side}: {behind_view(name, view)}")
                continue
            if view := view_over(name, query.tables, catalog, budget):
                raise InputError(behind_view(name, view), side)
            message = f"the query does not read `{name}`. Give a condition on one of its tables."
            raise InputError(message, side)
        return cls(catalog, conditions, written)


@dataclass(frozen=True)
class Snapshots:
    """What a comparison of two databases is about."""

    before: Catalog
    after: Catalog

    @classmethod
    def reopen(cls, recipe: Mapping[str, Any], _allow_pickle: bool) -> Self:
        return cls(Catalog.reopen(recipe["before"]), Catalog.reopen(recipe["after"]))

    def as_subject_of(self, call: Call) -> Call:
        """A call about the later database, made to be about both."""
        recipes = {"before": self.before.source, "after": self.after.source}
        source = None if None in recipes.values() else {"snapshots": recipes}
        inputs = list(dict.fromkeys([*self.before.inputs, *call.inputs]))
        return replace(call, subject=self, source=source, inputs=inputs)

    @property
    def files(self) -> set[Path]:
        return self.before.files | self.after.files


@dataclass(frozen=True, kw_only=True)
class CompareQuestion:
    query: Query  # Read against the catalog of the later period.
    shape: AnswerShape
    periods: tuple[Period, Period]
    by: Segmentation | None  # None asks for a search.
    answer: Selection = None
    share: float = 0.5  # Of the change, which the fewest segments are to undo.
    fractions: bool = False
    engine: str = "auto"
    constants: Constants | None = None

    def __post_init__(self) -> None:
        require_choice("engine", self.engine, ENGINES)
        if not isinstance(self.share, Real) or not 0 < self.share <= 1:
            raise InputError(f"share is {self.share!r}. Give a number above 0 and up to 1.")
        if self.shape.aggregate and not self.shape.numeric:
            raise InputError(
                f"`{self.shape.aggregate.name}` is no number, so its change has no shares. "
                "Compare a number, such as epoch(max(day)).",
                self.query.text.name,
            )

    @property
    def catalog(self) -> Catalog:
        return self.periods[AFTER].catalog

    @property
    def of_snapshots(self) -> bool:
        return not self.periods[AFTER].written

    @property
    def arguments(self) -> dict[str, Any]:
        """The question as the JSON records it."""
        return {
            **self.query.arguments,
            "before": self.periods[BEFORE].written,
            "after": self.periods[AFTER].written,
            "by": self.by and self.by.written,
            "answer": recorded(self.answer),
            "column": self.shape.aggregate.name if self.shape.aggregate else None,
            "share": self.share,
            "engine": self.engine,
            "constants": self.constants,
        }


def periods_of(
    before: Any, after: Any, catalog: Catalog, query: Query, budget: Budget
) -> tuple[Period, Period]:
    """From two mappings of conditions, or from an earlier catalog and nothing."""
    if isinstance(before, Catalog) and not after:
        return Period(before), Period(catalog)
    return (
        Period.of(before, catalog, query, "before", budget),
        Period.of(after, catalog, query, "after", budget),
    )
