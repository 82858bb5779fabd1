"""Standard output and standard error, whatever they lead to."""

import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, TextIO

from asp_explain.errors import Error
from asp_explain.report.safe_text import printable

if TYPE_CHECKING:
    from asp_explain.questions.result import Result


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def say(text: object, stream: TextIO | None = None) -> None:
    """Print lines that may hold users' text."""
    with _printing(stream or sys.stdout) as out:
        print("\n".join(map(printable, str(text).split("\n"))), file=out)


def print_result(result: "Result", format: Format, top: int | None) -> None:
    from asp_explain.questions.document import plain
    from asp_explain.questions.result import TOP
    from asp_explain.report import sheet, terminal

    with _printing(sys.stdout) as out:
        if format == Format.JSON:
            print(json.dumps(result.to_dict()))
        elif format == Format.TABLE and out.isatty():
            terminal.show(result._view(top or TOP))
        elif format == Format.TABLE:
            print(terminal.to_text(result._view(top or TOP)))
        elif out.isatty():
            say(sheet.to_csv(result.to_frame(), plain).replace("\r\n", "\n").rstrip())
        else:
            if isinstance(out, io.TextIOWrapper):
                out.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
            out.write(sheet.to_csv(result.to_frame(), plain))


@contextmanager
def _printing(stream: TextIO) -> Iterator[TextIO]:
    """Characters that the stream's encoding lacks are escaped, and a closed pipe is no error."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    try:
        yield stream
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again at exit.
        if not isinstance(error, BrokenPipeError):
            raise Error(f"the output could not be written: {error.strerror}.") from None
