"""The tables and constraints of a stored update repair, as `check/updates.py` asks them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from asp_explain.check.updates import CellChange, UpdateInstance
from asp_explain.questions.document import plain
from asp_explain.questions.repairs.instance import constraints_of, instance_of
from asp_explain.questions.updates.mended_tables import edits_of, violated_after
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.edits import NO_SOURCE
from asp_explain.relational.constraints.values import cell_values
from asp_explain.runtime.budget import Budget


def update_instance_of(arguments: Mapping[str, Any], catalog: Catalog) -> UpdateInstance:
    constraints, rows = constraints_of(arguments, catalog), instance_of(arguments, catalog)

    def violated(changes: Iterable[CellChange]) -> object:
        cells = (
            (table, row, column, NO_SOURCE if source is None else source)
            for table, row, column, source in changes
        )
        return violated_after(constraints, edits_of(cells))

    def values(table: str, column: str, positions: Sequence[int]) -> list[Any]:
        return [plain(value) for (value,) in cell_values(catalog, table, positions, [column])]

    dependencies = [one for one in constraints.dependencies if not one.is_key]
    return UpdateInstance(
        violated=violated,
        values=values,
        sizes={stored.table.name: stored.size for stored in constraints.load(Budget()).values()},
        updatable={(one.table.name, one.right) for one in dependencies},
        only_dependencies={one.stated for one in dependencies} == set(constraints.stated),
        rows=rows,
    )
