"""The knowledge as tests that each read a few features."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.search.ground_rules import ground_denials
from asp_explain.models.search.varying import Columns, Varying
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_NUMPY_SECONDS, _CLINGO_SECONDS = 2e-8, 1e-4  # Nominal times for one candidate.


@dataclass(frozen=True, eq=False)
class RuleTest:
    """One that reads a single feature only shrinks its values. One that reads more is a link."""

    read: frozenset[int]
    valued: frozenset[int]  # Of the other features read, only a change is seen.
    forbids: Callable[[Columns, Budget], Bools]
    seconds: float  # Nominal, for one candidate.


def restrictions_of(
    case: Case, axes: Sequence[Floats], budget: Budget
) -> tuple[list[RuleTest], list[RuleLine]]:
    """The tests for candidates from some values, and the lines that the entity itself breaks."""
    restrictions: list[RuleTest] = []
    broken: set[RuleLine] = set()
    own = dict(enumerate(case.entity[:, None]))
    names, compared = case.knowledge.vocabulary.names, sorted(case.knowledge.compared)
    spelt = ((names[at], case.spell(at, own[at])[0]) for at in compared)
    original = [(name, value) for name, value in spelt if value is not None]
    by_features: dict[frozenset[int], list[Varying]] = {}
    for part in case.parts:
        try:
            denials = ground_denials(part, original, axes)
        except Declined:
            [lines] = part.broken(case.entity[None], budget)
            broken.update(lines)
            restrictions += _by_clingo(part, apart=part.knowledge.separable and not lines)
            continue
        for line, denial in denials:
            by_features.setdefault(denial.read, []).append(denial)
            if denial.compute(own).any():
                broken.add(line)
    for read, tests in by_features.items():
        valued = frozenset[int]().union(*(test.valued for test in tests))
        restrictions.append(RuleTest(read, valued, partial(_any_holds, tests), _NUMPY_SECONDS))
    return restrictions, sorted(broken, key=lambda line: line.number)


def _any_holds(tests: Sequence[Varying], columns: Columns, budget: Budget) -> Bools:
    return np.asarray(reduce(operator.or_, (test.compute(columns) for test in tests)))


def _by_clingo(part: Case, apart: bool) -> Iterator[RuleTest]:
    """Rules that judge each feature `apart` can be asked about it with the others as they are."""
    knowledge = part.knowledge
    reads = [frozenset([at]) for at in sorted(knowledge.read)] if apart else [knowledge.read]
    for read in reads:
        forbids = partial(_clingo_forbids, part, sorted(read))
        yield RuleTest(read, knowledge.valued & read, forbids, _CLINGO_SECONDS)


def _clingo_forbids(part: Case, read: Sequence[int], columns: Columns, budget: Budget) -> Bools:
    candidates, shape = candidates_from(part.entity, {at: columns[at] for at in read})
    return np.asarray(~part.allows(candidates, budget).reshape(shape))


def candidates_from(entity: Floats, columns: Columns) -> tuple[Entities, tuple[int, ...]]:
    """The entity with each combination of some features' codes, and the shape that these make."""
    shape = np.broadcast_shapes(*(codes.shape for codes in columns.values()))
    candidates = np.tile(entity, (math.prod(shape), 1))
    for feature, codes in columns.items():
        candidates[:, feature] = np.broadcast_to(codes, shape).ravel()
    return candidates, shape
