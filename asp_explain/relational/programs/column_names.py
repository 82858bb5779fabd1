"""The constants that name a column or a table of the repair, spelt as the repair's atoms do."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from asp_explain.asp.syntax import Clause, Constant, Function, Literal, Signature, Term, walk
from asp_explain.errors import InputError, notify, suggest
from asp_explain.relational.catalog import ROW, Catalog, Table, quote
from asp_explain.relational.programs.sorts import Column, Sort, Sorts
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
        if (owner := name_of(table)) and (name := name_of(column)):
            names[id(column)] = catalog.table(owner, table.place, budget).column(name, column.place)
    for sort in {sorts.of_argument(atom.signature, 2) for atom in atoms}:
        if others := [one for one in sort.constants if id(one) not in names]:
            owners = [name_of(atom.arguments[0]) for atom in atoms]
            listed = list(filter(None, owners)) if all(owners) else catalog.names
            tables = [catalog.table(owner, atoms[0].place, budget) for owner in listed]
            names |= {id(one): own for one in others if (own := _column(one, tables, sort))}
    return names


def tag_names(
    sorts: Sorts, given: Collection[Signature], catalog: Catalog, budget: Budget
) -> dict[int, str]:
    """By `id`, the table or the column that a constant names in a tuple that others can equal.

    A tuple counts once, so `[1,emp,R]` must be written as `[1,T,R]` is where `T` is `"Emp"`.
    """
    if not any(arity > 1 for _, arity in given):
        return {}
    columns = {sorts.of_argument(one, 2) for one in given if one[1] == 3}
    names: dict[int, str] = {}
    for met in _tuple_places(sorts):
        known = catalog.names
        if not columns.isdisjoint(met):
            known = _all_columns(catalog, budget)
        elif any(sort.columns for sort in met) and not any(sort.names_tables for sort in met):
            continue
        for sort in set(met) - columns:
            if not (sort.columns or sort.computed or sort.ordered):
                found = ((one, find(name_of(one) or "", known)) for one in sort.constants)
                names |= {id(one): name for one, name in found if name and name_of(one) != name}
    return names


def note_listed_names(
    sorts: Sorts, given: Collection[Signature], catalog: Catalog, budget: Budget
) -> None:
    """Unlike a constant, a cell names a table or a column only if it is spelt in full."""
    for signature in (one for one in given if one[1] > 1):
        _note_other_spellings(sorts.of_argument(signature, 0), catalog.names, catalog, budget)
        if signature[1] == 3 and (sort := sorts.of_argument(signature, 2)).columns:
            _note_other_spellings(sort, _all_columns(catalog, budget), catalog, budget)


def _note_other_spellings(
    sort: Sort, known: Collection[str], catalog: Catalog, budget: Budget
) -> None:
    for (table, column), place in sort.columns.items():
        for value in names_listed_in((table, column), catalog, budget):
            if value and (name := find(value, known)) and name != value:
                notify(
                    f'{place}: `{table}.{column}` holds "{value}", which does not match `{name}`, '
                    f'so the rule misses it. Write "{name}" in the data.'
                )


def names_listed_in(column: Column, catalog: Catalog, budget: Budget) -> list[str | None]:
    """The distinct values of a column that stands for tables or columns, as sorted text."""
    table, name = column
    rows = catalog.load(table, budget, {name} - {ROW}).sql
    select = f"SELECT DISTINCT {quote(name)}::VARCHAR FROM {rows} ORDER BY 1"
    return [value for (value,) in catalog.run(select, budget).fetchall()]


def _all_columns(catalog: Catalog, budget: Budget) -> list[str]:
    tables = (catalog.table(name, budget=budget) for name in catalog.names)
    return list({column: None for table in tables for column in table.columns})


def _tuple_places(sorts: Sorts) -> Iterator[list[Sort]]:
    """For each place that several tuples of one set have, at any depth, the sorts in it."""
    for tuples in sorts.tuple_sets:
        places: dict[object, list[Sort]] = defaultdict(list)
        for terms in tuples:
            for at, sort in enumerate(map(sorts.of_term, terms)):
                assert sort
                places[len(terms), at].append(sort)
                for outer in sort.parts():
                    for name, fields in outer.fields.items():
                        for inner, field in enumerate(fields):
                            places[len(terms), at, name, inner].append(field.root)
        yield from (met for met in places.values() if len(met) > 1)


def _column(constant: Constant | Function, tables: Sequence[Table], sort: Sort) -> str | None:
    """None for another value of a table that lists the names of columns."""
    name = name_of(constant) or ""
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


def name_of(term: Term) -> str | None:
    """The text of a constant or a bare word."""
    match term:
        case Constant(value):
            return str(value)
        case Function(name, ()):
            return name
    return None
