"""Why a query returns its answers."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.asp.parser import parse_rules
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.errors import InputError, LimitError, OutOfTime, UnsupportedError, notify
from asp_explain.formulas.contingency.causes import RESPONSIBILITY
from asp_explain.questions.result import Call, Result
from asp_explain.questions.why.audit import audit_why
from asp_explain.questions.why.document import findings
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.follow_ups import FollowUps, Reply, follow_up
from asp_explain.questions.why.rollup import RollUp, roll_up
from asp_explain.questions.why.view import WhyView
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.disjunctive.atoms import not_covered
from asp_explain.relational.disjunctive.causes import cause_rules
from asp_explain.relational.row_names import names
from asp_explain.relational.selection import Selection, describe, select
from asp_explain.report.view import View, score
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Status
from asp_explain.text import Text

if TYPE_CHECKING:
    import pandas as pd


class Why(Result):
    """A method's `answer` may be left out where there is one answer, or the row is in only one."""

    kind = "why"

    def __init__(self, call: Call, explanation: Explanation) -> None:
        self._explanation, self._naming = explanation, explanation.naming
        self._replies: Sequence[Reply] = ()
        #: None unless the query is conjunctive and has no self-join.
        self.hierarchical = explanation.hierarchical
        #: How many samples the relative error `epsilon` takes, where sampling is needed.
        self.samples_needed = explanation.samples_needed
        super().__init__(call)
        self.stopped = explanation.stopped

    @property
    def _status(self) -> Status:
        return self._explanation.status

    @property
    def _methods(self) -> tuple[str, ...]:
        return self._explanation.tally.methods

    @property
    def answers(self) -> list[tuple[Any, ...]]:
        return list(self._explanation.answers.keys)

    def to_frame(self) -> "pd.DataFrame":
        """A line for each answer and row; within an answer, the highest first score comes first."""
        import pandas as pd

        keys, tally = self._explanation.answers.keys, self._explanation.ranked()
        columns = {"answer": np.fromiter(keys, object, len(keys))[tally.answers]}
        columns |= self._naming.columns(tally.rows)
        for name, scores in tally.scores.items():
            columns |= scores.columns(name)
        series = {
            name: pd.Series(one, dtype=one.dtype, copy=False) for name, one in columns.items()
        }
        return pd.DataFrame(series, copy=False)

    def by(self, column: str | Sequence[str], *more: str) -> RollUp:
        """The Shapley values of a table's rows, added up by one or more `table.column`."""
        columns = [column, *more] if isinstance(column, str) else [*column, *more]
        return roll_up(self._call, self._explanation, columns)

    def witnesses(
        self, answer: Selection = None, limit: int | None = None, time_limit: float | None = None
    ) -> list[set[Name]]:
        """The subset-minimal sets of rows that give the answer: all of them, or up to `limit`."""
        _require_limit(limit)
        budget = Budget.start(time_limit=time_limit)
        found = self._explanation.witnesses(self._which(answer), limit, budget)
        everyone = iter(names(self._naming, np.concatenate([np.zeros(0, np.int64), *found])))
        return [set(islice(everyone, len(witness))) for witness in found]

    def probability(
        self, answer: Selection = None, time_limit: float | None = None
    ) -> float | Fraction:
        """The mean of Q where each row is present with its `probability`, by default 1/2."""
        explanation, asked = self._explanation, self._call.budget
        budget = Budget.start(time_limit=time_limit, seed=asked.seed, samples=asked.samples)
        scores = explanation.games.expectation(self._which(answer), explanation.request, budget)
        if scores.weakest == Status.UNKNOWN:
            raise OutOfTime("the time ran out before the probability was known. Raise the limit.")
        if scores.weakest:
            notify(f"the probability is an estimate: {score(scores, 0)}.")
        return scores.value[0] if isinstance(scores.value[0], Fraction) else float(scores.value[0])

    def contingency(
        self, table: str, row: Any, answer: Selection = None, time_limit: float | None = None
    ) -> set[Name] | None:
        """A smallest contingency set, as (table, row) pairs; None if the row is no cause."""
        player = self._naming.find(table, row)
        budget = Budget.start(time_limit=time_limit)
        found = self._explanation.causes.smallest(self._which(answer, player), player, budget)
        return None if found is None else set(names(self._naming, found))

    def contingencies(
        self,
        table: str,
        row: Any,
        answer: Selection = None,
        limit: int | None = None,
        time_limit: float | None = None,
    ) -> list[set[Name]]:
        """The subset-minimal contingency sets: all of them, or up to `limit`."""
        _require_limit(limit)
        player, budget = self._naming.find(table, row), Budget.start(time_limit=time_limit)
        found = self._explanation.causes.minimal(self._which(answer, player), player, limit, budget)
        sets = [set(names(self._naming, one)) for one in found]
        return sorted(sets, key=lambda one: (len(one), sorted(map(repr, one))))

    def responsibility_above(
        self,
        table: str,
        row: Any,
        threshold: float | Fraction,
        answer: Selection = None,
        time_limit: float | None = None,
    ) -> bool:
        """Whether the row's responsibility exceeds a threshold. The answer is proved."""
        if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise InputError(f"the threshold is {threshold!r}. Give a number from 0 to 1.")
        player, budget = self._naming.find(table, row), Budget.start(time_limit=time_limit)
        bound = Fraction(threshold).limit_denominator(10**9)
        return self._explanation.is_above(self._which(answer, player), player, bound, budget)

    def causes(self, answer: Selection = None) -> set[Name]:
        """The actual causes."""
        return self._rows_within(self._which(answer), np.finfo(float).max)

    def counterfactual_causes(self, answer: Selection = None) -> set[Name]:
        return self._rows_within(self._which(answer), 0)

    def most_responsible(self, answer: Selection = None) -> set[Name]:
        which = self._which(answer)
        sizes = self._explanation.causes.bounds(which, Budget()).most
        return self._rows_within(which, sizes.min(initial=np.finfo(float).max))

    def resilience(self, answer: Selection = None) -> int | None:
        """The fewest deletions that remove the answer; None if none do."""
        least, most = self._explanation.causes.resilience(self._which(answer), Budget())
        if least < most:
            raise _unproved(f"the resilience lies between {least:g} and {most:g}")
        return None if most == np.inf else int(most)

    @cached_property
    def program(self) -> Program:
        """The C-repair program of the first answer."""
        return self._call.with_constants(self._explanation.program())

    @cached_property
    def rules(self) -> str:
        """The program of causes of the first answer, over the query's predicates, without data."""
        arguments = self._call.arguments
        if "rules" not in arguments or not self.answers:
            raise UnsupportedError("a program of causes needs a query in rules, and an answer.")
        if arguments["cells"] or arguments.get("constraints"):
            raise not_covered("cells or constraints")
        parsed = parse_rules(Text(arguments["rules"], "rules"), arguments["constants"])
        return cause_rules(parsed, self.answers[0], self._call.subject, arguments["exogenous"])

    def _rows_within(self, answer: int, size: float) -> set[Name]:
        found = self._explanation.causes.bounds(answer, Budget())
        if ((found.least <= size) & (found.most > size)).any():
            raise _unproved(f"some rows have only bounds on their {RESPONSIBILITY}")
        return set(names(self._naming, found.rows[found.most <= size]))

    def _which(self, answer: Selection, player: int | None = None) -> int:
        answers, tally = self._explanation.answers, self._explanation.tally
        fitting: list[int] | Ints = select(answers.columns, answers.keys, answer)
        if len(fitting) > 1 and player is not None:
            having = np.intersect1d(fitting, tally.answers[tally.rows == player])
            fitting = having if len(having) else fitting
        if len(fitting) != 1:
            known = ", ".join(map(describe, answers.keys[:5])) or "there is none"
            raise InputError(
                f"{len(fitting):,} answers fit. Name one with `answer`, such as: {known}."
            )
        return int(fitting[0])

    def _findings(self) -> dict[str, Any]:
        document = findings(self._explanation)
        for reply in self._replies:
            document["answers"][reply.answer] |= reply.fields
        return document

    def _view(self, top: int) -> View:
        view = self._scores_view(top)
        replies = [reply.section(self._explanation, top) for reply in self._replies[: 4 * top]]
        return replace(view, sections=[*view.sections, *replies])

    def _scores_view(self, top: int) -> View:
        return WhyView(self._explanation, self._call.arguments).view(top)

    def _followed_up(self, asked: FollowUps) -> Self:
        """The same result, which also shows and saves the replies to the command line's options."""
        result = copy(self)
        result._replies = list(follow_up(self._explanation, asked, self._call.budget))
        return result

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_why(document, subject, audit)


def _require_limit(limit: object) -> None:
    if limit is not None and (not isinstance(limit, Integral) or int(limit) < 1):
        raise InputError(f"limit is {limit!r}. Give a whole number, 1 or more, or None for all.")


def _unproved(what: str) -> LimitError:
    return LimitError(f'{what}. Ask again with engine="clingo", and as much time as you have.')
