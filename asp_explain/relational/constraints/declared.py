"""The line `declared`, or `t: declared`: the constraints that the source itself states."""

import re
from collections.abc import Iterator

from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.relational.catalog import ROW, Table, quote
from asp_explain.relational.constraints.checks import not_null, row_check
from asp_explain.relational.constraints.kinds import Check, Dependency, Inclusion, Stated
from asp_explain.relational.constraints.notations import TABLE_PREFIX, NotationLine, type_checked
from asp_explain.relational.sql.dialects import parse_foreign, translated
from asp_explain.tables.declared import Declaration
from asp_explain.text import Text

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
    condition = _in_duckdb(declared, table)
    stated = Stated(f"{table.name}: check({condition})", place)
    check = row_check(stated, table, condition, line.catalog, line.budget)
    _require_same_violations(check, declared, line)
    return check


def _in_duckdb(check: Declaration, table: Table) -> str:
    if check.dialect == "duckdb":
        return check.condition
    text = Text(f"SELECT {check.condition}\n AS holds", f"check({check.condition})")
    types = {column.lower(): kind for column, kind in table.columns.items()}
    select = translated(parse_foreign(text, check.dialect), text, check.dialect, types)
    return select.content.removeprefix("SELECT ").removesuffix(" AS holds")


def _require_same_violations(check: Check, declared: Declaration, line: NotationLine) -> None:
    """The table's own database judges the translation, by the values that fail the check."""
    if (origin := check.table.origin) is None:
        return
    columns = ", ".join(map(quote, check.columns)) or "1"
    rows = line.catalog.load(check.table.name, line.budget, check.columns).sql
    theirs = f"SELECT {columns} FROM {declared.relation} WHERE NOT ({declared.condition}\n)"
    ours = f"SELECT {columns} FROM {rows} WHERE {ROW} IN ({check.violations(rows)})"
    if origin.differs(theirs, ours, line.budget):
        raise UnsupportedError(
            f"other rows fail `{declared.condition}` in {origin.product} than in its translation. "
            f"Write it in DuckDB's SQL, as `{check.table.name}: check(…)`."
        )
