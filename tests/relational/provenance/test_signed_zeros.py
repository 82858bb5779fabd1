"""0 / −1 is −0, which only a division or a function such as `signbit` tells from 0."""

import pytest

import asp_explain as ax
from asp_explain.questions.why.methods import METHODS
from asp_explain.relational.provenance import picks
from asp_explain.runtime.methods import only
from tests.questions.why.oracle import SCORES, assert_matches, database, run_everywhere

TABLES = {"r": [(0, -1), (0, 2), (1, -3)]}
PLAYERS = [("r", row) for row in range(3)]
RATIO = "(SELECT sum(a) / sum(b) q, count(*) n FROM r)"
RATIOS = "(SELECT sum(a) / sum(b) q FROM r GROUP BY a)"
DIVISORS = [
    *("coalesce(q, 1)", "CASE WHEN n < 2 THEN q ELSE -q END", "nullif(q, 7)", "least(q, 0)"),
    *("q + q", "q + 0", "abs(q)", "pow(q, 3)", "log(0.5, q + 1)", "cbrt(q)"),
]


def assert_is_right(sql):
    result = database(TABLES).why(sql, scores=SCORES)
    assert_matches(result, run_everywhere(TABLES, sql, PLAYERS, "duckdb"), PLAYERS)


@pytest.mark.parametrize(
    "sql",
    [
        *(f"SELECT 1 FROM {RATIO} WHERE n > 0 AND 1 / ({one}) > 0 OR n = 3" for one in DIVISORS),
        f"SELECT 1 FROM {RATIO} WHERE q::VARCHAR = '-0.0' OR n = 3",
        f"SELECT 1 FROM {RATIOS} HAVING 1 / max(q) > 0 OR count(*) = 2",
    ],
)
def test_the_sign_of_zero_is_traced(sql):
    with only(METHODS, "tracing"):
        assert_is_right(sql)


def test_a_division_by_the_largest_of_two_zeros_is_replayed():
    sql = "SELECT 1 FROM r HAVING 1 / max(a / b) > 0 OR count(*) = 3"
    assert_is_right(sql)
    with only(METHODS, "tracing"), pytest.raises(ax.UnsupportedError, match="Add 0 to the"):
        database(TABLES).why(sql)


@pytest.mark.parametrize(
    "call",
    [
        "lag(a / b) OVER (ORDER BY b)",
        "lead(a / b, 1, 5) OVER (ORDER BY b)",
        "first_value(a / b) OVER (ORDER BY b DESC ROWS 1 PRECEDING)",
        "last_value(a / b) OVER (ORDER BY b)",
        "sum(a / b) OVER (ORDER BY b DESC)",
        "avg(a / b) OVER (ORDER BY b ROWS CURRENT ROW)",
    ],
)
def test_a_long_window_keeps_the_sign_of_zero(call, monkeypatch):
    monkeypatch.setattr(picks, "FEW_CASES", 0)  # Every partition counts as long.
    with only(METHODS, "tracing"):
        assert_is_right(f"SELECT b FROM (SELECT b, {call} w FROM r) WHERE 1 / w > 0")


def test_a_division_by_the_largest_zero_in_a_long_window_is_replayed(monkeypatch):
    monkeypatch.setattr(picks, "FEW_CASES", 0)
    rows = "SELECT b, max(a / b) OVER (ORDER BY b) w FROM r"
    sql = f"SELECT b FROM ({rows}) WHERE 1 / w > 0"
    assert_is_right(sql)
    with only(METHODS, "tracing"), pytest.raises(ax.UnsupportedError, match="Add 0 to the"):
        database(TABLES).why(sql)


def test_the_second_of_two_long_picks_keeps_the_sign_of_zero(monkeypatch):
    monkeypatch.setattr(picks, "FEW_CASES", 0)
    rows = "SELECT arg_min(a, b) v, arg_max(a / b, b) w FROM r"
    with only(METHODS, "tracing"):
        assert_is_right(f"SELECT 1 FROM ({rows}) WHERE 1 / w > v")
