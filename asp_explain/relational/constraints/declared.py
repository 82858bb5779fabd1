"""The line `declared`, or `t: declared`: the constraints that the source itself states."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.relational.catalog import ROW, Table, quote
from asp_explain.relational.constraints.checks import not_null, row_check
from asp_explain.relational.constraints.kinds import Check, Dependency, Inclusion, Stated
from asp_explain.relational.constraints.notations import TABLE_PREFIX, NotationLine, type_checked
from asp_explain.relational.constraints.replay import disagreeing, orphans
from asp_explain.relational.foreign import expression_from_dialect
from asp_explain.runtime.budget import Budget
from asp_explain.tables.declared import Declaration
from asp_explain.tables.table import SharedRows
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
    # Of a parent and a partition only one can be read, and the parent's constraints bind both.
    tables.sort(key=lambda table: bool(table.ancestors))
    constraints = [one for table in tables for one in _constraints(line, table, tables)]
    if not constraints:
        raise InputError(
            "no constraint is declared here, or none that can be read. Only tables of DuckDB, "
            "SQLite and PostgreSQL can have any. Write them out, as in `table: key(id)`.",
            line.place(),
        )
    return constraints


def _not_inherited(table: Table, among: Sequence[Table], budget: Budget) -> list[Declaration]:
    """A partition repeats the constraints of its parent, which bind its rows already."""
    above = (one.declared for one in among if one.name in table.ancestors and one.declared)
    inherited = [one.meaning for read in above for one in read(budget) if one.binds_heirs]
    own = table.declared(budget) if table.declared else ()
    return [one for one in own if one.meaning not in inherited]


def _constraints(
    line: NotationLine, table: Table, among: Sequence[Table]
) -> Iterator[Dependency | Inclusion | Check]:
    """Each is named as it would be written here."""
    for declared in _not_inherited(table, among, line.budget):
        try:
            constraint = _constraint(line, table, declared)
            _require_same_violators(constraint, declared, line)
        except (InputError, UnsupportedError) as error:
            if isinstance(error, SharedRows) and declared.kind == "reference":
                raise  # It may hold now, but a deletion can break it.
            if _is_violated(declared, table, line):  # Without it, the table would pass for clean.
                raise UnsupportedError(
                    f"a {declared.kind} that `{table.name}` declares is violated, and cannot be "
                    f"read: {error} Take `declared` only of the other tables, as in `t: declared`."
                ) from error
            notify(f"a {declared.kind} that `{table.name}` declares is left out: {error}")
        else:
            yield constraint


def _is_violated(declared: Declaration, table: Table, line: NotationLine) -> bool:
    """Whether the table's own database finds a row that violates it."""
    lacks_key = declared.kind == "reference" and len(declared.targets) != len(declared.columns)
    if table.origin and declared.kind != "constraint" and not lacks_key:
        with suppress(InputError):  # As where the parent does not exist.
            return bool(table.origin.fetch(f"{declared.violators(())} LIMIT 1", line.budget))
    return False


def _constraint(
    line: NotationLine, table: Table, declared: Declaration
) -> Dependency | Inclusion | Check:
    columns = tuple(map(table.column, declared.columns))
    listed, place = ", ".join(columns), line.place()
    match declared.kind:
        case "constraint":
            raise UnsupportedError(
                f"`{declared.condition.rstrip(';')}` is not read. Write it as a key or a denial."
            )
        case "key":
            return Dependency(Stated(f"{table.name}: key({listed})", place), table, columns, ROW)
        case "not null":
            return not_null(Stated(f"{table.name}: not null({listed})", place), table, *columns)
        case "reference":
            parent = line.catalog.table(declared.parent, budget=line.budget)
            targets = tuple(map(parent.column, declared.targets))
            if len(targets) != len(columns):
                raise InputError(f"`{parent.name}` has no key that fits ({listed}).")
            text = f"{table.name}[{listed}] <= {parent.name}[{', '.join(targets)}]"
            heirs = _involves_heirs(declared, table, line.budget)
            return type_checked(
                line, Inclusion(Stated(text, place), table, columns, parent, targets, heirs)
            )
    condition = _in_duckdb(declared, table, line)
    stated = Stated(f"{table.name}: check({condition})", place)
    return row_check(stated, table, condition, line.catalog, line.budget)


def _involves_heirs(reference: Declaration, child: Table, budget: Budget) -> bool:
    if child.origin is None:
        return False
    return any(child.origin.fetch(f"{one} LIMIT 1", budget) for one in reference.heirs_involved())


def _in_duckdb(check: Declaration, table: Table, line: NotationLine) -> str:
    if check.dialect == "duckdb":
        return check.condition
    text = Text(check.bare_condition, f"check({check.condition})")
    return expression_from_dialect(text, table.name, check.dialect, line.catalog, line.budget)


def _require_same_violators(
    constraint: Dependency | Inclusion | Check, declared: Declaration, line: NotationLine
) -> None:
    """The table's own database judges our reading, by the values of the rows that violate it.

    They can differ by a translated function, a collation, or values that are read as one.
    """
    catalog, budget = line.catalog, line.budget

    def rows_of(table: Table, columns: Sequence[str]) -> str:
        return catalog.load(table.name, budget, columns).sql

    match constraint:
        case Dependency(table=table, left=columns):
            positions = disagreeing(constraint, rows_of(table, columns))
        case Inclusion(child=table, columns=columns):
            parents = rows_of(constraint.parent, constraint.targets)
            positions = orphans(constraint, rows_of(table, columns), parents)
        case Check(table=table, columns=columns):
            positions = constraint.violations(rows_of(table, columns))
    shown = [
        f"lower(hex({quote(one)}))" if table.columns[one] == "BLOB" else quote(one)
        for one in columns
    ]
    rows = f"{rows_of(table, columns)} WHERE {ROW} IN ({positions})"
    ours, origin = f"SELECT {', '.join(shown) or 1} FROM {rows}", table.origin
    differs = bool(catalog.run(f"{ours} LIMIT 1", budget).fetchall())  # DuckDB enforces them all.
    # Reading values can make them equal or NULL, but never the reverse.
    if origin and (differs or declared.kind in ("check", "reference")):
        differs = bool(origin.differs(declared.violators(columns), ours, budget))
    if differs:
        raise UnsupportedError(
            f"other rows fail `{declared.condition or constraint.stated.text}` in "
            f"{origin.product if origin else 'DuckDB'} than as it is read here. "
            f"To apply it all the same, write it out, as in `{constraint.stated.text}`."
        )
