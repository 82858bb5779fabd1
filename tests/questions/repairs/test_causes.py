"""Causes under constraints and among cells, against brute force."""

import itertools
from fractions import Fraction

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from tests.questions.repairs.oracle import (
    EVERY,
    INCLUSIONS,
    MONOTONE,
    QUERIES,
    RULES,
    Case,
    as_query,
    column,
    seeds_from,
    subsets,
)

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")


def true_responsibility(case, returns, protected=()):
    """All four conditions: the answer holds and then fails, and the constraints hold both times."""
    free, found = [player for player in case.players if player[:2] not in protected], {}
    worlds = {gone: returns(gone) for gone in subsets(free) if case.satisfied(gone)}
    for gone in (gone for gone in reversed(worlds) if worlds[gone]):
        for player in free:
            if worlds.get(gone | {player}) is False:
                found[player] = Fraction(1, 1 + len(gone))
    return found


def check_causes(case, query, answer, protected=(), **terms):
    def returns(gone):
        return answer in QUERIES[query](*case.without(gone))

    asked = {"answer": answer, "scores": ["responsibility"], "fractions": True, **as_query(query)}
    result = case.database.why(constraints=case.constraints or None, **asked, **terms)
    found = {name: share for name, share in column(result, "responsibility").items() if share}
    assert found == true_responsibility(case, returns, protected)
    for name, share in found.items() if not case.cells else ():
        gone = set(result.contingency(*name))
        assert share == Fraction(1, 1 + len(gone))
        assert case.satisfied(gone) and case.satisfied(gone | {name})
        assert returns(gone) and not returns(gone | {name})


def case_with_an_answer(seed, query, pool, **drawing):
    for attempt in itertools.count(1000 * seed):
        case = Case.draw(attempt, pool, **drawing)
        answers = [one for one in QUERIES[query](*case.without(())) if None not in one]
        if answers and case.satisfied(()):
            return case, min(answers)
    raise AssertionError


@pytest.mark.parametrize("seed", seeds_from(700, 14))
def test_causes_under_constraints(seed):
    query = list(QUERIES)[seed % len(QUERIES)]
    case, answer = case_with_an_answer(
        seed, query, [INCLUSIONS, INCLUSIONS | RULES, EVERY][seed % 3]
    )
    if seed % 4:
        check_causes(case, query, answer)
    else:
        protected = {("s", row) for row, values in enumerate(case.tables["s"]) if values[0] == 0}
        check_causes(case, query, answer, protected, exogenous={"s": "a = 0"})


@pytest.mark.parametrize("seed", seeds_from(800, 10))
def test_causes_among_cells(seed):
    query = MONOTONE[seed % len(MONOTONE)]
    case, answer = case_with_an_answer(seed, query, INCLUSIONS, sizes=(2, 2), cells=True)
    case.constraints = case.constraints[: seed % 2]
    check_causes(case, query, answer, cells=True)


def test_cells_are_refused_for_the_one_group_that_needs_no_row():
    database = ax.Database({"t": pd.DataFrame({"a": [1]})})
    with pytest.raises(ax.UnsupportedError, match="not for an aggregate"):
        database.why("SELECT 1 FROM t WHERE a = 1 GROUP BY ()", cells=True)


def test_a_cascade_spares_a_child_while_any_parent_matches_under_its_collation(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute("CREATE TABLE c (k TEXT COLLATE NOCASE); INSERT INTO c VALUES ('a')")
        file.execute("CREATE TABLE p (k TEXT); INSERT INTO p VALUES ('a'), ('A')")
    database = ax.Database(tmp_path / "d.duckdb")
    asked = {"constraints": "c[k] <= p[k]", "cascade": True, "scores": "shapley"}
    shapley = database.why("SELECT 1 FROM c", **asked).to_frame().shapley
    assert list(shapley) == pytest.approx([2 / 3, 1 / 6, 1 / 6])
    shapley = (
        database.why("SELECT 1 FROM c", **asked, exogenous={"p": "k = 'A'"}).to_frame().shapley
    )
    assert list(shapley) == pytest.approx([1])
