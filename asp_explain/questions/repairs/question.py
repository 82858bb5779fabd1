"""What `Database.repairs` was asked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from asp_explain.asp.parser import Constants
from asp_explain.asp.syntax import Signature
from asp_explain.errors import InputError, require_choice
from asp_explain.relational.constraints.kinds import Constraints, require_tables
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.policies.knowledge import RepairKnowledge, given_predicates
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import ENGINES
from asp_explain.text import Text

#: By table: a column of positive numbers, or one number for all its rows.
RowWeights = Mapping[str, str | float]


@dataclass(frozen=True)
class RepairKind:
    """All that a method needs to know of the question."""

    smallest: bool  # Whether to find C-repairs, and not S-repairs.
    engine: str = "auto"


@dataclass(frozen=True, kw_only=True)
class RepairQuestion:
    """What counts as a repair, and how many are wanted (None: all)."""

    constraints: Constraints
    semantics: str = "cardinality"
    limit: int | None = 1
    weights: RowWeights | None = None
    exogenous: Exogenous = field(default_factory=Exogenous)
    cells: bool = False
    update: bool = False
    knowledge: RepairKnowledge | None = None
    engine: str = "auto"
    constants: Constants | None = None

    def __post_init__(self) -> None:
        self.constraints.require_tables()
        if self.knowledge:
            require_tables(self.knowledge.repaired_tables, self.constraints.catalog)
        require_choice("semantics", self.semantics, ("cardinality", "subset"))
        require_choice("engine", self.engine, ENGINES)
        limit: object = self.limit
        if limit is not None and not (isinstance(limit, Integral) and int(limit) >= 1):
            raise InputError(f"limit is {limit!r}. Give a whole number, or None for all repairs.")
        if self.update and (self.cells or self.semantics != "cardinality"):
            other = "cells" if self.cells else "subset semantics"
            raise InputError(f"an update repair changes the fewest cells. Leave out {other}.")
        if self.knowledge and self.knowledge.preferences and self.semantics != "cardinality":
            raise InputError(
                "a weak constraint compares costs, and subset repairs have none. "
                'Ask for semantics="cardinality" (--semantics cardinality).',
                self.knowledge.preferences[0].place,
            )

    def generated_warnings(self, changed: Collection[str], budget: Budget) -> list[str]:
        """On the generated columns that the constraints read, in the tables whose cells change."""
        catalog = self.constraints.catalog
        return [
            f"`{name}.{column}` is a generated column, but the repair treats it as stored. Its "
            "database cannot set it, and recomputes it when other cells change, so check the "
            "constraints again there."
            for name, read in self.constraints.columns.items()
            if name in changed and (generated := catalog.table(name).generated)
            for (column,) in generated(budget)
            if column in read
        ]

    @property
    def given(self) -> tuple[Signature, ...]:
        """What users' rules may read of a repair."""
        return given_predicates(self.cells, self.update)

    @property
    def prefers(self) -> bool:
        """Whether weak constraints have a say beside the weights."""
        return bool(self.knowledge and self.knowledge.preferences)

    @property
    def kind(self) -> RepairKind:
        return RepairKind(self.semantics == "cardinality", self.engine)

    @property
    def texts(self) -> tuple[Text, ...]:
        return (*self.constraints.texts, *(self.knowledge.texts if self.knowledge else ()))

    @property
    def arguments(self) -> dict[str, Any]:
        """As a result records them."""
        return {
            **self.constraints.arguments,
            "semantics": self.semantics,
            "engine": self.engine,
            "cells": self.cells,
            "update": self.update,
            "weights": self.weights,
            "exogenous": self.exogenous.written,
            "knowledge": self.knowledge and [text.content for text in self.knowledge.texts],
            "limit": self.limit,
            "constants": self.constants,
        }
