"""Refusing a bad place for an output before the work, not after it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path

from asp_explain.errors import InputError
from asp_explain.runtime.files import require_writable


def require_destinations(outputs: Mapping[str, Path | None], arguments: Iterable[object]) -> None:
    """`outputs` are by option. None may be another, or replace an input among the `arguments`."""
    given = {option: path for option, path in outputs.items() if path}
    options: dict[str, str] = {}
    for option, path in given.items():
        if (first := options.setdefault(os.path.realpath(path), option)) != option:
            raise InputError(f"{first} and {option} name the same file. Give each its own.")
    replaced = [path for path in given.values() if os.path.isfile(path)]  # noqa: PTH113
    inputs = list(_inputs(arguments, list(given.values()))) if replaced else []
    for path in given.values():
        require_writable(path, inputs)


def _inputs(arguments: Iterable[object], outputs: list[Path]) -> Iterator[Path]:
    """The files that the arguments name, and the tables in the folders that they name."""
    from asp_explain.tables.sources import table_files

    for argument in arguments:
        if isinstance(argument, list):
            yield from _inputs(argument, outputs)
        elif is_dataclass(argument):
            yield from _inputs([getattr(argument, one.name) for one in fields(argument)], outputs)
        elif isinstance(argument, str | Path) and not any(argument is one for one in outputs):
            text = str(argument).removeprefix("sqlite:///")
            if os.path.isfile(text):  # noqa: PTH113  # `Path.is_file` raises on a long query.
                yield Path(text)
            elif os.path.isdir(text):  # noqa: PTH112
                yield from table_files(Path(text))
