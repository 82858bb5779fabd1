"""A view as a matplotlib figure."""

import textwrap

from asp_explain.errors import UnsupportedError
from asp_explain.report.marks import GREY, INK, Drawing, drawings
from asp_explain.report.safe_text import printable
from asp_explain.report.view import View

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError:
    raise UnsupportedError("plots need matplotlib: pip install 'asp-explain[plot]'") from None

_MOST_CHARTS = 4
_ROW_INCHES = 0.26
_MARGIN_INCHES = 1.2  # For a chart's title, axis and caption.


def to_figure(view: View) -> Figure:
    """The first charts of a view, one below the other, under the sentences that they belong to."""
    drawn = _first_drawings(view)
    heights = [len(drawing.labels) * _ROW_INCHES for drawing in drawn]
    sentence = _wrapped(view.sections[0].sentence, 95)
    heading_inches = 0.6 + 0.3 * sentence.count("\n")
    height = heading_inches + sum(heights) + _MARGIN_INCHES * len(drawn)
    # Dollar signs in users' text are no formulas.
    with plt.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}):
        figure = plt.figure(figsize=(10, height), layout="constrained")
        figure.suptitle(sentence, x=0.01, ha="left", fontsize=11, fontweight="bold")
        grid = figure.add_gridspec(len(drawn) or 1, height_ratios=heights or None, hspace=0.06)
        for index, drawing in enumerate(drawn):
            _paint(figure.add_subplot(grid[index]), drawing)
    if "inline" in plt.get_backend():  # A notebook would show it twice: as open, and as a value.
        plt.close(figure)
    return figure


def _first_drawings(view: View) -> list[Drawing]:
    """Those of the first section, and of as many more sections as fit whole."""
    drawn = drawings(view.sections[0].charts[:_MOST_CHARTS])
    for section in view.sections[1:]:
        if drawn and len(drawn) + len(section.charts) > _MOST_CHARTS:
            break
        more = drawings(section.charts[:_MOST_CHARTS])
        if more:
            more[0].title = f"{_wrapped(section.sentence, 60)}\n{more[0].title}"
        drawn += more
    return drawn


def _wrapped(sentence: str, width: int) -> str:
    return textwrap.fill(printable(sentence, 3 * width), width)


def _paint(axes: Axes, drawing: Drawing) -> None:
    for bar in drawing.bars:
        axes.barh(bar.row, bar.end - bar.start, 0.66, bar.start, color=bar.colour, zorder=2)
    for line in drawing.lines:
        axes.plot(line.xs, line.ys, color=line.colour, linewidth=1, zorder=3)
    if drawing.dots:
        xs, ys, colours = zip(*drawing.dots, strict=True)
        axes.scatter(xs, ys, (1.6 * drawing.radius) ** 2, colours, linewidths=0, zorder=4)
    for x, y, text, colour, before in drawing.words:
        axes.text(x, y, text, color=colour, va="center", ha="right" if before else "left")
    for row, remark in enumerate(drawing.remarks):
        beside = axes.get_yaxis_transform()
        last = axes.text(1.01, row, remark, va="center", color=INK, transform=beside)
        for name, colour in drawing.legends.get(row, ()):
            last = axes.annotate(f"  {name}", (1, 0.5), xycoords=last, va="center", color=colour)
    axes.set_title(drawing.title, loc="left")
    axes.set_xlabel(textwrap.fill(drawing.caption, 100), color=INK, loc="left")
    axes.set_yticks(range(len(drawing.labels)), drawing.labels, parse_math=False)
    axes.set(xlim=drawing.limits, ylim=(len(drawing.labels) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    if not drawing.words:
        axes.grid(axis="y", color=GREY, alpha=0.2)
    axes.spines[:].set_visible(False)
    if drawing.span:
        axes.set_xticks([])
