"""Whether DuckDB returns the rows that another database returns."""

import re
from collections.abc import Sequence

from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import Store, quote
from asp_explain.text import counted

#: The relative error that each of our types may have. Databases add floats in different orders.
_ROUNDING = {"FLOAT": 1e-6, "DOUBLE": 1e-11, "DECIMAL": 1e-11}
#: Where these statistics are 0, their terms cancel, and rounding leaves a trace below the bound.
_CANCELLING = re.compile(r'\b(corr|covar_\w+|regr_\w+)"?\s*\(', re.IGNORECASE)
_TRACE = 1e-9


def row_difference(store: Store, theirs: str, ours: str, budget: Budget) -> str | None:
    """A clause on the first difference between two SELECTs' rows, in any order; None if none."""
    kinds = [kind.partition("(")[0] for kind in store.describe(f"({ours})").values()]
    width = len(store.describe(f"({theirs})"))
    if width != len(kinds):
        return f"it has {counted(width, 'column')} there, and {len(kinds)} in DuckDB"
    zero = _TRACE if _CANCELLING.search(ours) else 0
    with store.scratch() as scratch:
        left, right = scratch(), scratch()
        sizes: list[int] = []
        for table, select in (left, theirs), (right, ours):
            store.run(f"CREATE TABLE {table} AS {_sorted(select, kinds, zero)}", budget)
            sizes += store.run(f"SELECT count(*) FROM {table}", budget).fetchall()[0]
        if sizes[0] != sizes[1]:
            return f"it has {counted(sizes[0], 'row')} there, and {sizes[1]:,} in DuckDB"
        for i, kind in enumerate(kinds):
            same = _same(f"{left}.c{i}", f"{right}.c{i}", kind)
            pairs = f"SELECT {left}.c{i}, {right}.c{i} FROM {left} POSITIONAL JOIN {right}"
            for values in store.run(f"{pairs} WHERE NOT ({same}) LIMIT 1", budget).fetchall():
                there, here = ("NULL" if value is None else f"`{value[:40]}`" for value in values)
                return f"column {i + 1} has {there} there, and {here} in DuckDB"
    return None


def _sorted(select: str, kinds: Sequence[str], zero: float) -> str:
    """The rows as text. Floats sort last and coarsely, so that rounding does not reorder them."""
    names = [f"c{i}" for i in range(len(kinds))]
    columns = list(zip(names, kinds, strict=True))
    values = ", ".join(f"{_spelling(name, kind, zero)} AS {name}" for name, kind in columns)
    order = [name for name, kind in columns if kind not in _ROUNDING]
    for precision in "FLOAT", "DOUBLE":
        order += [f"try_cast({name} AS {precision})" for name, kind in columns if kind in _ROUNDING]
    rows = f"SELECT {values} FROM ({select}) AS returned({', '.join(map(quote, names))})"
    return f"FROM ({rows}) ORDER BY {', '.join(order)}"


def _spelling(column: str, kind: str, zero: float) -> str:
    """One text for a value, whichever database wrote it: true for 1, and 2 for 2.0.

    A float that is nearer to 0 than `zero` is 0.
    """
    text = f"{column}::VARCHAR"
    if zero and kind == "DOUBLE":
        text = f"if(abs(try_cast({text} AS DOUBLE)) < {zero}, '0', {text})"
    if kind.endswith(("INT", "INTEGER")):
        return rf"regexp_replace({text}, '\.0*$', '')"
    if kind in _ROUNDING:
        return f"CASE WHEN lower({text}) NOT IN ('nan', '-nan') THEN {text} END"  # NaN is NULL.
    if kind == "DATE":  # A cast to DATE would drop a time of day that the other side has.
        kind = "TIMESTAMP"
    if kind.startswith("TIME") or kind.endswith("[]") or kind in ("BOOLEAN", "INTERVAL"):
        return f"coalesce(try_cast({text} AS {kind})::VARCHAR, {text})"
    return text


def _same(one: str, other: str, kind: str) -> str:
    equal = f"{one} IS NOT DISTINCT FROM {other}"
    if kind not in _ROUNDING:
        return equal
    x, y = (f"try_cast({text} AS DOUBLE)" for text in (one, other))
    close = f"isfinite({y}) AND abs({x} - {y}) <= {_ROUNDING[kind]} * abs({y})"
    return f"{equal} OR coalesce({x} = {y} OR ({close}), false)"
