"""From what a user names as data to the tables that it offers."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from asp_explain.errors import Error, InputError, UnsupportedError, notify, suggest
from asp_explain.passwords import without_password
from asp_explain.tables import parquet
from asp_explain.tables.delimited import csv_header, open_csv
from asp_explain.tables.facts import NotFacts, fact_entries, holds_facts, program_entries
from asp_explain.tables.native import duckdb_entries, frame_entry
from asp_explain.tables.options import ReadOptions
from asp_explain.tables.postgres import connection_string, postgres_entries
from asp_explain.tables.sqlite import sqlite_entries
from asp_explain.tables.store import Store
from asp_explain.tables.table import OfferedTable, find
from asp_explain.tables.workbook import workbook_entries

_TEXT = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_DATABASES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")
_WORKBOOKS = (".xlsx", ".xlsm")
_KNOWN = (*_TEXT, *parquet.SUFFIXES, *_DATABASES, *_WORKBOOKS, ".lp")


@dataclass(frozen=True, repr=False)
class Source:
    """A file, a folder, a server's URL or a frame, with the name that the user gave its table."""

    what: Any
    name: str | None = None

    @property
    def files(self) -> list[Path]:
        """The files that hold tables of their own."""
        if not isinstance(self.what, Path):
            return []
        if not self.what.is_dir():
            return [self.what]
        parts = self.datasets.get(self.what, ())
        return [
            path
            for path in sorted(self.what.iterdir())
            if _is_table_file(path) and path not in parts
        ]

    @cached_property
    def datasets(self) -> dict[Path, list[Path]]:
        """The folders of Parquet files that are one table each: this one, or else those in it."""
        if not isinstance(self.what, Path) or not self.what.is_dir():
            return {}
        if parts := parquet.dataset_files(self.what):
            return {self.what: parts}
        # Numbered parts are one table only where they cannot be meant as a table each.
        parts = parquet.numbered_parts(self.what)
        if self.name and parts and not find(self.name, [part.stem for part in parts]):
            return {self.what: parts}
        inner = [path for path in sorted(self.what.iterdir()) if _is_visible(path)]
        found = {path: parquet.dataset_files(path) for path in inner if path.is_dir()}
        if not any(found.values()) and not any(map(_is_table_file, inner)):
            found = {folder: parquet.numbered_parts(folder) for folder in found}
        return {folder: parts for folder, parts in found.items() if parts}

    @property
    def scanned(self) -> list[Path]:
        """The files that DuckDB may have to open by itself."""
        others = (*_TEXT, *_WORKBOOKS, ".txt", ".lp")
        single = [path for path in self.files if not path.name.lower().endswith(others)]
        return [*single, *chain.from_iterable(self.datasets.values())]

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
        for folder, parts in self.datasets.items():
            name = folder.resolve().name.removesuffix(".parquet")
            opener = partial(parquet.open_parquet, store, folder, parts)
            yield OfferedTable(name, str(folder), opener, parts)
        for path in self.files:
            try:
                yield from _file_entries(store, path, reading)
            except NotFacts as refusal:  # Queries and constraints often lie beside their data.
                if path == self.what:
                    yield from program_entries(path, refusal)
            except Error as error:
                if path == self.what:
                    raise
                notify(f"a file is left out. {error}")


def list_sources(given: Any, name: str | None = None) -> list[Source]:
    if name is None and isinstance(given, Mapping):
        return [one for key, what in given.items() for one in list_sources(what, str(key))]
    if name is None and isinstance(given, list | tuple):
        return [one for what in given for one in list_sources(what)]
    address = connection_string(given) if isinstance(given, str) else None
    if address and not os.path.exists(given):  # noqa: PTH110  # A folder may be called `user=7`.
        return [Source(address, name)]
    if isinstance(given, str | os.PathLike):
        return [Source(_existing(os.fspath(given).removeprefix("sqlite:///")), name)]
    if name is None:
        raise InputError(
            f"expected a folder, a file or a URL, not {type(given).__name__}. "
            'A frame needs a name: {"name": frame}.'
        )
    return [Source(given, name)]


def require_text_columns(entries: Iterable[OfferedTable], reading: ReadOptions) -> None:
    """Refuse a name in `text` that no CSV file or workbook has as a column."""
    missing, known = list(reading.text or ()), list[str]()
    unreadable = list[InputError]()
    for entry in entries:
        if missing and entry.header:
            try:
                header = entry.header()
            except InputError as error:
                unreadable.append(error)
                continue
            missing = [name for name in missing if not find(name, header)]
            known += header
    if missing and unreadable:
        message = f"no CSV file or workbook that can be read has a column `{missing[0]}`."
        hint = f" {suggest(str(missing[0]), known)}" if known else ""
        raise InputError(f"{message}{hint} {unreadable[0]}", "text")
    if missing:
        message = f"no CSV file or workbook has a column `{missing[0]}`."
        raise InputError(f"{message} {suggest(str(missing[0]), known)}", "text")


def table_files(path: Path) -> list[Path]:
    """The files at a path that hold tables, as far as their names and a glance tell."""
    source = Source(path)
    files = [file for file in source.files if file.suffix != ".lp" or holds_facts(file)]
    return [*files, *chain.from_iterable(source.datasets.values())]


def _is_table_file(path: Path) -> bool:
    return path.name.lower().endswith(_KNOWN) and _is_visible(path) and path.is_file()


def _is_visible(path: Path) -> bool:
    return not path.name.startswith((".", "~"))


def _existing(text: str) -> Path:
    url = re.match(r"([\w+.-]{2,}):(\w+:)?/", text)
    if url and not os.path.exists(text):  # noqa: PTH110
        scheme = url[1]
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
        opener, header = partial(open_csv, store, path, reading), partial(csv_header, path, reading)
        return [OfferedTable(stem, str(path), opener, [path], header)]
    if name.endswith(parquet.SUFFIXES):
        opener = partial(parquet.open_parquet, store, path, [path])
        return [OfferedTable(stem, str(path), opener, [path])]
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
