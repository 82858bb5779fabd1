"""The worked examples, their programs, and real dirty tables."""

from fractions import Fraction
from pathlib import Path

import clingo
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from tests.questions.repairs.oracle import column

PROGRAMS = Path(__file__).parents[3] / "programs" / "repairs"
SOURCES = PROGRAMS / "sources"


def example(name):
    return ax.Database(SOURCES / f"{name}.lp"), SOURCES / f"{name}_constraints.lp"


def blame(name, measure):
    database, constraints = example(name)
    return column(database.blame(constraints, measure, fractions=True), "shapley")


def test_two_denials_that_share_a_row():
    database, constraints = example("shared_row")
    subset = database.repairs(constraints, "subset", limit=None).deletions
    assert sorted(subset, key=len) == [{("p", 0)}, {("q", 0), ("r", 0)}]
    assert database.repairs(constraints, limit=None).deletions == [{("p", 0)}]
    shares = [
        blame("shared_row", one)["p", 0] for one in ("violations", "rows", "drastic", "deletions")
    ]
    assert list(map(str, shares)) == ["1", "5/3", "2/3", "2/3"]


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("violations", "1/2 5/6 1/3"),
        ("rows", "3/4 3/2 1/2"),
        ("drastic", "1/5 17/60 1/30"),
        ("deletions", "9/20 8/15 1/30"),
    ],
)
def test_blame_in_the_hypergraph(measure, expected):
    shares = blame("hypergraph", measure)
    assert [str(shares[name, 0]) for name in "abd"] == expected.split()


def test_repairs_of_the_hypergraph():
    database, constraints = example("hypergraph")

    def kept(semantics):
        deletions = database.repairs(constraints, semantics, limit=None).deletions
        return {"".join(one for one in "abcde" if (one, 0) not in gone) for gone in deletions}

    assert kept("subset") == {"bc", "abd", "ade", "cde"}
    assert kept("cardinality") == {"abd", "ade", "cde"}
    found = database.blame(constraints, scores=["responsibility"], fractions=True)
    assert column(found, "responsibility") == {
        (name, 0): Fraction(1, 3 if name == "d" else 2) for name in "abcde"
    }


@pytest.mark.parametrize(
    "query",
    [
        {"rules": "answer :- s(X), r(X,Y), s(Y)."},
        {"sql": "SELECT 1 FROM s, r, s AS t WHERE s.c1 = r.c1 AND r.c2 = t.c1"},
    ],
)
def test_cells(query):
    database, constraints = example("stores")
    assert len(database.repairs(constraints, "subset", limit=None, cells=True).deletions) == 7
    found = column(database.why(**query, cells=True, scores=["responsibility"]), "responsibility")
    halves = [("r", row, name) for row in (0, 2) for name in ("c1", "c2")] + [("s", 0, "c1")]
    assert found == {("s", 2, "c1"): 1} | dict.fromkeys(halves, 0.5)


def causes(rules, constrained):
    database, constraints = example("courses")
    found = database.why(
        rules=rules,
        constraints=constraints if constrained else None,
        scores=["responsibility"],
        fractions=True,
    )
    shares = column(found, "responsibility")
    return found, {row: str(share) for row, share in shares.items() if share}


def test_causes_under_an_inclusion_dependency():
    t1, t4, t8 = ("dep", 0), ("course", 0), ("course", 4)
    joined, alone = "answer :- dep(Y,john), course(_,john,Y).", "answer :- course(_,john,_)."
    assert causes(joined, False)[1] == {t1: "1", t4: "1/2", t8: "1/2"}
    assert causes(joined, True)[1] == {t1: "1"}
    assert causes(alone, False)[1] == {t4: "1/2", t8: "1/2"}
    found, shares = causes(alone, True)
    assert shares == {t4: "1/3", t8: "1/3"}
    assert (set(found.contingency(*t4)), set(found.contingency(*t8))) == ({t8, t1}, {t4, t1})


def repair_program(name, **terms):
    database, constraints = example(name)
    return database.repairs(constraints, **terms).program


@pytest.mark.parametrize(
    ("name", "program", "models"),
    [
        ("shared_row", lambda: repair_program("shared_row"), 1),
        ("hypergraph", lambda: repair_program("hypergraph", semantics="subset"), 4),
        ("stores", lambda: repair_program("stores", semantics="subset", cells=True), 7),
        ("courses", lambda: causes("answer :- course(_,john,_).", True)[0].program, 1),
    ],
)
def test_programs_are_current_and_run_in_stock_clingo(name, program, models):
    assert (PROGRAMS / f"{name}.lp").read_text() == program().text
    messages = []
    control = clingo.Control(["0", "--opt-mode=optN"], logger=lambda _, text: messages.append(text))
    control.load(str(PROGRAMS / f"{name}.lp"))
    control.ground()
    with control.solve(yield_=True) as found:
        assert sum(model.optimality_proven or not model.cost for model in found) == models
    assert not messages


def dirty(folder, name):
    return ax.Database(
        folder / "dirty" / f"{name}.csv"
    ), folder / "dirty" / f"{name}_constraints.txt"


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_hospital(reference_data):
    database, constraints = dirty(reference_data, "hospital")
    with pytest.warns(Notice, match="all 20 rows of hospital with State `ak`"):
        repair = database.repairs(constraints)
    assert (repair.status, repair.bounds, len(repair.conflicts())) == ("exact", (385, 385), 11_313)
    assert database.blame(constraints).to_frame().loc[0, ["row", "shapley"]].tolist() == [672, 55.5]
    sql = "SELECT DISTINCT HospitalName FROM hospital WHERE City = 'birmingham'"
    assert len(database.consistent_answers(constraints, sql, semantics="cardinality").certain) == 4
    assert database.consistent_answers(constraints, sql).certain == set()


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_flights(reference_data):
    database, constraints = dirty(reference_data, "flights")
    assert database.repairs(constraints).bounds == (1358, 1358)


def test_no_cell_is_blanked_into_a_violation_of_a_list_of_values():
    database = ax.Database({"t": pd.DataFrame({"k": [1, 1, 1, 2], "s": ["a", "b", "b", "c"]})})
    listed = "ok(a;b;c). :- t(_,S), not ok(S)."
    for ask in (
        lambda: database.repairs([listed, "t: k -> s"], cells=True),
        lambda: database.repairs([listed, "t: check(s <> 'c')"], update=True),
        lambda: database.why("SELECT s FROM t", constraints=listed, cells=True),
        lambda: database.why(rules="ok(a). answer(K) :- t(K,S), not ok(S).", cells=True),
    ):
        with pytest.raises(ax.UnsupportedError, match="`not` holds where"):
            ask()
    assert database.repairs([listed, "t: k -> s"], update=True).updates == [{("t", 0, "s"): "b"}]
    assert database.why("SELECT k FROM t", constraints=listed, cells=True).status == "exact"
    passing = "ok(a;b). :- t(_,S), S = S, not ok(S)."
    assert database.repairs(passing, cells=True).deletions == [{("t", 3, "s")}]


def test_tables_with_one_predicate_are_not_confused():
    tables = {"a_b": pd.DataFrame({"k": [1]}), "a-b": pd.DataFrame({"k": [2], "in %": [None]})}
    database = ax.Database(tables)
    assert database.why(rules="answer(K) :- a_b(K).").answers == [(1,)]
    assert database.violations('"a-b": not null("in %")').violated
    with pytest.raises(ax.InputError, match="Name them apart"):
        database.violations('a_b[k] <= "a-b"[k]')
