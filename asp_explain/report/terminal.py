"""A view as terminal text."""

from collections.abc import Sequence

from asp_explain.report.safe_text import printable
from asp_explain.report.view import Section, View

_WIDEST_CELL = 200


def to_text(view: View) -> str:
    blocks = []
    for section in view.sections:
        blocks.append(printable(section.sentence))
        if section.rows:
            blocks.append("\n".join([*_aligned(_cells(section)), *_omitted(section)]))
    return "\n\n".join([*blocks, *map(printable, view.notes)])


def show(view: View) -> None:
    """Print for a terminal: with emphasis, and with cells wrapped to its width."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    for index, section in enumerate(view.sections):
        if index:
            console.print()
        console.print(printable(section.sentence), style="bold")
        if section.rows:
            header, *rows = _cells(section)
            columns = (Column(name, overflow="fold") for name in header)
            table = Table(*columns, box=None, header_style="dim", pad_edge=False)
            for row in rows:
                table.add_row(*row)
            console.print(Padding(table, (1, 0, 0, 2), expand=False))
            for line in _omitted(section):
                console.print(line, style="dim")
    for note in view.notes:
        console.print("\n" + printable(note), style="dim")


def _cells(section: Section) -> list[list[str]]:
    table = [section.columns, *section.rows]
    return [[printable(cell, _WIDEST_CELL) for cell in row] for row in table]


def _omitted(section: Section) -> list[str]:
    return [f"  … and {section.omitted:,} more"] if section.omitted else []


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return ["  " + "  ".join(map(set_cell_size, row, widths)).rstrip() for row in table]
