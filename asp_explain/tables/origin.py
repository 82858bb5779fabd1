"""A SQLite file or a PostgreSQL server: a database with a dialect and transactions of its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from asp_explain.runtime.budget import Budget
from asp_explain.tables.difference import row_difference
from asp_explain.tables.store import Store
from asp_explain.tables.text_rows import from_texts


class Origin(ABC):
    """While it is `held`, all reads share one transaction. Otherwise no connection stays open."""

    dialect: ClassVar[str]  # As `Database(dialect=…)` names it.
    product: ClassVar[str]

    def __init__(self, store: Store, place: str) -> None:
        self.store, self.place = store, place
        self._connection: Any = None
        self._holders = 0
        self._transactions = 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_connection": None, "_holders": 0}

    @abstractmethod
    def fetch(self, query: str, budget: Budget) -> Sequence[Sequence[str | None]]:
        """The rows of one read-only query, with their values as text."""

    @abstractmethod
    def _begin(self, budget: Budget) -> Any:
        """A new connection, in a read-only transaction that sees one state of the data."""

    def sorted_texts(self, texts: Sequence[str], budget: Budget) -> list[str]:
        """In the order of its default collation."""
        return sorted(texts)

    def knows_case(self, budget: Budget) -> bool:
        """Whether its `upper` goes beyond ASCII, and treats `i` as most languages do."""
        return [list(row) for row in self.fetch("SELECT upper('éi')", budget)] == [["ÉI"]]

    def time_zone(self, budget: Budget) -> str | None:
        """That of its sessions, unless it is UTC."""
        return None

    @property
    def snapshot(self) -> int | None:
        """The number of the open transaction, if there is one."""
        return None if self._connection is None else self._transactions

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.store.lock:
            self._holders += 1
        try:
            yield
        finally:
            with self.store.lock:
                self._holders -= 1
                if not self._holders and self._connection is not None:
                    self._connection.close()
                    self._connection = None

    def differs(self, their_query: str, our_query: str, budget: Budget) -> str | None:
        """How a query's rows in this database differ from those of one in DuckDB, if they do."""
        rows = self.fetch(their_query, budget)
        width = len(rows[0]) if rows else len(self.store.describe(f"({our_query})"))
        types = {f"c{i}": "VARCHAR" for i in range(width)}
        with self.store.scratch() as scratch:
            theirs = from_texts(self.store, scratch(), types, rows)
            return row_difference(self.store, theirs, our_query, budget)

    @contextmanager
    def _connected(self, budget: Budget) -> Iterator[Any]:
        with self.store.lock, self.held():
            if self._connection is None:
                self._connection = self._begin(budget)
                self._transactions += 1
            yield self._connection
