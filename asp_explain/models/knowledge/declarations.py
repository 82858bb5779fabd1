"""What a file declares about features: `decimals`, `step`, `domain` and `cost`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.syntax import Signature, Statement
from asp_explain.asp.terms import LARGEST_INTEGER, Atom, Value, term
from asp_explain.asp.vocabulary import joined_text
from asp_explain.errors import InputError, LimitError
from asp_explain.models.features import Feature
from asp_explain.models.knowledge.flow import DECLARATIONS, ORIG, Flow
from asp_explain.models.knowledge.vocabulary import FeatureNames, scaled, unscaled
from asp_explain.runtime.budget import Budget

VALUE_LIMIT = 1_000_000
_RANGES = {"decimals": (-15, 15), "step": (1, LARGEST_INTEGER), "cost": (0, 1_000_000)}


@dataclass(frozen=True, eq=False)
class Declarations:
    """By the feature's position. Steps and domains are in the units that rules see."""

    decimals: dict[int, int] = field(default_factory=dict)
    step: dict[int, int] = field(default_factory=dict)
    cost: dict[int, int] = field(default_factory=dict)
    domain: dict[int, list[Value]] = field(default_factory=dict)
    domain_place: str | None = None

    @classmethod
    def of(cls, facts: Iterable[Atom], vocabulary: FeatureNames, flow: Flow) -> Self:
        places = {one[0]: flow.place_of(one) for one in DECLARATIONS if one in flow.definitions}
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

    def values(self, index: int, feature: Feature, own: float) -> Floats | None:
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
        return self._steps(index, feature, own) if index in self.step else None

    def _steps(self, index: int, feature: Feature, own: float) -> Floats:
        decimals = self.decimals.get(index, 0)
        known = scaled(feature.values[~np.isnan(feature.values)], decimals)
        if not len(known):
            return np.array([own])
        start = known[0] if np.isnan(own) else float(scaled(np.array(own), decimals))
        first, last = (known[[0, -1]] - start) / self.step[index]
        if not last - first <= VALUE_LIMIT:
            raise LimitError(
                f"the step of `{feature.name}` gives over {VALUE_LIMIT:,} values. Make it larger."
            )
        # As floats, 4.1 - 1.1 is less than 3, and yet three steps from 1.1 reach that end.
        exact = feature.whole or feature.dtype.kind != "f"
        rounding = 0 if exact else 2 * np.finfo(feature.dtype).eps
        slack = rounding * max(abs(known).max(), abs(start)) / self.step[index]
        multiples = np.arange(np.ceil(first - slack), np.floor(last + slack) + 1)
        multiples = multiples if np.isnan(own) else multiples[multiples != 0]
        reached = np.clip(start + multiples * self.step[index], known[0], known[-1])
        codes = feature.encode(unscaled(reached, decimals))
        return np.unique(np.append(codes, own))


def declared_facts(
    statements: Sequence[Statement],
    wanted: Collection[Signature],
    original: Sequence[tuple[Value, Value]],
    budget: Budget,
) -> frozenset[Atom]:
    """The `wanted` declarations, which rules may derive from the entity's `original` values."""
    needed = Flow(statements).behind(*wanted)
    rules = [one for one in statements if any(head.signature in needed for head in one.head)]
    if not rules:
        return frozenset()
    clauses = [clause for rule in rules for clause in rule.clauses]
    text = joined_text(clauses, "", given=(ORIG, *DECLARATIONS))
    program = render("knowledge/declarations", rules=text, original=original, wanted=wanted)
    with Solver(program, budget) as solver:
        outcome = solver.models(limit=2)
    if not outcome.finished:
        budget.check("reading the declarations")
    if len(outcome.models) != 1:
        message = "the declarations do not have one reading. Derive them with plain rules."
        raise InputError(message, rules[0].place)
    return outcome.models[0].atoms
