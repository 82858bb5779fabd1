from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.why.methods import METHODS
from asp_explain.runtime.methods import only

pytestmark = pytest.mark.filterwarnings("ignore:Where the query leaves the order")


def traced(sql, tables, **options):
    with only(METHODS, "tracing"):
        frames = {name: pd.DataFrame(columns) for name, columns in tables.items()}
        return ax.Database(frames).why(sql, **options)


def by_row(result, score="shapley"):
    return result.to_frame().sort_values("row")[score].tolist()


@pytest.mark.parametrize(
    "latest",
    [
        "SELECT v FROM o QUALIFY row_number() OVER (PARTITION BY g ORDER BY t DESC) = 1",
        "SELECT DISTINCT ON (g) v FROM o ORDER BY g, t DESC",
        "SELECT arg_max(v, t) AS v FROM o GROUP BY g",
        "SELECT v FROM (VALUES ('a', 9), ('b', 9)) now(g, t) ASOF JOIN o USING (g, t)",
    ],
)
def test_the_sum_of_each_groups_latest_value(latest):
    o = {"g": list("aab"), "t": [1, 2, 1], "v": [10, 30, 5]}
    result = traced(f"SELECT sum(v) FROM ({latest})", {"o": o}, fractions=True)
    assert by_row(result) == [5, 25, 5]


def test_the_name_with_the_highest_sum():
    sql = "SELECT name FROM t GROUP BY name ORDER BY sum(v) DESC LIMIT 1"
    t = {"name": list("AAB"), "v": [10, 20, 25]}
    result = traced(sql, {"t": t}, ranked=True, fractions=True)
    assert by_row(result) == [F(2, 3), F(2, 3), F(-1, 3)]
    assert by_row(result, "responsibility") == [1, 1, 0]


def test_the_largest_step():
    sql = "SELECT max(step) FROM (SELECT v - lag(v) OVER (ORDER BY v) AS step FROM t)"
    assert by_row(traced(sql, {"t": {"v": [4, 6, 11]}}, fractions=True)) == [F(3, 2), F(1, 2), 3]


def test_windows_that_no_deletion_bears_on_are_ordinary_columns():
    tables = {"t": {"k": [1, 2, 2]}, "rates": {"k": [1, 2, 3], "r": [5.0, None, 9.0]}}
    sql = """SELECT sum(r) FROM (SELECT k, mad(k) OVER (ORDER BY k) FROM t)
        JOIN (SELECT k, fill(r) OVER (ORDER BY k) AS r FROM rates) USING (k)"""
    assert by_row(traced(sql, tables, exogenous=["rates"])) == [5, 7, 7]


def test_the_latest_rows_of_many_groups_are_exact():
    """The k-th latest row counts if it arrives before the later ones, and hides the earlier."""
    groups, size = 40, 300
    values = np.random.default_rng(0).integers(0, 9, (groups, size))
    t = {
        "g": np.repeat(range(groups), size),
        "age": np.tile(range(size), groups),
        "v": values.ravel(),
    }
    sql = "SELECT sum(v) FROM (FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY age) = 1)"
    result, k = traced(sql, {"t": t}), np.arange(1, size + 1)
    hidden = values[:, 1:] / (k[1:] * (k[1:] - 1))
    lost = np.column_stack([np.cumsum(hidden[:, ::-1], axis=1)[:, ::-1], np.zeros(groups)])
    scores = result.to_frame().set_index("row").shapley.reindex(range(groups * size), fill_value=0)
    assert result.status == "exact"
    assert scores.tolist() == pytest.approx((values / k - lost).ravel().tolist(), abs=1e-9)


@pytest.mark.parametrize(
    ("sql", "certain", "possible"),
    [
        ("SELECT v FROM t QUALIFY rank() OVER (ORDER BY v DESC) = 1", set(), {(9,), (5,)}),
        ("SELECT k FROM (FROM t ORDER BY v DESC LIMIT 2)", {(1,), (2,)}, {(1,), (2,)}),
        ("SELECT k, lag(v) OVER (ORDER BY k) FROM t", {(1, None)}, {(1, None), (2, 1), (2, 9)}),
        (
            "SELECT k, count(*) FROM t GROUP BY ROLLUP (k)",
            {(1, 1), (2, 1), (None, 2)},
            {(1, 1), (2, 1), (None, 2)},
        ),
    ],
)
def test_consistent_answers(sql, certain, possible):
    database = ax.Database({"t": pd.DataFrame({"k": [1, 1, 2], "v": [1, 9, 5]})})
    result = database.consistent_answers("t: k -> v", sql)
    assert (result.certain, result.possible) == (certain, possible)


def test_a_union_of_aggregates_that_cannot_meet_lists_no_values():
    sql = "SELECT 'low', sum(x) FROM t WHERE x < 9 UNION SELECT 'all', sum(x) FROM t"
    result = traced(sql, {"t": {"x": [2**k for k in range(14)]}}, answer=("all", 2**14 - 1))
    assert by_row(result) == pytest.approx([1 / 14] * 14)


@pytest.mark.parametrize(
    ("city", "answers"),
    [("b", {("a",): 1, ("b",): 2, (None,): 3}), (None, {("a", 0): 1, (None, 0): 2, (None, 1): 3})],
)
def test_a_subtotal_is_told_from_a_group_of_nulls(city, answers):
    sql = "SELECT city, sum(n) FROM t GROUP BY ROLLUP (1)"
    result = traced(sql, {"t": {"city": ["a", city], "n": [1, 2]}})
    frame = result.to_frame()
    assert {key: frame.shapley[frame.answer == key].sum() for key in result.answers} == answers
    result.verify()


REGIONS = {"c": {"id": [1, 2], "r": ["N", "S"]}, "o": {"id": [1, 2], "x": [10, 30]}}
SUBTOTALS = "SELECT r, sum(x) FROM o LEFT JOIN c USING (id) GROUP BY ROLLUP (r)"


def test_a_total_is_told_from_the_rows_that_lose_their_partners():
    assert sorted(by_row(traced(SUBTOTALS, REGIONS, answer=[None]))) == [0, 0, 10, 30]


@pytest.mark.parametrize(
    "joined",
    [
        "t a LEFT JOIN (SELECT id boss, r FROM t) b USING (boss)",
        "e a LEFT JOIN e b ON a.boss = b.id",
    ],
)
def test_a_total_is_told_from_the_rows_that_lose_their_partners_in_a_self_join(joined):
    staff = {"id": [1, 2], "boss": [1, 1], "r": ["N", "S"], "x": [10, 30]}
    sql = f"WITH e AS (FROM t) SELECT b.r, sum(a.x) FROM {joined} GROUP BY ROLLUP (b.r)"
    assert by_row(traced(sql, {"t": staff}, answer=[None])) == [10, 30]


def test_a_sum_of_lines_with_one_key_is_noted():
    with pytest.warns(UserWarning, match="The scores explain their sum"):
        traced(f"FROM ({SUBTOTALS})", REGIONS, answer=[None])


def test_that_note_needs_no_luck_in_the_spot_check(monkeypatch):
    monkeypatch.setattr("asp_explain.questions.why.methods.spot_check", lambda *_: None)
    with pytest.warns(UserWarning, match="The scores explain their sum"):
        traced(f"FROM ({SUBTOTALS})", REGIONS, answer=[None])


@pytest.mark.parametrize("ranked", [False, True])
def test_a_limit_does_not_hide_a_group_of_nulls(ranked):
    sql = "SELECT r, sum(x) FROM t GROUP BY ROLLUP (r) ORDER BY 2 DESC LIMIT 1"
    assert traced(sql, {"t": {"r": ["N", None], "x": [1, 3]}}, ranked=ranked).answers == [(None, 1)]


def test_a_row_that_is_no_cause_has_no_contingency_set():
    """With all its passes of equivalence preprocessing, clingo 5.8 finds one."""
    rows = {"k": [1, None, 2, 9, 1, None], "x": [15, 0, -5, 40, None, 0]}
    mean = "SELECT avg(s) FROM (SELECT sum(x) s FROM t GROUP BY k)"
    sql = f"SELECT k, sum(x) FROM t GROUP BY k HAVING sum(x) > ({mean})"
    assert traced(sql, {"t": rows}, answer=9).contingencies("t", 4) == []


@pytest.mark.parametrize(("rounds", "method"), [(4, "replay"), (7, "tracing")])
def test_a_recursion_that_an_aggregate_ends_is_traced_or_replayed(
    monkeypatch, recwarn, rounds, method
):
    limit = "asp_explain.relational.provenance.recursion._ROUNDS_WITH_AGGREGATE"
    monkeypatch.setattr(limit, rounds)
    step = "SELECT n + 1 FROM r WHERE n < (SELECT max(x) FROM t)"
    sql = f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL {step}) SELECT count(*) FROM r"
    result = ax.Database({"t": pd.DataFrame({"x": [3, 6]})}).why(sql, fractions=True)
    assert (result.methods[0], by_row(result)) == (method, [1, 4])
    assert any("may never end" in str(one.message) for one in recwarn) == (method == "replay")
