"""Universal Binary JSON as XGBoost writes it: several times quicker to save and read than text."""

import struct
from typing import Any

import numpy as np

_CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_NUMBERS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_DTYPES = {marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_OBJECT, _END, _ARRAY, _TYPED, _STRING = b"{}[$S"
_length = struct.Struct(">xQ").unpack_from  # Always the marker `L` and eight bytes.


def loads(data: bytes) -> Any:
    """Arrays of numbers come as numpy arrays."""
    return _value(data, 0)[0]


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value that starts at an offset, and the offset after it."""
    marker, at = data[at], at + 1
    if marker == _ARRAY and data[at] == _TYPED:
        numbers = np.frombuffer(data, _DTYPES[data[at + 1]], _length(data, at + 3)[0], at + 12)
        return numbers, at + 12 + numbers.nbytes
    if marker == _STRING:
        return _string(data, at)
    if marker == _OBJECT:
        entries = {}
        while data[at] != _END:
            key, at = _string(data, at)
            entries[key], at = _value(data, at)
        return entries, at + 1
    if marker == _ARRAY:
        items, count, at = [], _length(data, at + 1)[0], at + 10
        for _ in range(count):
            item, at = _value(data, at)
            items.append(item)
        return items, at
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at
    return _NUMBERS[marker].unpack_from(data, at)[0], at + _NUMBERS[marker].size


def _string(data: bytes, at: int) -> tuple[str, int]:
    end = at + 9 + _length(data, at)[0]
    return data[at + 9 : end].decode(), end
