"""The one table of a file, in pandas."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.options import ReadOptions
from asp_explain.tables.sources import list_sources, require_text_columns
from asp_explain.tables.store import Store, quote

if TYPE_CHECKING:
    import pandas as pd


class TableFile:
    """A file that holds one table, such as a model's data. `budget` is for reading it whole."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        reading: ReadOptions | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._budget = budget = budget or Budget()
        [source] = list_sources(path)
        self._store = Store(source.scanned)
        reading = reading or ReadOptions()
        entry, *others = source.entries(self._store, reading)
        if others:
            raise InputError("this holds several tables. Give a file with one.", entry.place)
        require_text_columns([entry], reading)
        self._table = table = entry.open(entry.name, budget)
        table.use(table.columns)
        self._rows = table.read(list(table.columns), self._store.fresh_name(), budget)

    def frame(self) -> "pd.DataFrame":
        """Typed as `pandas.read_csv` would type a clean copy."""
        frame = self._select(self._table.columns, self._rows, self._budget)
        # Models take NaN for a missing number, not pandas' NA.
        nullable = [name for name, kind in frame.dtypes.items() if str(kind).startswith("Int")]
        return frame.astype(dict.fromkeys(nullable, float))

    @property
    def untyped(self) -> bool:
        """Whether the columns' types are our reading of text."""
        return self._table.written is not None

    def written(self, column: str) -> "pd.Series[Any]":
        """A column's cells, untyped if the file is text."""
        return self._select([column], self._table.written or self._rows, Budget())[column]

    def _select(self, columns: Iterable[str], rows: str, budget: Budget) -> "pd.DataFrame":
        select = f"SELECT {', '.join(map(quote, columns))} FROM ({rows})"
        return self._store.run(select, budget).df()
