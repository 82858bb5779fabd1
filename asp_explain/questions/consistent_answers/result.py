"""The result of `Database.consistent_answers`."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.check.claims import Name, spelling
from asp_explain.check.consistent_answers import audit_answers
from asp_explain.errors import UnsupportedError
from asp_explain.questions.consistent_answers.findings import ConsistentFindings
from asp_explain.questions.document import plain
from asp_explain.questions.repairs.evidence import C_REPAIR, S_REPAIR, hypergraph
from asp_explain.questions.repairs.instance import contested_rows, instance_of
from asp_explain.questions.result import Call, Result
from asp_explain.relational.answers import AnswerShape, trace_candidates
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import Query, reread_query
from asp_explain.relational.replay import Replay
from asp_explain.report.view import Ranking, Section, View
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd


class ConsistentAnswers(Result):
    """What a query returns whichever repair is the true one."""

    kind = "consistent_answers"

    def __init__(self, call: Call, answered: ConsistentFindings) -> None:
        self._answered, self._verdicts = answered, answered.verdicts
        super().__init__(call)
        self.stopped = self._status != Status.EXACT
        #: The answers that every repair returns.
        self.certain = set(self._tuples(self._verdicts.always))
        #: The answers that some repair returns, the certain ones among them.
        self.possible = set(self._tuples(self._verdicts.sometimes))
        #: After a time-out, the answers that may be missing from either set.
        self.undecided = set(self._tuples(self._verdicts.undecided))

    @cached_property
    def program(self) -> Program:
        """The repair program with the query: `returned(A)` or `lost(A)` holds for each answer."""
        return self._call.with_constants(self._answered.program())

    def to_frame(self) -> "pd.DataFrame":
        """A line for each answer that is or may be possible. A verdict left open is missing."""
        import pandas as pd

        verdicts = self._verdicts
        certain = np.isin(self._listed, verdicts.always)
        possible = np.isin(self._listed, verdicts.sometimes)
        open_ = np.isin(self._listed, verdicts.undecided)
        return pd.DataFrame(
            {
                "answer": pd.Series(self._tuples(self._listed), dtype=object),
                "certain": pd.arrays.BooleanArray(certain, open_),
                "possible": pd.arrays.BooleanArray(possible, open_ & ~possible),
            }
        )

    def _tuples(self, positions: Ints) -> list[tuple[Any, ...]]:
        return [self._answered.candidates.keys[position] for position in positions.tolist()]

    @cached_property
    def _listed(self) -> Ints:
        """The certain answers, then the other possible ones, then the rest of the undecided."""
        verdicts = self._verdicts
        rest = np.setdiff1d(verdicts.undecided, verdicts.sometimes)
        return np.concatenate(
            [verdicts.always, np.setdiff1d(verdicts.sometimes, verdicts.always), rest]
        )

    @property
    def _status(self) -> Status:
        return Status.BOUNDED if len(self._verdicts.undecided) else Status.EXACT

    @property
    def _methods(self) -> Sequence[str]:
        return self._answered.methods

    def _findings(self) -> dict[str, Any]:
        answered = self._answered
        repair = (
            None if answered.repair is None else answered.problem.players.names(answered.repair)
        )
        return {
            "columns": answered.candidates.columns,
            "certain": self._tuples(self._verdicts.always),
            "possible": self._tuples(self._verdicts.sometimes),
            "undecided": self._tuples(self._verdicts.undecided),
            "repair": repair,
            "notes": answered.notes,
        }

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        arguments = document["arguments"]
        query = reread_query(subject, arguments, Budget())
        replay = Replay(subject, query, AnswerShape(query.outputs), Exogenous())
        instance, contested = instance_of(arguments, subject), None
        if _is_monotone(query, subject):
            contested = contested_rows(arguments, subject)

        def check(replay: Replay) -> None:
            spelt = partial(_spelt, without_noise=replay.reads_decimals)

            def answers(deleted: Set[Name]) -> set[str]:
                return spelt(plain([key for key, _ in replay(deleted)]))

            claims = {key: spelt(document[key]) for key in ("certain", "possible", "undecided")}
            audit_answers({**document, **claims}, instance, answers, contested, audit)

        in_decimals = partial(check, decimal) if (decimal := replay.in_decimals()) else None
        audit.in_either_reading("answers", partial(check, replay), in_decimals)

    def _view(self, top: int) -> View:
        answered, shown = self._answered, self._listed[:top]
        problem = answered.problem
        kind, meaning = ("C-repair", C_REPAIR) if problem.smallest else ("S-repair", S_REPAIR)
        counts = {"certain": len(self.certain), "only possible": len(self.possible - self.certain)}
        sentence = (
            f"Every {kind} returns {counted(counts['certain'], 'answer')}; "
            f"{counts['only possible']:,} more hold in only some (proved)."
        )
        if self.undecided:
            sentence = (
                f"Every {kind} returns at least {counted(counts['certain'], 'answer')}; "
                f"the time ran out with {len(self.undecided):,} undecided."
            )
        rows = [
            [*("NULL" if value is None else str(value) for value in answer), self._verdict(answer)]
            for answer in self._tuples(shown)
        ]
        chart = Ranking("Answers", list(counts), Scores.exact(np.array([*counts.values()], float)))
        repair = shown[:0] if answered.repair is None else answered.repair
        graph = hypergraph(problem.conflicts, problem.players, repair[:8], repair, "in one repair")
        omitted = len(self._listed) - len(rows)
        section = Section(
            sentence, [*answered.candidates.columns, "verdict"], rows, omitted, [chart, *graph]
        )
        definitions = {
            kind: meaning,
            "certain": "Every repair returns the answer.",
            "possible": "Some repair returns the answer.",
        }
        return View("Consistent answers", [section], answered.notes, definitions)

    def _verdict(self, answer: tuple[Any, ...]) -> str:
        if answer in self.undecided:
            return "possible, perhaps certain" if answer in self.possible else "undecided"
        return "certain" if answer in self.certain else "possible"


def _is_monotone(query: Query, catalog: Catalog) -> bool:
    """Whether the lineage shows that more rows can only bring more answers."""
    try:
        return trace_candidates(query, catalog, Exogenous(), Budget()).formula.is_monotone
    except UnsupportedError:
        return False


def _spelt(answers: Sequence[Sequence[Any]], without_noise: bool) -> set[str]:
    """Without noise, a float has only the digits that no order of the rows changes."""
    if without_noise:
        answers = [
            [float(f"{value:.13g}") if isinstance(value, float) else value for value in answer]
            for answer in answers
        ]
    return set(map(spelling, answers))
