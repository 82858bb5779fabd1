"""Consistent answers against the query on every repair, on seeded random instances."""

from pathlib import Path

import pytest

import asp_explain as ax
from asp_explain.errors import Disagreement
from asp_explain.questions.consistent_answers.methods import METHODS
from asp_explain.relational.provenance.frames import Workspace
from asp_explain.relational.selection import describe
from asp_explain.runtime.methods import only
from tests.questions.repairs.oracle import (
    POOLS,
    QUERIES,
    SEMANTICS,
    Case,
    as_query,
    seeds_from,
)
from tests.questions.repairs.test_results import table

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


def test_a_program_with_several_answer_sets_runs_on_each_repair():
    rules = """
        x :- not y. y :- not x.
        answer(either) :- x, t(1). answer(either) :- y, t(3). answer(last) :- t(3).
        answer(never) :- x, t(2).
    """
    found = table(k=[1, 2, 3]).consistent_answers(":- t(1), t(2).", rules=rules)
    assert (found.certain, found.possible) == ({("last",)}, {("last",), ("either",)})
    assert found.methods == ["replay"] and "trying every subset" in str(found.verify())
    assert "either" in found.to_html()
    with pytest.raises(ax.UnsupportedError, match="no program holds it"):
        _ = found.program


def test_a_value_that_clingos_sums_cannot_state_runs_on_each_repair():
    rows = table(k=[1, 1, 2, 3, 3], g=list("aabba"), x=[5, 7, 9, 11, 2])
    found = rows.consistent_answers("t: key(k)", "SELECT g, round(avg(x)) FROM t GROUP BY g")
    assert found.possible == {("a", 4), ("a", 5), ("a", 7), ("b", 9), ("b", 10)}
    assert (found.certain, found.methods) == (set(), ["replay"])


@pytest.mark.parametrize(
    ("semantics", "sums"), [("subset", {3, 4, 11, 12, 19, 20}), ("cardinality", {3, 11, 19})]
)
def test_many_candidates_are_evaluated_in_each_of_few_repairs(semantics, sums):
    rows = table(k=[1, 1, 1, 2, 2, 2, 3, 4], v=list("aababcaa"), x=[1, 2, 4, 0, 8, 16, 32, 64])
    sql = "SELECT sum(x) FROM t UNION ALL SELECT max(k) FROM t"
    found = rows.consistent_answers("t: k -> v", sql, semantics=semantics)
    assert (found.certain, found.possible) == ({(4,)}, {(4,), *((96 + one,) for one in sums)})
    assert "enumeration" in found.methods and found.status == "exact"


def test_an_answer_that_is_a_list_is_refused():
    with pytest.raises(ax.UnsupportedError, match="Cast it to text"):
        table(k=[1, 1]).consistent_answers("t: key(k)", "SELECT [k] FROM t")


def test_the_answers_of_a_program_that_holds_its_own_facts():
    timetable = Path(__file__).parents[3] / "programs" / "timetable.lp"
    rules = "science(biology; chemistry). answer(C) :- course(C), science(C)."
    found = ax.Database(timetable).consistent_answers(timetable, rules=rules)
    assert (found.certain, found.possible) == ({("chemistry",)}, {("chemistry",), ("biology",)})


@pytest.mark.parametrize("sql", ["SELECT x FROM t", "SELECT k, avg(x) FROM t GROUP BY k"])
def test_a_faulty_lineage_gives_way_to_replay(monkeypatch, sql):
    """The planted tracer takes every row for the first."""
    monkeypatch.setattr(Workspace, "gate_of", lambda *_: "-1")
    with pytest.warns(Disagreement):
        found = table(k=[1, 1, 2], x=[5, 7, 9]).consistent_answers("t: key(k)", sql)
    assert {answer[-1] for answer in found.possible} == {5, 7, 9}
    assert ([answer[-1] for answer in found.certain], found.methods) == ([9], ["replay"])


def test_replay_matches_answers_as_duckdb_does():
    rows = table(k=[1, 1], g=["a", "A"], x=[0.0, 0.0])
    with only(METHODS, "replay"):
        found = rows.consistent_answers("t: key(k)", "SELECT g COLLATE NOCASE, x / x FROM t")
    assert len(found.certain) == len(found.possible) == 1


def test_the_order_in_which_floats_are_added_is_no_disagreement():
    rows = table(k=[1, 2, 3, 3], x=[0.1, 0.2, 0.3, 0.7])
    found = rows.consistent_answers("t: key(k)", "SELECT sum(x) FROM t")
    assert sorted(value for (value,) in found.possible) == pytest.approx([0.6, 1])
    assert "replay" not in found.methods
