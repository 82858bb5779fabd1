"""What a `why-not` finds."""

import math
from dataclasses import dataclass
from typing import Any

from asp_explain.arrays import Ints, Nodes, Rows
from asp_explain.formulas.formula import Formula
from asp_explain.relational.catalog import Stored
from asp_explain.relational.selection import Key

JOIN, FILTER, VALUE, FAN_OUT = "join", "filter", "value", "fan-out"
#: The table of a stop by the outermost LIMIT.
ANSWERS = "answers"


@dataclass(frozen=True)
class Shortfall:
    """The `value` of something in the row that came nearest to passing, and what it had to reach.

    For a LIMIT or a filter on a rank, the `cutoff` is the value in the nearest row that passed.
    """

    of: str
    value: Any
    cutoff: Any = None
    rank: int | None = None
    cutoff_rank: int | None = None
    winner: int | None = None  # The id of the row that passed, if only the first one does.

    @property
    def gap(self) -> Any:
        """None unless both are numbers, dates or times."""
        try:
            return abs(self.value - self.cutoff)
        except TypeError:
            is_number = [hasattr(one, "as_integer_ratio") for one in (self.value, self.cutoff)]
            return abs(float(self.value) - float(self.cutoff)) if all(is_number) else None


@dataclass(frozen=True)
class Pattern:
    """A value that is unusually common among the rows that are stopped."""

    column: str
    value: Any
    count: int


@dataclass(frozen=True)
class RepeatedKey:
    key: Key
    partners: int
    adds: float


@dataclass(frozen=True)
class FanOut:
    """What a join `adds` to the `total` of an aggregate, by repeating its rows."""

    aggregate: str
    total: float
    adds: float
    extra_rows: int
    keys: list[RepeatedKey]  # Those that add the most.


@dataclass(frozen=True)
class Stop:
    """A join or filter and the rows that it stops or repeats; or a value that no row has."""

    kind: str
    condition: str
    table: str
    rows: Ints  # Positions in the table.
    reached: int = 0  # How many of the table's rows came this far.
    stored: Stored | None = None  # None for the rows of a subquery.
    shortfall: Shortfall | None = None
    mostly: Pattern | None = None
    fan_out: FanOut | None = None
    passing: int = 0  # How many of `rows` still pass, with another partner of a join.


#: A minimal set of joins and filters that stands between some rows and the answer.
StopSet = list[Stop]


@dataclass(frozen=True)
class Deletions:
    """The fewest known rows whose deletion brings the answer in, and a bound on how few can."""

    rows: Rows | None = None
    least: float = 1
    lineage: tuple[Formula, Nodes] | None = None
    searched: bool = True  # False if no method could look for any.

    @property
    def proved(self) -> bool:
        return self.least == (math.inf if self.rows is None else len(self.rows))


@dataclass(frozen=True)
class Missing:
    """Without an `answer`, each reason is one join or filter, with all that it drops or repeats."""

    answer: str | None
    reasons: list[StopSet] | None = None  # None if the query's rows cannot be followed.
    deletions: Deletions | None = None  # None where deleting cannot help, whatever the data.
    methods: tuple[str, ...] = ()
    unranked: bool = False  # Whether the deletions leave an outermost LIMIT out of account.

    @property
    def settled(self) -> bool:
        return self.reasons is not None and (self.deletions is None or self.deletions.proved)
