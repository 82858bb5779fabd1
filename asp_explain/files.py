"""The files that a call read, and the files that it writes."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from asp_explain.errors import InputError


@dataclass(frozen=True)
class InputFile:
    """A file as it was when it was read."""

    path: Path
    sha256: str

    @classmethod
    def at(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls(path.resolve(), hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"{error.strerror}. Check the path.", str(path)) from None


@contextmanager
def writing(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is written whole. An input is never replaced."""
    target = Path(path).resolve()
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise InputError("this file is an input. Choose another name for the output.", str(path))
    scratch = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"{error.strerror}. Choose another place to write.", str(path)) from None
    finally:
        if scratch.exists():
            scratch.unlink()
