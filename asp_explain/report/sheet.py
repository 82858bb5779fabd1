"""A frame as CSV that a spreadsheet opens without running anything."""

import json
from collections.abc import Callable, Mapping, Set
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.report.safe_text import inert

if TYPE_CHECKING:
    import pandas as pd


def to_csv(frame: "pd.DataFrame", plain: Callable[[Any], Any]) -> str:
    """Tuples and mappings become JSON, after `plain` has turned their values into JSON's types."""
    written: dict[int, str] = {}  # Many lines share one answer.

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return inert(value)
        if not isinstance(value, tuple | list | Set | Mapping):
            return value
        if id(value) not in written:
            written[id(value)] = json.dumps(plain(value), ensure_ascii=False)
        return written[id(value)]

    safe = frame.rename(columns=cell)
    for index, kind in enumerate(frame.dtypes):
        if kind.kind == "O":
            safe.isetitem(index, np.fromiter(map(cell, frame.iloc[:, index]), object))
    # With this line end, the writer quotes a cell that holds either half of it.
    return safe.to_csv(index=False, lineterminator="\r\n")
