"""Floats are read as decimals, which shows where a sum meets a bound exactly."""

import json
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from math import comb

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.document import digest
from asp_explain.verification import verify_file

pytestmark = pytest.mark.filterwarnings("error::asp_explain.errors.Disagreement")

NOTE = "Floats are read as the decimals"
WIDTHS = [4.2, 5.1, 5.9, 4.0, 4.9, 4.2, 5.1]
TENTHS = [0.2, 0.6, 0.1, 0.4, 0.4, 0.7]


def table(values):
    return ax.Database({"t": pd.DataFrame({"i": range(len(values)), "v": values})})


def shapley_in_fractions(values, game):
    numbers, n = [Fraction(str(one)) for one in values], len(values)
    return [
        sum(
            (game([*rest, own]) - game(rest)) / (n * comb(n - 1, size))
            for size in range(n)
            for rest in combinations(numbers[:row] + numbers[row + 1 :], size)
        )
        for row, own in enumerate(numbers)
    ]


def by_row(result, rows):
    scores = result.to_frame().set_index("row").shapley
    return [float(scores.get(row, 0)) for row in range(rows)]


def sign(number):
    return (number > 0) - (number < 0)


@pytest.mark.parametrize(
    ("values", "sql", "game"),
    [
        (WIDTHS, "SELECT 1 FROM t HAVING sum(v) > 9.1", lambda v: sum(v) * 10 > 91),
        (TENTHS, "SELECT 1 FROM t HAVING sum(v / 3) >= 0.3", lambda v: sum(v) * 10 >= 9),
        (TENTHS, "SELECT 1 FROM t HAVING sum(v * 1e5 / 3) >= 3e4", lambda v: sum(v) * 10 >= 9),
        (TENTHS, "SELECT 1 FROM t HAVING sum(v * 3) > 2.7", lambda v: sum(v) * 10 > 9),
        (TENTHS, "SELECT sign(sum(v - 0.3)) FROM t", lambda v: sign(sum(v) * 10 - 3 * len(v))),
        (
            TENTHS,
            "SELECT 1 FROM t HAVING max(v) - min(v) >= 0.2",
            lambda v: bool(v) and (max(v) - min(v)) * 5 >= 1,
        ),
    ],
)
def test_the_scores_are_those_of_decimals_and_say_so(values, sql, game):
    result = table(values).why(sql, scores=["shapley", "responsibility"])
    truth = shapley_in_fractions(values, game)
    assert by_row(result, len(values)) == pytest.approx(truth, abs=1e-12)
    assert NOTE in str(result.to_dict()["notes"])
    assert "every score of 1 answer, by brute force." in result.verify().checked


@pytest.mark.parametrize("fractions", [False, True])
def test_a_computed_float_is_not_above_its_own_mean(fractions):
    values = [0.7, 0.2, 0.2, 0.3]
    sql = "SELECT count(*) FROM t WHERE v * 3 > (SELECT avg(v * 3) FROM t)"
    result = table(values).why(sql, scores="shapley", fractions=fractions)
    truth = shapley_in_fractions(values, lambda v: sum(one * len(v) > sum(v) for one in v))
    assert by_row(result, len(values)) == pytest.approx(truth, abs=1e-12)


def test_a_large_bound_that_fills_its_float_keeps_its_tie():
    values = [70000, 70000, 70001, 5, 5, 5, 5]
    result = table(values).why("SELECT 1 FROM t HAVING avg(v) <> 210016 / 6", scores="shapley")
    truth = shapley_in_fractions(values, lambda v: sum(v) * 6 != 210016 * len(v))
    assert by_row(result, len(values)) == pytest.approx(truth, abs=1e-12)


def test_fractions_keep_the_ties_of_computed_floats():
    values = [0.6] * 4 + [0.4] * 3 + [0.1] * 3
    sql = "SELECT 1 FROM t HAVING avg(v * 3) < max(v * 3)"
    result = table(values).why(sql, scores="shapley", fractions=True)
    truth = shapley_in_fractions(values, lambda v: len(set(v)) > 1)
    assert by_row(result, len(values)) == pytest.approx(truth, abs=1e-12)


def test_verify_says_where_duckdbs_floats_differ():
    audit = table(WIDTHS).why("SELECT 1 FROM t HAVING sum(v) > 9.1", scores="shapley").verify()
    assert "In floats, the shapley of" in " ".join(audit.trusted)


@pytest.mark.parametrize(("key", "message"), [("value", "the value of"), ("shapley", "add up to")])
def test_verify_rejects_what_holds_in_neither_reading(tmp_path, key, message):
    pd.DataFrame({"v": TENTHS}).to_csv(tmp_path / "t.csv", index=False)
    result = ax.Database(tmp_path / "t.csv").why("SELECT ceil(sum(v)) FROM t", scores="shapley")
    document = result.to_dict()
    [answer] = document["answers"]
    (answer if key == "value" else answer["rows"][0])[key] += 0.01
    (tmp_path / "result.json").write_text(json.dumps(document | {"digest": digest(document)}))
    with pytest.raises(ax.VerificationError, match=message):
        verify_file(tmp_path / "result.json")


def test_verify_accepts_a_possible_answer_that_only_decimals_bring_in():
    result = table([0.1, 0.2, 5]).why("SELECT 1 FROM t HAVING sum(v) = 0.3", possible=True)
    assert "every score of 1 answer, by brute force." in result.verify().checked


def test_a_long_running_sum_is_noted():
    sql = "SELECT count(*) FROM (SELECT sum(v) OVER (ORDER BY i) s FROM t) WHERE s > 9.1"
    assert NOTE in str(table(WIDTHS * 30).why(sql, scores="shapley", samples=2).to_dict()["notes"])


@pytest.mark.parametrize(
    ("values", "sql"),
    [
        (WIDTHS, "SELECT sum(v) FROM t"),
        (WIDTHS, "SELECT 1 FROM t HAVING max(v) > 5.1"),
        (WIDTHS, "SELECT avg(v) FROM t HAVING count(*) > 2"),
        ([0.5, 1.25, 3], "SELECT 1 FROM t HAVING sum(v) > 1.75"),
        ([Decimal("0.1"), Decimal("0.2"), Decimal(3)], "SELECT 1 FROM t HAVING sum(v) > 0.3"),
    ],
)
def test_no_note_where_floats_cannot_differ(values, sql):
    assert NOTE not in str(table(values).why(sql, scores="shapley").to_dict()["notes"])


def test_a_missing_answer_needs_deletions_that_work_in_floats():
    sql = "SELECT 1 AS found FROM t HAVING sum(v) > 0.3 AND max(v) < 1"
    assert duckdb.sql(f"WITH t(v) AS (VALUES (0.1::DOUBLE), (0.2)) {sql}").fetchall() == [(1,)]
    assert table([0.1, 0.2, 5]).why_not(sql, 1).deletions == {("t", 2)}


@pytest.mark.parametrize("argument", ["sum(v)", "-sum(-v)"])
@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_a_sum_of_floats_is_rounded_as_a_decimal(argument):
    values = [0.15] * 5 + [0.7] * 4
    result = table(values).why(f"SELECT round({argument}, 1) FROM t", scores="shapley")
    truth = shapley_in_fractions(values, lambda v: Fraction((sum(v) * 20 + 1) // 2, 10))
    assert by_row(result, len(values)) == pytest.approx(truth, abs=1e-12)
    assert NOTE in str(result.to_dict()["notes"])


@pytest.mark.parametrize(
    ("value", "game"),
    [
        ("floor(sum(v / 3))", lambda v: sum(v) // 3),
        ("ceil(sum(-v / 3))", lambda v: -(sum(v) // 3)),
        ("round(sum(v / 6))", lambda v: (sum(v) + 3) // 6),
    ],
)
@pytest.mark.parametrize("fractions", [False, True])
def test_computed_floats_keep_their_ties_where_they_are_rounded(value, game, fractions):
    values = [0.7] * 4 + [0.4] * 3 + [0.6] * 2
    result = table(values).why(f"SELECT {value} FROM t", scores="shapley", fractions=fractions)
    assert result.methods[0] == "tracing"
    truth = shapley_in_fractions(values, game)
    assert by_row(result, len(values)) == pytest.approx(truth, abs=1e-12)


def test_fractions_of_long_floats_stay_exact_beside_a_comparison():
    values = [0.1234567890123, 7.0000000000003, 90000000.7]
    sql = "SELECT sum(v) / (sum(floor(v)) - 0.5) FROM t HAVING count(*) > 1"
    result = table(values).why(sql, scores="shapley", fractions=True)

    def game(v):
        return sum(v) / (sum(map(int, v)) - Fraction(1, 2)) * (len(v) > 1)

    truth = shapley_in_fractions(values, game)
    assert sorted(result.to_frame().shapley) == sorted(truth)


def conflicting():
    return ax.Database({"t": pd.DataFrame({"k": [1, 2, 2], "v": [0.1, 0.2, 0.5]})})


@pytest.mark.parametrize(
    ("sql", "possible"),
    [
        ("SELECT sum(v) FROM t", {(0.3,), (0.6,)}),
        ("SELECT 1 FROM t HAVING sum(v) = 0.3", {(1,)}),
    ],
)
@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_consistent_answers_are_those_of_decimals_and_say_so(sql, possible):
    result = conflicting().consistent_answers("t: key(k)", sql)
    assert (result.certain, result.possible) == (set(), possible)
    assert NOTE in str(result.to_dict()["notes"])
    assert "Floats are read" in str(result)
    assert "In floats," in " ".join(result.verify().trusted)


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_ranges_are_those_of_decimals_and_say_so():
    sql = "SELECT count(*) FROM t WHERE (SELECT sum(v) FROM t) > 0.3"
    result = conflicting().consistent_answers("t: key(k)", sql, ranges=True)
    assert result.ranges == {(): (0, 2)}
    assert NOTE in str(result.to_dict()["notes"])
    assert "In floats," in " ".join(result.verify().trusted)


def test_verify_rejects_consistent_answers_that_hold_in_neither_reading(tmp_path):
    pd.DataFrame({"k": [1, 2, 2], "v": [0.1, 0.2, 0.5]}).to_csv(tmp_path / "t.csv", index=False)
    result = ax.Database(tmp_path / "t.csv").consistent_answers("t: key(k)", "SELECT sum(v) FROM t")
    document = result.to_dict() | {"possible": [[0.3000001], [0.6]]}
    (tmp_path / "result.json").write_text(json.dumps(document | {"digest": digest(document)}))
    with pytest.raises(ax.VerificationError):
        verify_file(tmp_path / "result.json")


def test_verify_takes_a_negative_zero_for_zero():
    sql = "SELECT round(round(sum(v) + sum(-v), 2), 1) FROM t"
    result = conflicting().consistent_answers("t: key(k)", sql)
    assert result.certain == {(0,)}
    assert "one repair returns every certain answer" in str(result.verify())


def test_verify_takes_both_zeros_for_one_group():
    db = ax.Database(
        {"t": pd.DataFrame({"k": [1, 1, 2, 3], "z": [-0.0, 0.0, 0.0, -0.0], "v": range(4)})}
    )
    result = db.consistent_answers("t: key(k)", "SELECT z, sum(v) FROM t GROUP BY z", ranges=True)
    assert result.ranges == {(0,): (5, 6)}
    assert result.verify().checked
