"""Results as JSON documents."""

import math
from collections.abc import Mapping, Set
from fractions import Fraction
from importlib.metadata import version
from typing import Any

import numpy as np

FORMAT = 1


def to_document(header: Mapping[str, Any], findings: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "version": version("asp-explain"), **plain({**header, **findings})}


def plain(value: Any) -> Any:
    """A value in JSON's types. A fraction under `key` gets its text under `key_fraction`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Fraction):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        entries = {}
        for key, entry in value.items():
            entries[str(key)] = plain(entry)
            if isinstance(entry, Fraction):
                entries[f"{key}_fraction"] = str(entry)
        return entries
    if isinstance(value, Set):
        value = sorted(value, key=repr)
    return [plain(item) for item in value] if isinstance(value, list | tuple) else str(value)
