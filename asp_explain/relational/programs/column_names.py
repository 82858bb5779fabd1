"""The constants that meet the column in `nulled/3` or `changed/3`, spelt as their table does."""

from collections.abc import Collection, Sequence

from asp_explain.asp.syntax import Clause, Constant, Function, Literal, Signature, Term, walk
from asp_explain.errors import InputError, suggest
from asp_explain.relational.catalog import Catalog, Table
from asp_explain.relational.programs.sorts import Sort, Sorts
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find


def column_names(
    clauses: Sequence[Clause],
    sorts: Sorts,
    given: Collection[Signature],
    catalog: Catalog,
    budget: Budget,
) -> dict[int, str]:
    """By the `id` of each such constant, the column that it names."""
    literals = (node for node in walk(*clauses) if isinstance(node, Literal))
    atoms = [one for one in literals if one.signature in given and len(one.arguments) == 3]
    names: dict[int, str] = {}
    for table, _, column in (atom.arguments for atom in atoms):
        if (owner := _name(table)) and (name := _name(column)):
            names[id(column)] = catalog.table(owner, table.place, budget).column(name, column.place)
    for sort in {sorts.of_argument(atom.signature, 2) for atom in atoms}:
        if others := [one for one in sort.constants if id(one) not in names]:
            owners = [_name(atom.arguments[0]) for atom in atoms]
            listed = list(filter(None, owners)) if all(owners) else catalog.names
            tables = [catalog.table(owner, atoms[0].place, budget) for owner in listed]
            names |= {id(one): own for one in others if (own := _column(one, tables, sort))}
    return names


def _column(constant: Constant | Function, tables: Sequence[Table], sort: Sort) -> str | None:
    """None for another value of a table that lists the names of columns."""
    name = _name(constant) or ""
    found = sorted({own for table in tables if (own := find(name, table.columns))})
    if isinstance(constant, Constant) and name in found:  # Quoted, and spelt in full.
        return name
    if len(found) > 1:
        raise InputError(
            f"this names both `{found[0]}` and `{found[1]}`, of different tables. "
            "Write the table and the column in the atom itself.",
            constant.place,
        )
    if not found and not sort.columns:
        advice = suggest(name, {column: None for table in tables for column in table.columns})
        raise InputError(f"no column is called `{name}`. {advice}", constant.place)
    return next(iter(found), None)


def _name(term: Term) -> str | None:
    match term:
        case Constant(value):
            return str(value)
        case Function(name, ()):
            return name
    return None
