"""From a raw score to the second class's probability or a regressor's prediction, and back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints

#: A function from raw scores to probabilities that never falls.
Link = Callable[[Floats], Floats]

FAR = 1e25  # Beyond any data or score, yet within float32 after scaling.
_ROUNDING = 1e-5
_LEAST_TELLING = 1e-9  # Floats keep the digits of a probability near 0, but not of one near 1.
_LOGARITHMS = 1e-13  # What a probability loses as the exponential of a difference of logarithms.
_WAYS = 64  # Points tried in one round of a bisection.


@dataclass(frozen=True)
class RoundedLink:
    """A link, between two that bound what the real model's rounding makes of it.

    Near a probability of 1, one step of a float spans a wide range of scores.
    """

    low: Link
    plain: Link
    high: Link
    precision: float = 0  # The machine epsilon of the probabilities; 0 if they need no bounds.

    @classmethod
    def without_rounding(cls, link: Link) -> Self:
        return cls(link, link, link)

    @classmethod
    def observed(cls, link: Link, probabilities: Floats) -> Self:
        """In the precision that some of the model's probabilities have."""
        single = np.array_equal(probabilities.astype(np.float32), probabilities)
        precision = float(np.finfo(np.float32 if single else np.float64).eps)
        return cls(link, link, link, precision).rounded()

    def toward(self, way: int) -> Link:
        """The lower bound for −1, the link for 0, and the upper bound for 1."""
        return (self.low, self.plain, self.high)[way + 1]

    def then(self, rising: Link) -> Self:
        links = (partial(_composed, rising, link) for link in (self.low, self.plain, self.high))
        low, plain, high = links
        return type(self)(low, plain, high, self.precision)

    def rounded(self) -> Self:
        """After one more computation in floats."""
        low = partial(_composed, partial(rounded, self.precision, -1), self.low)
        high = partial(_composed, partial(rounded, self.precision, 1), self.high)
        return type(self)(low, self.plain, high, self.precision)


def rounded(precision: float, way: int, probabilities: Floats) -> Floats:
    """The least (−1) or the most (1) that a few operations in floats make of probabilities."""
    if not (precision and way):
        return probabilities
    moved = np.minimum(probabilities * (1 + way * (4 * precision + _LOGARITHMS)), 1)
    return np.where(1 - probabilities < precision / 16, 1.0, moved)


@dataclass(frozen=True)
class RegressionLink:
    """How a regressor's prediction follows from its raw score, as in a Poisson regression."""

    prediction: Link
    score: Callable[[float], float]  # The inverse; infinite beyond the possible predictions.
    rounding: float = _ROUNDING  # Relative to the prediction.

    def scores_around(self, prediction: float) -> tuple[float, float]:
        """Scores below the first predict less than this, and those above the second more."""
        low, high = sorted(self.score(prediction * (1 + way * self.rounding)) for way in (-1, 1))
        return low, high


def regression_link(scores: Floats, predictions: Floats) -> RegressionLink | None:
    """The libraries' link that explains some observed pairs, if they single one out."""
    if np.allclose(predictions, scores):
        return RegressionLink(np.asarray, float, rounding=0)
    links = RegressionLink(np.exp, _log), RegressionLink(partial(_logistic, 1), log_odds)
    with np.errstate(over="ignore"):
        fit = [one for one in links if np.allclose(one.prediction(scores), predictions, atol=0)]
    return fit[0] if len(fit) == 1 else None


def log_odds(probability: float) -> float:
    if not 0 < probability < 1:
        return math.inf if probability >= 1 else -math.inf
    return math.log(probability / (1 - probability))


def fitted_link(scores: Floats, probabilities: Floats) -> Link | None:
    """The libraries' link that explains some observed pairs, if any does."""
    telling = (scores != 0) & (probabilities > _LEAST_TELLING) & (probabilities < 0.999)
    odds = probabilities[telling] / (1 - probabilities[telling])
    scale = float(np.median(np.log(odds) / scores[telling])) if telling.any() else 1.0
    if round(scale, 4) % 1 == 0:  # Only LightGBM has other scales, and it computes in float64.
        scale = round(scale, 4)
    links: list[Link] = [partial(_logistic, scale), _modified_huber]
    for link in links:
        if scale > 0 and np.allclose(link(scores), probabilities, rtol=0, atol=_ROUNDING):
            return link
    return None


def link_of_loss(loss: object) -> Link | None:
    """That of a linear model of one class against the rest, by scikit-learn's name for its loss."""
    links: dict[object, Link] = {
        "log_loss": partial(_logistic, 1),
        "modified_huber": _modified_huber,
    }
    return links.get(loss)


def is_softmax(scores: Floats, probabilities: Floats) -> bool:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.allclose(odds / odds.sum(axis=1, keepdims=True), probabilities, 0, _ROUNDING)


def least_score(suffices: Callable[[Floats], Bools]) -> float:
    """The least float that passes a test which all greater ones pass too; it may be infinite."""
    lowest, highest = suffices(np.array([-FAR, FAR]))
    if lowest or not highest:
        return -np.inf if lowest else np.inf
    low, high = float_ranks(np.array([-FAR, FAR])).tolist()
    while low + 1 < high:
        ranks = [low + (high - low) * way // _WAYS for way in range(_WAYS + 1)]
        first = int(suffices(ranked_floats(np.array(ranks))).argmax())
        low, high = ranks[first - 1], ranks[first]
    return float(ranked_floats(np.array([high]))[0])


def float_ranks(numbers: Floats) -> Ints:
    """Floats as integers in the same order, neighbours one apart."""
    return np.where(numbers < 0, -1, 1) * np.abs(numbers).view(np.int64)


def ranked_floats(ranks: Ints) -> Floats:
    return np.asarray(np.sign(ranks) * np.abs(ranks).view(float))


def _composed(outer: Link, inner: Link, scores: Floats) -> Floats:
    return np.asarray(outer(inner(scores)), dtype=float)


def _log(number: float) -> float:
    return math.log(number) if number > 0 else -math.inf


def _logistic(scale: float, scores: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -scale * scores)))


def _modified_huber(scores: Floats) -> Floats:
    return np.asarray(np.clip((scores + 1) / 2, 0, 1))
