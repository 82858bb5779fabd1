"""Binary networks in JSON and `.npz` files."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from asp_explain.circuits.formats.files import FILE_LIMIT, read_text
from asp_explain.circuits.layers import Layers
from asp_explain.errors import InputError, LimitError
from asp_explain.runtime.files import writing

_FORMAT = 1


def holds_network(path: Path) -> bool:
    """Boosters are saved as JSON too."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() == ".npz"
    return re.search(r'"(W1|biases)"\s*:', read_text(path).content) is not None


def read_network(path: Path) -> tuple[Any, Any, Any]:
    """The weights, the biases and the features or None, all as the file has them."""
    fields = _arrays(path) if path.suffix.lower() == ".npz" else _document(path)
    if not isinstance(fields, dict) or not fields.keys() & {"W1", "weights"}:
        raise InputError("this is no network. Give `W1`, `b1`, `W2`, `b2`, and so on.", str(path))
    if fields.get("format", _FORMAT) not in (_FORMAT, str(_FORMAT)):
        raise InputError("this version cannot read this format. Upgrade asp-explain.", str(path))
    weights = fields.get("weights") or _numbered(fields, "W", path)
    biases = fields.get("biases") or _numbered(fields, "b", path)
    return weights, biases, fields.get("features")


def write_network(
    layers: Layers, features: tuple[str, ...], path: Path, read: tuple[Path, ...]
) -> None:
    fields: dict[str, Any] = {"format": _FORMAT, "features": features}
    for k, (weights, biases) in enumerate(zip(layers.weights, layers.biases, strict=True), 1):
        fields |= {f"W{k}": weights.tolist(), f"b{k}": biases.tolist()}
    if path.suffix.lower() not in (".json", ".npz"):
        raise InputError("a network is saved as `.json` or `.npz`. Use one of those.", str(path))
    with writing(path, read) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".npz":
            np.savez(file, **fields)
        else:
            file.write(json.dumps(fields).encode())


def _numbered(fields: dict[str, Any], letter: str, path: Path) -> list[Any]:
    given = sum(bool(re.fullmatch(rf"{letter}\d+", name)) for name in fields)
    names = [f"{letter}{k}" for k in range(1, given + 1)]
    if missing := [name for name in names if name not in fields]:
        raise InputError(f"`{missing[0]}` is missing. Number the layers from 1.", str(path))
    return [fields[name] for name in names]


def _document(path: Path) -> Any:
    try:
        return json.loads(read_text(path).content)
    except json.JSONDecodeError as error:
        place = f"{path}:{error.lineno}:{error.colno}"
        raise InputError(f"this is not JSON ({error.msg}). Mend it.", place) from None
    except (ValueError, RecursionError):
        raise InputError("a number is too long, or the nesting too deep.", str(path)) from None


def _arrays(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) <= FILE_LIMIT:
                return {name: archive[name].tolist() for name in archive.files}
    except Exception as error:  # A damaged archive raises almost anything.
        message = f"cannot read this as an `.npz` of plain arrays ({error}). Use `numpy.savez`."
        raise InputError(message, str(path)) from None
    raise LimitError(f"the arrays are over the limit of {FILE_LIMIT >> 20} MB.", str(path))
