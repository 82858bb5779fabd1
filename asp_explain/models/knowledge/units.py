"""Whether the values that rules read are whole numbers that clingo can hold."""

from collections.abc import Mapping

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.asp.syntax import ANONYMOUS
from asp_explain.asp.terms import LARGEST_INTEGER, term
from asp_explain.errors import InputError, notify
from asp_explain.models.knowledge.flow import ORIG, VAL, Flow
from asp_explain.models.knowledge.names import features_of
from asp_explain.models.knowledge.vocabulary import FeatureNames, numbers, scaled

_MOST_DECIMALS = 6  # That a message proposes.


def value_readers(flow: Flow, vocabulary: FeatureNames) -> dict[int, str]:
    """For each feature whose values a rule reads, the first place that does."""
    places: dict[int, str] = {}
    for literal, statement in flow.uses(VAL, ORIG):
        if literal.arguments[1] != ANONYMOUS:
            for index in sorted(features_of(literal, statement, flow, vocabulary)):
                places.setdefault(index, literal.place)
    return places


def require_whole(
    vocabulary: FeatureNames, index: int, codes: Floats, decimals: Mapping[int, int], place: str
) -> None:
    """Refuse values of a feature that are too large, or fractions without a declared unit."""
    feature, name = vocabulary.space.features[index], term(vocabulary.names[index])
    values = numbers(feature, codes)
    values = values[~np.isnan(values)]
    seen = scaled(values, decimals.get(index, 0))
    if (largest := np.abs(seen).max(initial=0)) > LARGEST_INTEGER:
        raise InputError(
            f"rules would see `{feature.name}` as {largest:,.0f}, past clingo's 32-bit integers. "
            f"Use a larger unit: with `decimals({name},-3).` they see thousands.",
            place,
        )
    fractional = values[seen % 1 > 0]
    if len(fractional) and index in decimals:
        notify(f"{place}: `{feature.name}` has more decimals than declared; rules see it rounded.")
    elif len(fractional):
        sufficient = (d for d in range(_MOST_DECIMALS) if not np.any(scaled(values, d) % 1))
        enough = next(sufficient, _MOST_DECIMALS)
        raise InputError(
            f"`{feature.name}` has fractions, such as {fractional[0]:g}, and clingo has only "
            f"whole numbers. Declare `decimals({name},{enough}).`, and rules see it times "
            f"{10**enough:,}.",
            place,
        )
