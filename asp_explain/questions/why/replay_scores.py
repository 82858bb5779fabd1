"""Score the rows of a query's answers by running it on subsets of them."""

from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Bools, Numbers, Rows
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.truth_table import all_worlds
from asp_explain.questions.why.cascade import Cascade
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.played import score_played
from asp_explain.questions.why.possible import fewest_deletions
from asp_explain.questions.why.problem import WhyProblem
from asp_explain.questions.why.sampler import Playable
from asp_explain.relational.provenance.places import TIES_NOTE
from asp_explain.relational.provenance.rounding import float_order_notes
from asp_explain.relational.replay import Replay, ReplayedGame, only_rows
from asp_explain.relational.written.select import RowsOf, all_rows
from asp_explain.runtime.budget import Budget


def score_by_replay(
    problem: WhyProblem, rows: Rows, samples: int, enumerable: bool, budget: Budget
) -> Explanation:
    question, others = problem.question, None
    with question.catalog.scratch() as scratch:
        if question.possible:
            replay = Replay(question.catalog, question.query, question.shape, question.exogenous)
            worlds = [only_rows(rows[one], question.exogenous) for one in all_worlds(len(rows))]
            others = replay.keys_table(worlds, scratch, budget)
        with problem.game(budget, others) as game:
            listed, play = game.table.listed, _Play(game, rows, problem.wanted.cascade)
            everyone = Playable(np.arange(len(listed.keys)), rows, play, samples, enumerable)
            explanation = score_played(
                listed, [everyone] if listed.keys else [], problem.wanted, budget
            )
    notes = [TIES_NOTE] if question.query.breaks_ties else []
    notes += float_order_notes(question.query.doubts)
    if play.failed:
        notes.append("On some subsets the query ends in an error, so it returns nothing there.")
    absent = range(listed.returned, len(listed.keys))
    found = {answer: fewest_deletions(explanation.lineage(answer), budget) for answer in absent}
    appearances = {answer: deleted for answer, deleted in found.items() if deleted is not None}
    return replace(explanation, appearances=appearances, notes=tuple(notes))


@dataclass
class _Play:
    game: ReplayedGame
    rows: Rows
    cascade: Cascade | None
    failed: bool = False

    def __call__(self, worlds: Bools, budget: Budget) -> tuple[Bools, Numbers]:
        """A cascade bears on Q, but not on whether the answer is there."""
        plain = cascaded = self.game.play_on(list(map(self._instance, worlds)), budget)
        if self.cascade:
            survivors = [self.cascade.survivors(self.rows, present) for present in worlds]
            cascaded = self.game.play(survivors, budget)
        listed = self.game.table.listed
        if not plain.holds[worlds.all(axis=1), : listed.returned].all():
            raise UnsupportedError(
                "the query gives other answers from run to run, so it cannot be explained. Give "
                "each LIMIT and window an order without ties, and let no view read the clock."
            )
        self.failed |= bool(plain.failed.any())
        return plain.holds, cascaded.values

    def _instance(self, present: Bools) -> RowsOf:
        """All rows get no filter, which could change DuckDB's plan and so its sums of floats."""
        return all_rows if present.all() else self.game.sub_instance(self.rows[present])
