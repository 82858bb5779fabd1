"""Binary neural networks, which compile to circuits."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

from asp_explain.arrays import Array
from asp_explain.circuit import Circuit
from asp_explain.circuits.draft import checked_features, default_features
from asp_explain.circuits.formats.files import SUFFIXES
from asp_explain.circuits.formats.networks import holds_network, read_network, write_network
from asp_explain.circuits.layers import Layers
from asp_explain.errors import Error, InputError
from asp_explain.models import bits
from asp_explain.runtime.budget import Budget, Options
from asp_explain.text import counted


class BinaryNetwork:
    """Layers of units that give +1 if w·x + b ≥ 0, and else −1. One layer is a perceptron.

    Each of `weights` has the shape (inputs, units), and the last has one unit. Features are 0 or
    1, and enter as −1 and +1. The label is 1 where the last unit gives +1. The labels of a pandas
    index are matched with the features, or with the columns that name the units.
    """

    def __init__(
        self, weights: Sequence[Any], biases: Sequence[Any], features: Sequence[str] | None = None
    ) -> None:
        self._layers = Layers.of(weights, biases)
        self._files: tuple[Path, ...] = ()
        inputs = self._layers.inputs
        self.features = default_features(inputs) if features is None else checked_features(features)
        if len(self.features) != inputs:
            found = f"{counted(inputs, 'input')} but {counted(len(self.features), 'name')}"
            raise InputError(f"the network has {found}. Give a name for each row of W1.")
        self._layers = Layers.of(*_aligned(weights, biases, self.features))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a JSON or `.npz` file with `W1`, `b1`, `W2`, `b2`, … and perhaps `features`."""
        arguments = read_network(Path(path))
        try:
            network = cls(*arguments)
        except Error as error:
            raise type(error)(str(error), str(path)) from None
        network._files = (Path(path),)
        return network

    def __repr__(self) -> str:
        widths = [self._layers.inputs, *map(len, self._layers.biases)]
        return f"<BinaryNetwork {'-'.join(map(str, widths))}>"

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.json` or `.npz` file, which `load` reads."""
        write_network(self._layers, self.features, Path(path), self._files)

    def predict(self, X: Any) -> Array:
        """The label, 0 or 1, of each row of a frame or a 2-D array, or of one entity."""
        return self._layers.forward(bits.entities(X, self.features))

    def compile(self, **options: Unpack[Options]) -> Circuit:
        """The circuit that gives the same labels. Raises `LimitError` if it grows too large."""
        return Circuit(self.features, self._layers.compile(Budget.start(**options)), self._files)

    def _as_model(self, data: Any) -> Any:
        from asp_explain.models.importers.boolean import open_boolean

        return open_boolean(self._layers, self.features, data)


def _aligned(
    weights: Sequence[Any], biases: Sequence[Any], features: Sequence[str]
) -> tuple[list[Any], list[Any]]:
    """A frame's columns name its units, for its biases and for the next layer."""
    names = [list(features), *(_labels(matrix, "columns") for matrix in weights)]
    return (
        [_in_order(matrix, names[k], f"W{k + 1}") for k, matrix in enumerate(weights)],
        [_in_order(bias, names[k], f"b{k}") for k, bias in enumerate(biases, 1)],
    )


def _labels(array: Any, axis: str) -> list[Any]:
    """Of a pandas object, unless they only count 0, 1, …."""
    labels = list(getattr(array, axis)) if hasattr(array, "iloc") and hasattr(array, axis) else []
    return [] if labels == list(range(len(labels))) else labels


def _in_order(array: Any, names: list[Any], place: str) -> Any:
    """Labels that have nothing to do with the names leave the rows as they are."""
    labels = _labels(array, "index")
    if len(labels) != len(names) or labels == names:
        return array
    from asp_explain.models.space import locate

    positions = locate(names, labels)
    if all(found in (None, at) for at, found in enumerate(positions)):
        return array
    if set(positions) != set(range(len(names))):
        raise InputError(
            f"the index of {place} has only some of the names of its rows, and in other places. "
            f"Label the rows {', '.join(f'`{name}`' for name in names)}, or give an array."
        )
    return array.iloc[positions]


def read_model(path: Path, time_limit: float | None = None) -> Circuit | BinaryNetwork | None:
    """The circuit or network in a model file; None if it is some other model's."""
    if path.suffix.lower() in SUFFIXES:
        return Circuit.load(path, time_limit=time_limit)
    return BinaryNetwork.load(path) if holds_network(path) else None
