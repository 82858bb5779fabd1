"""Blame against brute force from its definition, on seeded random instances."""

from fractions import Fraction

import pytest

from asp_explain.questions.blame.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.repairs.oracle import (
    DENIALS,
    EVERY,
    INCLUSIONS,
    RULES,
    Case,
    column,
    minimal,
    seeds_from,
    shapley,
    subsets,
)

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")


def true_blame(case):
    rows = frozenset(case.players)
    fine = [kept for kept in subsets(case.players) if case.satisfied(rows - kept)]
    violations = minimal(set(subsets(case.players)) - set(fine))
    measures = {
        "violations": lambda kept: sum(one <= kept for one in violations),
        "rows": lambda kept: len({row for one in violations if one <= kept for row in one}),
        "drastic": lambda kept: int(any(one <= kept for one in violations)),
        "deletions": lambda kept: len(kept) - max(len(one) for one in fine if one <= kept),
    }
    return violations, {name: shapley(case.players, value) for name, value in measures.items()}


@pytest.mark.parametrize("seed", seeds_from(500, 10))
def test_blame(seed):
    case, fractions = Case.draw(seed, DENIALS), seed % 2 == 0
    violations, true = true_blame(case)
    assert set(map(frozenset, case.database.repairs(case.constraints).conflicts())) == violations
    for measure, values in true.items():
        found = case.database.blame(case.constraints, measure, fractions=fractions)
        expected = {row: value for row, value in values.items() if value}
        assert column(found, "shapley") == (expected if fractions else pytest.approx(expected))
        assert found.status == "exact"


@pytest.mark.parametrize("seed", seeds_from(600, 6))
def test_responsibility_for_inconsistency(seed):
    case, expected = Case.draw(seed, DENIALS), {}
    for gone in reversed(subsets(case.players)):
        for row in set(case.players) - gone:
            if not case.satisfied(gone) and case.satisfied(gone | {row}):
                expected[row] = Fraction(1, len(gone) + 1)
    found = case.database.blame(case.constraints, scores=["responsibility"], fractions=True)
    assert column(found, "responsibility") == expected


@pytest.mark.parametrize(("method", "samples"), [("sampling", 4000), ("clingo", 100)])
def test_sampled_blame_has_honest_intervals(method, samples):
    tables = {
        "r": [(0, 0, 0), (0, 0, 0), (0, 1, 1), (1, 1, 0), (1, 1, 1), (1, 2, 2)],
        "s": [(0, 0)],
    }
    case = Case(tables, ["r: a -> b", "r: c -> a, b"])
    true = true_blame(case)[1]["deletions"]
    with only(METHODS, "list of repairs", method):
        found = case.database.blame(case.constraints, "deletions", samples=samples)
    assert method in found.methods
    low, high = column(found, "shapley_low"), column(found, "shapley_high")
    assert found.status == "sampled"
    assert sum(low[row] <= true[row] <= high[row] for row in low) >= 5
    assert max(high[row] - low[row] for row in low) < 2.2 / samples**0.5


@pytest.mark.parametrize("seed", seeds_from(1500, 10))
def test_blame_where_a_deletion_can_cause_a_violation(seed):
    case = Case.draw(seed, EVERY, (4, 2))
    others = list(INCLUSIONS | RULES)
    case.constraints = [*case.constraints[: seed % 2], others[seed % len(others)]]
    rows, responsibility = frozenset(case.players), {}
    values = shapley(case.players, lambda kept: int(not case.satisfied(rows - kept)))
    for gone in reversed(subsets(case.players)):
        for row in rows - gone:
            if not case.satisfied(gone) and case.satisfied(gone | {row}):
                responsibility[row] = Fraction(1, len(gone) + 1)
    scores = ["shapley", "responsibility"]
    found = case.database.blame(case.constraints, "drastic", scores=scores, fractions=True)
    for score, true in zip(scores, (values, responsibility), strict=True):
        given = column(found, score)
        assert {row: given.get(row, 0) for row in rows} == {row: true.get(row, 0) for row in rows}
    assert found.status == "exact" and found.to_html()
    found.verify()
