"""Universal Binary JSON as XGBoost writes it: several times quicker to save and read than text."""

import struct
from typing import Any

import numpy as np

_CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_NUMBERS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_DTYPES = {b"[$%c" % marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_OBJECT, _END, _ARRAY, _STRING = b"{}[S"
_length = struct.Struct(">xQ").unpack_from  # Always the marker `L` and eight bytes.


def loads(data: bytes) -> Any:
    """Arrays of numbers come as numpy arrays."""
    return _value(data, 0)[0]


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value that starts at an offset, and the offset after it."""
    marker, at = data[at], at + 1
    if marker == _OBJECT:
        return _object(data, at)
    if marker == _STRING:
        end = at + 9 + _length(data, at)[0]
        return data[at + 9 : end].decode(), end
    if marker == _ARRAY:
        items, count, at = [], _length(data, at + 1)[0], at + 10
        for _ in range(count):
            item, at = _value(data, at)
            items.append(item)
        return items, at
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at
    return _NUMBERS[marker].unpack_from(data, at)[0], at + _NUMBERS[marker].size


def _object(data: bytes, at: int) -> tuple[dict[str, Any], int]:
    """Most of a model is named arrays of numbers, so those take the shortest way."""
    entries = {}
    while data[at] != _END:
        start = at + 9 + _length(data, at)[0]
        key = data[at + 9 : start].decode()
        if (dtype := _DTYPES.get(data[start : start + 3])) is not None:
            entries[key] = numbers = np.ndarray(_length(data, start + 4), dtype, data, start + 13)
            at = start + 13 + numbers.nbytes
        else:
            entries[key], at = _value(data, start)
    return entries, at + 1
