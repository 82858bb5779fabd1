"""Results as JSON documents."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence, Set
from fractions import Fraction
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.scores import Infinite
from asp_explain.version import __version__

FORMAT = 1


def to_document(header: Mapping[str, Any], findings: Mapping[str, Any]) -> dict[str, Any]:
    document = {"format": FORMAT, "version": __version__, **plain({**header, **findings})}
    return {**document, "digest": digest(document)}


def records(columns: Mapping[str, Array | Sequence[Any]]) -> list[dict[str, Any]]:
    """A table's lines, each with its values by column."""
    lists = [one.tolist() if isinstance(one, np.ndarray) else one for one in columns.values()]
    return [dict(zip(columns, line, strict=True)) for line in zip(*lists, strict=True)]


def digest(document: Mapping[str, Any]) -> str:
    """A hash of everything else in a document, whatever its spacing, order or spelling of 1.0."""
    content = {key: value for key, value in document.items() if key != "digest"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(re.sub(r"\.0(?=[,\]}])", "", text).encode()).hexdigest()


def stray_score(part: Any) -> str | None:
    """The name of a score in a document that is at odds with its own fraction or bounds."""
    if isinstance(part, dict):
        names = (key.removesuffix("_status") for key in part if key.endswith("_status"))
        for name in names:
            if not _agrees_with_itself(name, part):
                return str(name)
        part = list(part.values())
    inner = (one for one in part if isinstance(one, dict | list))
    return next(filter(None, map(stray_score, inner)), None)


def _agrees_with_itself(name: str, line: Mapping[str, Any]) -> bool:
    keys = [name, f"{name}_low", f"{name}_high"]
    if not all(isinstance(line.get(key), int | float) for key in keys):
        return True
    for key in keys:
        if (text := line.get(f"{key}_fraction")) and plain(Fraction(text)) != line[key]:
            return False
    if line[f"{name}_status"] != "exact":
        return True
    return all(math.isclose(line[key], line[name], rel_tol=1e-9, abs_tol=1e-9) for key in keys)


def plain(value: Any) -> Any:
    """A value in JSON's types. A fraction under `key` gets its text under `key_fraction`."""
    kind = type(value)
    if kind is str or kind is int or value is None:  # Exact types are the quickest to test.
        return value
    if kind is float:
        return value if math.isfinite(value) else None
    if kind is Infinite:
        return str(value)
    if kind is dict or isinstance(value, Mapping):
        entries = {}
        for key, entry in value.items():
            entries[str(key)] = plain(entry)
            if type(entry) is Fraction:
                entries[f"{key}_fraction"] = str(entry)
        return entries
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float | Fraction | np.floating):
        return plain(float(value))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Set):
        return plain(sorted(value, key=repr))
    return value if isinstance(value, str | int) else str(value)
