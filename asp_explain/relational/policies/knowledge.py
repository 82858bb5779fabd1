"""The user's knowledge about repairs, read and checked."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.asp.parser import Constants, parse_among
from asp_explain.asp.syntax import (
    ANONYMOUS,
    Comparison,
    Constant,
    Kind,
    Literal,
    Signature,
    Statement,
    Variable,
    walk,
)
from asp_explain.asp.vocabulary import clauses_of
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.relational.catalog import ROW, Catalog, Table, literal, quote
from asp_explain.relational.constraints.reader import ConstraintSources, texts_of
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.policies.occurrences import Occurrence, occurrences
from asp_explain.relational.policies.reach import Reach
from asp_explain.relational.programs.bound_rules import DELETED, BoundRules, TableView, bind
from asp_explain.relational.programs.column_names import name_of, names_listed_in
from asp_explain.relational.programs.costs import may_be_of_level_0, scaled
from asp_explain.relational.programs.sorts import Sorts
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

#: Beside `deleted/2`, which then holds of each row with such a cell.
NULLED, CHANGED = ("nulled", 3), ("changed", 3)

#: Positions by table.
TableRows = Mapping[str, Ints]

_PREFIX = "knowledge_"


def given_predicates(cells: bool = False, update: bool = False) -> tuple[Signature, ...]:
    """What rules may read of a repair."""
    if update:
        return DELETED, CHANGED
    return (DELETED, NULLED) if cells else (DELETED,)


@dataclass(frozen=True)
class RepairKnowledge:
    texts: tuple[Text, ...]
    statements: tuple[Statement, ...]
    rules: BoundRules
    occurrences: tuple[Occurrence, ...]
    listed: frozenset[object]  # The values of the columns that stand for tables.

    @classmethod
    def read(
        cls,
        sources: ConstraintSources | None,
        catalog: Catalog,
        given: tuple[Signature, ...],
        constants: Constants | None,
        budget: Budget,
    ) -> Self | None:
        if sources is None or not (texts := texts_of(sources, "knowledge")):
            return None
        parsed = [one for text in texts for one in parse_among(text, texts, constants).statements]
        for hint in (one for one in parsed if one.kind == Kind.HINT):
            message = "this steers the solver. State a preference as a weak constraint instead."
            raise UnsupportedError(message, hint.place)
        statements = tuple(one for one in parsed if one.kind != Kind.SHOW)
        rules = bind(statements, catalog, budget, given)
        require_no_views(statements, given, catalog, budget)
        _note_absent_texts(rules, budget)
        found = tuple(occurrences(rules, budget))
        return cls(texts, statements, rules, found, frozenset(_listed_tables(rules, budget)))

    @property
    def preferences(self) -> list[Statement]:
        return [one for one in self.statements if one.kind == Kind.WEAK]

    @property
    def adds_to_the_cost(self) -> bool:
        """Whether some weak constraint may be of level 0."""
        return any(map(may_be_of_level_0, self.rules.clauses))

    @property
    def repaired_tables(self) -> list[str]:
        """Those whose deletions the rules name, be it through a variable, or may demand."""
        about = [one for one in self.occurrences if not one.view]
        named = (one.atom.arguments[0] for one in about)
        found = [str(table.value) for table in named if isinstance(table, Constant)]
        catalog = self.rules.catalog
        if any(one.may_demand and not isinstance(one.atom.arguments[0], Constant) for one in about):
            words = {one.value for one in walk(*self.rules.clauses) if isinstance(one, Constant)}
            mentioned = (name for name in catalog.names if name in words | self.listed)
            found += (name for name in mentioned if not catalog.table(name).view)
        if any(one.may_demand and _is_of_any_table(one) for one in about):
            tables = map(catalog.table, catalog.names)  # A partition's rows go as its parent's.
            found += (table.name for table in tables if not table.view and not table.ancestors)
        return found

    def demanded_columns(self, table: Table) -> set[str]:
        """Those in which the rules may ask for a cell to be blanked. Any will do for `deleted`."""
        found: set[str] = set()
        for atom in (one.atom for one in self.occurrences if one.may_demand):
            named, column = atom.arguments[0], atom.arguments[-1]
            if isinstance(named, Constant) and named.value != table.name:
                continue
            if atom.signature != NULLED or not isinstance(column, Constant):
                return set(table.columns)
            found.add(str(column.value))
        return found.intersection(table.columns)

    def demanded(self, deletable: TableRows, budget: Budget) -> dict[str, Ints]:
        """The rows whose deletion the rules may ask for, as long as only these can go."""
        found: dict[str, Ints] = {}
        with Reach.of(self.rules, deletable, budget) as reach:
            for one in (one for one in self.occurrences if one.may_demand):
                for table, rows in reach.rows(one):
                    found[table] = np.union1d(rows, found.get(table, rows))
        return found

    def text(self, deletable: TableRows, scale: int, budget: Budget) -> str:
        """The rules, with the facts that matter if only these rows can go.

        The costs of level 0 are multiplied by `scale`, as the weights of the rows were.
        """
        rules = scaled(self.rules, scale)
        with Reach.of(rules, deletable, budget) as reach:

            def matters(view: TableView) -> str:
                selects = (reach.select(one) for one in self.occurrences if one.view == view)
                return " OR ".join(f"{ROW} IN ({select})" for select in selects) or "false"

            return rules.text(_PREFIX, budget, matters)


def require_no_views(
    statements: Sequence[Statement], given: Collection[Signature], catalog: Catalog, budget: Budget
) -> None:
    """No repair deletes a view's row, so an atom that says so would switch its rule off."""
    clauses = clauses_of(statements, given)
    sorts = Sorts(clauses, Schema((), catalog, budget), given)
    tests = (one for one in walk(*clauses) if isinstance(one, Comparison) and one.operator == "!=")
    excluded = set(map(id, walk(*tests)))
    for sort in (sorts.of_argument(one, 0) for one in given if one[1] > 1):
        constants = (one for one in sort.constants if id(one) not in excluded)
        places = {catalog.table(str(name_of(one))).name: one.place for one in constants}
        for column, place in sort.columns.items():
            listed = names_listed_in(column, catalog, budget)
            places |= {name: place for name in catalog.names if name in listed}
        for name in (name for name in places if catalog.view(name, budget)):
            raise InputError(
                f"`{name}` is a view, which only `violations` can check, so no repair changes its "
                "rows. Name the tables that it reads instead.",
                places[name],
            )


def _is_of_any_table(deletion: Occurrence) -> bool:
    """Whether nothing but the repair gives its table a value. Safety binds a negated variable."""
    table = deletion.atom.arguments[0]
    is_bound = not deletion.atom.positive or deletion.is_named or table in walk(*deletion.context)
    return table == ANONYMOUS or (isinstance(table, Variable) and not is_bound)


def _listed_tables(rules: BoundRules, budget: Budget) -> Iterator[object]:
    for column in rules.table_lists:
        yield from names_listed_in(column, rules.catalog, budget)


def _note_absent_texts(rules: BoundRules, budget: Budget) -> None:
    """A misspelt value would silently switch its rule off."""
    for atom in walk(*rules.clauses):
        if not isinstance(atom, Literal) or not (view := rules.view_of(atom)):
            continue
        for column, term in zip(view.columns, atom.arguments, strict=True):
            is_text = view.table.columns.get(column) == "VARCHAR"
            if is_text and isinstance(term, Constant) and isinstance(term.value, str):
                rows = rules.catalog.load(view.table.name, budget, [column]).sql
                some = f"SELECT 1 FROM {rows} WHERE {quote(column)} = {literal(term.value)} LIMIT 1"
                if not rules.catalog.run(some, budget).fetchall():
                    name = f"`{view.table.name}.{column}`"
                    notify(f'{term.place}: no value of {name} is "{term.value}".')
