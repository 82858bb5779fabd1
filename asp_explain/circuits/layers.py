"""Binary networks: layers of units that give +1 if w·x + b ≥ 0, and else −1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from asp_explain.arrays import Array, Floats, Ints
from asp_explain.circuits.gates import Gates
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted

if TYPE_CHECKING:
    from asp_explain.circuits.diagrams import Diagram, Diagrams

#: Each layer's weights and biases as Python's integers.
_Whole = tuple[tuple[Array, Array], ...]


@dataclass(frozen=True, eq=False)
class Layers:
    """Float weights by (input, unit) and biases by unit, for each layer. The last has one unit."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    _compiled: list[Gates] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, weights: Sequence[Any], biases: Sequence[Any]) -> Self:
        """Check the user's arrays. A layer of one unit may be a vector and a number."""
        if not (isinstance(weights, list | tuple) and isinstance(biases, list | tuple)):
            raise InputError("give lists with an entry per layer, as in [W1, W2], [b1, b2].")
        if not weights or len(weights) != len(biases):
            found = f"weights for {counted(len(weights), 'layer')} and biases for {len(biases)}"
            raise InputError(f"there are {found}. Give both for each layer.")
        layers = cls(
            tuple(_matrix(array, f"W{k}") for k, array in enumerate(weights, 1)),
            tuple(_matrix(array, f"b{k}").ravel() for k, array in enumerate(biases, 1)),
        )
        layers._require_fit()
        return layers

    @property
    def inputs(self) -> int:
        return len(self.weights[0])

    @cached_property
    def whole(self) -> _Whole:
        """Each layer's weights and biases as Python's integers, with the same signs exactly."""
        layers = []
        for weights, biases in zip(self.weights, self.biases, strict=True):
            units = np.array(list(map(_whole_unit, weights.T, biases)), dtype=object).T
            layers.append((units[:-1], units[-1]))
        return tuple(layers)

    def forward(self, bits: Ints) -> Ints:
        """The label, 0 or 1, of each row of a 0/1 matrix. Rounding never decides a sign."""
        active = bits > 0
        for (weights, biases), (rounded, bounds, error) in zip(
            self.whole, self._rounded, strict=True
        ):
            sums = active.astype(rounded.dtype) @ rounded
            sums -= bounds
            before, active = active, sums >= 0
            if error and (close := np.abs(sums) <= error).any():
                rows, units = np.nonzero(close)
                terms = np.where(before[rows], 1, -1) * weights.T[units]
                active[rows, units] = terms.sum(axis=1) + biases[units] >= 0
        return np.asarray(active[:, 0], dtype=np.int64)

    def compile(self, budget: Budget) -> Gates:
        """The network as a circuit, which is kept. Raises `LimitError` if it grows too large."""
        from asp_explain.circuits.compilation import Compilation
        from asp_explain.circuits.truth_table import TABLE_VARIABLES, tabulate

        if not self._compiled:
            compilation = Compilation(self.inputs, partial(_diagram, self.whole))
            gates = compilation.in_this_process(budget)
            if gates is None and self.inputs <= TABLE_VARIABLES:
                gates = tabulate(self.forward, self.inputs, budget)
            remedy = "Give the network itself to `Explainer`, whose `shap` can sample."
            self._compiled.append(gates or compilation.in_worker(budget, remedy))
        return self._compiled[0]

    @cached_property
    def _rounded(self) -> list[tuple[Floats, Floats, float]]:
        """For 0/1 inputs: each layer's weights and bounds as floats, and how far a sum may err."""
        layers = []
        for weights, biases in self.whole:
            exact = np.vstack([2 * weights, weights.sum(axis=0) - biases])
            sizes = np.abs(exact).sum(axis=0)
            if sizes.max() <= 2**24:
                rounded, error = exact.astype(np.float32), 0.0
            else:
                rounded, error = (exact / np.maximum(sizes, 1)).astype(float), len(exact) * 2.0**-51
            layers.append((rounded[:-1], rounded[-1], error))
        return layers

    def _require_fit(self) -> None:
        width = self.inputs
        for k, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True), 1):
            if weights.shape != (width, len(biases)):
                raise InputError(
                    f"W{k} has the shape {weights.shape}, but the layer has "
                    f"{counted(width, 'input')} and {counted(len(biases), 'bias', 'biases')}. "
                    "Weights are (inputs, units), with a bias for each unit.",
                )
            width = len(biases)
        if width != 1:
            raise UnsupportedError(f"the last layer has {width} units. Keep one of them.")


def _matrix(array: Any, name: str) -> Floats:
    try:
        numbers = np.array(array, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold numbers, in rows of one length.") from None
    if not numbers.size or numbers.ndim > 2 or not np.isfinite(numbers).all():
        raise InputError(f"{name} must be a matrix or a vector of finite numbers.")
    return numbers if numbers.ndim == 2 else numbers.reshape(-1, 1)


def _whole_unit(weights: Floats, bias: float) -> list[int]:
    """The smallest whole weights in the same ratios, then the bias, which can be rounded down."""
    ratios = [weight.as_integer_ratio() for weight in weights.tolist()]
    scale = max(denominator for _, denominator in ratios)
    whole = [numerator * (scale // denominator) for numerator, denominator in ratios]
    common = math.gcd(*whole) or 1
    return [*(weight // common for weight in whole), Fraction(bias) * scale // common]


def _diagram(layers: _Whole, diagrams: "Diagrams", _budget: Budget) -> "Diagram":
    """With x = 2a − 1 for a in {0, 1}, w·x + b ≥ 0 says that 2w·a ≥ Σw − b."""
    active = [diagrams.variable(index) for index in range(diagrams.variables)]
    for weights, biases in layers:
        units = zip(weights.T, biases, strict=True)
        active = [diagrams.at_least(2 * unit, active, unit.sum() - bias) for unit, bias in units]
    return active[0]
