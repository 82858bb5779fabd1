"""Expressions over a row mean what they mean to DuckDB, wherever users give one."""

import pandas as pd
import pytest

import asp_explain as ax

TOTAL = "SELECT sum(x) FROM t"
MONTH = "to_char(d, 'YYYY-MM')"


@pytest.fixture
def database():
    days = pd.to_datetime(["2024-01-05", "2024-01-20"])
    return ax.Database({"t": pd.DataFrame({"a": ["smith", "smyth"], "x": [1, 2], "d": days})})


def test_a_call_keeps_all_its_arguments(database):
    alike = "jaro_winkler_similarity(a, 'smith', 0.95) > 0"
    scores = database.why(TOTAL, exogenous={"t": alike}).to_frame()
    assert scores[["row", "shapley"]].to_numpy().tolist() == [[1, 2]]


def test_a_function_that_would_lose_its_pattern_is_refused(database):
    january = {"t": f"{MONTH} = '2024-01'"}
    with pytest.raises(ax.UnsupportedError, match="ToChar"):
        database.why(TOTAL, players=f"t: {MONTH}")
    with pytest.raises(ax.UnsupportedError, match="ToChar"):
        database.why(TOTAL, exogenous=january)
    with pytest.raises(ax.UnsupportedError, match="ToChar"):
        database.compare(TOTAL, before=january, after={"t": "x > 1"}, by="t.a")


@pytest.mark.parametrize("expression", ["unnest([1, 2])", "regexp_split_to_table(a, 'm')"])
def test_a_row_cannot_be_in_several_segments(database, expression):
    with pytest.raises(ax.InputError, match="one value for each row"):
        database.why(TOTAL, players=f"t: {expression}")


def test_a_condition_that_changes_from_run_to_run_is_refused(database):
    with pytest.raises(ax.UnsupportedError, match="`current_query_id`, which changes"):
        database.why(TOTAL, exogenous={"t": "current_query_id() % 2 = 0"})


def test_two_conditions_for_one_table_are_refused(tmp_path):
    (tmp_path / "t.csv").write_text("x\n1\n2\n")
    with pytest.raises(ax.InputError, match="`t` has two conditions"):
        ax.Database(tmp_path / "t.csv").why("FROM t", exogenous={"t": "x = 1", "T": "x = 2"})


SHIPPED = pd.DataFrame({"x": [1, 2], "ship": [{"land": "NO"}, {"land": "SE"}], "land": "US"})


@pytest.mark.parametrize("field", ["ship.land", "t.ship.land", "main.t.ship.land"])
def test_a_field_is_not_the_column_of_the_same_name(field):
    scores = ax.Database({"t": SHIPPED}).why(TOTAL, players=f"t: {field}").to_frame()
    assert dict(zip(scores.segment, scores.shapley, strict=True)) == {("NO",): 1, ("SE",): 2}


def test_a_column_of_another_table_is_not_taken_for_the_own():
    database = ax.Database({"t": SHIPPED, "shops": pd.DataFrame({"land": ["NO"]})})
    with pytest.raises(ax.InputError, match=r"`shops\.land` is of another table"):
        database.why(TOTAL, exogenous={"t": "shops.land = 'NO'"})
    with pytest.warns(Warning, match=r"`own\.x` is read as the column `x` of `t`"):
        why = database.why(f"{TOTAL} own", exogenous={"t": "own.x = 1"})
    assert why.to_frame().row.tolist() == [1]
