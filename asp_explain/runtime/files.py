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


def require_writable(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that cannot be written, or that would replace an input."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            trouble = "this is a folder or a device. Name a file"
        elif target.exists() and any(one.exists() and target.samefile(one) for one in inputs):
            trouble = "this file is an input. Choose another name"
        elif not target.parent.is_dir():
            trouble = "its folder does not exist. Create that, or choose another place"
        elif not os.access(target.parent, os.W_OK):
            trouble = "its folder is read-only. Choose another place"
        else:
            return
    except OSError as error:
        trouble = f"{error.strerror}. Choose another place"
    raise InputError(f"{trouble} for the output.", str(path))


def require_folder(path: Path) -> None:
    """Refuse a folder for outputs that cannot be made, or written to."""
    places = (path.absolute(), *path.absolute().parents)
    nearest = next(place for place in places if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"{nearest.name} is a file. Choose a folder for the output.", str(path))
    if not os.access(nearest, os.W_OK):
        raise InputError("this is read-only. Choose another folder for the output.", str(path))


@contextmanager
def writing(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is written whole. An input is never replaced."""
    require_writable(path, inputs)
    target = Path(path).resolve()
    scratch = target.with_name(f".{os.urandom(4).hex()}.{target.name[-60:]}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"{error.strerror}. Choose another place to write.", str(path)) from None
    finally:
        scratch.unlink(missing_ok=True)
