"""For `verify`: the tables as plain facts, and whether a user's rules can read them as they are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from asp_explain.asp.syntax import (
    ANONYMOUS,
    Clause,
    Comparison,
    Constant,
    Element,
    Function,
    Literal,
    Located,
    Term,
    Variable,
    variables,
    walk,
)
from asp_explain.asp.terms import LARGEST_INTEGER, Atom, Value, facts
from asp_explain.relational.catalog import ROW
from asp_explain.relational.constraints.values import cell_values
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.programs.bound_rules import BoundRules
from asp_explain.relational.programs.sorts import Column
from asp_explain.runtime.budget import Budget

_NULL = Atom("_null")  # No bare word of a user's stands for this.


def means_the_same_to_clingo(clauses: Sequence[Clause], bound: BoundRules, schema: Schema) -> bool:
    """Whether the rules can run unchanged on the facts of `table_facts`."""
    if bound.respelt:
        return False
    for (table, column), encoding in bound.encodings.items():
        if any(_plain(written) != meant for written, meant in encoding.constants.items()):
            return False
        if encoding.terms is not None:
            has_one_type = bound.catalog.table(table).columns.get(column) == encoding.type
            has_an_order = encoding.type in ("DATE", "TIMESTAMP") or _is_number(encoding.type)
            if encoding.mixed or not (has_one_type and has_an_order):
                return False
    for atom in walk(*clauses):
        if isinstance(atom, Literal) and atom.signature in bound.given:
            table_name, _, *column_name = map(_plain, atom.arguments)
            if column_name or table_name not in (None, *bound.catalog.names):
                return False
    nullable = _read_with_null(bound)
    return all(nullable.isdisjoint(_matching_null(clause, schema)) for clause in clauses)


def _read_with_null(bound: BoundRules) -> set[Column]:
    """The columns in which a NULL can make a difference."""
    found = {column for column, encoding in bound.encodings.items() if encoding.nullable}
    for view in bound.views:
        found.update((view.table.name, one) for one in view.filled if one not in view.columns)
    return found


def _matching_null(clause: Clause, schema: Schema) -> Iterator[Column]:
    """The columns whose NULL a variable may take. For the others, it is as if it had no fact."""
    conjunctions = [
        clause.body,
        *(one.condition for one in walk(clause) if isinstance(one, Element)),
    ]
    tested = {id(part): _tested(parts) for parts in conjunctions for part in parts}
    for atom in walk(clause):
        if isinstance(atom, Literal) and schema.holds_data(atom):
            reading = schema.read(atom)
            assert reading.table
            for column, value in reading.terms:
                if reading.predicate == atom.predicate:  # A row's fact cannot be left out.
                    matches = value != ANONYMOUS
                else:
                    matches = not atom.negated and value not in tested.get(id(atom), ())
                if matches and not isinstance(value, Constant | Function):
                    yield reading.table.name, column


def _tested(conjunction: Sequence[Located]) -> set[Variable]:
    """The variables that are compared or joined, which no NULL satisfies."""
    atoms = [part for part in conjunction if isinstance(part, Literal) and part.positive]
    uses = Counter(variable for atom in atoms for variable in variables(atom))
    compared = variables(*(part for part in conjunction if isinstance(part, Comparison)))
    return compared | {variable for variable, count in uses.items() if count > 1}


def _plain(node: Term) -> object:
    if isinstance(node, Function):
        return node.name
    return node.value if isinstance(node, Constant) else None


def _is_number(sql_type: str) -> bool:
    return kind_of(sql_type).endswith("number")


def table_facts(atoms: list[Literal], bound: BoundRules, schema: Schema) -> Iterator[str]:
    """The facts of each table and each column of `cell/4`, by the names that the rules use."""
    readings = {}
    for atom in filter(schema.holds_data, atoms):
        reading = schema.read(atom)
        is_cell = reading.predicate != atom.predicate
        names = tuple(str(_plain(name)) for name in atom.arguments[::2]) if is_cell else ()
        readings[atom.predicate, names] = reading
    ranked, nullable = _ranked_numbers(bound), _read_with_null(bound)
    for (predicate, names), reading in readings.items():
        assert reading.table
        columns = [(reading.table.name, name) for name, _ in reading.terms if name != ROW]
        terms = [ranked.get(one) or list(map(_term, _values(bound, one))) for one in columns]
        rows: list[Sequence[Value]] = list(zip(*terms, strict=True))
        if names:
            rows = [(names[0], position, names[1], *row) for position, row in enumerate(rows)]
            if columns[0] in nullable:
                rows = [row for row in rows if row[-1] != _NULL]
        yield facts(rows, predicate)


def _ranked_numbers(bound: BoundRules) -> dict[Column, list[Value]]:
    """Fractions and large numbers are only compared with each other, so their ranks will do."""
    values = {
        column: _values(bound, column)
        for column, encoding in bound.encodings.items()
        if encoding.terms is not None and _is_number(encoding.type)
    }
    numbers = sorted(set().union(*values.values()) - {None})
    ranks = {number: rank for rank, number in enumerate(numbers)}
    return {column: [ranks.get(one, _NULL) for one in own] for column, own in values.items()}


def _values(bound: BoundRules, column: Column) -> list[Any]:
    table, name = column
    positions = range(bound.catalog.load(table, Budget(), ()).size)
    return [value for (value,) in cell_values(bound.catalog, table, positions, [name])]


def _term(value: Any) -> Value:
    """Dates sort as their text does. A value that no rule compares need only be some term."""
    if type(value) in (int, float, Decimal) and abs(value) <= LARGEST_INTEGER and not value % 1:
        return int(value)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return _NULL if value is None else str(value).replace("\0", "")
