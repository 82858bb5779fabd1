"""One entity, its model and its rules, as the searches see them."""

import math
from collections.abc import Hashable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.errors import require_choice
from asp_explain.models.batches import paced
from asp_explain.models.grid import Points
from asp_explain.models.score_bounds import Boxes, ScoreBounds
from asp_explain.models.search.decisions import Alternatives, Decision, Inequality, negated
from asp_explain.models.search.neighbourhood import Neighbourhood
from asp_explain.models.search.nogoods import Nogood, Tabulation
from asp_explain.models.search.table_variables import TableVariable
from asp_explain.models.subject import Subject
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import ENGINES, Declined

if TYPE_CHECKING:
    from asp_explain.asp.solver import Solver

# Effort is counted in nominal seconds, not read off a clock, so that results repeat.
MODEL_ROW_SECONDS = 1e-5
_MODEL_CALL_SECONDS, _BOX_SECONDS = 2e-4, 2e-6

_MODEL_BATCH = 8192
_REMEMBERED = 10_000_000  # Positions in the points whose outcomes are kept.
_TABLE_SECONDS, TABLE_SIZE = 1, 100_000  # The most that one table of a link may take.

#: A column of the trees, with the first and the last of its cells that a goal allows.
Limit = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Intervention:
    """What is asked of every entity."""

    subject: Subject
    decision: Decision
    engine: str = "auto"

    def __post_init__(self) -> None:
        require_choice("engine", self.engine, ENGINES)


class Overtime(Budget):
    """For the short work of confirming what was found. Not even Ctrl-C ends it."""

    @property
    def remaining(self) -> float:
        return math.inf

    def check(self, doing: str) -> None:
        pass


class SearchProblem(ExitStack):
    """Use it in a `with` block, which ends the solvers that its goals have started.

    A point *succeeds* if the model gives it the outcome that a counterfactual needs.
    """

    def __init__(
        self, asked: Intervention, label: Any, around: Neighbourhood, budget: Budget
    ) -> None:
        super().__init__()
        self.asked, self.label, self.around, self.budget = asked, label, around, budget
        self.model, self.case, self.grid = asked.subject.model, around.case, around.grid
        self.effort = 0.0
        self.forbidden: list[Nogood] = []  # What is known so far of the links.
        self.solvers: dict[Hashable, Solver] = {}
        self.goal_numbers = count()  # They tell goals apart within a solver.
        self.methods: tuple[str, ...] = ()  # Those that have contributed so far.
        self.leaves: dict[frozenset[Limit], Ints] = {}  # Those of the trees, within limits.
        self.variables: dict[tuple[int, bytes], TableVariable] = {}  # By feature and prices.
        self._outcomes: dict[bytes, bool] = {}  # Goals meet the same points again and again.
        self.tables: dict[Hashable, Tabulation] = {}  # Of the links and the derived columns.

    def within(self, around: Neighbourhood) -> Self:
        return type(self)(self.asked, self.label, around, self.budget)

    def alternatives(self, succeeds: bool) -> Alternatives:
        """Success or failure as inequalities on the scores."""
        found = self._success if succeeds or self._success is None else negated(self._success)
        if found is None:
            raise Declined("the model's scores do not tell its outcome")
        return found

    @cached_property
    def bounds(self) -> ScoreBounds | None:
        """On the sum of each inequality of success."""
        with suppress(Declined):
            weights = [inequality.weights for inequality in self._inequalities]
            if weights:
                return self.model.bounds(self.grid.codes, self.around.own, np.array(weights).T)
        return None

    @cached_property
    def terms(self) -> list[Floats]:
        return self.model.term_tables(self.grid.codes)

    @cached_property
    def is_logical(self) -> bool:
        """Whether a program of a moderate size derives the label itself."""
        return self.asked.decision.by_label and self.model.is_logical(self.grid.sizes)

    @cached_property
    def searches_trees(self) -> bool:
        with suppress(Declined):
            self.model.leaf_boxes()
            return self.asked.engine == "auto" and self._success is not None
        return False

    @property
    def is_transparent(self) -> bool:
        """Whether a program can say what the model does."""
        return self.is_logical or self.bounds is not None

    def confirms(self, succeeds: bool, points: Points, budget: Budget) -> Bools:
        """Whether the real model gives each point success, or else failure."""
        if len(self._outcomes) * points.shape[1] > _REMEMBERED:
            self._outcomes.clear()
        keys = [row.tobytes() for row in points.astype(np.int32)]
        new = [at for at, key in enumerate(keys) if key not in self._outcomes]
        waiting = iter(new)
        for entities in paced(self.grid.entities(points[new]), _MODEL_BATCH, budget):
            for outcome in self.asked.decision.succeeds(self.label, entities, budget).tolist():
                self._outcomes[keys[next(waiting)]] = outcome
        if new:
            self.effort += _MODEL_CALL_SECONDS + MODEL_ROW_SECONDS * len(new)
        return np.array([self._outcomes[key] == succeeds for key in keys], dtype=bool)

    def holds(self, succeeds: bool, points: Points, budget: Budget) -> Bools:
        """The same, but the real model is asked only about close calls."""
        maybe, surely = self.verdict(succeeds, Boxes.around(points), budget)
        close = np.flatnonzero(maybe & ~surely)
        if len(close) and self.bounds and all(one.tie is not None for one in self._inequalities):
            ties = self.bounds.unrounded(points[close])
            sums, _, _ = self.bounds(Boxes.around(points[close[ties]]))
            needs = [inequality.unrounded_need for inequality in self._inequalities]
            surely[close[ties]] = self._some_alternative(sums >= needs) == succeeds
            close = close[~ties]
        surely[close] = self.confirms(succeeds, points[close], budget)
        return surely

    def verdict(self, succeeds: bool, boxes: Boxes, budget: Budget) -> tuple[Bools, Bools]:
        """Whether some point of each box may have an outcome, and whether all surely have it."""
        budget.check("searching")
        self.effort += _BOX_SECONDS * len(boxes)
        if self.bounds is None:
            return np.ones(len(boxes), dtype=bool), np.zeros(len(boxes), dtype=bool)
        low, high, seconds = self.bounds(boxes)
        self.effort += seconds
        enough, safe = np.array([(one.enough, one.safe) for one in self._inequalities]).T
        maybe = self._some_alternative(high >= enough - self.bounds.tolerance)
        surely = self._some_alternative(low > safe + self.bounds.tolerance)
        return (maybe, surely) if succeeds else (~surely, ~maybe)

    def admits(self, points: Points, budget: Budget) -> Bools:
        """Whether the links allow each point; the grid obeys the other rules."""
        admitted = np.ones(len(points), dtype=bool)
        for link in self.around.links:
            if admitted.any():
                columns = dict(enumerate(self.grid.entities(points[admitted]).T))
                self.effort += link.seconds * admitted.sum()
                admitted[admitted] = ~link.forbids(columns, budget)
        return admitted

    def learn_links(self, point: Points, budget: Budget) -> bool:
        """Add to `forbidden` around a point that a link forbids, and say whether one does."""
        columns = dict(enumerate(self.grid.entities(point[None]).T))
        for link in self.around.links:
            if link.forbids(columns, budget).any():
                if link not in self.tables:
                    size = min(int(_TABLE_SECONDS / link.seconds), TABLE_SIZE)
                    self.tables[link] = Tabulation(self.around, link.read, link.valued, size)
                self.forbidden += self.tables[link].nogoods(point, link.forbids, np.asarray, budget)
                return True
        return False

    def changes(self, point: Points) -> dict[str, Any]:
        """The new values at a point, in the user's own terms."""
        features, codes = self.model.space.features, self.grid.entities(point)
        changed = np.flatnonzero(point != self.around.own)
        return {features[at].name: features[at].decode(codes[at]) for at in changed}

    @cached_property
    def _success(self) -> Alternatives | None:
        return self.asked.decision.alternatives(self.label)

    @cached_property
    def _inequalities(self) -> list[Inequality]:
        return [one for alternative in self.alternatives(True) for one in alternative]

    def _some_alternative(self, holding: Bools) -> Bools:
        """From whether each inequality holds to whether all those of some alternative do."""
        sizes = [len(alternative) for alternative in self.alternatives(True)]
        parts = np.split(holding, np.cumsum(sizes)[:-1], axis=1)
        return np.asarray(np.any([part.all(axis=1) for part in parts], axis=0))
