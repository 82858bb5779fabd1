"""What a result shows, as plain data. The terminal, the plots and the report all draw from it.

Every string here is the user's text, unescaped: each renderer escapes for its own medium.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

from asp_explain.arrays import Array
from asp_explain.scores import Scores, Status


@dataclass(frozen=True)
class Ranking:
    """Scores with their intervals, the most important first."""

    title: str
    labels: Sequence[str]
    scores: Scores


@dataclass(frozen=True)
class Hypergraph:
    """Witnesses or conflicts over rows. `marked` rows are the contingency set or the repair."""

    title: str
    labels: Mapping[int, str]
    edges: Sequence[Sequence[int]]
    marked: frozenset[int]
    marked_as: str
    focus: int | None = None  # The cause that the contingency set is for.


@dataclass(frozen=True)
class Waterfall:
    """How one entity's features lead from the base value to the model's output."""

    title: str
    base: float
    labels: Sequence[str]
    values: Array


@dataclass(frozen=True)
class Bridge:
    """A waterfall from one value to another. The steps add up to the difference."""

    title: str
    ends: tuple[tuple[str, float], tuple[str, float]]  # The name and value of start and end.
    labels: Sequence[str]
    steps: Sequence[float]


@dataclass(frozen=True)
class Beeswarm:
    """SHAP `values` and the features' own `data`, both of shape (entities, features)."""

    title: str
    features: Sequence[str]
    values: Array
    data: Array


@dataclass(frozen=True)
class BeforeAfter:
    """A counterfactual, as (feature, old value, new value)."""

    title: str
    changes: Sequence[tuple[str, str, str]]


Chart: TypeAlias = Ranking | Hypergraph | Waterfall | Bridge | Beeswarm | BeforeAfter


@dataclass(frozen=True)
class Section:
    """A sentence that a person can repeat, then the evidence in the user's own values."""

    sentence: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    omitted: int = 0  # Rows left out for brevity.
    charts: Sequence[Chart] = ()


@dataclass(frozen=True)
class View:
    title: str
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    definitions: Mapping[str, str] = field(default_factory=dict)


def number(value: float | Fraction) -> str:
    """A fraction as it is, a float to three digits, or whole if it is large."""
    if isinstance(value, Fraction) and len(str(value)) <= 24:
        return str(value)
    return f"{float(value):,.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{float(value):.3g}"


def amount(value: float | Fraction | Decimal) -> str:
    """A value of the user's own, such as a total: ten digits, and every digit before the point."""
    size = abs(float(value))
    if 1e10 - 1 <= size < 1e21:
        return f"{round(value):,}"
    return f"{float(value):,.10g}"


def signed(value: float | Fraction) -> str:
    """A change, with its sign."""
    return f"+{number(value)}" if value > 0 else number(value)


def percent(share: float | Fraction) -> str:
    """Whole percent, with a decimal where rounding would make it none or all."""
    size = abs(float(share))
    return (
        f"{float(share):,.1%}"
        if 0 < size < 0.01 or 0.99 < size < 0.9995
        else f"{float(share):,.0%}"
    )


def score(scores: Scores, index: int | tuple[int, ...]) -> str:
    """One score, written so that an estimate cannot pass for an exact number."""
    value, low, high = scores.value[index], scores.low[index], scores.high[index]
    match scores.status[index]:
        case Status.EXACT:
            return number(value)
        case Status.BOUNDED:
            return f"{number(low)} to {number(high)}"
        case Status.SAMPLED:
            return f"~{number(value)} ({number(low)} to {number(high)})"
    return "unknown"
