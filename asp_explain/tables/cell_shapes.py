"""What the cells of a text table look like."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntFlag, auto
from typing import Self

#: What stands for a missing value among numbers or dates. Among words, `NA` may be Namibia.
MISSING = (
    *("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N", "<NA>"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)


class CellShape(IntFlag):
    """A column has the union of its cells' shapes."""

    DIALLED = auto()  # +4930123456
    WHOLE = auto()
    HUGE = auto()
    SPACED = auto()  # 1 234
    POINT_OR_GROUP = auto()  # 1.234
    COMMA_OR_GROUP = auto()  # 1,234
    ADDRESS_OR_GROUPS = auto()  # 10.100.200.100
    POINT = auto()
    COMMA = auto()
    REAL = auto()  # A number that shows no decimal mark, such as 1e-05.
    BOOLEAN = auto()
    DATE = auto()
    TIMESTAMP = auto()
    ZONED = auto()
    LOCAL_DATE = auto()
    NAMED_MONTH = auto()
    CODE = auto()  # 01234, which is no number.
    TEXT = auto()


_SIGN = "[-+−]?"
_SPACE = " \xa0\u202f'’"
_ANY_WHOLE = r"(0|[1-9]\d*)"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_BYTE = r"(00[1-9]|0[1-9]\d|1\d\d|2[0-4]\d|25[0-5])"  # From 001 to 255.
_ADDRESS = rf"([1-9]\d?|1\d\d|2[0-4]\d|25[0-5])(\.(000|{_BYTE})){{2}}\.{_BYTE}"
_ISO = r"\d{4}(-\d\d?-|/\d\d?/)\d\d?"
_MAYBE_CLOCK = rf"( {_CLOCK}( [AP]M)?)?"


def _grouped(separators: str) -> str:
    return rf"[1-9]\d{{0,2}}([{separators}]\d{{3}})+"


def _ungrouped(mark: str) -> str:
    return rf"({_ANY_WHOLE}[{mark}]\d*|[{mark}]\d+)([eE][-+]?\d+)?"


def _decimal(mark: str, other: str) -> str:
    return rf"{_SIGN}({_ungrouped(mark)}|{_grouped(other + _SPACE)}[{mark}]\d+|{_grouped(other)})"


# The first match counts. Python and DuckDB read these alike.
_PATTERNS = {
    CellShape.DIALLED: r"\+[1-9]\d{7,14}",
    CellShape.WHOLE: _SIGN + r"(0|[1-9]\d{0,17})",
    CellShape.POINT_OR_GROUP: _SIGN + r"[1-9]\d{0,2}\.\d{3}",
    CellShape.COMMA_OR_GROUP: _SIGN + r"[1-9]\d{0,2},\d{3}",
    CellShape.POINT: _decimal(".", ","),
    CellShape.DATE: _ISO,
    CellShape.TIMESTAMP: rf"{_ISO}[ T]{_CLOCK}",
    CellShape.ADDRESS_OR_GROUPS: _ADDRESS,
    CellShape.COMMA: _decimal(",", "."),
    CellShape.HUGE: _SIGN + r"[1-9]\d{18,37}",
    CellShape.SPACED: _SIGN + _grouped(_SPACE),
    CellShape.REAL: _SIGN + r"(\d[eE][-+]?\d+|\d+[eE][-+]\d+|(?i:inf|infinity))",
    CellShape.BOOLEAN: "(?i:true|false)",
    CellShape.ZONED: rf"{_ISO}[ T]{_CLOCK}(Z| UTC|[-+]\d\d(:?\d\d)?)",
    CellShape.LOCAL_DATE: r"(\d\d?/\d\d?/(\d\d)?\d\d|\d\d?[-.]\d\d?[-.]\d{4})" + _MAYBE_CLOCK,
    CellShape.NAMED_MONTH: r"(\d\d?[- ][A-Za-z]+[- ]|[A-Za-z]+ \d\d?, )\d{4}" + _MAYBE_CLOCK,
    CellShape.CODE: r"\d+",
}

#: The same for numbers that DuckDB casts as they are: no separator of thousands, and a plain sign.
_PLAIN_PATTERNS = {
    CellShape.WHOLE: _PATTERNS[CellShape.WHOLE].replace("−", ""),
    CellShape.POINT_OR_GROUP: _PATTERNS[CellShape.POINT_OR_GROUP].replace("−", ""),
    CellShape.POINT: "[-+]?" + _ungrouped("."),
    CellShape.REAL: _PATTERNS[CellShape.REAL].replace("−", ""),
}
_PLAIN = re.compile("|".join(_PLAIN_PATTERNS.values()), re.ASCII)

#: Numbers as a spreadsheet formats them: $1,200.50, 12 €, 5%, (40.25) and 40.25-.
_AMOUNT = re.compile(r"(?=.*([$€£¥₹%)]|-$))[-−($€£¥₹\s]*\d[\d.,'’\s]*[-)$€£¥₹%]*")

_SHORT_WHOLE = r"(0|[1-9]\d{0,14})"
_LONG = re.compile(_SIGN + r"\d{16}")  # A double may round a whole number of so many digits.
_IS_MISSING = frozenset(MISSING)

_CLASSIFIER = re.compile(
    "|".join(f"(?P<{shape.name}>{pattern})" for shape, pattern in _PATTERNS.items()), re.ASCII
)


@dataclass(frozen=True)
class Survey:
    """What the cells of one column have shown so far."""

    shape: CellShape
    stray: str | None  # Some text in a column that seems meant for numbers or dates.
    has_na: bool
    is_plain: bool  # Whether there are only plain numbers and missing values.
    has_long: bool  # Whether some number has many digits before its decimal mark.

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> Self:
        trimmed = [cell.strip(" ") for cell in cells if cell is not None]
        filled = [cell for cell in trimmed if cell not in _IS_MISSING]
        names = {cell: _shape_name(cell) for cell in set(filled)}
        text = [cell for cell in filled if names[cell] == "TEXT"]
        are_few = 2 * len(text) < len(filled)
        stray = text[0] if text and (are_few or all(map(_AMOUNT.fullmatch, text))) else None
        shape = CellShape(sum(CellShape[name] for name in set(names.values())))
        is_plain = all(map(_PLAIN.fullmatch, names))
        return cls(shape, stray, "NA" in trimmed, is_plain, any(map(_is_long, names)))

    def extended(self, cell: str) -> Self:
        shape = CellShape[_shape_name(cell)]
        stray = cell if shape is CellShape.TEXT and self.shape else None
        is_plain = self.is_plain and bool(_PLAIN.fullmatch(cell))
        has_long = self.has_long or _is_long(cell)
        return type(self)(self.shape | shape, stray, self.has_na, is_plain, has_long)

    @property
    def pattern(self) -> str:
        """A regular expression for the cells that tell nothing new."""
        patterns = _PATTERNS | _PLAIN_PATTERNS if self.is_plain else _PATTERNS
        if not self.has_long:
            patterns = patterns | {
                CellShape.WHOLE: ("[-+]?" if self.is_plain else _SIGN) + _SHORT_WHOLE
            }
            for shape in CellShape.POINT, CellShape.COMMA:
                patterns[shape] = patterns[shape].replace(_ANY_WHOLE, _SHORT_WHOLE)
        return "|".join([*(patterns[shape] for shape in self.shape), *map(re.escape, MISSING)])


def _shape_name(cell: str) -> str:
    found = _CLASSIFIER.fullmatch(cell)
    return str(found.lastgroup) if found else "TEXT"


def _is_long(cell: str) -> bool:
    return bool(_LONG.match(cell)) and _shape_name(cell) in ("WHOLE", "HUGE", "POINT", "COMMA")
