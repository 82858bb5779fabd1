"""The scored answers of a `why`, and what its table and its JSON both read from them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Protocol

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.asp.program import Program
from asp_explain.asp.vocabulary import PlainVocabulary
from asp_explain.errors import InputError, OutOfTime
from asp_explain.formulas.contingency.causes import RESPONSIBILITY, Causes
from asp_explain.formulas.counting.problem import ScoreRequest, Tally
from asp_explain.formulas.formula import Cone
from asp_explain.questions.why.known_causes import KnownCauses, no_lineage
from asp_explain.questions.why.witnesses import minimal_witnesses
from asp_explain.relational.answers import AnswerList
from asp_explain.relational.programs.vocabulary import TableVocabulary
from asp_explain.relational.row_names import Naming, TableNaming, name_facts
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status

_LABELLED_ROWS = 2_000  # In a program with more, the rows' values are not given in comments.


class Games(Protocol):
    """The game of each answer, in the form that its method left it, for later questions."""

    def players(self, answer: int) -> Rows:
        """The rows on which the answer may depend."""

    def derivations(self, answer: int) -> int | None:
        """In how many ways the query derives the answer, where that can be counted."""

    def expectation(self, answer: int, request: ScoreRequest, budget: Budget) -> Scores:
        """E[Q], as one score, where rows are present with the request's chances."""

    def is_additive(self, answer: int) -> bool:
        """Whether Q is known to be a sum in which each row adds the same whoever else is there."""

    def sampled_sums(self, answer: int, groups: Ints, samples: int, budget: Budget) -> Scores:
        """Shapley values by group, from each sample's sums. Each player has a group, or −1."""


@dataclass
class BestSets:
    """The smallest known removal of an answer, and contingency set of each of some rows."""

    removal: Rows | None
    contingencies: list[Rows | None]


@dataclass(frozen=True)
class Explanation:
    answers: AnswerList
    tally: Tally  # Sorted by answer, then row.
    request: ScoreRequest
    naming: Naming
    games: Games
    causes: Causes | KnownCauses
    samples_needed: int | None = None
    hierarchical: bool | None = None
    unranked: bool = False  # Whether an outermost LIMIT picked the answers, and is no part of Q.
    unrounded: bool = False  # Whether the rounding around the value is no part of Q.
    #: For each answer that is only possible, the fewest deletions that bring it in.
    appearances: Mapping[int, Rows] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # What the reader must know of how the question was understood.

    @property
    def status(self) -> Status:
        if self.tally.unreached:
            return Status.UNKNOWN
        return Status.weakest(scores.weakest for scores in self.tally.scores.values())

    @property
    def stopped(self) -> bool:
        """Whether a limit on time or effort left some number weaker than it could be."""
        return self.tally.cut_short or self.status in (Status.BOUNDED, Status.UNKNOWN)

    @property
    def most_players(self) -> int:
        """How many rows are listed for the answer that has most."""
        return int(np.bincount(self.tally.answers).max(initial=0))

    @property
    def has_causes(self) -> bool:
        return RESPONSIBILITY in self.tally.scores

    def program(self) -> Program:
        """The C-repair program of the first answer."""
        if not self.answers.keys:
            raise InputError("the query returns nothing, so there is no program.")
        task = self.causes.task(0)
        rows, answer = task.deletable, self.answers.name(0)
        labels = self.naming.labels(rows) if len(rows) <= _LABELLED_ROWS else []
        text = task.removal(Budget(), name_facts(self.naming, rows), answer, labels)
        given = [("deleted", len(self.naming.columns(rows[:0])))]
        if isinstance(self.naming, TableNaming):
            return Program(text, vocabulary=TableVocabulary(self.naming.players.catalog, given))
        return Program(text, vocabulary=PlainVocabulary(given))

    def lineage(self, answer: int) -> Cone:
        """The formula that says whether the answer is there."""
        if isinstance(self.causes, KnownCauses):
            no_lineage("this")
        return self.causes.formula.cone(self.causes.roots[answer])

    def witnesses(self, answer: int, limit: int | None, budget: Budget) -> list[Rows]:
        found = minimal_witnesses(self.lineage(answer), limit, budget)
        return [np.array(witness, dtype=np.int64) for witness in found]

    def is_above(self, answer: int, row: int, threshold: Fraction, budget: Budget) -> bool:
        """Whether the row has a contingency set so small that its responsibility is above this."""
        below = float(1 / threshold - 1) if threshold else np.inf
        found = self.causes.smallest(answer, row, budget, below)
        return found is not None and len(found) < below

    def lines(self, answer: int) -> slice:
        """Where an answer's rows stand in the tally."""
        return slice(*np.searchsorted(self.tally.answers, [answer, answer + 1]))

    def ranked(self, lines: slice = slice(None), top: int | None = None) -> Tally:
        """By answer, then by falling size of the scores. Single precision lets ties be ties."""
        tally = self.tally[lines]
        sizes = [np.abs(one.value.astype(np.float32)) for one in tally.scores.values()]
        keys = [-np.nan_to_num(size) for size in sizes]
        kept = np.arange(len(tally.rows))
        if top is not None and len(kept) > top:
            kept = kept[keys[0] <= np.partition(keys[0], top)[top]]
        order = np.lexsort([key[kept] for key in (*reversed(keys), tally.answers)])
        return tally[kept[order][:top]]

    def resilience(self, answer: int) -> tuple[int | None, int | None]:
        """Its bounds, with None for infinity."""
        least, most = self.causes.resilience(answer, Budget())
        return None if least == np.inf else int(least), None if most == np.inf else int(most)

    def best_sets(self, answer: int, rows: Rows, seconds: float) -> BestSets:
        """Tracing sets back is no part of the call, so it must not hold up the output.

        It gets the steps of about so many seconds. Only a call that ran out of time is held to the
        clock as well, since its answers may not even be solved yet.
        """
        found = BestSets(None, [None] * len(rows))
        if not self.has_causes:
            return found
        is_late = self.tally.cut_short or bool(self.tally.unreached)
        budget = Budget().share(at_most=seconds) if is_late else Budget()
        with suppress(OutOfTime):
            budget.check("listing contingency sets")
            steps = self.causes.bounds(answer, budget).steps_per_set
            affordable = len(rows) + 1 if not steps else int(seconds * 1e9 // steps)
            if affordable:
                found.removal = self.causes.removal(answer, budget)
            for line, row in enumerate(rows[: max(affordable - 1, 0)].tolist()):
                budget.check("listing contingency sets")
                found.contingencies[line] = self.causes.contingency(answer, row, budget)
        return found
