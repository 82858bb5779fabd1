"""Circuits and binary networks as models over features that are 0 or 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from asp_explain.arrays import Entities, Floats, Ints
from asp_explain.asp.terms import Value
from asp_explain.circuits.expectation import evaluate
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.layers import Layers
from asp_explain.errors import InputError, LimitError, notify
from asp_explain.models import encodings
from asp_explain.models.encodings import Encoding
from asp_explain.models.features import Feature
from asp_explain.models.kinds import BlackBox
from asp_explain.models.space import Space, select
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined


@dataclass(frozen=True, eq=False)
class CircuitModel(BlackBox):
    """Feature i is variable i, with the codes 0 and 1. The label is the circuit's value."""

    gates: Gates

    encodes_exactly = True

    def boolean_circuit(self, budget: Budget) -> Gates:
        return self.gates

    def encoding(self, axes: Sequence[Floats], names: Sequence[Value]) -> Encoding:
        return encodings.encode_circuit(self.gates, axes, names)

    def is_logical(self, sizes: Ints) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class NetworkModel(BlackBox):
    """Layers of signs. The codes 0 and 1 enter as −1 and +1; the label is 1 for the output +1."""

    layers: Layers

    def boolean_circuit(self, budget: Budget) -> Gates:
        try:
            return self.layers.compile(budget)
        except LimitError as error:
            notify("the network is too large to compile within the limits, so SHAP is sampled.")
            raise Declined(str(error)) from None

    def encoding(self, axes: Sequence[Floats], names: Sequence[Value]) -> Encoding:
        return encodings.encode_network(self.layers, axes, names)

    def is_logical(self, sizes: Ints) -> bool:
        return True


def open_boolean(
    function: Gates | Layers, names: Sequence[str], data: pd.DataFrame | None
) -> CircuitModel | NetworkModel:
    """Both values of each feature count, whether or not the data has them."""
    bit = Feature.of("", pd.Series([0, 1]), known=[0, 1])
    features = [replace(bit, name=name) for name in names]
    if data is not None:
        for index, at in enumerate(select(data, names, "the data")):
            if (data.iloc[:, at] == -1).any():
                raise InputError(f"`{names[index]}` holds −1. Write 0 for it: inputs are 0 and 1.")
            codes = features[index].encode(data.iloc[:, at])
            features[index] = replace(
                features[index], counts=np.bincount(_bits(codes), minlength=2)
            )
    space = Space(tuple(features))
    if isinstance(function, Gates):
        predict = partial(_predict, partial(evaluate, function))
        scores = partial(_indicators, predict)
        return CircuitModel(space, (0, 1), predict, scores, scores, function)
    predict = partial(_predict, function.forward)
    scores = partial(_indicators, predict)
    return NetworkModel(space, (0, 1), predict, scores, scores, function)


def _bits(codes: Floats) -> Ints:
    if np.isnan(codes).any():
        raise InputError("circuits and networks take only 0 and 1. Fill in the missing values.")
    return codes.astype(np.int8)


def _predict(run: Callable[[Ints], Ints], entities: Entities) -> Ints:
    return np.asarray(run(_bits(entities)), dtype=np.int64)


def _indicators(predict: Callable[[Entities], Ints], entities: Entities) -> Floats:
    """By (entity, class). They serve as both the probabilities and the raw scores."""
    return np.eye(2)[predict(entities)]
