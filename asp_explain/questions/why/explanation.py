"""The scored answers of a `why`, and what its table and its JSON both read from them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.program import Program
from asp_explain.errors import InputError, OutOfTime
from asp_explain.formulas.contingency.causes import RESPONSIBILITY, Causes
from asp_explain.formulas.counting.problem import Tally
from asp_explain.questions.why.known_causes import KnownCauses
from asp_explain.relational.answers import AnswerList
from asp_explain.relational.row_names import Naming, name_facts
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Status


class Games(Protocol):
    """The game of each answer, in the form that its method left it, for later questions."""

    def players(self, answer: int) -> Rows:
        """The rows on which the answer may depend."""

    def derivations(self, answer: int) -> int | None:
        """In how many ways the query derives the answer, where that can be counted."""


@dataclass(frozen=True)
class Explanation:
    answers: AnswerList
    tally: Tally  # Sorted by answer, then row.
    naming: Naming
    games: Games
    causes: Causes | KnownCauses
    samples_needed: int | None = None
    hierarchical: bool | None = None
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
    def has_causes(self) -> bool:
        return RESPONSIBILITY in self.tally.scores

    def program(self) -> Program:
        """The C-repair program of the first answer."""
        if not self.answers.keys:
            raise InputError("the query returns nothing, so there is no program.")
        task = self.causes.task(0)
        return Program(task.removal(Budget(), name_facts(self.naming, task.deletable)))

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

    def contingencies(self, answer: int, rows: Rows, budget: Budget) -> list[Rows | None]:
        """The best known set of each row, for as many as there is time to list."""
        sets: list[Rows | None] = [None] * len(rows)
        if self.has_causes:
            with suppress(OutOfTime):
                for line, row in enumerate(rows.tolist()):
                    budget.check("listing contingency sets")
                    sets[line] = self.causes.contingency(answer, row, budget)
        return sets
