"""Constraints with aggregates or choices, which clingo grounds on the columns that they read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.program import render
from asp_explain.asp.stock import least_costs
from asp_explain.asp.syntax import Statement
from asp_explain.asp.terms import Value, facts
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.programs.bound_rules import BoundRules, bind
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Embedded:
    rules: BoundRules
    rows: Sequence[list[list[Value]]]  # For each view: each row's id, then its values.

    def text(self, prefix: str) -> str:
        """The rules over the rows that `<prefix>deleted/1` leaves."""
        own = f"{prefix}constraint_"  # The user's knowledge may use the same names.
        widths = (len(view.columns) for view in self.rules.views)
        views = zip(self.rules.view_names(own), widths, self.rows, strict=True)
        return render("repairs/embedded", rules=self.rules.rules(own), views=views, prefix=prefix)

    def allows(self, deleted: Rows, budget: Budget) -> bool:
        """For `verify`: whether stock clingo finds an answer set on the rows that are left."""
        [costs] = least_costs(self.text(""), [facts(deleted.tolist(), "deleted")], budget)
        return costs is not None

    @property
    def players(self) -> Rows:
        return np.array([row[0] for rows in self.rows for row in rows], dtype=np.int64)


def embedded(statements: Sequence[Statement], catalog: Catalog, budget: Budget) -> Embedded:
    rules = bind(statements, catalog, budget)
    return Embedded(rules, [rules.rows(view, budget) for view in rules.views])
