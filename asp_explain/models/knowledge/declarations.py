"""What a file declares about features: `decimals`, `step`, `domain` and `cost`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.terms import Atom, Value, term
from asp_explain.errors import InputError, LimitError
from asp_explain.models.features import Feature
from asp_explain.models.knowledge.vocabulary import Vocabulary, scaled, unscaled

VALUE_LIMIT = 1_000_000
_RANGES = {"decimals": (-15, 15), "step": (1, 2**31 - 1), "cost": (0, 1_000_000)}


@dataclass(frozen=True, eq=False)
class Declarations:
    """By the feature's position. Steps and domains are in the units that rules see."""

    decimals: dict[int, int] = field(default_factory=dict)
    step: dict[int, int] = field(default_factory=dict)
    cost: dict[int, int] = field(default_factory=dict)
    domain: dict[int, list[Value]] = field(default_factory=dict)
    domain_place: str | None = None

    @classmethod
    def of(cls, facts: Iterable[Atom], vocabulary: Vocabulary, places: Mapping[str, str]) -> Self:
        """`places` has the first line that declares each kind."""
        declared = cls(domain_place=places.get("domain"))
        for fact in sorted(facts, key=str):
            place = places[fact.name]
            index, value = vocabulary.feature(fact.arguments[0], place), fact.arguments[1]
            if fact.name == "domain":
                declared.domain.setdefault(index, []).append(value)
                continue
            low, high = _RANGES[fact.name]
            if not isinstance(value, int) or not low <= value <= high:
                raise InputError(f"`{fact}` needs a whole number from {low} to {high:,}.", place)
            if (other := getattr(declared, fact.name).setdefault(index, value)) != value:
                raise InputError(f"`{fact}` contradicts the value {other}. Keep one.", place)
        for index in declared.step:
            name = term(vocabulary.names[index])
            if index in declared.domain or vocabulary.space.features[index].categorical:
                message = f"`{name}` has categories or a domain, so it takes no step. Remove it."
                raise InputError(message, places["step"])
        return declared

    def values(self, index: int, feature: Feature, own: float) -> Array | None:
        """The codes that replace a feature's values in the data, with the entity's own."""
        decimals = self.decimals.get(index, 0)
        if index in self.domain:
            values = [
                float(unscaled(one, decimals)) if isinstance(one, int) else str(one)
                for one in self.domain[index]
            ]
            try:
                return np.unique(np.append(feature.encode(values), own))
            except InputError as error:
                raise InputError(str(error), self.domain_place) from None
        if index not in self.step:
            return None
        known = scaled(feature.values[~np.isnan(feature.values)], decimals)
        if not len(known):
            return np.array([own])
        start = known[0] if np.isnan(own) else float(scaled(np.array(own), decimals))
        first, last = (known[[0, -1]] - start) / self.step[index]
        if not last - first <= VALUE_LIMIT:
            raise LimitError(
                f"the step of `{feature.name}` gives over {VALUE_LIMIT:,} values. Make it larger."
            )
        multiples = np.arange(np.ceil(first), np.floor(last) + 1)
        multiples = multiples if np.isnan(own) else multiples[multiples != 0]
        codes = feature.encode(unscaled(start + multiples * self.step[index], decimals))
        return np.unique(np.append(codes, own))
