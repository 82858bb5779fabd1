"""Rows that a driver or a parser gave as text, brought into DuckDB."""

from collections.abc import Mapping, Sequence

import numpy as np

from asp_explain.tables.store import Store, quote


def from_texts(
    store: Store, scratch: str, types: Mapping[str, str], rows: Sequence[Sequence[str | None]]
) -> str:
    """A query over rows of text, cast to their types. DuckDB would guess at other objects."""
    if not rows or not types:
        nulls = [f"NULL::{kind} AS {quote(name)}" for name, kind in types.items()]
        return f"SELECT {', '.join(nulls) or 1} FROM range({len(rows)})"
    cells = np.array(rows, dtype=object)
    store.register(scratch, {f"c{i}": cells[:, i].copy() for i in range(len(types))})
    values = []
    for i, (name, kind) in enumerate(types.items()):
        value = f"unhex(c{i}::VARCHAR)" if kind == "BLOB" else f"c{i}::{kind}"
        values.append(f"{value} AS {quote(name)}")
    return f"SELECT {', '.join(values)} FROM {scratch}"
