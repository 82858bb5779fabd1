"""clingo under a budget: ground once, then ask many questions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted

#: Proves optima that branch and bound cannot, and still has a model to show at a time-out.
CORE_GUIDED = ("--opt-strategy=usc,oll,disjoint,succinct,stratify",)
#: Enumerates the models that are subset-minimal in the atoms under `#heuristic a. [1,false]`.
SUBSET_MINIMAL = ("--heuristic=Domain", "--enum-mode=domRec")


@dataclass(frozen=True)
class AnswerSet:
    """The shown atoms of an answer set, and its cost by falling priority."""

    atoms: frozenset[Atom]
    cost: tuple[int, ...]

    def arguments(self, predicate: str) -> list[tuple[Any, ...]]:
        return [atom.arguments for atom in self.atoms if atom.name == predicate]

    def values(self, predicate: str) -> list[Any]:
        """The sorted arguments of a predicate that has one."""
        return sorted(value for (value,) in self.arguments(predicate))


@dataclass(frozen=True)
class Outcome:
    """What a search learned. Finished with no models, it proves that none exists."""

    models: tuple[AnswerSet, ...] = ()
    finished: bool = False
    optimal: bool = False  # Whether `models` are proved optimal, and not just the best so far.
    lower: tuple[int, ...] = ()  # A proved bound on the cost, where there is one.
    core: tuple[Atom, ...] = ()  # If there is no model: assumptions that rule out all of them.

    @property
    def best(self) -> AnswerSet | None:
        return self.models[-1] if self.models else None

    @property
    def impossible(self) -> bool:
        return self.finished and not self.models


class Solver:
    """A grounded program in a worker process, for use in a `with` block.

    Grounding raises `OutOfTime` when the budget expires. Searches return what they know: when
    the budget expires, or after their own `seconds`, which leave the solver ready for more.
    """

    def __init__(self, text: str, budget: Budget, options: Sequence[str] = CORE_GUIDED) -> None:
        from asp_explain.asp.session import Session  # It loads clingo.

        self._budget = budget
        self._enumeration = "domRec" if "--enum-mode=domRec" in options else "auto"
        self._session = Hosted(Session)
        try:
            self._session.call("start", options, budget=budget, doing="starting the solver")
            self.add(text)
        except BaseException:
            self._session.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def add(self, text: str) -> None:
        """Ground more rules, such as a constraint against a candidate that was rejected."""
        self._session.call("add", text, budget=self._budget, doing="grounding the program")

    def optimum(
        self,
        assume: Mapping[Atom, bool] | None = None,
        limit: int | None = 1,
        seconds: float = float("inf"),
        at_most: int | None = None,
        conflicts: int | None = None,
    ) -> Outcome:
        """Up to `limit` optimal models (None: all); unfinished, the best model so far.

        Models that cost more than `at_most` count as none. The search gives up after so many
        `conflicts`, which is a limit that reads no clock.
        """
        mode = "optN" if at_most is None else f"optN,{at_most}"
        return self._search(assume, mode, "auto", limit, seconds, conflicts)

    def models(
        self,
        assume: Mapping[Atom, bool] | None = None,
        limit: int | None = 1,
        seconds: float = float("inf"),
    ) -> Outcome:
        """Up to `limit` models (None: all), with weak constraints ignored."""
        return self._search(assume, "ignore", self._enumeration, limit, seconds)

    def consequences(
        self,
        mode: Literal["brave", "cautious"],
        assume: Mapping[Atom, bool] | None = None,
        seconds: float = float("inf"),
    ) -> Outcome:
        """`best` holds the shown atoms of some (brave) or all (cautious) optimal models.

        Unfinished but `optimal`, it is a subset of the brave or a superset of the cautious ones.
        """
        outcome = self._search(assume, "optN", mode, None, seconds)
        return replace(outcome, models=outcome.models[-1:])

    def _search(
        self,
        assume: Mapping[Atom, bool] | None,
        optimization: str,
        enumeration: str,
        limit: int | None,
        seconds: float,
        conflicts: int | None = None,
    ) -> Outcome:
        settings = {"opt_mode": optimization, "enum_mode": enumeration, "models": str(limit or 0)}
        if conflicts is not None:
            settings["solve_limit"] = str(conflicts)
        proved: list[AnswerSet] = []
        outcome = Outcome()
        with suppress(OutOfTime):
            for kind, news in self._session.stream(
                "solve", assume or {}, settings, seconds, budget=self._budget, doing="solving"
            ):
                if kind == "lower":
                    outcome = replace(outcome, lower=news)
                elif kind == "finished":
                    outcome = replace(outcome, finished=True, core=news)
                elif kind == "candidate":
                    outcome = replace(outcome, models=(AnswerSet(*news),))
                elif enumeration in ("brave", "cautious"):  # Each model supersedes the last.
                    proved = [AnswerSet(*news)]
                else:
                    proved.append(AnswerSet(*news))
        if proved:
            return replace(outcome, models=tuple(proved), optimal=True, lower=proved[0].cost)
        return outcome
