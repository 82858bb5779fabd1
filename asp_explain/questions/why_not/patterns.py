"""What the rows that a join or filter drops have in common."""

from asp_explain.questions.why_not.findings import Pattern, Stop
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.runtime.budget import Budget

_FEW_VALUES = 100  # A column with more is no summary.
_FEWEST_ROWS = 10
_LEAST_EXCESS = 0.2  # As a share of the stopped rows.


def common_value(catalog: Catalog, stop: Stop, budget: Budget) -> Pattern | None:
    """The text value with the most stopped rows beyond its fair share, if they are many."""
    if stop.stored is None or len(stop.rows) < _FEWEST_ROWS:
        return None
    table, share = stop.stored.table, len(stop.rows) / stop.stored.size
    at_hand = table.columns if table.key is None else stop.stored.columns  # A driver reads no more.
    texts = [one for one in at_hand if table.columns[one] == "VARCHAR" and one not in table.doubts]
    stored = catalog.load(table.name, budget, texts)
    best, most = None, _LEAST_EXCESS * len(stop.rows)
    with catalog.scratch() as scratch:
        catalog.register(stopped := scratch(), {"position": stop.rows})
        for name in texts:
            counts = catalog.run(
                f"SELECT {quote(name)}, count(*), count_if({ROW} IN (FROM {stopped})) "
                f"FROM {stored.sql} GROUP BY 1 ORDER BY 1 LIMIT {_FEW_VALUES + 1}",
                budget,
            ).fetchall()
            if len(counts) > _FEW_VALUES:
                continue
            for value, size, hits in counts:
                if (excess := hits - share * size) > most:
                    best, most = Pattern(name, value, int(hits)), excess
    return best
