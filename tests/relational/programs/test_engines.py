"""A rule means the same whether DuckDB or clingo grounds it, or else it is refused."""

from random import Random

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from tests.questions.repairs.oracle import seeds_from

CHOICE = "{ idle }. "  # It sends the rules to clingo.


def database(folder, script):
    with duckdb.connect(folder / "d.duckdb") as file:
        file.execute(script)
    return ax.Database(folder / "d.duckdb")


def texts(folder, collation, *values):
    rows = ", ".join(map(str, enumerate(values)))
    script = f"CREATE TABLE t (i int, v text COLLATE {collation}); INSERT INTO t VALUES {rows}"
    return database(folder, script)


def answers(data, rules):
    return set(data.why(rules=rules).to_frame().answer)


def test_a_helper_keeps_the_collation_of_its_column(tmp_path):
    data = texts(tmp_path, "NOCASE", "a", "A", "b")
    helper = "h(I,V) :- t(I,V). "
    assert answers(data, f"{helper} answer(I) :- h(I,V), h(J,V), I < J.") == {(0,)}
    lone = f"{helper} twin(I) :- h(I,V), h(J,V), I != J. :- t(I,_), not twin(I)."
    assert data.repairs(lone).deletions == [{("t", 2)}]


@pytest.mark.parametrize(
    ("collation", "values", "rule"),
    [
        ("NOCASE", "aA", "answer(I) :- t(I,V), t(J,V), I < J."),
        ("NOCASE", "ab", 'answer(I) :- t(I,"A").'),
        ("NOCASE", "aB", "answer(I) :- t(I,V), t(_,W), V < W."),
        ("NOACCENT", "eé", "answer(I) :- t(I,V), t(J,V), I < J."),
    ],
)
def test_clingo_refuses_text_whose_collation_matters(tmp_path, collation, values, rule):
    data = texts(tmp_path, collation, *values)
    assert answers(data, rule) == {(0,)}
    with pytest.raises(ax.UnsupportedError, match="collation"):
        answers(data, CHOICE + rule)


def test_clingo_takes_text_whose_collation_does_not_matter(tmp_path):
    data = texts(tmp_path, "NOCASE", "a", "B", "a")
    assert answers(data, f"{CHOICE} answer(V) :- t(I,V), t(J,V), I < J.") == {("a",)}


@pytest.mark.parametrize("test", ["X/2 > 1", "Y = X+0, Y/2 > 1", "K*3/2.0 > 1", "X**(-K)*3 > 0"])
def test_clingo_does_not_drop_the_fraction_of_a_quotient(test):
    data = ax.Database({"t": pd.DataFrame({"k": [1], "x": [3.0]})})
    rule = f"answer(K) :- t(K,X), {test}."
    assert answers(data, rule) == {(1,)}
    with pytest.raises(ax.UnsupportedError, match="division drops"):
        answers(data, CHOICE + rule)
    assert answers(data, f"{CHOICE} answer(K) :- t(K,X), X*2 > K/2.") == {(1,)}


def test_clingo_does_not_merge_large_numbers_that_meet_a_float():
    data = ax.Database({"t": pd.DataFrame({"n": [2**53, 2**53 + 1], "x": [0.5, 0.5]})})
    rule = "answer :- t(N,X), t(M,_), N < M, X < N."
    assert answers(data, rule) == {()}
    with pytest.raises(ax.UnsupportedError, match="cannot tell all its values apart"):
        answers(data, CHOICE + rule)


@pytest.mark.parametrize(
    ("count", "expected"), [("{ t(_,_) }", 3), ("{ t(1,_) }", 2), ("{ not t(K,_) : K = 1..3 }", 1)]
)
def test_plain_braces_count_rows_with_anonymous_columns(count, expected):
    data = ax.Database({"t": pd.DataFrame({"k": [1, 1, 2], "v": ["a", "b", None]})})
    assert answers(data, f"answer(N) :- N = {count}.") == {(expected,)}


def test_the_minimum_of_no_rows_is_null():
    data = ax.Database({"t": pd.DataFrame({"k": [1, 2]})})
    rule = "answer(M) :- M = #min{ K : t(K) }."
    assert answers(data, rule) == {(1,)}
    assert data.consistent_answers(":- t(_).", rules=rule).certain == {(None,)}


@pytest.mark.parametrize(
    "rules",
    ["-h(X) :- s(X). g(X) :- r(X). h(X) :- g(X).", "-r(X) :- s(X)."],
)
def test_no_atom_holds_beside_its_classical_negation(rules):
    data = ax.Database({"r": pd.DataFrame({"a": [1, 2]}), "s": pd.DataFrame({"a": [1.0, 3.5]})})
    assert data.violations(rules).violated
    assert sorted(map(sorted, data.repairs(rules, limit=None).deletions)) == [
        [("r", 0)],
        [("s", 0)],
    ]
    assert not data.violations("-r(X) :- s(X), not r(X).").violated


VALUES = {
    "text COLLATE NOCASE": ["a", "A", "b", "B"],
    "text COLLATE NOACCENT": ["e", "é", "f"],
    "double": ["0", "-0.0", "0.1", "3", "inf"],
    "decimal(38, 20)": ["0.1", "0.10000000000000000001", "3"],
    "hugeint": [str(2**100), str(2**100 + 1), "-3"],
    "interval": ["1 month", "30 days", "1 day", "24 hours"],
    "timestamp_ns": ["2024-01-01", "2024-01-01 00:00:00.000000001"],
}


@pytest.mark.parametrize("seed", seeds_from(1300, len(VALUES)))
def test_values_of_any_type_compare_as_in_duckdb(tmp_path, seed):
    random, (kind, values) = Random(seed), list(VALUES.items())[seed % len(VALUES)]
    spelt = ["NULL", *(f"'{value}'" for value in values)]
    rows = ", ".join(f"({row}, {random.choice(spelt)})" for row in range(4))
    script = f"CREATE TABLE t (i int, v {kind}); INSERT INTO t VALUES {rows};"
    test = random.choice(["=", "!=", "<"])
    with duckdb.connect() as judge:
        select = f"SELECT a.i, b.i FROM t a, t b WHERE a.v {test} b.v"
        expected = set(judge.execute(script + select).fetchall())
    data = database(tmp_path, script)
    rules = f"h(I,V) :- t(I,V). answer(I,J) :- h(I,V), h(J,W), V {test} W."
    assert answers(data, rules) == expected
    try:
        assert answers(data, CHOICE + rules) == expected
    except ax.UnsupportedError as refusal:
        assert "COLLATE" in kind and "collation" in str(refusal)


def test_clingo_does_not_compare_a_float_as_a_double(tmp_path):
    script = "CREATE TABLE m AS SELECT 0.1::FLOAT x, 0.5::DOUBLE y, 0.1 z"
    data = database(tmp_path, script)
    for test in ("X > 0.1", "X > Z"):
        assert not data.violations(f":- m(X,Y,Z), X < Y, {test}.").violated
        assert not data.violations(f":- #count{{X : m(X,_,Z), {test}}} > 0.").violated
        with pytest.raises(ax.UnsupportedError, match="compare differently as FLOAT"):
            data.violations(f":- #count{{X : m(X,Y,Z), X < Y, {test}}} > 0.")
    assert data.violations(":- #count{X : m(X,Y,_), X < Y, X > 0.05} > 0.").violated


@pytest.mark.parametrize(
    ("first", "second", "test"),
    [
        ("3", "0.5::DOUBLE", "X/2 > 1"),
        ("3", "0.0", "X**(-1) > 0, X > 1"),
        ("0.1", "0::DOUBLE", "X*3 > 0.3"),
        ("0.1::FLOAT", "0::DOUBLE", "X > 0.1"),
        ("'A'", "'b' COLLATE NOCASE", "X = a"),
    ],
)
def test_a_helper_has_one_type_in_a_query_and_in_a_denial(tmp_path, first, second, test):
    data = database(
        tmp_path, f"CREATE TABLE r AS SELECT {first}; CREATE TABLE s AS SELECT {second}"
    )
    helper = "p(X) :- r(X). p(X) :- s(X)."
    assert answers(data, f"{helper} answer :- p(X), {test}.") == {()}
    assert data.repairs(f"{helper} :- p(X), {test}.").deletions == [{("r", 0)}]


def test_cells_are_repaired_through_a_cast_that_changes_nothing():
    data = ax.Database({"r": pd.DataFrame({"x": [3]}), "s": pd.DataFrame({"x": [0.5]})})
    found = data.repairs("p(X) :- r(X). p(X) :- s(X). :- p(X), X*2 > 5.", cells=True)
    assert list(map(len, found.deletions)) == [1]


@pytest.mark.parametrize("test", ["not O > 0", "not O = 5", "not 0 < O < 9", "not O+1 > 1"])
def test_a_negated_comparison_fails_on_null(tmp_path, test):
    data = database(tmp_path, "CREATE TABLE t AS FROM (VALUES (5), (NULL), (-1)) v(ozone)")
    for engine in ("", ", #count{X : t(X)} >= 0"):
        assert answers(data, f"answer(R) :- cell(t,R,ozone,O), {test}{engine}.") == {(2,)}
    assert data.violations(f":- cell(t,R,ozone,O), {test}.").rows == [{("t", 2)}]
    nulls = ":- cell(t,R,ozone,O), not cell(t,R,ozone,_)."
    assert data.violations(nulls).rows == [{("t", 1)}]


@pytest.mark.parametrize(
    ("kind", "wrong", "remedy"),
    [
        ("DATE", "S+30 > E", "E-S < 30"),
        ("TIMESTAMP", "S+30 > E", 'E-S < "30 days"'),
        ("TIMESTAMP", "E-S < 30", 'E-S < "30 days"'),
    ],
)
def test_the_remedy_for_arithmetic_on_dates_works(tmp_path, kind, wrong, remedy):
    rows = "('2024-01-01', '2024-01-30'), ('2024-01-01', '2024-01-31')"
    data = database(tmp_path, f"CREATE TABLE p (s {kind}, e {kind}); INSERT INTO p VALUES {rows}")
    with pytest.raises(ax.InputError, match=f"`{remedy}`"):
        data.violations(f":- p(S,E), {wrong}.")
    assert data.violations(f":- p(S,E), {remedy}.").rows == [{("p", 0)}]
