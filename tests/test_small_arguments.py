"""Values beside the query or the model that could be read as something else."""

import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.cli.app import pairs
from asp_explain.errors import Notice


@pytest.fixture(scope="module")
def database():
    return ax.Database({"t": pd.DataFrame({"n": [1000], "day": [date(2024, 1, 5)]})})


def test_a_year_of_two_digits_is_not_in_the_first_century(tmp_path):
    (path := tmp_path / "t.csv").write_text("day,n\n13/02/24,1\n")
    result = ax.Database(path, date_format="%d/%m/%Y").why("SELECT day FROM t")
    assert result.answers == [(date(2024, 2, 13),)]


@pytest.mark.parametrize("answer", [{"day": "05/01/2024"}, {"n": "1,000"}])
def test_text_that_spells_no_value_is_not_called_missing(database, answer):
    with pytest.raises(ax.InputError, match="Write it like"):
        database.why_not("SELECT n, day FROM t", answer)


def test_spaces_around_the_sign_belong_to_neither_side():
    assert pairs(["city = Oslo", "name= Bo"], "--answer") == {"city": "Oslo", "name": " Bo"}


def test_an_aggregate_is_not_found_without_its_signs(database):
    with pytest.raises(ax.InputError, match="no aggregate column"):
        database.why("SELECT sum(n) FROM t", column="sum(-n)")


def test_no_condition_of_a_period_is_dropped(database):
    with pytest.raises(ax.InputError, match="named twice"):
        database.compare(
            "SELECT sum(n) FROM t", before={"t": "n>1", "T": "n>2"}, after={"t": "n>3"}
        )


def test_features_that_swap_the_names_of_a_file_get_a_note(tmp_path):
    ax.Circuit.from_formula("a & ~b").save(path := tmp_path / "f.nnf")
    assert ax.Circuit.load(path, features=["a", "c", "d"]).count() == 2
    with pytest.warns(Notice, match="keep the file's order"):
        swapped = ax.Circuit.load(path, features=["b", "a"])
    assert swapped.predict({"a": 0, "b": 1}).tolist() == [1]


@pytest.mark.parametrize("fetch", ["fetchone", "fetchall"])
def test_a_row_from_a_database_driver_is_matched_by_its_names(fetch):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        entities = getattr(connection.execute("SELECT 0 AS b, 1 AS a"), fetch)()
    assert ax.Circuit.from_formula("a & ~b").predict(entities).tolist() == [1]


def test_a_float_category_may_be_spelt_as_json_spells_it():
    data = pd.DataFrame({"c": pd.Categorical([1.0, 2.5])})
    explainer = ax.Explainer(lambda X: X.c.astype(float), data, distribution={"c": {"1.0": 1}})
    assert explainer.shap(data[1:]).values.tolist() == [[1.5]]


@pytest.mark.parametrize("marker", ["-999", "-999.0"])
def test_a_number_that_marks_null_has_several_spellings(tmp_path, marker):
    (tmp_path / "t.csv").write_text("x,y,code\n1.5,1,a\n-999.0,-999,-999.00\n")
    database = ax.Database(tmp_path / "t.csv", null=marker)
    why = database.why("SELECT count(x) + count(y) + 10 * count(code) FROM t")
    assert dict(zip(why.to_frame().row, why.to_frame().shapley, strict=True)) == {0: 12, 1: 10}


def test_a_null_marker_for_frames_gets_a_note():
    with pytest.warns(Warning, match="`null` has no effect"):
        ax.Database({"t": pd.DataFrame({"x": [-999]})}, null="-999")


def test_a_date_format_does_not_swap_a_workbooks_own_dates(tmp_path):
    pd.DataFrame({"d": pd.to_datetime(["2024-01-02"])}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(ax.InputError, match="A2 holds a date"):
        ax.Database({"t": tmp_path / "t.xlsx"}, date_format="%Y-%d-%m").why("FROM t")


def test_two_distributions_for_one_feature_are_refused():
    data, twice = pd.DataFrame({"c": [0, 1]}), {"c": {0: 1}, "C": {1: 1}}
    with pytest.raises(ax.InputError, match="named twice"):
        ax.Explainer(lambda X: X.c.astype(float), data, distribution=twice).shap(data)


def test_an_array_names_a_list_in_an_answer():
    database = ax.Database({"t": pd.DataFrame({"x": [1, 2]})})
    why = database.why("SELECT [x, x] AS k FROM t", answer={"k": np.array([2, 2])})
    assert why.to_frame().row.tolist() == [1]
    with pytest.raises(ax.InputError, match="no aggregate column is called `1`"):
        database.why("SELECT sum(x) FROM t", column=1)


@pytest.mark.parametrize(("key", "row"), [(np.inf, 0), (None, 1), (-np.inf, 2)])
def test_an_infinite_answer_is_not_recorded_as_null(key, row):
    database = ax.Database({"t": pd.DataFrame({"k": [np.inf, None, -np.inf], "x": [1, 2, 4]})})
    why = database.why("SELECT k, sum(x) FROM t GROUP BY k", answer={"k": key})
    assert why.to_frame().row.tolist() == [row]
    why.verify()
