"""CSV files. DuckDB only cuts them into cells: its own guesses drop and retype rows silently."""

import gzip
import itertools
import re
import warnings
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from asp_explain.errors import InputError, Notice, notify
from asp_explain.runtime.budget import Budget
from asp_explain.tables.column_surveys import RawText
from asp_explain.tables.column_types import ColumnType, column_types
from asp_explain.tables.layout import TextLayout, find_layout
from asp_explain.tables.options import ReadOptions, option
from asp_explain.tables.store import Store, file_literal, line_limit, literal, quote
from asp_explain.tables.table import ColumnQuery, Table, find
from asp_explain.text import counted

HEAD_LINES = 200  # Lines that show the layout.
_CHUNK = 2**22
_BLANK = re.compile(r"\n +(?:\n|$)")
_QUOTED_OR_BLANK = re.compile(r'("[^"]*")|^ +$', re.MULTILINE)


def open_csv(store: Store, path: Path, reading: ReadOptions, name: str, budget: Budget) -> Table:
    with _opened(path, reading) as text:
        return read_text(store, text, str(path), reading, name, budget)


def csv_header(path: Path, reading: ReadOptions) -> Sequence[str]:
    with _opened(path, reading) as text:
        return text_header(text, reading, str(path))


@contextmanager
def _opened(path: Path, reading: ReadOptions) -> Iterator[IO[str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=reading.encoding or "utf-8") as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"this is not {reading.encoding or 'UTF-8'} text. Save it as UTF-8, or name its "
            f"encoding, as in {option('encoding', 'cp1252')} or 'utf-16'.",
            str(path),
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{error}. Check that the file is whole.", str(path)) from None


def _head(text: IO[str], reading: ReadOptions) -> list[str]:
    head = [text.readline().removeprefix("\ufeff")]
    head += itertools.islice(text, HEAD_LINES + (reading.header_row or 0))
    if "\0" in head[0]:  # As in UTF-16 without a byte-order mark.
        raise UnicodeError
    return head


def text_header(text: IO[str], reading: ReadOptions, place: str) -> Sequence[str]:
    with warnings.catch_warnings(action="ignore", category=Notice):  # Reading the table gives them.
        names = find_layout(_head(text, reading), reading, place).names
    return [name or f"column{i}" for i, name in enumerate(names)]


def read_text(
    store: Store,
    text: IO[str],
    place: str,
    reading: ReadOptions,
    name: str,
    budget: Budget,
    pointed: Collection[int] = (),
) -> Table:
    """`pointed` has the positions of the columns in which a workbook stored fractions."""
    head = _head(text, reading)
    layout = find_layout(head, reading, place)
    raw = store.fresh_name()
    with store.scratch() as scratch:
        body = store.folder / scratch()
        # A row of NULLs has its first cell quoted, unlike an empty row.
        null_row, has_null_rows = '""' + layout.delimiter * (len(layout.names) - 1) + "\n", False
        with body.open("w", encoding="utf-8", newline="") as copy:
            for chunk in _chunks("".join(head[layout.skip :]), text):
                budget.check(f"reading {place}")
                copy.write(chunk)
                has_null_rows = has_null_rows or f"\n{null_row}" in f"\n{chunk}\n"
        try:
            _load_cells(store, body, layout, has_null_rows, raw, place, budget)
        except InputError as error:
            raise _located(error, layout, place) from None
    names = _named(store, raw, layout, budget)
    cleaned = {column: _cleaned(column, layout, reading) for column in names}
    cells = RawText(store, raw, cleaned, budget, f"reading {place}")
    types = column_types(cells, layout.delimiter, reading, {f"__c{at}" for at in pointed})
    as_text = {find(wanted, names.values()) for wanted in reading.text or ()}
    types |= {column: ColumnType("VARCHAR", column) for column in names if names[column] in as_text}
    written = ", ".join(f"{column} AS {quote(own)}" for column, own in names.items())
    read = _Conversions(
        ColumnQuery({own: f"{cleaned[column]} AS {column}" for column, own in names.items()}, raw),
        {own: f"{types[column].value} AS {quote(own)}" for column, own in names.items()},
    )
    table = _table(name, {names[column]: types[column] for column in names}, read, place)
    return replace(
        table, written=f"SELECT {written} FROM {raw}", semicolons=layout.delimiter == ";"
    )


@dataclass(frozen=True)
class _Conversions:
    """The `Reader` of a text table."""

    cells: ColumnQuery  # The cleaned text.
    values: Mapping[str, str]  # By column, the item that converts it.

    def __call__(self, columns: Sequence[str], scratch: str, budget: Budget) -> str:
        cells = f"({self.cells(columns, scratch, budget)})"
        return ColumnQuery(self.values, cells)(columns, scratch, budget)


def _table(name: str, types: Mapping[str, ColumnType], read: _Conversions, place: str) -> Table:
    return Table(
        name,
        {column: typed.kind for column, typed in types.items()},
        read,
        doubts={c: f"{place}: `{c}` {typed.doubt}" for c, typed in types.items() if typed.doubt},
        remarks={c: f"{place}: `{c}` {typed.remark}" for c, typed in types.items() if typed.remark},
    )


def _chunks(chunk: str, rest: IO[str]) -> Iterator[str]:
    """The text, with lines of spaces emptied, since DuckDB would take them for ragged rows."""
    while chunk := chunk + rest.read(_CHUNK) + rest.readline():
        yield _QUOTED_OR_BLANK.sub(r"\1", chunk) if _BLANK.search("\n" + chunk) else chunk
        chunk = ""


def _cleaned(column: str, layout: TextLayout, reading: ReadOptions) -> str:
    cell = f"nullif(trim({column}), '')" if layout.padded else column
    return cell if reading.null is None else f"nullif({cell}, {literal(reading.null)})"


def _load_cells(
    store: Store,
    body: Path,
    layout: TextLayout,
    has_null_rows: bool,
    raw: str,
    place: str,
    budget: Budget,
) -> None:
    """Make the table `raw` of the cells' text, without the rows that are empty."""
    columns = [f"__c{i}" for i in range(len(layout.names))]
    statement = (
        f"CREATE TABLE {raw} AS FROM read_csv({file_literal(body)}, auto_detect = false, "
        f"header = false, delim = {literal(layout.delimiter)}, quote = '\"', escape = '\"', "
        f"new_line = '\\n', hive_partitioning = false, allow_quoted_nulls = {not has_null_rows}, "
        f"columns = {dict.fromkeys(columns, 'VARCHAR')}"
    )
    try:
        store.run(f"{statement})", budget, doing=f"reading {place}")
    except InputError as error:
        if "max_line_size" not in str(error):
            raise
        store.run(
            f"{statement}{line_limit(body.stat().st_size)})", budget, doing=f"reading {place}"
        )
    _skip_empty_rows(store, raw, columns, place, budget)
    last = f"(SELECT __c0 FROM {raw} WHERE rowid = (SELECT max(rowid) FROM {raw}))"
    if store.run(f"FROM {last} WHERE __c0 ~ '(?i)^(grand )?totals?:?$'", budget).fetchall():
        notify(f"{place}: the last row looks like a total, and is read as a row like any other.")
    if has_null_rows:
        nulled = ", ".join(f"{column} = nullif({column}, '')" for column in columns)
        store.run(f"UPDATE {raw} SET {nulled}", budget)


def _skip_empty_rows(
    store: Store, raw: str, columns: list[str], place: str, budget: Budget
) -> None:
    blanks = [f"({column} IS NULL OR {column} ~ '^\\s*$')" for column in columns]
    if not store.run(f"SELECT 1 FROM {raw} WHERE {blanks[0]} LIMIT 1", budget).fetchall():
        return  # This spares a wide table the planning of a test on every column.
    null_row = ["__c0 IS NOT DISTINCT FROM ''", *(f"{column} IS NULL" for column in columns[1:])]
    empty = f"{' AND '.join(blanks)} AND NOT ({' AND '.join(null_row)})"
    [(count,)] = store.run(f"SELECT count(*) FROM {raw} WHERE {empty}", budget).fetchall()
    if count:
        store.run(f"DELETE FROM {raw} WHERE {empty}", budget)
        notify(f"{place}: skipped {counted(count, 'empty row')}.")


def _named(store: Store, raw: str, layout: TextLayout, budget: Budget) -> dict[str, str]:
    """The users' names by ours. A column with neither name nor values is a stray delimiter."""
    select = f"SELECT 1 FROM {raw} WHERE"
    return {
        f"__c{i}": name or f"column{i}"
        for i, name in enumerate(layout.names)
        if name or store.run(f"{select} __c{i} IS NOT NULL LIMIT 1", budget).fetchall()
    }


def _located(error: InputError, layout: TextLayout, place: str) -> InputError:
    line = re.search(r"CSV Error on Line: (\d+)", str(error))
    where = f"{place}:{int(line[1]) + layout.skip}" if line else place
    if found := re.search(r"Expected Number of Columns: \d+ Found: (\d+)", str(error)):
        amount = "more" if int(found[1]) > len(layout.names) else "fewer"
        return InputError(
            f"this row is ragged: it has {amount} cells than the {len(layout.names)} columns of "
            f"the header on line {layout.skip}. Mend the row or, if the header is elsewhere, give "
            "--header-row or --delimiter (in Python, header_row= or delimiter=).",
            where,
        )
    if "quote" in str(error):
        return InputError('a quoted cell does not end here. Write a " inside it as "".', where)
    return InputError(str(error).partition("Possible")[0].strip()[-300:], where)
