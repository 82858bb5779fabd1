"""The files of the rows that violate a constraint."""

from pathlib import Path

import numpy as np

from asp_explain.questions.violations.findings import ViolationFindings
from asp_explain.relational.catalog import ROW, Table, literal, quote
from asp_explain.relational.table_files import OutputTable, rows_to_write, write_files


def write_offenders(findings: ViolationFindings, folder: Path) -> list[Path]:
    """A file for each constrained table, even an empty one, so that no earlier run's remains.

    Each row ends with its position and the constraints that it violates.
    """
    constraints, files = findings.constraints, []
    catalog, texts = constraints.catalog, [literal(one.text) for one in constraints.stated]
    offended = {table for one in findings.offenders for table in one.rows}
    with catalog.scratch() as scratch:
        for name in sorted({*constraints.columns, *offended}):
            each = [one.rows.get(name, np.zeros(0, dtype=np.int64)) for one in findings.offenders]
            numbers = np.repeat(np.arange(len(each)) + 1, list(map(len, each)))
            catalog.register(lines := scratch(), {ROW: np.concatenate(each), "number": numbers})
            broken = f"string_agg([{', '.join(texts)}][number], ' | ' ORDER BY number)"
            table = catalog.table(name)
            rows = (
                f"(SELECT own.*, {ROW} AS {_free_name('row', table)}, "
                f"found.broken AS {_free_name('violates', table)} "
                f"FROM {rows_to_write(catalog, name, scratch)} AS own "
                f"JOIN (SELECT {ROW}, {broken} AS broken FROM {lines} GROUP BY {ROW}) AS found "
                f"USING ({ROW}))"
            )
            files.append(OutputTable(folder, table, rows))
        return write_files(catalog, files)


def _free_name(name: str, table: Table) -> str:
    while name in map(str.lower, table.columns):
        name += "_"
    return quote(name)
