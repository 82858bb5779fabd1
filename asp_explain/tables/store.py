"""A DuckDB database in memory that reaches only the files it was given, and obeys budgets."""

import glob
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from asp_explain.errors import InputError, LimitError
from asp_explain.runtime.budget import Budget
from asp_explain.translation.refusals import refusal_in

if TYPE_CHECKING:
    import pandas as pd

_POLL_SECONDS = 0.05
_LONG_STATEMENT = 50_000  # Characters, as in a SELECT that converts 150 columns.
_DEFAULT_LINE_LIMIT = 2_000_000
_CLUTTER = re.compile(r"^[\w ]+ Error: |\s+(LINE \d+|Candidate functions):.*", re.DOTALL)

T = TypeVar("T")


def quote(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def column_list(columns: Iterable[str]) -> str:
    return ", ".join(map(quote, columns))


def literal(text: str) -> str:
    """A string as SQL. The parser would stop at a NUL, so that is spelt out."""
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def file_literal(path: Path) -> str:
    """A path for DuckDB's readers, which would take `s[1].csv` for a pattern."""
    return literal(glob.escape(str(path.resolve())))


def line_limit(longest: int) -> str:
    """Settings for `read_csv`, which by default refuses a row of more than 2 MB."""
    if longest < _DEFAULT_LINE_LIMIT:
        return ""
    return f", max_line_size = {longest + 1}, buffer_size = {2 * longest + 2}"


class ResultRows:
    """A statement's result. Fetching it takes the connection, so it waits for the lock too."""

    def __init__(self, relation: duckdb.DuckDBPyRelation, lock: threading.RLock) -> None:
        self._relation, self._lock = relation, lock

    def fetchall(self) -> list[tuple[Any, ...]]:
        with self._lock:
            return self._relation.fetchall()

    def fetchnumpy(self) -> dict[str, Any]:
        with self._lock:
            return self._relation.fetchnumpy()

    def df(self) -> "pd.DataFrame":
        with self._lock:
            frame: pd.DataFrame = self._relation.df()
        return frame


class _Connection:
    """The connection and all that it holds. Its pickle has a copy of every table."""

    def __init__(self, readable: Iterable[Path]) -> None:
        self.readable = [str(path.resolve()) for path in readable]
        self.names_made = 0
        self.frames: dict[str, Any] = {}
        self.attached: list[str] = []  # The statements that opened DuckDB files.
        self._connect()

    def _connect(self) -> None:
        self.lock = threading.RLock()
        self.folder = Path(tempfile.mkdtemp(prefix="asp-explain-")).resolve()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.disabled_optimizers = ""
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "pandas_analyze_sample": 2**40,  # A type from a sample would round later values.
                "temp_directory": str(self.folder),
            }
        )
        paths = self.readable
        allowed = [*paths, *map(glob.escape, paths), *(f"{path}.wal" for path in paths)]
        self.connection.execute(
            f"SET allowed_paths = [{', '.join(map(literal, allowed))}];"
            "SET enable_progress_bar = false; SET TimeZone = 'UTC';"
            "SET allowed_configs = ['disabled_optimizers'];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def __getstate__(self) -> tuple[dict[str, Any], bytes]:
        with self.lock, self._scratch_file() as file:
            self.with_file(file, "COPY FROM DATABASE memory TO saved")
            kept = ("readable", "names_made", "frames", "attached")
            return {name: getattr(self, name) for name in kept}, file.read_bytes()

    def __setstate__(self, state: tuple[dict[str, Any], bytes]) -> None:
        attributes, tables = state
        vars(self).update(attributes)
        self._connect()
        with self._scratch_file() as file:
            file.write_bytes(tables)
            self.with_file(file, "COPY FROM DATABASE saved TO memory")
        for name, frame in self.frames.items():
            self.connection.register(name, frame)
        for statement in self.attached:
            with suppress(duckdb.Error):  # Without the file, what was read from it still serves.
                self.connection.execute(statement)

    @contextmanager
    def _scratch_file(self) -> Iterator[Path]:
        file = self.folder / "saved.duckdb"
        try:
            yield file
        finally:
            file.unlink(missing_ok=True)

    def with_file(self, file: Path, statement: str) -> None:
        """Run a statement while a DuckDB file, which may be new, is attached as `saved`."""
        options = "BLOCK_SIZE 16384, STORAGE_VERSION 'latest'"
        with self.lock:
            self.connection.execute(f"ATTACH {literal(str(file))} AS saved ({options})")
            try:
                self.connection.execute(statement)
            finally:
                self.connection.execute("DETACH saved")


class Store:
    """One connection, which copies of a store share.

    Hold `lock` across statements that belong together.
    """

    def __init__(self, readable: Iterable[Path] = ()) -> None:
        self._engine = _Connection(readable)
        self.view_notes: dict[str, str] = {}  # By name, why a view is taken as a table.

    @property
    def lock(self) -> threading.RLock:
        return self._engine.lock

    @property
    def folder(self) -> Path:
        """For scratch files. It goes with the store."""
        return self._engine.folder

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return self._engine.connection

    def run(
        self,
        sql: str,
        budget: Budget,
        parameters: Sequence[Any] | None = None,
        doing: str = "running the query",
    ) -> ResultRows:
        """Execute a statement to its end."""

        def execute() -> duckdb.DuckDBPyRelation:
            relation = self.connection.sql(sql, params=parameters)
            return relation if relation is None else relation.materialize()

        with self.lock, self._errors(budget, doing):
            budget.check(doing)
            self._choose_optimizers(sql)
            return ResultRows(interruptibly(execute, budget, self.connection.interrupt), self.lock)

    def _choose_optimizers(self, sql: str) -> None:
        """Looking for common subexpressions takes quadratic time, and cannot be interrupted."""
        disabled = "common_subexpressions" if len(sql) > _LONG_STATEMENT else ""
        if disabled != self._engine.disabled_optimizers:
            self.connection.execute(f"SET disabled_optimizers = {literal(disabled)}")
            self._engine.disabled_optimizers = disabled

    def describe(self, relation: str) -> dict[str, str]:
        """The names and types of the columns of whatever can follow FROM."""
        with self.lock, self._errors(Budget(), "reading the columns"):
            bound = self.connection.sql(f"FROM {relation}")
            return dict(zip(bound.columns, map(str, bound.types), strict=True))

    def collated_type(self, relation: str, column: str, budget: Budget) -> str:
        """A column's type with its collation, which only CREATE TABLE spells out."""
        if "VARCHAR" not in (kind := self.describe(relation)[column]):
            return kind
        with self.scratch() as scratch:
            none, empty = f"SELECT {quote(column)} AS own FROM {relation} LIMIT 0", scratch()
            self.run(f"CREATE TABLE {empty} AS {none}", budget)
            select = f"SELECT sql FROM duckdb_tables() WHERE table_name = '{empty}'"
            [(definition,)] = self.run(select, budget).fetchall()
        return str(definition.partition("(own ")[2].removesuffix(");"))

    def register(self, name: str, columns: Mapping[str, Any] | Any) -> None:
        """Let SQL read numpy arrays by column, or a frame, as the table `name`, without a copy."""
        with self.lock, self._errors(Budget(), "reading a frame"):
            self.connection.register(name, columns)
            self._engine.frames[name] = columns

    def attach(self, path: Path) -> str:
        """Open a DuckDB file read-only, and return the name that SQL knows it by."""
        alias = self.fresh_name()
        statement = f"ATTACH {literal(str(path.resolve()))} AS {alias} (TYPE duckdb, READ_ONLY)"
        self.run(statement, Budget())
        self._engine.attached.append(statement)
        return alias

    def receive(self, name: str, sender: "Store", select: str) -> None:
        """Make the table `name` from a query in another store. A DuckDB file keeps every type."""
        with sender.scratch() as theirs, self.scratch() as ours, self._errors(Budget(), "copying"):
            sent, received = sender.folder / theirs(), self.folder / ours()
            sender._engine.with_file(sent, f"CREATE TABLE saved.sent AS {select}")
            shutil.move(sent, received)
            self._engine.with_file(received, f"CREATE TABLE {name} AS FROM saved.sent")

    def fresh_name(self) -> str:
        """A name for a table or file of ours. It needs no quotes."""
        with self.lock:
            self._engine.names_made += 1
            return f"__ax{self._engine.names_made}"

    @contextmanager
    def scratch(self) -> Iterator[Callable[[], str]]:
        """Yields a maker of names, whose tables and registered arrays go when the block ends."""
        names: list[str] = []

        def name() -> str:
            names.append(self.fresh_name())
            return names[-1]

        try:
            yield name
        finally:
            for used in reversed(names):
                self.drop(used)

    def drop(self, name: str) -> None:
        with self.lock:
            (self.folder / name).unlink(missing_ok=True)
            if name in self._engine.frames:
                del self._engine.frames[name]
                self.connection.unregister(name)
                return
            try:
                self.connection.execute(f"DROP TABLE IF EXISTS {name}")
            except duckdb.CatalogException:
                self.connection.execute(f"DROP VIEW {name}")

    @contextmanager
    def _errors(self, budget: Budget, doing: str) -> Iterator[None]:
        try:
            yield
        except duckdb.OutOfMemoryException:
            raise LimitError(
                f"{doing} takes more than DuckDB's limit, which is 80% of the memory. "
                "Narrow the question, or declare large tables exogenous."
            ) from None
        except duckdb.Error as error:
            budget.check(doing)
            message = _CLUTTER.sub("", str(error))
            if refusal := refusal_in(message):
                raise refusal from None
            if isinstance(error, duckdb.ConversionException):
                message += ". Check the types of the columns that meet here, or use TRY_CAST."
                if "source column" not in message:
                    message += self._suspect_columns(message)
            raise InputError(message) from error

    def _suspect_columns(self, _message: str) -> str:
        """A sentence on the columns that a failed conversion may be about. A store knows none."""
        return ""


def interruptibly(work: Callable[[], T], budget: Budget, interrupt: Callable[[], object]) -> T:
    """`work()`, which gets an `interrupt()` when the budget expires or Ctrl-C is pressed.

    It runs in a thread, since Python handles no signal while the main one is inside a database.
    """
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(work)
        try:
            wait([outcome], _POLL_SECONDS)
            while not outcome.done() and not budget.expired:
                wait([outcome], _POLL_SECONDS)
        finally:
            while not outcome.done():  # An interrupt between two statements is lost.
                interrupt()
                wait([outcome], _POLL_SECONDS)
        return outcome.result()
