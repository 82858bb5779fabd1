"""Users' queries, rules and constraints, with the places in them that messages point to."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from asp_explain.errors import InputError

TextSource = str | PathLike[str]


@dataclass(frozen=True)
class Text:
    """Typed or read text. `name` is the file, or what messages call text that was typed."""

    content: str
    name: str
    path: Path | None = None

    @classmethod
    def of(cls, source: TextSource, name: str) -> Self:
        """A path, or a string ending in .sql, .lp or .txt, is a file; any other is the text."""
        if not isinstance(source, str | PathLike):
            raise InputError(f"expected text or a file's path, not {type(source).__name__}.", name)
        if isinstance(source, str) and not source.lower().endswith((".sql", ".lp", ".txt")):
            return cls(source.removeprefix("\ufeff").replace("\r\n", "\n"), name)
        return cls.read(Path(source))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path.read_text(encoding="utf-8-sig"), str(path), path)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            message = "this is not UTF-8 text. Save the file as UTF-8."
            raise InputError(message, f"{path}:{line}") from None
        except OSError as error:
            raise InputError(f"{error.strerror}. Check the path.", str(path)) from None

    def place(self, offset: int) -> str:
        """`name:line:column` of the character at an offset."""
        line = self.content.count("\n", 0, offset) + 1
        column = offset - self.content.rfind("\n", 0, offset)
        return f"{self.name}:{line}:{column}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
