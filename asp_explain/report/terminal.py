"""A view as terminal text."""

from asp_explain.report.view import View


def to_text(view: View) -> str:
    blocks = []
    for section in view.sections:
        blocks.append(section.sentence)
        if section.rows:
            table = [section.columns, *section.rows]
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
            if section.omitted:
                lines.append(f"  … and {section.omitted:,} more")
            blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, *view.notes])
