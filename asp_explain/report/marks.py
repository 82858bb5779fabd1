"""Charts as marks on labelled rows, which the report draws as SVG and `plot` with matplotlib."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from numbers import Real
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Array, Floats
from asp_explain.report import view
from asp_explain.report.safe_text import printable
from asp_explain.scores import Status

BLUE, RED, AMBER, GREY, INK = "#2f7ed8", "#e0355b", "#d98a00", "#9aa3ad", "#59636e"
_PALE = "#a9c9ee"
_CATEGORY_COLOURS = ("#12936a", "#d98a00", "#8250df", "#8c564b")
_MOST_ROWS, _MOST_EDGES, _MOST_DOTS = 25, 40, 400
_LABEL_WIDTH = 64
_INTERVAL_REACH = 2  # How far intervals are drawn, in lengths of the longest bar.
_SWARM_HEIGHT = 0.76  # In rows.


class Bar(NamedTuple):
    row: int
    start: float
    end: float
    colour: str


class Line(NamedTuple):
    xs: tuple[float, float]
    ys: tuple[float, float]
    colour: str = INK


class Dot(NamedTuple):
    x: float
    y: float
    colour: str


class Word(NamedTuple):
    x: float
    y: float
    text: str
    colour: str
    before: bool  # Whether it ends at x, rather than starts there.


@dataclass
class Drawing:
    """Row i lies at y = i, from the top. `remarks` stand to the right of the rows."""

    title: str
    labels: Sequence[str]
    remarks: Sequence[str] = ()
    caption: str = ""
    span: tuple[float, float] | None = None  # Given where x is no quantity, and has no axis.
    bars: list[Bar] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    radius: float = 4
    #: By row, names with their colours, which follow its remark.
    legends: dict[int, list[tuple[str, str]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.title, self.caption = printable(self.title, 110), printable(self.caption)
        self.labels = [printable(label, _LABEL_WIDTH) for label in self.labels]

    @property
    def limits(self) -> tuple[float, float]:
        """The range of x, with a margin. Bars that start at 0 start at the edge."""
        if self.span:
            return self.span
        xs = [x for bar in self.bars for x in (bar.start, bar.end)]
        xs += [x for line in self.lines for x in line.xs] + [dot.x for dot in self.dots]
        low, high = min(xs, default=0), max(xs, default=0)
        margin = (high - low) / 30 or abs(high) or 1
        return (low - margin if low else low), high + margin

    def vertical_line(self, x: float) -> None:
        self.lines.append(Line((x, x), (-0.5, len(self.labels) - 0.5), GREY))


def drawings(charts: Sequence[view.Chart]) -> list[Drawing]:
    return [drawing for drawing in map(_draw, charts) if drawing.labels]


def _draw(chart: view.Chart) -> Drawing:
    match chart:
        case view.Ranking():
            return _ranking(chart)
        case view.Hypergraph():
            return _incidence(chart)
        case view.Waterfall():
            return _waterfall(chart)
        case view.Bridge():
            return _bridge(chart)
        case view.Beeswarm():
            return _beeswarm(chart)
        case view.BeforeAfter():
            return _before_after(chart)


def _ranking(chart: view.Ranking) -> Drawing:
    labels = chart.labels[:_MOST_ROWS]
    scores = chart.scores[: len(labels)]
    drawing = Drawing(chart.title, labels, [view.score(scores, i) for i in range(len(labels))])
    values, lows, highs = (one.astype(float) for one in (scores.value, scores.low, scores.high))
    longest = np.abs(values[np.isfinite(values)]).max(initial=0)
    reach = _INTERVAL_REACH * longest or np.inf
    for row, status in enumerate(scores.status):
        if np.isfinite(values[row]):
            drawing.bars.append(Bar(row, 0, values[row], BLUE if status == Status.EXACT else _PALE))
        if status != Status.EXACT and np.isfinite([lows[row], highs[row]]).all():
            drawing.lines += _interval(row, lows[row], highs[row], reach)
    if drawing.lines:
        drawing.caption = "Lines show certain bounds or, for estimates (~), 95% intervals."
        if (np.abs([lows, highs]) > reach).any():
            drawing.caption += " An arrow marks one that goes further."
    drawing.vertical_line(0)
    return drawing


def _interval(row: int, low: float, high: float, reach: float) -> list[Line]:
    """An error bar. Past `reach` from 0 it ends in an arrow, so that it does not dwarf the bars."""
    lines = [Line((max(low, -reach), min(high, reach)), (row, row))]
    for end in low, high:
        if abs(end) <= reach:
            lines.append(Line((end, end), (row - 0.2, row + 0.2)))
        else:
            tip = math.copysign(reach, end)
            lines += [Line((0.94 * tip, tip), (row + side, row)) for side in (-0.2, 0.2)]
    return lines


def _incidence(chart: view.Hypergraph) -> Drawing:
    """A column for each edge, with a dot on each of its rows."""
    edges = _edges_that_fit(chart)
    rows = list(dict.fromkeys(row for edge in edges for row in edge))
    rows.sort(key=lambda row: (row != chart.focus, row not in chart.marked))
    place = {row: y for y, row in enumerate(rows[:_MOST_ROWS])}
    colours, roles = dict.fromkeys(chart.marked, RED), dict.fromkeys(chart.marked, chart.marked_as)
    if chart.focus is not None:
        colours[chart.focus], roles[chart.focus] = AMBER, "the cause"
    caption = "Each column joins rows that belong together."
    if len(edges) < len(chart.edges) or len(place) < len(rows):
        caption += " Only some are drawn."
    drawing = Drawing(
        chart.title,
        [chart.labels.get(row, f"row {row}") for row in place],
        [printable(roles.get(row, ""), 30) for row in place],
        caption,
        span=(-1, max(len(edges), 8)),
    )
    for x, edge in enumerate(edges):
        dots = [Dot(x, place[row], colours.get(row, INK)) for row in edge if row in place]
        ys = [dot.y for dot in dots]
        drawing.lines.append(Line((x, x), (min(ys), max(ys)), GREY))
        drawing.dots += dots
    return drawing


def _edges_that_fit(chart: view.Hypergraph) -> list[Sequence[int]]:
    """As many edges as there is room for, taken from each marked row's edges in turn."""
    groups: dict[int | None, list[Sequence[int]]] = {chart.focus: []}
    # An edge with few marked rows shows best why those are needed.
    for edge in sorted(filter(len, chart.edges), key=lambda e: len(chart.marked.intersection(e))):
        marked = next((row for row in edge if row in chart.marked), chart.focus)
        groups.setdefault(marked, []).append(edge)
    rows: set[int] = set()
    chosen: dict[int, list[Sequence[int]]] = {index: [] for index in range(len(groups))}
    count = 0
    for turn in zip_longest(*(edges[:_MOST_EDGES] for edges in groups.values())):
        for index, edge in enumerate(turn):
            if edge is None or count == _MOST_EDGES:
                continue
            if not rows or len(rows.union(edge)) <= _MOST_ROWS:
                rows.update(edge)
                chosen[index].append(edge)
                count += 1
    return [edge for edges in chosen.values() for edge in edges]


def _waterfall(chart: view.Waterfall) -> Drawing:
    values = np.asarray(chart.values, dtype=float)
    if not np.isfinite([*values, float(chart.base)]).all():
        return Drawing(chart.title, [])
    order = np.argsort(-np.abs(values), kind="stable")
    shown = order if len(order) <= _MOST_ROWS else order[: _MOST_ROWS - 1]
    labels, steps = [chart.labels[i] for i in shown], list(values[shown])
    if rest := len(order) - len(shown):
        labels.append(f"{rest:,} other features")
        steps.append(values[order[len(shown) :]].sum())
    base = float(chart.base)
    level = output = base + values.sum()
    drawing = Drawing(
        chart.title,
        labels,
        [view.signed(step) for step in steps],
        f"From the base value {view.number(base)}, at the bottom, "
        f"to the output {view.number(output)}, at the top.",
    )
    drawing.vertical_line(base)
    for row, step in enumerate(steps):
        drawing.lines.append(Line((level, level), (max(row - 1, -0.5), row), GREY))
        drawing.bars.append(Bar(row, level - step, level, RED if step > 0 else BLUE))
        level -= step
    return drawing


def _bridge(chart: view.Bridge) -> Drawing:
    (first, start), (last, end) = chart.ends
    steps = list(map(float, chart.steps))
    if not np.isfinite([start, end, *steps]).all():
        return Drawing(chart.title, [])
    remarks = [view.number(start), *map(view.signed, steps), view.number(end)]
    drawing = Drawing(chart.title, [first, *chart.labels, last], remarks)
    level = start
    for row, step in enumerate(steps, 1):
        drawing.lines.append(Line((level, level), (row - 1, row), GREY))
        drawing.bars.append(Bar(row, level, level + step, RED if step > 0 else BLUE))
        level += step
    drawing.lines.append(Line((level, end), (len(steps), len(steps) + 1), GREY))
    drawing.dots += [Dot(start, 0, INK), Dot(end, len(steps) + 1, INK)]
    return drawing


def _beeswarm(chart: view.Beeswarm) -> Drawing:
    values = np.asarray(chart.values, dtype=float)
    weight = np.abs(np.nan_to_num(values)).sum(axis=0) / max(len(values), 1)
    order = np.argsort(-weight, kind="stable")[:_MOST_ROWS]
    drawn = np.linspace(0, len(values) - 1, min(len(values), _MOST_DOTS)).astype(int)
    caption = (
        "A dot per entity: red for a high value, blue for a low one, categories as named, "
        "grey for any other."
    )
    if len(drawn) < len(values):
        caption += f" {len(drawn)} of {len(values):,} are drawn."
    remarks = [f"mean size {view.number(weight[feature])}" for feature in order]
    drawing = Drawing(chart.title, [chart.features[i] for i in order], remarks, caption, radius=2.2)
    width = np.abs(np.nan_to_num(values[drawn])).max(initial=0) / 40 or 1
    for row, feature in enumerate(order):
        known = drawn[np.isfinite(values[drawn, feature])]
        xs = values[known, feature]
        data = np.asarray(chart.data)[known, feature]
        if named := _category_colours(data, xs):
            colours = [named.get(value, GREY) for value in data]
            drawing.legends[row] = [(printable(name, 14), named[name]) for name in named]
        else:
            colours = _heat(data)
        drawing.dots += map(Dot, xs, row + _swarm(np.round(xs / width)), colours)
    drawing.vertical_line(0)
    return drawing


def _swarm(bins: Floats) -> Floats:
    """Offsets that pile the dots of each bin up on both sides of their row."""
    order = np.argsort(bins, kind="stable")
    rank = np.empty(len(bins))
    rank[order] = np.arange(len(bins)) - np.searchsorted(bins[order], bins[order])
    spacing = _SWARM_HEIGHT / max(rank.max(initial=0), 8)
    sides = (-1) ** rank
    return np.asarray(np.ceil(rank / 2) * sides * spacing)


def _category_colours(data: Array, values: Floats) -> dict[str, str]:
    """A colour for each of the categories that weigh most; none if the data are numbers."""
    weights: dict[str, float] = defaultdict(float)
    for category, value in zip(data, values, strict=True):
        if isinstance(category, str):
            weights[category] += abs(value)
    heaviest = sorted(weights, key=weights.__getitem__, reverse=True)
    return dict(zip(heaviest, _CATEGORY_COLOURS, strict=False))


def _heat(data: Array) -> list[str]:
    """Blue to red by rank; grey for categories and missing values."""
    numbers = np.array([float(x) if isinstance(x, Real | np.bool_) else np.nan for x in data])
    levels = np.unique(numbers[~np.isnan(numbers)])
    heat = np.searchsorted(levels, numbers) / max(len(levels) - 1, 1)
    cold, hot = (np.frombuffer(bytes.fromhex(one[1:]), np.uint8) for one in (BLUE, RED))
    mixed = (np.outer(1 - heat, cold) + np.outer(heat, hot)).clip(0, 255).astype(np.uint8)
    pairs = zip(numbers, mixed, strict=True)
    return [GREY if np.isnan(number) else "#" + rgb.tobytes().hex() for number, rgb in pairs]


def _before_after(chart: view.BeforeAfter) -> Drawing:
    drawing = Drawing(chart.title, [feature for feature, _, _ in chart.changes], span=(-4, 4))
    for row, (_, old, new) in enumerate(chart.changes):
        drawing.lines.append(Line((-0.6, 0.6), (row, row), GREY))
        drawing.lines += [Line((0.42, 0.6), (row + side, row), GREY) for side in (-0.16, 0.16)]
        drawing.words.append(Word(-0.8, row, printable(old, 26), INK, before=True))
        drawing.words.append(Word(0.8, row, printable(new, 26), RED, before=False))
    return drawing
