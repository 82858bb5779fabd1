"""Between the numbers that the engines give to players and what users call them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from asp_explain.arrays import Array, Rows
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import InputError, suggest
from asp_explain.relational.constraints.players import Name, Players
from asp_explain.runtime.budget import Budget


class Naming(Protocol):
    def columns(self, players: Rows) -> dict[str, Array]:
        """`table` and `row`, and `column` if the players are cells."""

    def labels(self, players: Rows) -> list[str]: ...

    def find(self, table: str, row: Any) -> int: ...


def names(naming: Naming, players: Rows) -> list[Name]:
    return list(zip(*(column.tolist() for column in naming.columns(players).values()), strict=True))


def name_facts(naming: Naming, players: Rows) -> list[tuple[Any, ...]]:
    """For a program: each player with its name. A label that clingo cannot hold becomes text."""

    def held(part: Any) -> int | str:
        return part if type(part) is int and abs(part) <= LARGEST_INTEGER else str(part)

    named = zip(players.tolist(), names(naming, players), strict=True)
    return [(player, *map(held, name)) for player, name in named]


@dataclass(frozen=True)
class TableNaming:
    players: Players

    def columns(self, players: Rows) -> dict[str, Array]:
        tables, rows = self.players.catalog.locate(self.players.rows(players))
        if not self.players.width:
            return {"table": tables, "row": rows}
        cells = np.array([name[2] for name in self.players.names(players)], dtype=object)
        return {"table": tables, "row": rows, "column": cells}

    def labels(self, players: Rows) -> list[str]:
        return self.players.labels(players)

    def find(self, table: str, row: Any) -> int:
        """For a cell, `row` is a position and a column."""
        stored, cells = self.players.catalog.load(table, Budget(), ()), bool(self.players.width)
        if cells != isinstance(row, tuple):
            raise InputError(f"give `row` as {'(position, column)' if cells else 'a position'}.")
        position, *column = row if cells else (row,)
        if not isinstance(position, Integral) or not 0 <= int(position) < stored.size:
            raise InputError(
                f"`{table}` has no row {position!r}. Count its {stored.size:,} rows from 0."
            )
        columns = [stored.table.column(name) for name in column]
        [[player]] = self.players.of(stored, np.array([position]), columns)
        return int(player)


class LabelNaming:
    """For witnesses that were computed elsewhere. Their table has no name."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self.numbers = {label: number for number, label in enumerate(labels)}
        self._labels = np.fromiter(labels, dtype=object, count=len(labels))

    def columns(self, players: Rows) -> dict[str, Array]:
        return {"table": np.full(len(players), "", dtype=object), "row": self._labels[players]}

    def labels(self, players: Rows) -> list[str]:
        return list(map(str, self._labels[players]))

    def find(self, table: str, row: Any) -> int:
        if row not in self.numbers:
            raise InputError(
                f"no witness has `{row}`. {suggest(str(row), map(str, self._labels[:1000]))}"
            )
        return self.numbers[row]
