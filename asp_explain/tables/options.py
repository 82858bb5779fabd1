"""The options that settle what a text table leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from asp_explain.errors import InputError, require_choice


@dataclass(frozen=True)
class ReadOptions:
    """How to read CSV files and workbooks. What is left as None is found from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None  # As `strptime` has it, such as %d/%m/%Y.
    encoding: str | None = None  # UTF-8 unless given.
    header_row: int | None = None  # The line with the columns' names, from 1; 0 if there is none.
    null: str | None = None  # Text that means NULL in every column.
    text: Sequence[str] | None = None  # Columns that are text, whatever they look like.

    def __post_init__(self) -> None:
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if isinstance(self.text, str):
            object.__setattr__(self, "text", [self.text])
        self._require("text", isinstance(self.text, list | tuple | None), "a list of columns")
        for name in ("delimiter", "decimal", "date_format", "encoding", "null"):
            self._require(name, isinstance(getattr(self, name), str | None), "text")
        single = self.delimiter is None or (
            len(self.delimiter) == 1 and self.delimiter not in '"\n\r'
        )
        self._require("delimiter", single, "one character, or `tab`")
        self._require("decimal", self.decimal in (None, ".", ","), "`.` or `,`")
        self._require("date_format", "%" in (self.date_format or "%"), "a pattern like %d/%m/%Y")
        line = self.header_row or 0
        self._require("header_row", isinstance(line, int) and line >= 0, "a line, or 0 for none")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            self._require("encoding", False, "a name like cp1252 or utf-16")

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """The options from a user's keywords, of which a misspelt one gets a suggestion."""
        for name in keywords:
            require_choice("option", name, [field.name for field in fields(cls)])
        return cls(**keywords)

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{name} is {getattr(self, name)!r}. Give {wanted}.")


def option(name: str, value: object) -> str:
    """How to set an option, on the command line and in Python."""
    return f"--{name.replace('_', '-')} {value!r} (in Python, {name}={value!r})"
