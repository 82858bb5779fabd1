"""Which rows of a query are the missing answer.

DuckDB compares them, as only it knows their collations and how their types are written.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Bools, Nodes
from asp_explain.errors import InputError, notify
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.formula import Formula
from asp_explain.questions.consistent_answers.agreement import require_agreement
from asp_explain.questions.why_not.follower import has_value
from asp_explain.relational.answers import AnswerShape, returned_rows, shape_of
from asp_explain.relational.catalog import Catalog, literal
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance.frames import Workspace
from asp_explain.relational.queries import Query, bound_of
from asp_explain.relational.selection import Selection, by_position, recorded, select
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.written.select import RowsOf, all_rows
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import VACANT, find


@dataclass(frozen=True)
class WantedAnswer:
    catalog: Catalog
    query: Query
    shape: AnswerShape
    answer: Selection

    @classmethod
    def of(cls, catalog: Catalog, query: Query, answer: Selection, budget: Budget) -> Self:
        """An aggregate whose value is given is a part of the answer like any other."""
        shape, bound = shape_of(query, catalog, None, budget), bound_of(query)
        if hasattr(answer, "items"):
            names = dict.fromkeys(output.name for output in query.outputs)
            selected = query.outputs[: bound.selected] if bound else query.outputs
            named = {find(name, names) for name, _ in answer.items()}
            named -= {key.name for key in shape.keys if key in selected}
            # In the outputs' order, a selected column comes before a hidden key of the same name.
            keys = [one for one in query.outputs if one in shape.keys or one.name in named]
            if keys != shape.keys:
                shape = AnswerShape(keys)
        elif len(values := recorded(answer) or []) == len(query.outputs):
            shape = AnswerShape(query.outputs)
        elif bound and len(values) == bound.selected:
            shape = _shape_for_row(query, bound, shape, values)
        return cls(catalog, query, shape, answer)

    @property
    def given(self) -> dict[int, Any]:
        """The answer's values, by their positions among the keys."""
        return by_position([output.name for output in self.shape.keys], self.answer)

    def is_returned(self, budget: Budget, rows_of: RowsOf = all_rows, whole: bool = True) -> bool:
        with self.catalog.scratch() as scratch:
            returned = returned_rows(self.query, scratch, budget, rows_of, whole)
            return bool(self._matches(returned, budget).any())

    def require_readable(self, budget: Budget) -> None:
        """Text that spells no number or date would be missing, whatever the query returns."""
        with self.catalog.scratch() as scratch:
            types = self.catalog.describe(returned_rows(self.query, scratch, budget, whole=True))
        for at, value in self.given.items():
            key = self.shape.keys[at]
            kind = types[key.column]
            if not isinstance(value, str) or not (example := _unread_form(value, kind)):
                continue
            cast = f"SELECT try_cast({literal(value)} AS {kind}) IS NULL"
            if self.catalog.run(cast, budget).fetchall() == [(True,)]:
                message = f"`{key.name}` is a {kind}, and {value!r} is none."
                raise InputError(f"{message} Write it like {example}.", "answer")

    def appears_on(self, rows_of: RowsOf, budget: Budget) -> bool:
        """On a sub-instance, where a query that ends in an error returns nothing."""
        try:
            return self.is_returned(budget, rows_of)
        except InputError:
            return False

    def lineage(self, exogenous: Exogenous, budget: Budget) -> tuple[Formula, Nodes]:
        """A root for each row that some sub-instance might return, and that is the answer.

        Raises `Declined` if the spot check finds a fault in it.
        """
        columns = [output.column for output in self.shape.keys]
        with self.catalog.scratch() as scratch:
            space = Workspace(self.catalog, scratch, exogenous, budget)
            rows = space.listing(self.query.trace(space, columns, None))
            groups, heads = space.group(rows, columns)
            matches = self._matches(heads.table, budget)
            self.catalog.register(lines := scratch(), {"line": np.flatnonzero(matches)})
            missing = f"(FROM {heads.table} WHERE rowid IN (FROM {lines}))"
            keys = AnswerShape(self.shape.keys)
            require_agreement(self.query, keys, rows, space, exogenous, missing=missing)
        roots = space.builder.some_in(groups, rows.gates)[matches]
        return untangle(space.builder.build(), roots)

    def _matches(self, relation: str, budget: Budget) -> Bools:
        given = {self.shape.keys[at].column: value for at, value in self.given.items()}
        items = [f"{column}, {has_value(column, value)}" for column, value in given.items()]
        select_list = ", ".join(items) or "0"
        rows = self.catalog.run(f"SELECT {select_list} FROM {relation}", budget).fetchall()
        matches, types = np.ones(len(rows), dtype=bool), self.catalog.describe(relation)
        for k, (column, value) in enumerate(given.items()):
            equal = np.array([bool(row[2 * k + 1]) for row in rows], dtype=bool)
            if not _is_plain_text(value, types[column]):  # Python has its own ways to write it.
                equal[select([column], [(row[2 * k],) for row in rows], [value])] = True
            matches &= equal
        return matches


def _unread_form(text: str, sql_type: str) -> str | None:
    """An example of the type, if it is a number or a date and Python reads the text as none."""
    is_date = sql_type.startswith(("DATE", "TIMESTAMP")) and not sql_type.endswith("]")
    is_null = bool(select(["value"], [(None,)], [text]))
    if is_null or sql_type == VACANT or not (is_date or kind_of(sql_type).endswith("number")):
        return None
    try:
        (datetime.fromisoformat if is_date else float)(text.strip())
    except ValueError:
        return "2024-01-31" if is_date else "1234.5"
    return None


def _is_plain_text(value: Any, sql_type: str) -> bool:
    return sql_type == "VARCHAR" and isinstance(value, str) and value.lower() not in ("null", "")


def _shape_for_row(
    query: Query, bound: BoundQuery, shape: AnswerShape, values: list[Any]
) -> AnswerShape:
    """For as many values as the text selects, where the answers have gained further keys."""
    may_be_key = len(values) == len(shape.keys) and _may_end_in_grouping(values)
    if not (bound.found.hidden_keys or may_be_key):
        return AnswerShape(query.outputs)
    names = [key.name for key in shape.keys]
    read = [names[at] for at in by_position(names, values)]
    selected = [output.name for output in query.outputs[: bound.selected]]
    if read != selected:
        notify(
            f"The answer is read as the key ({', '.join(read)}). If it is a row of "
            f"({', '.join(selected)}), give its values by those names."
        )
    return shape


def _may_end_in_grouping(values: list[Any]) -> bool:
    """`grouping` has a bit for each key, which is set only where that key is NULL."""
    *keys, last = values
    nulls = sum(key is None for key in keys)
    is_in_range = isinstance(last, int | np.integer) and 0 <= last < 2 ** len(keys)
    return bool(is_in_range and int(last).bit_count() <= nulls)
