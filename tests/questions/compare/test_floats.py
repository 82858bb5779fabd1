"""Values that DuckDB's floats round otherwise than exact arithmetic does."""

import duckdb
import pandas as pd
import pytest

from asp_explain.questions.compare.totals import Totals
from tests.questions.compare import oracle
from tests.questions.compare.test_examples import shares
from tests.questions.compare.test_shortcuts import SIDES, database, decimals

SINGLES = "SELECT count(x)::FLOAT / count(*) FROM t"


def words(result):
    return " ".join(str(result).split())


def rows(before, after):
    sides = [0] * len(before) + [1] * len(after)
    return pd.DataFrame({"m": sides, "g": [*range(len(before))] * 2, "x": before + after, "y": 100})


def by_definition(sql, table):
    players, values, connection = sorted(set(table.g)), {}, duckdb.connect()
    connection.from_df(table).create("stacked")
    for moved in oracle.subsets(players):
        mixture = f"WITH t AS (FROM stacked WHERE m = (g IN {(-1, -2, *moved)})::INT) {sql}"
        values[moved] = connection.execute(mixture).fetchall()[0][0] or 0
    return {(g,): value for g, value in oracle.shapley(values, players).items()}


@pytest.mark.parametrize("segments", [3, 7])
def test_a_bound_that_only_one_mixture_meets(segments):
    """In floats, 29 / 100 * 100 is less than 29."""
    table = rows([29, *[20] * (segments - 1)], [90, *[29] * (segments - 1)])
    sql = "SELECT (sum(x) / sum(y) * 100 >= 29)::INT FROM t"
    result = database(t=table).compare(sql, **SIDES)
    assert shares(result) == pytest.approx(by_definition(sql, table), abs=1e-12)


def test_a_bound_that_only_a_segments_own_rows_meet():
    sql = "SELECT (sum(x) / sum(y) * 100 >= 29)::INT FROM t"
    result = database(t=rows([29, 1], [2, 90])).compare(sql, **SIDES)
    assert result.to_frame().before.tolist() == [0, 0]


def test_many_segments_get_a_note_on_close_calls():
    sql = "SELECT (sum(x) / sum(y) * 100 >= 29)::INT FROM t"
    result = database(t=rows([1] * 13, [50] * 13)).compare(sql, **SIDES)
    assert "may fall on either side" in words(result)


def test_few_segments_have_the_values_of_single_precision():
    db = database(t={"g": "a", "x": [1, None, None]})
    [(third,)] = duckdb.sql("SELECT 1::FLOAT / 3").fetchall()
    assert shares(db.why(SINGLES, players="t.g"))["a",] == pytest.approx(third, abs=1e-12)


def test_many_segments_are_summed_in_double_precision_with_a_note():
    sql = "SELECT sum(x)::FLOAT / count(*) FROM t"
    db = database(t=rows([1] * 20 + [None] * 10, [1] * 29 + [None]))
    compared = db.compare(sql, share=1, **SIDES)
    for result in compared, db.why(sql, players="t.g"):
        assert result.methods[0] == "segment sums"
        assert "rounds arithmetic in FLOAT" in words(result)
    assert (compared.change, len(compared.reversal)) == (pytest.approx(0.3, abs=1e-12), 9)
    assert compared.verify().checked


@pytest.mark.parametrize("wrong", [1, 2])
def test_the_query_judges_every_coalition_of_few_segments(wrong, monkeypatch):
    play = Totals.play

    def with_a_fault(totals, coalitions):
        return play(totals, coalitions) + (coalitions @ [1, 2, 4] == wrong)

    monkeypatch.setattr(Totals, "play", with_a_fault)
    result = database(t=rows([1, 2, 3], [2, 4, 6])).compare("SELECT sum(x) FROM t", **SIDES)
    assert result.methods[0] != "segment sums"


def test_a_large_mean_leaves_its_digits_to_the_contributions():
    """Each segment gets a second row, and the mean is the same in every mixture."""
    table = {"m": [0] * 9 + [1] * 18, "g": [*range(9)] * 3, "x": 1_700_000_000_000}
    result = database(t=table).compare("SELECT avg(x) FROM t", **SIDES)
    assert list(shares(result).values()) == pytest.approx([0] * 9, abs=1e-9)


def test_small_segments_beside_a_large_exogenous_row_keep_their_digits():
    db = database(t={"g": range(3), "x": decimals("90000000000000.01", "0.01", "0.01")})
    sql = "SELECT sum(x) FROM t HAVING count(*) > 0"
    result = db.why(sql, players="t.g", exogenous={"t": "g = 0"})
    assert shares(result) == pytest.approx({(1,): 0.01, (2,): 0.01}, abs=1e-12)
    assert result.verify().checked


def test_a_sum_of_floats_that_meets_a_bound_in_one_mixture():
    """In floats, 0.1 + 0.2 is more than 0.3."""
    table = rows([0.1, *[0.0] * 6], [-9.0, 0.2, *[-5.0] * 5])
    sql = "SELECT (sum(x) > 0.3)::INT + count(*) FILTER (x = -9) FROM t"
    result = database(t=table).compare(sql, **SIDES)
    assert shares(result) == pytest.approx(by_definition(sql, table), abs=1e-12)


def test_a_sum_of_floats_under_a_function_is_duckdbs():
    before = [1.99, 2.09, 2.23, 1.69, 1.49, 1.19, 2.13]
    sql, table = "SELECT round_even(sum(x) * 10, 0) FROM t", rows(before, [*before[2:], 1.78, 2.18])
    result = database(t=table).compare(sql, **SIDES)
    assert shares(result) == pytest.approx(by_definition(sql, table), abs=1e-10)
    assert "follows DuckDB's floats" in str(result.to_dict()["breakdowns"][0]["notes"])
