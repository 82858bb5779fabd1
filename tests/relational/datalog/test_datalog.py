import datetime
from decimal import Decimal

import clingo
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.asp.parser import parse_rules
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.datalog import evaluation
from asp_explain.relational.datalog.program import Datalog
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

EDGES = [(1, 2), (2, 3), (3, 1), (3, 4), (-7, 2)]


@pytest.fixture(scope="module")
def catalog():
    people = {
        "Name": ["ann", "bob", None],
        "Born": [datetime.date(1990, 1, 1), datetime.date(2001, 5, 2), None],
        "Net Pay": [1.5, 100.25, None],
        "id": [2**40, 2**40 + 1, 3],
    }
    return Catalog({"e": pd.DataFrame(EDGES, columns=["a", "b"]), "People": pd.DataFrame(people)})


def answers(catalog, rules, negation=True):
    datalog = Datalog(parse_rules(Text(rules, "rules")), catalog, Budget())
    tables = {name: stored.sql for name, stored in datalog.load(Budget()).items()}
    with catalog.scratch() as scratch:
        relations = evaluation.evaluate(datalog, tables, scratch, Budget(), negation)
        return set(catalog.run(f"FROM {relations['answer']}", Budget()).fetchall())


@pytest.mark.parametrize(
    "rules",
    [
        "answer(X,Y) :- e(X,Y). answer(X,Z) :- answer(X,Y), answer(Y,Z).",
        "odd(Y) :- e(1,Y). answer(Y) :- odd(X), e(X,Y). odd(Y) :- answer(X), e(X,Y), Y < 4.",
        "answer(Y) :- e(_,Y), not e(Y,_).",
        "cyclic :- e(X,X). answer(X) :- e(X,_), not cyclic. #show answer/1.",
        r"answer(X/Y, X\Y, X**Y, Y**X, |X|, -X, X^Y, X&Y, X?Y, ~X) :- e(X,Y).",
        "answer(6/(Y-2)) :- e(_,Y).",
        "answer(Z) :- Z = W*2, W = X+Y, e(X,Y), e(X+1,_).",
        "answer(X,N) :- e(X,Y), N = X..Y, Y = (3;4).",
        "answer(0). answer(X+1) :- answer(X), X < 5.",
        "answer(X,Y) :- e(X,Y), X < (1;9) < Y. answer(X,0) :- e(X,Y), (X;9) < (X;Y) < 4.",
        "#const k=0. answer((1..k;7)). answer(X) :- e(X,_), X = (6/k;1).",
        "answer((1;2),(1..0;5)). answer(3..4,(1/0;6)).",
    ],
)
def test_rules_mean_what_they_mean_in_clingo(catalog, rules):
    control = clingo.Control(["--warn=none"])
    control.add(rules + "".join(f"e{edge}." for edge in EDGES))
    control.ground()
    atoms = [atom.symbol for atom in control.symbolic_atoms if atom.symbol.name == "answer"]
    assert answers(catalog, rules) == {tuple(x.number for x in atom.arguments) for atom in atoms}


@pytest.mark.parametrize(
    ("helper", "test"),
    [
        ('cut("1995-01-01").', "cut(C), D <= C"),
        ('a("1990-01-01"; "1980-01-01"). b(X) :- a(X).', "b(D)"),
        ('off("2001-05-02").', "D = D, not off(D)"),
        ("", 'D = ("1990-01-01"; "1980-01-01")'),
        ('day("1990-01-01"). day(D) :- people(_,D,_,3).', "day(D)"),
    ],
)
def test_a_date_passes_through_helpers_and_pools(catalog, helper, test):
    assert answers(catalog, f"{helper} answer(N) :- people(N,D,_,_), {test}.") == {("ann",)}


@pytest.mark.parametrize(
    ("text", "gap"), [("2024-01-05", 4), ("2024-01-01 10:00:00", datetime.timedelta(hours=10))]
)
def test_a_helpers_texts_beside_dates_are_dates_unless_they_have_a_time(text, gap):
    db = ax.Database({"d": pd.DataFrame({"at": [datetime.date(2024, 1, 1)]})})
    rules = f'h("{text}"). h(T) :- d(T). answer(A-B) :- h(A), h(B), A > B.'
    assert list(db.why(rules=rules).answers) == [(gap,)]


@pytest.fixture(scope="module")
def shifts():
    at = pd.to_datetime(["2024-01-01 10:00:00", "2024-01-01 10:00:01"]).as_unit("s")
    times = [datetime.time(9), datetime.time(10, 30)]
    return ax.Database(
        {"t": pd.DataFrame({"n": [1, 2], "at": at, "tm": times, "b": [True, False]})}
    )


@pytest.mark.parametrize("choice", ["", "{z}."])
@pytest.mark.parametrize(
    ("helper", "test", "refused"),
    [
        ("", 'S < "2024-01-01 10:00:00.4"', None),
        ('h("2024-01-01 10:00:00.4").', "h(A), S < A", None),
        ('h("10:00:00").', 'h(A), T < A, T > "8:00"', None),
        ('h("9:00","10:00").', "h(A,B), A <= T, T < B", None),
        ('h("9:00","10:00").', "h(A,B), A < B, A <= T, T < B", "9:00"),
        ("h(no). h(F) :- t(_,_,_,F).", "h(false)", "no"),
    ],
)
def test_a_text_has_one_meaning_in_both_engines(shifts, choice, helper, test, refused):
    rules = f"{helper} answer(N) :- t(N,S,T,_), {test}. {choice}"
    if refused:
        with pytest.raises(ax.UnsupportedError, match=f'"{refused}" means one thing as text'):
            shifts.why(rules=rules)
    else:
        assert list(shifts.why(rules=rules).answers) == [(1,)]


@pytest.mark.parametrize(
    "rules", ["a(X) :- 2<=X<=3. :- t(X,_,_,_), not a(X).", 'h("9:00"). :- t(_,_,T,_), h(T).']
)
def test_constraints_leave_to_clingo_the_helpers_that_sql_cannot_evaluate(shifts, rules):
    assert list(map(set, shifts.repairs(rules).deletions)) == [{("t", 0)}]


@pytest.mark.parametrize("more", ["cut(soon).", "cut(N) :- people(N,_,_,_)."])
def test_a_helper_with_other_text_is_no_date(catalog, more):
    with pytest.raises(ax.InputError, match=r'"soon" is none|cannot be matched'):
        answers(catalog, f'cut("1995-01-01"). {more} answer :- people(_,D,_,_), cut(D).')


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("answer(N) :- people(N,_,_,_).", {"ann", "bob", None}),
        ("answer(N) :- people(N,_,_,_), people(N,_,_,_).", {"ann", "bob"}),
        ("answer(N) :- people(N,_,_,_), N != ann.", {"bob"}),
        ('answer(N) :- people(N,B,_,_), B > "2001-05-01 10:00".', {"bob"}),
        ("answer(N) :- people(N,_,P,_), P > 9.5.", {"bob"}),
        ("answer(N) :- people(N,_,_,1099511627777).", {"bob"}),
        ("answer(I*I) :- people(ann,_,_,I).", {2**80}),
        ('answer(X) :- e(X,_), X >= "2.4".', {3}),
        ("answer(R) :- cell(people,R,net_pay,P), cell(people,R,name,bob), P > 1.", {1}),
        ("answer(1). answer(2.5).", {1, Decimal("2.5")}),
        ('answer("\'); DROP TABLE e; --").', {"'); DROP TABLE e; --"}),
    ],
)
def test_values_compare_as_the_tables_have_them(catalog, rules, expected):
    assert answers(catalog, rules) == {(value,) for value in expected}


def test_negation_can_be_ignored(catalog):
    assert len(answers(catalog, "answer(Y) :- e(_,Y), not e(Y,_).", negation=False)) == 4


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ("answer(X) :- peple(X).", ax.InputError, "rules:1:14: .*Did you mean `people`"),
        ("answer(X) :- e(X).", ax.InputError, "takes 2 arguments, not 1"),
        ("answer(X) :- cell(people,_,nme,X).", ax.InputError, "Did you mean `Name`"),
        ("answer(X) :- cell(people,_,Name,X).", ax.InputError, 'Write "Name"'),
        ("answer(X) :- people(X,_,_,_), X > 3.", ax.InputError, "`People.Name`"),
        ('answer(X) :- people(_,X,_,_), X > "May".', ax.InputError, "`People.Born` holds a date"),
        ("answer(X+1) :- people(X,_,_,_).", ax.InputError, "`People.Name`"),
        ("e(1,1).", ax.InputError, "holds data"),
        ("answer(X) :- answer(X).", ax.InputError, "never holds"),
        ("answer(X) :- e(X,_), not answer(X).", ax.UnsupportedError, "its own negation"),
        ("answer(N) :- N = #count{X: e(X,_)}.", ax.UnsupportedError, "rules:1:1"),
        ("answer(f(X)) :- e(X,_).", ax.UnsupportedError, "plain values"),
        ("answer(0). answer(X+1) :- answer(X).", ax.LimitError, "ever new values"),
    ],
)
def test_bad_rules_are_named(catalog, monkeypatch, rules, error, message):
    monkeypatch.setattr(evaluation, "ROUND_LIMIT", 10)
    with pytest.raises(error, match=message):
        answers(catalog, rules)
