"""A measure's numerator and denominator by segment and side, and what follows from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.formulas.formula import DIVIDE, SUM, TRUE, Cone, FormulaBuilder
from asp_explain.questions.compare.game import ChangeGame
from asp_explain.questions.compare.question import AFTER, BEFORE, SIDES
from asp_explain.relational.measures import Measure
from asp_explain.relational.segment_sums import ALWAYS, without_noise
from asp_explain.runtime.budget import Budget

_LARGE_RATIO = 1_000  # Below this, floats have digits to spare for the contributions.


@dataclass(frozen=True)
class Totals:
    """Arrays with a line for each side and a column for each segment.

    One more column, the last, has what the value holds without any row of the split table.
    """

    numerators: Floats
    denominators: Floats  # For a plain total, the number of rows.
    reached: Bools  # By segment: whether any of its rows goes into the value.
    is_ratio: bool
    is_additive: bool  # Whether they give the value of every coalition, and not only of the sides.
    in_singles: bool  # As `Measure` has it.

    @classmethod
    def of(cls, game: ChangeGame, budget: Budget) -> Self:
        """Raises `Declined` if the value is no sum or ratio of sums over the segments."""
        measure, width = Measure.of(game.table.query, game.table.shape), len(game.segments) + 1
        numerators, denominators = np.zeros((2, 2, width))
        reached = np.zeros(width, dtype=bool)
        for side in SIDES:
            sums = game.sums(measure, side, budget)
            columns = np.where(sums.players == ALWAYS, width - 1, sums.players)
            for parts, terms in (numerators, sums.numerators), (denominators, sums.denominators):
                sizes = np.bincount(columns, np.abs(terms), width).astype(float)
                parts[side] = np.bincount(columns, terms, width)
                parts[side] = without_noise(parts[side], sizes)
            reached[columns] = True
        if is_additive := game.is_additive(measure, budget):
            same = np.flatnonzero(~game.changed)  # The order of adding must not make these differ.
            for parts in numerators, denominators:
                parts[BEFORE, same] = parts[AFTER, same]
        is_ratio = measure.denominator is not None
        return cls(
            numerators, denominators, reached[:-1], is_ratio, is_additive, measure.in_singles
        )

    def play(self, coalitions: Bools) -> Floats:
        """The value of each coalition, which marks the segments that have their rows from after."""
        chosen = np.pad(coalitions, ((0, 0), (0, 1)))

        def total(parts: Floats) -> Floats:
            return _added(np.where(chosen, parts[AFTER], parts[BEFORE]))

        return self._value(total(self.numerators), total(self.denominators))

    def alone(self) -> Floats:
        """The value on each segment's own rows."""
        return self._value(_with_rest(self.numerators), _with_rest(self.denominators))

    def lacks_denominator(self) -> Bools:
        """Where the value on a segment's own rows is no number."""
        return np.asarray(self.is_ratio & (_with_rest(self.denominators) == 0))

    def cone(self) -> Cone:
        """The game as a formula, in which a segment's leaf says that it is after.

        It may differ from the value by a constant, which changes no contribution.
        """
        parts = [self._centred(), self.denominators] if self.is_ratio else [self.numerators]
        differs = np.any([part[BEFORE] != part[AFTER] for part in parts], axis=0)
        differs[-1] = False
        builder = FormulaBuilder()
        leaves = builder.rows(np.flatnonzero(differs))
        inputs = np.concatenate([builder.negation(leaves), leaves, [TRUE]])
        totals = []
        for part in parts:
            weights = np.append(part[:, differs], _added(part[AFTER, ~differs]))
            totals.append(builder.add(SUM, inputs[None, weights != 0], weights[weights != 0]))
        [root] = builder.add(DIVIDE, np.column_stack(totals)) if self.is_ratio else totals[0]
        return builder.build().cone(int(root))

    def rate_and_mix(self) -> tuple[float, float] | None:
        """Kitagawa's (1955) split of a ratio's change; None if it would not add up."""
        wholes = _added(self.denominators)[:, None]
        if not self.is_ratio or not wholes.all() or self.numerators[self.denominators == 0].any():
            return None
        weights = self.denominators / wholes
        ratios = segment_ratios(self.numerators, self.denominators)
        rate = weights.mean(axis=0) @ (ratios[AFTER] - ratios[BEFORE])
        mix = ratios.mean(axis=0) @ (weights[AFTER] - weights[BEFORE])
        return float(rate), float(mix)

    def common_direction(self) -> int:
        """1 if the ratio rose in every segment of both periods, −1 if it fell in each, else 0."""
        in_both = (self.denominators != 0).all(axis=0)
        before, after = segment_ratios(self.numerators, self.denominators)[:, in_both]
        moves = np.where(np.isclose(before, after, rtol=1e-12, atol=0), 0, np.sign(after - before))
        return int(moves[0]) if self.is_ratio and len(moves) > 1 and len(set(moves)) == 1 else 0

    def _centred(self) -> Floats:
        """The numerators of the ratio less a whole number near it, which would use up digits.

        That needs a denominator in every coalition, since the value is 0 without one.
        """
        if (self.denominators < 0).any() or not self.denominators.min(axis=0).any():
            return self.numerators
        centre = np.trunc(self.numerators.sum() / self.denominators.sum())
        if abs(centre) < _LARGE_RATIO:
            return self.numerators
        return np.asarray(self.numerators - centre * self.denominators)

    def _value(self, numerators: Floats, denominators: Floats) -> Floats:
        return divided(numerators, denominators) if self.is_ratio else numerators


def _added(terms: Floats) -> Floats:
    """Along the last axis."""
    return without_noise(terms.sum(axis=-1), np.abs(terms).sum(axis=-1))


def _with_rest(parts: Floats) -> Floats:
    """Each segment's own part, plus that of no segment."""
    own, rest = parts[:, :-1], parts[:, -1:]
    return without_noise(own + rest, np.abs(own) + np.abs(rest))


def divided(numerators: Floats, denominators: Floats) -> Floats:
    """With 0 for a division by 0."""
    shape = np.broadcast_shapes(np.shape(numerators), np.shape(denominators))
    return np.divide(numerators, denominators, out=np.zeros(shape), where=denominators != 0)


def segment_ratios(numerators: Floats, denominators: Floats) -> Floats:
    """By side and segment. A segment of only one period has the same ratio in both."""
    ratios = divided(numerators, denominators)
    return np.where(denominators != 0, ratios, ratios[::-1])
