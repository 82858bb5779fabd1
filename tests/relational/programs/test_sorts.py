"""Values that meet in a program keep their meaning, wherever they come from."""

from datetime import date

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice


def tables(**columns):
    return ax.Database({name: pd.DataFrame(held) for name, held in columns.items()})


@pytest.fixture(scope="module")
def data():
    return tables(
        web={"p": [9.5, 20.0]},
        shop={"p": [1.5, 9.5]},
        whole={"n": [3, 20]},
        word={"w": ["20", "a"]},
        day={"d": pd.to_datetime(["2024-01-01", "2024-01-02"])},
        three={"n": [3.0, 2.0**53]},
        large={"n": [2**53 + 1]},
        date={"d": [date(2024, 1, 1)]},
        e={"k": [1, 2], "b": [None, 5]},
    )


def answers(data, rules):
    return set(data.why(rules=rules).answers)


@pytest.mark.parametrize(
    ("aggregate", "value"),
    [
        ("#count{P : web(P); P : shop(P)}", 3),
        ("#count{P : web(P); P : whole(P); P : shop(P)}", 4),
        ("#sum{2,P : web(P); 2,P : shop(P)}", 6),
        ("#count{f(P) : web(P); f(P) : shop(P); f(W) : word(W)}", 5),
        ("#count{P : web(P); 20; none}", 3),
        ('#count{D : day(D); "2024-1-1"}', 2),
        ("#count{P : web(P); W : word(W); D : day(D)}", 6),
        ("#count{P,a : web(P); X+0,b : whole(X)}", 4),
    ],
)
def test_a_tuple_of_several_elements_counts_once(data, aggregate, value):
    assert answers(data, f"answer(N) :- N = {aggregate}.") == {(value,)}


def test_a_tuple_of_several_weak_constraints_costs_once(data):
    costs = ":~ x, web(P). [2,P] :~ x, shop(P). [2,P] :~ not x. [7]"
    assert answers(data, f"{{ x }}. answer :- x. {costs}") == {()}


@pytest.mark.parametrize(
    ("rules", "values"),
    [
        ("answer(M) :- M = #max{V : whole(V)}, M != #inf.", {20}),
        ("answer(V) :- whole(V), V != f(1).", {3, 20}),
        (
            "answer(V) :- V = (3;20), V != none, not skip(V). skip(3) :- not whole(_). { x }.",
            {3, 20},
        ),
        ("answer(V) :- whole(V). answer(X) :- X = f(1).", {"3", "20", "f(1)"}),
        ("answer(V) :- whole(V). :- answer(V), V = (#inf;#sup).", {3, 20}),
        ("answer(M) :- M = #min{V : web(V)}, M < #sup.", {9.5}),
        ("m(#inf). m(M) :- M = #max{V : whole(V)}. answer(M) :- m(M), M > #inf.", {20}),
        ("answer(#inf). answer(#sup). answer(N) :- N = #count{V : web(V)}.", {"#inf", "#sup", "2"}),
        ("answer(W) :- word(W). answer(f(1)).", {"20", "a", "f(1)"}),
        ('answer(1) :- word(a). answer("1") :- e(1,_). { x }.', {"1", '"1"'}),
        ('answer(f(1)). answer("f(1)").', {"f(1)", '"f(1)"'}),
        ("answer(P) :- shop(P), P < 2. answer((1,2)).", {"1.5", "(1,2)"}),
        ("answer(f(P)) :- shop(P).", {"f(1.5)", "f(9.5)"}),
        ("answer(N) :- large(N), web(P), P < N. { x }.", {2**53 + 1}),
        ("answer(D) :- date(D), day(T), D < T. { x }.", {date(2024, 1, 1)}),
        ("answer(X/2) :- whole(X), three(X).", {1.5}),
        ("answer(X/2) :- three(X), whole(X).", {1.5}),
        ("answer(X/2) :- whole(A), three(B), X = A, X = B.", {1.5}),
    ],
)
def test_numbers_stay_numbers_beside_terms_that_are_no_answers(data, rules, values):
    assert answers(data, rules) == {(value,) for value in values}


@pytest.mark.parametrize(
    ("rule", "values"),
    [
        ("answer(K) :- e(K,B); #false : e(_,B).", {1}),
        ("answer(K) :- e(K,_); e(_,B) : e(K,B).", {2}),
        ("answer(K) :- e(K,_); B > 0 : e(K,B).", {2}),
        ("answer(-B) :- e(_,B). { x }.", {-5}),
        ("answer(X) :- e(1,B), X = (B;7).", {7}),
        ("answer(X) :- e(1,B), X = (B;7). { x }.", {7}),
    ],
)
def test_a_null_fails_its_own_test_and_no_more(data, rule, values):
    assert answers(data, rule) == {(value,) for value in values}


def test_null_makes_no_group_and_a_note_says_so_where_it_matters(data, recwarn):
    rule = "answer(K) :- e(K,B), #count{1 : e(_,B)} %s."
    assert answers(data, rule % "> 0") == {(2,)}
    assert not [note for note in recwarn if note.category is Notice]
    with pytest.warns(Notice, match="does not apply where `B` is NULL"):
        assert answers(data, rule % "< 2") == {(2,)}


@pytest.mark.parametrize("choice", ["", "{ x }."])
def test_a_cell_that_holds_of_null_draws_a_note(data, choice):
    with pytest.warns(Notice, match="also where `e.b` is NULL") as notes:
        assert answers(data, f"answer(R) :- cell(e,R,k,_), cell(e,R,b,_). {choice}") == {(0,), (1,)}
    assert not any("`e.k`" in str(note.message) for note in notes)


@pytest.mark.parametrize(
    ("denial", "deleted"),
    [
        ("h(X) :- three(X). :- whole(X), h(X), X/2 > 1.", 1),
        ("p(X) :- whole(X). p(X) :- web(X). :- p(X), X*0.1 > 0.3, X < 4.", 1),
        (":- web(A), web(B), A < B, B < A.", 0),
    ],
)
def test_a_denial_keeps_its_meaning_when_it_is_simplified(data, denial, deleted):
    assert list(map(len, data.repairs(denial).deletions)) == [deleted]


@pytest.mark.parametrize(
    "rule",
    [
        "answer(K,J) :- p(K,X), p(J,X).",
        "answer(K) :- p(K,X), not p(2,X).",
        "answer(N) :- N = #count{X : p(_,X)}.",
        "{ q(g(X)) : p(_,X) }. answer :- q(X), q(Y), X != Y.",
    ],
)
def test_a_term_with_a_null_inside_is_not_tested_as_a_whole(data, rule):
    with pytest.raises(ax.UnsupportedError, match="1:7: `B` can be NULL inside"):
        answers(data, f"p(K,f(B)) :- e(K,B). {rule}")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (", B = B. answer(K,J) :- p(K,X), p(J,X).", {(2, 2)}),
        (". answer(K,J) :- p(K,f(B)), p(J,f(B)).", {(2, 2)}),
        (". answer(K) :- e(K,B), not p(_,f(B)).", {(1,)}),
        (". q(K,X) :- p(K,X). answer(K) :- q(K,_).", {(1,), (2,)}),
    ],
)
def test_a_null_inside_a_term_matches_nothing(data, rules, expected):
    assert answers(data, f"p(K,f(B)) :- e(K,B){rules}") == expected
