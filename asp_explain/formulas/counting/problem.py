"""Which counting scores are wanted, and the table that answers it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers, Rows
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.formulas.ragged import numbered
from asp_explain.formulas.rationals import as_fractions
from asp_explain.runtime.methods import distinct_names
from asp_explain.scores import Scores

SHAPLEY, BANZHAF, CAUSAL_EFFECT, SEMIVALUE = "shapley", "banzhaf", "causal_effect", "semivalue"

#: Once the time is up, only so many open answers, or rows of them, are still listed.
_LISTED_LATE = 200
_ROWS_LISTED_LATE = 100_000


@dataclass(frozen=True)
class Accuracy:
    """A relative error of at most `epsilon`, with probability at least 1 − `delta`."""

    epsilon: float
    delta: float

    def samples(self, rows: int, witness_size: int) -> int:
        """The FPRAS of Livshits et al. (2021), for each row on its own.

        A row that matters has a minimal witness of k rows, and is pivotal when the other k − 1
        come first and it comes next. So its value is at least 1 / (k·C(n,k)), and the
        multiplicative Chernoff bound gives the count.
        """
        size = max(1, min(witness_size, rows // 2 + 1))
        rate = Fraction(3 * math.log(2 / self.delta) / self.epsilon**2)
        return math.ceil(rate * size * math.comb(rows, size))


@dataclass(frozen=True)
class ScoreRequest:
    scores: tuple[str, ...]
    fractions: bool = False
    probabilities: Floats | None = None  # By row; the last stands for all later rows too.
    semivalue: Semivalue | None = None
    accuracy: Accuracy | None = None

    @property
    def weights(self) -> tuple[Fraction, ...] | None:
        return self.semivalue.weights if self.semivalue else None

    @property
    def any_exact(self) -> bool:
        return any(map(self.is_exact, self.scores))

    def is_exact(self, score: str) -> bool:
        """Whether a score is computed in fractions."""
        return self.fractions or score == SEMIVALUE

    def chances(self, score: str, rows: Rows, exact: bool = False) -> Numbers:
        """How likely each row is to be present, for Banzhaf or causal effect."""
        own = self.probabilities if score == CAUSAL_EFFECT else None
        chances = np.full(len(rows), 0.5) if own is None else own.take(rows, mode="clip")
        return as_fractions(chances) if exact else chances

    def exact_scores(self, values: Numbers) -> Scores:
        """In the number type that was asked for. A float is never passed off as a fraction."""
        if self.fractions:
            return Scores.exact(np.array([Fraction(value, 1) for value in values], dtype=object))
        return Scores.exact(values.astype(float, copy=False))


@dataclass(frozen=True)
class Tally:
    """Scores by answer and row."""

    answers: Ints
    rows: Rows
    scores: Mapping[str, Scores]
    cut_short: bool = False  # Whether the time limit weakened some number.
    unreached: tuple[int, ...] = ()  # Answers that it left without even a list of rows.
    methods: tuple[str, ...] = ()  # The names of those behind the numbers.

    @classmethod
    def of(
        cls,
        rows: Rows,
        scores: Mapping[str, Scores],
        cut_short: bool = False,
        methods: tuple[str, ...] = (),
    ) -> Self:
        """Of the one answer 0."""
        return cls(np.zeros(len(rows), dtype=np.int64), rows, scores, cut_short, (), methods)

    @classmethod
    def summed(
        cls, answers: Ints, rows: Rows, values: Mapping[str, Numbers], request: ScoreRequest
    ) -> Self:
        """Exact scores from parts, of which an answer and row may have several."""
        width = int(rows.max(initial=0)) + 1
        keys, lines = numbered(answers * width + rows)
        scores = {}
        for name, parts in values.items():
            totals = np.zeros(len(keys), dtype=parts.dtype)
            np.add.at(totals, lines, parts)
            scores[name] = request.exact_scores(totals)
        return cls(keys // width, keys % width, scores)

    @classmethod
    def concatenate(cls, names: Iterable[str], parts: Iterable[Self]) -> Self:
        parts = list(parts)
        if len(parts) == 1:  # It may have millions of lines, which are not worth a copy.
            return parts[0]
        nothing = np.zeros(0, dtype=np.int64)
        return cls(
            np.concatenate([nothing, *(part.answers for part in parts)]),
            np.concatenate([nothing, *(part.rows for part in parts)]),
            {name: Scores.concatenate(part.scores[name] for part in parts) for name in names},
            any(part.cut_short for part in parts),
            tuple(answer for part in parts for answer in part.unreached),
            distinct_names(*(part.methods for part in parts)),
        )

    def __getitem__(self, lines: Ints | Bools | slice) -> Self:
        scores = {name: scores[lines] for name, scores in self.scores.items()}
        return replace(self, answers=self.answers[lines], rows=self.rows[lines], scores=scores)

    def renumbered(self, answers: Ints) -> Self:
        return replace(self, answers=answers[self.answers])


def listed_enough(parts: Sequence[Tally]) -> bool:
    """Whether to stop listing the rows of further answers, once the time is up."""
    return len(parts) >= _LISTED_LATE or sum(len(part.rows) for part in parts) >= _ROWS_LISTED_LATE
