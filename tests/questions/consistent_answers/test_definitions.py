"""Consistent answers against the query on every repair, on seeded random instances."""

import pytest

from asp_explain.relational.selection import describe
from tests.questions.repairs.oracle import (
    POOLS,
    QUERIES,
    SEMANTICS,
    Case,
    as_query,
    seeds_from,
)

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")


@pytest.mark.parametrize("seed", seeds_from(400, 20))
def test_consistent_answers(seed):
    case, query = Case.draw(seed, POOLS[seed // 2 % 3]), list(QUERIES)[seed % len(QUERIES)]
    for semantics in SEMANTICS:
        each = [QUERIES[query](*case.without(gone)) for gone in case.repairs(semantics)]
        found = case.database.consistent_answers(
            case.constraints, semantics=semantics, **as_query(query)
        )
        assert (found.certain, found.possible) == (set.intersection(*each), set.union(*each))
        assert found.status == "exact"
        for atoms, answers in (
            (found.program.cautious(), found.certain),
            (found.program.brave(), found.possible),
        ):
            returned = {atom.arguments[0].string for atom in atoms if atom.name == "returned"}
            assert returned == set(map(describe, answers))
