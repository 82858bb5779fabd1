"""DuckDB settles the ties of quotients where they are few. Otherwise exact decimals do."""

import json
from fractions import Fraction
from itertools import combinations, product
from math import comb, prod
from statistics import median

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import OutOfTime
from asp_explain.questions.document import digest
from asp_explain.verification import verify_file
from tests.relational.provenance.test_decimals import shapley_in_fractions, table

pytestmark = pytest.mark.filterwarnings(
    "error::asp_explain.errors.Disagreement", "ignore::asp_explain.errors.Notice"
)

NOTE = "Floats are read as the decimals"
STOOD_IN = "the lineage stood in for DuckDB"
PRICES = [55.0, 41.99, 8.01, 17.3, 2.25, 41.99]


def duckdbs_shapley(values, sql):
    n, connection = len(values), duckdb.connect()
    connection.execute(f"CREATE TABLE s AS SELECT unnest(range({n})) i, unnest(?) v", [values])
    game = {}
    for kept in (one for size in range(n + 1) for one in combinations(range(n), size)):
        rows = connection.execute(f"WITH t AS (FROM s WHERE i IN {[-1, *kept]}) {sql}").fetchall()
        game[frozenset(kept)] = (rows[0][-1] or 0) if rows else 0
    return [
        sum(
            (game[rest | {row}] - value) / (n * comb(n - 1, len(rest)))
            for rest, value in game.items()
            if row not in rest
        )
        for row in range(n)
    ]


def decimal_shapley(copies, game):
    """Of each different value, where `game` takes a sum and a count."""
    numbers, sizes = [Fraction(str(one)) for one in copies], list(copies.values())
    n, truth = sum(sizes), []
    for own, number in enumerate(numbers):
        others, score = [size - (k == own) for k, size in enumerate(sizes)], 0
        for counts in product(*(range(size + 1) for size in others)):
            total, count = sum(map(Fraction.__mul__, numbers, counts)), sum(counts)
            gain = game(total + number, count + 1) - (game(total, count) if count else 0)
            score += gain * Fraction(prod(map(comb, others, counts)), n * comb(n - 1, count))
        truth += [score] * sizes[own]
    return truth


def by_row(result):
    return list(result.to_frame().sort_values("row").shapley)


@pytest.mark.parametrize(
    ("values", "sql"),
    [
        ([0.7] * 3 + [1.9] * 2, "SELECT 1 FROM t HAVING sum(v / 3) >= 1.1"),
        (PRICES, "SELECT round(avg(v), 2) * 100 FROM t"),
        ([0.4, 0.7, 0.2, -0.5, 0.1], "SELECT trunc(avg(v) * 10) FROM t"),
        (PRICES, "SELECT avg(v)::DECIMAL(6, 2)::DOUBLE FROM t"),
        (PRICES, "SELECT round(-sum(v) / count(*), 2) FROM t"),
        (PRICES, "SELECT sum(m) FROM (SELECT round(avg(v), 2) m FROM t GROUP BY i // 3)"),
    ],
)
def test_few_ties_are_duckdbs(values, sql):
    result = table(values).why(sql, scores="shapley")
    assert by_row(result) == pytest.approx(duckdbs_shapley(values, sql), abs=1e-10)
    assert "replay of close calls" in result.methods
    assert not result.verify().trusted


def test_the_ties_of_many_small_groups_are_duckdbs():
    result = table(PRICES * 5).why("SELECT i // 6, round(avg(v), 2) FROM t GROUP BY 1")
    truth = duckdbs_shapley(PRICES, "SELECT round(avg(v), 2) FROM t")
    assert by_row(result) == pytest.approx(truth * 5, abs=1e-10)
    assert not result.to_dict()["unrounded"]
    [note] = result.to_dict()["notes"]
    assert "follows DuckDB's floats" in note


def test_the_ties_of_answers_that_share_rows_are_duckdbs():
    sql = "SELECT k, round(avg(v), 2) FROM t, (VALUES (3), (5)) s(k) WHERE i <= k GROUP BY k"
    scores = table(PRICES).why(sql, scores="shapley").to_frame().sort_values(["answer", "row"])
    each = (duckdbs_shapley(PRICES[:n], "SELECT round(avg(v), 2) FROM t") for n in (4, 6))
    assert list(scores.shapley) == pytest.approx([one for own in each for one in own], abs=1e-10)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_many_ties_of_a_mean_are_rounded_as_decimals(sign):
    copies = {sign * 55.0: 8, sign * 41.99: 8}
    values = [value for value, count in copies.items() for _ in range(count)]
    result = table(values).why("SELECT round(avg(v), 2) FROM t", scores="shapley")
    truth = decimal_shapley(copies, lambda s, n: sign * Fraction((abs(s) / n * 200 + 1) // 2, 100))
    assert by_row(result) == pytest.approx(truth, abs=1e-10)
    assert NOTE in str(result.to_dict()["notes"])


def test_verify_accepts_a_tie_that_duckdb_misses_in_floats_and_in_decimals():
    sql = "SELECT i // 5 FROM t GROUP BY 1 HAVING sum(v / 3) >= 1.1"
    result = table([0.7, 0.7, 0.7, 1.9, 1.9] * 3).why(sql, scores="shapley")
    truth = decimal_shapley({0.7: 3, 1.9: 2}, lambda total, _: total * 10 >= 33)
    assert by_row(result) == pytest.approx(truth * 3, abs=1e-10)
    assert STOOD_IN in str(result.verify())


def test_verify_rejects_what_fits_neither_duckdb_nor_exact_arithmetic(tmp_path):
    pd.DataFrame({"v": [55.0, 41.99] * 8}).to_csv(tmp_path / "t.csv", index=False)
    result = ax.Database(tmp_path / "t.csv").why("SELECT round(avg(v), 2) FROM t", scores="shapley")
    document = result.to_dict()
    document["answers"][0]["rows"][0]["shapley"] += 0.003
    (tmp_path / "result.json").write_text(json.dumps(document | {"digest": digest(document)}))
    with pytest.raises(ax.VerificationError, match="add up to"):
        verify_file(tmp_path / "result.json")


@pytest.mark.parametrize("copies", [1, 9])
def test_verify_accepts_rounded_means_over_a_join(copies):
    """A filter on either table may change the order in which DuckDB adds."""
    values = [0.4, -0.5, 0.1, None, 0.6, 0.4, -0.5, None] * copies
    groups = [group + 3 * copy for copy in range(copies) for group in (1, 1, 0, 2, 2, 2, 2, 1)]
    zones = pd.DataFrame(
        {"g": range(3 * copies), "w": [g - 2 * (g % 3 == 2) for g in range(3 * copies)]}
    )
    db = ax.Database({"t": pd.DataFrame({"g": groups, "v": values}), "u": zones})
    sql = "SELECT w, round(avg(v), 1) FROM u LEFT JOIN t USING (g) GROUP BY w"
    result = db.why(sql, scores="shapley", exogenous=["u"])
    assert (result.status, result.methods[0]) == ("exact", "replay" if copies == 1 else "tracing")
    assert ("follows DuckDB's floats" if copies == 1 else NOTE) in str(result.to_dict()["notes"])
    assert f"every score of {2 * copies} answers, by brute force." in result.verify().checked


@pytest.mark.parametrize("segments", [2, 17])
def test_the_value_without_a_segment_fits_the_scores_reading(segments):
    values = [0.3, 0.6, 0.3, 0.6, 0.1, 0.6] if segments == 2 else [55.0, 41.99] * 8 + [41.99]
    frame = pd.DataFrame(
        {"s": [row * segments // len(values) for row in range(len(values))], "v": values}
    )
    sql = f"SELECT round(avg(v), {1 if segments == 2 else 2}) FROM t"
    result = ax.Database({"t": frame}).why(sql, players="t.s")
    assert f"the values without each of {segments} segments." in result.verify().checked


def test_the_rounding_is_left_out_if_only_it_runs_out_of_time(monkeypatch):
    def out_of_time(*_):
        raise OutOfTime("the time ran out.")

    monkeypatch.setattr("asp_explain.questions.why.methods.settle", out_of_time)
    monkeypatch.setattr("asp_explain.questions.why.methods.score_by_replay", out_of_time)
    result = table(PRICES * 5).why("SELECT i // 6, round(avg(v), 2) FROM t GROUP BY 1")
    assert result.to_dict()["unrounded"]
    assert result.to_frame().shapley.sum() == pytest.approx(5 * sum(PRICES) / 6, abs=1e-9)


def away(number):
    return Fraction((number * 20 + 1) // 2, 10)


@pytest.mark.parametrize(
    ("value", "game"),
    [
        ("round(median(v), 1)", lambda v: away(median(v))),
        ("round((max(v) + min(v)) / 2, 1)", lambda v: away((max(v) + min(v)) / 2)),
        ("round(max(v) * 1.5, 1)", lambda v: away(max(v) * 3 / 2)),
        ("round(max(v) - avg(v), 1)", lambda v: away(max(v) - sum(v) / len(v))),
        ("round(round(sum(v / 2), 2), 1)", lambda v: away(sum(v) / 2)),
        ("TRY_CAST(sum(v) * 5 AS INTEGER)", lambda v: round(sum(v) * 5)),
    ],
)
def test_many_players_round_any_computed_float_as_a_decimal(value, game):
    values = [44.8, 43.9, 46.3, 44.6]
    sql = f"SELECT g, {value} FROM t JOIN u ON g = i // 4 GROUP BY g"
    frame = pd.DataFrame({"i": range(16), "v": values * 4})
    db = ax.Database({"t": frame, "u": pd.DataFrame({"g": range(4)})})
    result = db.why(sql, scores="shapley", exogenous=["u"])
    truth = shapley_in_fractions(values, lambda v: Fraction(game(v) if v else 0))
    assert by_row(result) == pytest.approx(truth * 4, abs=1e-10)
    assert "every score of 4 answers, by brute force." in result.verify().checked


@pytest.mark.parametrize("value", ["round_even(sum(v), 1)", "TRY_CAST(sum(v) * 50 AS INTEGER)"])
def test_a_function_of_few_floats_is_duckdbs(value):
    values, sql = [1.78, 2.18, 2.09, 2.29, 2.23, 1.49], f"SELECT {value} FROM t"
    result = table(values).why(sql, scores="shapley")
    assert by_row(result) == pytest.approx(duckdbs_shapley(values, sql), abs=1e-10)
    assert not result.verify().trusted


def test_the_scores_of_a_rounded_variance_over_a_join_add_up_to_duckdbs_value():
    rows = [(1, 6, 80), (0, 8, 39), (0, 8, 40), (1, 5, 71), (1, 6, 60), (1, 5, 77)]
    t, u = pd.DataFrame(rows, columns=["g", "k", "x"]), pd.DataFrame({"k": [5, 6, 8]})
    sql = "SELECT g, floor(var_samp(x) * 10) FROM t JOIN u USING (k) GROUP BY g"
    result = ax.Database({"t": t, "u": u}).why(sql, scores="shapley", exogenous=["u"])
    assert result.to_frame().shapley.sum() == pytest.approx(
        sum(dict(duckdb.sql(sql).fetchall()).values())
    )


def test_ties_that_one_plan_of_a_join_confirmed_are_noted():
    t = pd.DataFrame({"k": [1, 2, 1], "x": [833, 873, 855]})
    db = ax.Database({"t": t, "u": pd.DataFrame({"k": [1, 2]})})
    result = db.why("SELECT round(var_pop(x) / 2) FROM t JOIN u USING (k)", exogenous=["u"])
    assert result.methods[0] == "tracing"
    assert "follows DuckDB's floats" in str(result.to_dict()["notes"])


def test_verify_checks_a_possible_answer_that_only_exact_arithmetic_brings_in(tmp_path):
    values = [7.64, 1.53, 1.52, 4.74, 12.68, 1.03, 3.1, 5.54, 4.49, 2.33, 2.66, 1.06, 4.49]
    pd.DataFrame({"v": values}).to_csv(tmp_path / "t.csv", index=False)
    sql = "SELECT 'a' FROM t GROUP BY 1 HAVING ceil(round(sum(-v) / 10, 2) * 100) = -251"
    result = ax.Database(tmp_path / "t.csv").why(sql, possible=True, scores="shapley")
    assert STOOD_IN in str(result.verify())
    document = result.to_dict()
    document["answers"][0]["returned_without"] = [["t", 0]]
    (tmp_path / "result.json").write_text(json.dumps(document | {"digest": digest(document)}))
    with pytest.raises(ax.VerificationError, match="do not bring in"):
        verify_file(tmp_path / "result.json")
