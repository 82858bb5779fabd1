"""Users' text, made safe to show."""

import re

# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+@-]")
_NUMBER = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")


def printable(text: str, width: int | None = None) -> str:
    """Text on one line that cannot steer a terminal, cut to a width if one is given."""
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    if width is None or len(text) <= width:
        return text
    tail = width // 4  # What tells two long labels apart is often at the end.
    return f"{text[: width - tail - 1]}…{text[-tail:]}"


def inert(text: str) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
