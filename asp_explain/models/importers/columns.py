"""The column of data behind each of a model's features."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.errors import InputError, notify, suggest
from asp_explain.models.features import as_text
from asp_explain.models.importers.parquet_values import ParquetValues
from asp_explain.models.space import locate, numbered, select


@dataclass(frozen=True, eq=False)
class Given:
    """What the user gave: data, and a distribution's values, which stand in if there is none."""

    data: pd.DataFrame | None
    written: Callable[[str], "pd.Series[Any]"] | None = None  # A column as its file has it.
    parquet: ParquetValues | None = None
    declared: Mapping[Any, Any] = field(default_factory=dict)
    labelled: bool = True  # A frame's columns keep their labels, even 0, 1, …; an array has none.
    sparse: bool = False  # The data came as a sparse matrix.
    untyped: bool = False  # From a text file, which another reader may have typed otherwise.

    @property
    def labels(self) -> list[Any]:
        """What the user calls the features."""
        if self.data is not None:
            return self.data.columns.tolist() if self.labelled else numbered(self.data.shape[1])
        return list(self.declared)

    def names(self, known: Sequence[str] | None, width: int | None) -> list[str]:
        """The names that the model knows; failing those, the user's."""
        given = list(map(str, self.labels))
        if known and list(known) != [f"Column_{index}" for index in range(len(known))]:
            spaced = {name.replace(" ", "_"): name for name in given}  # As LightGBM stores them.
            return [name if name in given else spaced.get(name, name) for name in known]
        if self.data is None and width:
            return numbered(width)
        if not given:
            raise InputError("the model does not say what its features are. Pass some `data`.")
        if width not in (None, len(given)):
            raise InputError(
                f"the data has {len(given)} columns, but the model was fitted on {width} without "
                "names. Give just those columns, in the same order."
            )
        return given

    def with_categories(self, categories: Any) -> "Given":
        """With some columns as pandas categories, in the order that the user lists."""
        if not isinstance(categories, Mapping) or self.data is None:
            raise InputError('`categories` needs data, and a mapping such as {"grade": [1, 2, 3]}.')
        data = self.data.copy(deep=False)
        for name, listed in categories.items():
            [position] = locate([name], self.labels)
            if position is None:
                hint = suggest(str(name), map(str, self.labels))
                raise InputError(f"the data has no column `{name}`. {hint}")
            data.isetitem(position, _as_categories(name, data.iloc[:, position], listed))
        return replace(self, data=data)

    def respelt(self, column: "pd.Series[Any]", known: Sequence[Any] | None) -> "pd.Series[Any]":
        """Change a file's column to the model's own categories and missing value, and return it.

        A file does not say whether `true` or `2020-01-01` is a name, whether `01` is a number, nor
        what an empty cell is.
        """
        if not (self.written and known) or isinstance(column.dtype, pd.CategoricalDtype):
            return column
        if self.parquet and (theirs := self.parquet.as_listed(column, known)) is not column:
            return self.store(column, theirs)
        blank: Any = None if None in known else np.nan
        if not any(isinstance(one, str) for one in known):
            if column.dtype == "boolean":  # Encoders take no `pd.NA`.
                return self.store(column, pd.Series(column.to_numpy(object, na_value=blank)))
            return self.numeric(column)
        from asp_explain.tables.cell_shapes import MISSING

        cells = self.written(str(column.name)).astype(object)
        if self.untyped:
            cells = _with_line_ends(cells, known)
        if "" in known and cells.isna().any() and not cells.eq("").any():
            notify(f"empty cells of `{column.name}` are read as the model's empty category.")
            cells = cells.fillna("")
        named = cells.notna() & cells.isin(known)
        missing = ~named & (column.isna() | column.isin(MISSING))
        values = np.where(named, cells, column.astype(object))
        padded = any(re.match(r"0\d", str(one)) for one in known)
        if self.untyped and not padded and (numbers := as_numbers(column)).dtype.kind in "iufb":
            for spell in (str, as_text):
                plain = numbers.astype(object).map(spell)
                values = np.where(~named & plain.isin(known), plain, values)
        if missing.any() and (text := self._gap_as_text(cells, known)):
            notify(f"missing values of `{column.name}` are read as the model's category `{text}`.")
            blank = text
        values[missing] = blank
        return self.store(column, pd.Series(values, dtype=object))

    def _gap_as_text(self, cells: "pd.Series[Any]", known: Sequence[Any]) -> str | None:
        """What `astype(str)` made of the gaps, if the model has that category and knows no gap."""
        possible = ("nan", "<NA>") if self.untyped else ("nan", "<NA>", "None")
        texts = [text for text in possible if text in known]
        if not texts or any(map(pd.isna, known)):
            return None
        if unwritten := [text for text in texts if not cells.eq(text).any()]:
            return unwritten[0]
        if not self.untyped or texts[0] != "nan":
            return None
        if cells.isna().any():
            raise InputError(
                f"`{cells.name}` has empty cells beside `nan`, which is a category of the model. "
                "If they are that too, fill them in. Otherwise give the data as Parquet."
            )
        return "nan"

    def numeric(self, column: "pd.Series[Any]") -> "pd.Series[Any]":
        """Change a file's column that the model takes as numbers, if leading zeros made it text."""
        numbers = as_numbers(column) if self.untyped else column
        return column if numbers is column else self.store(column, numbers)

    def store(self, column: "pd.Series[Any]", values: "pd.Series[Any]") -> "pd.Series[Any]":
        """Change a column in the data, and return it."""
        assert self.data is not None
        self.data[column.name] = values
        vars(self).pop("_series", None)
        return self.data[column.name]

    def columns(self, names: list[str]) -> list["pd.Series[Any]"]:
        if self.data is not None:
            return [self._series[at] for at in select(self.data, names, "the data")]
        tables = [table if isinstance(table, Mapping) else {} for table in self.declared.values()]
        found = ({} if at is None else tables[at] for at in locate(names, list(self.declared)))
        return [pd.Series(list(table), dtype=None if table else float) for table in found]

    @cached_property
    def _series(self) -> list["pd.Series[Any]"]:
        return [] if self.data is None else [column for _, column in self.data.items()]


def _with_line_ends(cells: "pd.Series[Any]", known: Sequence[Any]) -> "pd.Series[Any]":
    """A text file's line ends are all read as LF, and the model's categories may have others."""
    read = {one: re.sub(r"\r\n?", "\n", one) for one in known if "\r" in str(one)}
    if len(set(read.values()) - set(known)) < len(read):
        raise InputError(
            f"the model has categories of `{cells.name}` that differ only in their line ends, "
            "which are all read as LF. Give the data as Parquet or as a frame."
        )
    return cells.replace({ours: theirs for theirs, ours in read.items()}) if read else cells


def as_numbers(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Text that is all numerals and gaps, as numbers. Any other column is returned itself."""
    if pd.api.types.infer_dtype(column) == "string":
        from asp_explain.tables.cell_shapes import MISSING

        with suppress(ValueError, TypeError):
            numbers = pd.to_numeric(column.mask(column.isin(MISSING)))
            if numbers.dtype.kind in "if" and numbers.abs().max() < WHOLE_FLOATS:
                return numbers
    return column


def _as_categories(name: object, column: "pd.Series[Any]", listed: Any) -> Any:
    """The command line lists numbers as text, so values and categories match by their spelling."""
    names = [] if isinstance(listed, str) or not np.iterable(listed) else list(map(as_text, listed))
    if not names or len(set(names)) < len(names):
        raise InputError(f"the categories of `{name}` are {listed!r}. List each of them once.")
    codes, distinct = pd.factorize(column)
    spelt = list(map(as_text, distinct))
    if unlisted := [value for value in spelt if value not in names]:
        raise InputError(f"`{name}` has the value `{unlisted[0]}`. Add it to its categories.")
    categories = list(listed)
    if column.dtype.kind in "iuf":
        with suppress(ValueError):
            categories = pd.to_numeric(pd.Series(categories)).tolist()
    positions = np.array([*map(names.index, spelt), -1])
    return pd.Categorical.from_codes(positions[codes], pd.Index(categories))
