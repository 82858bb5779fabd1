"""The line `declared`, or `t: declared`: the constraints that the source itself states."""

import re
from collections.abc import Iterator

from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.relational.catalog import ROW, Table
from asp_explain.relational.constraints.checks import not_null, row_check
from asp_explain.relational.constraints.kinds import Check, Dependency, Inclusion, Stated
from asp_explain.relational.constraints.notations import TABLE_PREFIX, NotationLine, type_checked
from asp_explain.tables.declared import Declaration
from asp_explain.tables.views import view_query

_DECLARED = re.compile(rf"{TABLE_PREFIX}\s*(?i:declared)")


def read_declared(line: NotationLine) -> list[Dependency | Inclusion | Check] | None:
    """None if the line is in another notation."""
    if not (found := _DECLARED.fullmatch(line.content)):
        return None
    if found["table"]:
        tables = [line.table(found, "table")]
    else:
        tables = [
            line.catalog.table(name, line.place(), line.budget) for name in line.catalog.names
        ]
    constraints = [one for table in tables for one in _constraints(line, table)]
    if not constraints:
        raise InputError(
            "no constraint is declared here: only tables of DuckDB, SQLite and PostgreSQL can have "
            "any. Write them out, as in `table: key(id)`.",
            line.place(),
        )
    return constraints


def _constraints(line: NotationLine, table: Table) -> Iterator[Dependency | Inclusion | Check]:
    """Each is named as it would be written here."""
    if not table.declared:
        return
    for declared in table.declared(line.budget):
        try:
            yield _constraint(line, table, declared)
        except (InputError, UnsupportedError) as error:
            notify(f"a {declared.kind} that `{table.name}` declares is left out: {error}")


def _constraint(
    line: NotationLine, table: Table, declared: Declaration
) -> Dependency | Inclusion | Check:
    columns = tuple(map(table.column, declared.columns))
    listed, place = ", ".join(columns), line.place()
    match declared.kind:
        case "key":
            return Dependency(Stated(f"{table.name}: key({listed})", place), table, columns, ROW)
        case "not null":
            return not_null(Stated(f"{table.name}: not null({listed})", place), table, *columns)
        case "reference":
            parent = line.catalog.table(declared.parent, budget=line.budget)
            targets = tuple(map(parent.column, declared.targets))
            text = f"{table.name}[{listed}] <= {parent.name}[{', '.join(targets)}]"
            return type_checked(
                line, Inclusion(Stated(text, place), table, columns, parent, targets)
            )
    condition = _in_duckdb(declared)
    stated = Stated(f"{table.name}: check({condition})", place)
    return row_check(stated, table, condition, line.catalog, line.budget)


def _in_duckdb(check: Declaration) -> str:
    if check.dialect == "duckdb":
        return check.condition
    select = view_query("", f"SELECT {check.condition}\n AS holds", check.dialect, ["holds"], {})
    return select.removeprefix("SELECT ").removesuffix(" AS holds")
