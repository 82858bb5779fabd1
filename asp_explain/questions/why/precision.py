"""Whether estimates are sharp enough to act on."""

import numpy as np

from asp_explain.scores import Scores, Status

_USEFUL_RADIUS = 0.25  # Of an interval, as a part of the estimate.


def too_wide(scores: Scores) -> bool:
    """Whether the two leading intervals overlap, and are wide for the size of the scores.

    Equal rows have overlapping intervals however many samples are drawn, so overlap alone is fine.
    """
    if len(scores.value) < 2 or scores.status[0] != Status.SAMPLED:
        return False
    overlap = scores.low[0] <= scores.high[1] and scores.low[1] <= scores.high[0]
    return bool(overlap and _radius(scores) > 2 * _USEFUL_RADIUS * abs(scores.value[0]))


def warning(scores: Scores, leaders: str) -> str:
    """The sentence that must come first where the intervals are too wide, with what would help."""
    if not too_wide(scores):
        return ""
    remedies = "score whole segments with --players, or make more tables --exogenous"
    if size := abs(float(scores.value[0])):
        # An interval narrows with the square root of the samples. One digit is all that is known.
        needed = scores.samples * (_radius(scores) / (_USEFUL_RADIUS * size)) ** 2
        if needed < 1e8:
            rounded = int(float(f"{needed:.0e}"))
            remedies = f"draw about {rounded:,} --samples, {remedies}"
    return f"These estimates are too rough to order even the leading {leaders}: {remedies}. "


def _radius(scores: Scores) -> float:
    return float(np.subtract(scores.high[0], scores.low[0])) / 2
