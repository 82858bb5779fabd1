"""A view as HTML: the report, which is one file without scripts, and a notebook's cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
from rich.cells import cell_len

from asp_explain.report.marks import Drawing, drawings
from asp_explain.report.safe_text import printable
from asp_explain.report.view import View, amount
from asp_explain.scores import Status

_MEANINGS = {
    Status.EXACT: "Everything here is proved.",
    Status.BOUNDED: "Some numbers are known only to lie within their bounds, which are certain.",
    Status.SAMPLED: "Numbers marked ~ are estimates. Each has its 95% confidence interval.",
    Status.UNKNOWN: "The work stopped before anything was learned about some of the numbers.",
}
_MOST_LINES, _LONGEST_LINE = 2000, 1000


@dataclass(frozen=True)
class _Viewport:
    """Where a drawing's values lie in its SVG, in pixels."""

    drawing: Drawing
    left: float
    low: float
    high: float
    width = 420
    row = 22

    @classmethod
    def around(cls, drawing: Drawing) -> "_Viewport":
        return cls(drawing, _pixels(drawing.labels), *drawing.limits)

    def x(self, value: float) -> float:
        return round(self.left + (value - self.low) / (self.high - self.low) * self.width, 1)

    def y(self, row: float) -> float:
        return round((row + 0.5) * self.row, 1)

    @property
    def size(self) -> tuple[float, float]:
        height = len(self.drawing.labels) * self.row + (4 if self.drawing.span else 22)
        remarks = [
            "  ".join([remark, *(name for name, _ in self.drawing.legends.get(row, ()))])
            for row, remark in enumerate(self.drawing.remarks)
        ]
        return self.left + self.width + _pixels(remarks), height

    @property
    def ticks(self) -> list[float]:
        """Up to six round values."""
        least = (self.high - self.low) / 6
        if self.drawing.span or least < 1e-300:
            return []
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        return [i * step for i in range(math.ceil(self.low / step), int(self.high // step) + 1)]


def _pixels(texts: Sequence[str]) -> float:
    return 7 * max(map(cell_len, texts), default=0) + 20


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("asp_explain.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        printable=printable,
        amount=amount,
        abridged=_abridged,
        viewports=lambda charts: map(_Viewport.around, drawings(charts)),
    )
    return environment


def _abridged(text: str, most: int = _MOST_LINES) -> str:
    """The start and the end of a long text, where a program has its rules."""
    lines = text.splitlines()
    if len(lines) > most:
        lines[most // 2 : -most // 2] = [f"% … {len(lines) - most:,} lines are left out here …"]
    return "\n".join(printable(line.expandtabs(4), _LONGEST_LINE) for line in lines)


def to_page(
    view: View,
    title: str | None,
    status: Status,
    provenance: Sequence[tuple[str, str]],
    program: str | None,
) -> str:
    """The report. It opens with the user's `title`, or else with the first sentence."""
    template = _environment().get_template("page.html.j2")
    return template.render(
        view=view,
        title=title,
        status=status,
        meaning=_MEANINGS[status],
        provenance=provenance,
        program=program,
    )


def to_fragment(view: View) -> str:
    return (
        _environment().get_template("findings.html.j2").render(view=view, title=None, open_charts=0)
    )
