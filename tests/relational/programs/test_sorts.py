"""Values that meet in a program keep their meaning, wherever they come from."""

import pandas as pd
import pytest

import asp_explain as ax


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
    ],
)
def test_numbers_stay_numbers_beside_terms_that_are_no_answers(data, rules, values):
    assert answers(data, rules) == {(value,) for value in values}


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
