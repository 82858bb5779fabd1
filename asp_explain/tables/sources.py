"""From what a user names as data to the tables that it offers."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from asp_explain.errors import Error, InputError, UnsupportedError, notify, suggest
from asp_explain.tables.delimited import open_csv
from asp_explain.tables.facts import NotFacts, fact_entries
from asp_explain.tables.native import duckdb_entries, frame_entry, open_parquet
from asp_explain.tables.options import ReadOptions
from asp_explain.tables.postgres import postgres_entries, without_password
from asp_explain.tables.sqlite import sqlite_entries
from asp_explain.tables.store import Store
from asp_explain.tables.table import OfferedTable, find
from asp_explain.tables.workbook import workbook_entries

_TEXT = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_PARQUET = (".parquet", ".pq")
_DATABASES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")
_WORKBOOKS = (".xlsx", ".xlsm")
_KNOWN = (*_TEXT, *_PARQUET, *_DATABASES, *_WORKBOOKS, ".lp")


@dataclass(frozen=True, repr=False)
class Source:
    """A file, a folder, a server's URL or a frame, with the name that the user gave its table."""

    what: Any
    name: str | None = None

    @property
    def files(self) -> list[Path]:
        if not isinstance(self.what, Path):
            return []
        if not self.what.is_dir():
            return [self.what]
        return [
            path
            for path in sorted(self.what.iterdir())
            if path.name.lower().endswith(_KNOWN) and path.name[0] not in ".~" and path.is_file()
        ]

    @property
    def scanned(self) -> list[Path]:
        """The files that DuckDB may have to open by itself."""
        others = (*_TEXT, *_WORKBOOKS, ".txt", ".lp")
        return [path for path in self.files if not path.name.lower().endswith(others)]

    @property
    def recipe(self) -> str | dict[str, str] | None:
        """What `list_sources` takes to open this again, in JSON's types; None for a frame."""
        if not isinstance(self.what, Path | str):
            return None
        what = self.what
        text = str(what.resolve()) if isinstance(what, Path) else without_password(what)
        return text if self.name is None else {self.name: text}

    def entries(self, store: Store, reading: ReadOptions) -> list[OfferedTable]:
        if isinstance(self.what, str):
            place, found = without_password(self.what), postgres_entries(store, self.what)
        elif isinstance(self.what, Path):
            place, found = str(self.what), list(self._in_files(store, reading))
        else:
            return [frame_entry(store, self.name or "", self.what)]
        if not found:
            raise InputError(
                f"there are no tables here. Give files like {', '.join(_KNOWN)}.", place
            )
        if self.name is None:
            return found
        names = [entry.name for entry in found]
        chosen = names[0] if len(names) == 1 else find(self.name, names)
        if chosen is None:
            message = (
                f"this holds several tables, and no `{self.name}`. {suggest(self.name, names)}"
            )
            raise InputError(message, place)
        return [replace(found[names.index(chosen)], name=self.name)]

    def _in_files(self, store: Store, reading: ReadOptions) -> Iterator[OfferedTable]:
        for path in self.files:
            try:
                yield from _file_entries(store, path, reading)
            except Error as error:
                if path == self.what:
                    raise
                # Queries and constraints often lie in the folder of their data.
                if not isinstance(error, NotFacts):
                    notify(f"a file is left out. {error}")


def list_sources(given: Any, name: str | None = None) -> list[Source]:
    if name is None and isinstance(given, Mapping):
        return [one for key, what in given.items() for one in list_sources(what, str(key))]
    if name is None and isinstance(given, list | tuple):
        return [one for what in given for one in list_sources(what)]
    if isinstance(given, str) and given.startswith(("postgresql://", "postgres://")):
        return [Source(given, name)]
    if isinstance(given, str | os.PathLike):
        return [Source(_existing(os.fspath(given).removeprefix("sqlite:///")), name)]
    if name is None:
        raise InputError(
            f"expected a folder, a file or a URL, not {type(given).__name__}. "
            'A frame needs a name: {"name": frame}.'
        )
    return [Source(given, name)]


def _existing(text: str) -> Path:
    if ":/" in text[2:] and not os.path.exists(text):  # noqa: PTH110
        scheme = text.partition(":")[0]
        raise UnsupportedError(
            f"`{scheme}:` URLs cannot be read. Give a file, or a string that starts postgresql://."
        )
    path = Path(text).expanduser()
    if not text or not os.path.exists(path):  # noqa: PTH110  # `Path.exists` raises on long names.
        raise InputError("there is no such file or folder. Check the path.", text)
    if not os.access(path, os.R_OK):
        raise InputError("this may not be read. Check its permissions.", text)
    return path


def _file_entries(store: Store, path: Path, reading: ReadOptions) -> list[OfferedTable]:
    name = path.name.lower()
    stem = Path(path.stem).stem if name.endswith(".gz") else path.stem
    if name.endswith((*_TEXT, ".txt")):
        return [OfferedTable(stem, str(path), partial(open_csv, store, path, reading), [path])]
    if name.endswith(_PARQUET):
        return [OfferedTable(stem, str(path), partial(open_parquet, store, path), [path])]
    if name.endswith(_WORKBOOKS):
        return workbook_entries(store, path, reading)
    if name.endswith(".lp"):
        return fact_entries(store, path)
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"SQLite format 3"):
        return sqlite_entries(store, path)
    if start[8:12] == b"DUCK":
        return duckdb_entries(store, path)
    if name.endswith(_DATABASES):
        raise InputError(
            "this is neither a DuckDB nor a SQLite database. Check the file.", str(path)
        )
    raise UnsupportedError(
        f"this kind of file cannot be read. Give {', '.join(_KNOWN)}.", str(path)
    )
