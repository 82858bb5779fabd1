"""What the features that an explanation leaves open are drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array, Bools, Entities, Floats, Numbers
from asp_explain.errors import InputError, require_choice
from asp_explain.formulas.rationals import as_fractions
from asp_explain.models.features import Feature
from asp_explain.models.space import Space

NAMES = ("marginal", "uniform", "background", "empirical", "path")


@dataclass(frozen=True, eq=False)
class Marginal:
    """One feature's distribution: distinct codes, ascending, and their relative weights."""

    values: Floats
    weights: Numbers  # Whole numbers or fractions.

    @classmethod
    def uniform(cls, values: Floats) -> Self:
        values = np.unique(values)
        return cls(values, np.ones(len(values), dtype=np.int64))

    @cached_property
    def probabilities(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum(), dtype=float)

    @cached_property
    def fractions(self) -> Numbers:
        weights = self.weights.tolist()
        total = sum(weights)
        return np.array([Fraction(weight) / total for weight in weights], dtype=object)


@dataclass(frozen=True, eq=False)
class Distribution:
    name: str  # One of `NAMES`, or "product" for a user's mapping.
    marginals: tuple[Marginal, ...]  # The data's, where the features are not independent.
    rows: Entities  # The data as entities; it may have none.

    @classmethod
    def of(cls, choice: Any, space: Space, rows: Entities) -> Self:
        """`choice` is a name, a mapping feature → {value: probability}, or None for the default."""
        marginals = [Marginal(feature.values, feature.counts) for feature in space.features]
        if isinstance(choice, Mapping):
            indices = [space.index(name) for name in choice]
            if len(set(indices)) < len(indices):
                raise InputError("one feature is named twice. Give it one table.", "distribution")
            for index, table in zip(indices, choice.values(), strict=True):
                marginals[index] = _given(space.features[index], table)
            return cls("product", tuple(marginals), rows)
        name = ("marginal" if len(rows) else "uniform") if choice is None else str(choice)
        require_choice("distribution", name, NAMES)
        if name == "uniform":
            marginals = [Marginal.uniform(feature.values) for feature in space.features]
        elif name != "path" and not len(rows):
            raise InputError(f"the `{name}` distribution needs data. Pass some rows as `data`.")
        return cls(name, tuple(marginals), rows)

    @property
    def independent(self) -> bool:
        return self.name in ("marginal", "uniform", "product")

    def marginal(self, feature: int, own: float, values: Floats | None = None) -> Marginal:
        """A feature's distribution where the entity has the code `own`.

        Only the uniform one depends on the entity: it covers `own`, and the `values` that a
        knowledge file declares in place of the data's.
        """
        if self.name != "uniform":
            return self.marginals[feature]
        values = self.marginals[feature].values if values is None else values
        return Marginal.uniform(np.append(values, own))

    def require_values(self, space: Space) -> None:
        for name, marginal in zip(space.names, self.marginals, strict=True):
            if not len(marginal.values):
                raise InputError(f"nothing says which values `{name}` takes. Pass some `data`.")

    def agreement(self, entity: Floats) -> Bools:
        """By (row, feature): whether the row has the entity's value."""
        return np.asarray((self.rows == entity) | np.isnan(self.rows) & np.isnan(entity))

    def require_among(self, entity: Floats, space: Space) -> None:
        """The empirical distribution is defined only for the data's own rows."""
        agree = self.agreement(entity)
        matched = np.logical_and.accumulate(agree, axis=1).any(axis=0)
        if matched.all():
            return
        novel = np.flatnonzero(~agree.any(axis=0))[:1]
        blamed = novel if len(novel) else range(matched.argmin() + 1)
        values = (f"{space.names[i]} = {space.features[i].decode(entity[i])}" for i in blamed)
        raise InputError(
            "the `empirical` distribution needs the entity to be a row of the data, but no row "
            f"has {', '.join(values)}. Add the entity to the data, or choose `background`."
        )


def exact_numbers(numbers: Array) -> Numbers:
    """The fractions that a model's or a user's floats stand for, though they were computed."""
    return as_fractions(numbers, tolerance=1e-15)


def _given(feature: Feature, table: Any) -> Marginal:
    valid = isinstance(table, Mapping) and all(
        isinstance(share, Real) and 0 <= float(share) <= 1 for share in table.values()
    )
    if not valid:
        raise InputError(
            f"the distribution of `{feature.name}` is {table!r}. "
            "Give {value: probability}, with probabilities from 0 to 1."
        )
    if abs(sum(table.values()) - 1) > 1e-6:
        total = float(sum(table.values()))
        raise InputError(f"the probabilities of `{feature.name}` add up to {total:g}, not to 1.")
    values, positions = np.unique(feature.encode(table.keys()), return_inverse=True)
    weights = np.zeros(len(values), dtype=object)
    np.add.at(weights, positions, exact_numbers(np.array(list(table.values()), dtype=object)))
    return Marginal(values[weights > 0], weights[weights > 0])
