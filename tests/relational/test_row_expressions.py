"""Expressions over a row mean what they mean to the engine, wherever users give one."""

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


def shares(result):
    scores = result.to_frame()
    return dict(zip(scores.segment, scores.shapley, strict=True))


NUMBERS = {"t": pd.DataFrame({"x": [2, 3, 4], "name": ["Ada", "ada", "Bo"]})}


@pytest.mark.parametrize("dialect", ["postgres", "sqlite"])
def test_an_expression_is_in_the_dialect_of_the_query(dialect):
    database = ax.Database(NUMBERS, dialect=dialect)
    why = database.why(TOTAL, players="t: x / 2")
    assert shares(why) == {(1,): 5, (2,): 4}
    why.verify()
    assert database.why(TOTAL, exogenous={"t": "x / 2 = 1"}).to_frame().row.tolist() == [2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("dialect", "half"), [("mysql", "x DIV 2"), ("bigquery", "div(t.x, 2)")])
def test_a_dialect_may_quote_names_otherwise(dialect, half):
    why = ax.Database(NUMBERS, dialect=dialect).why(TOTAL, players=f"t: {half}")
    assert shares(why) == {(1,): 5, (2,): 4}


def test_an_alias_does_not_change_the_dialect():
    with pytest.warns(Warning, match=r"`own\.x` is read as the column `x` of `t`"):
        why = ax.Database(NUMBERS, dialect="postgres").why(TOTAL, players="t: own.x / 2")
    assert shares(why) == {(1,): 5, (2,): 4}


@pytest.mark.filterwarnings("ignore:.*order of its own")
def test_an_ordered_category_is_not_compared_by_the_alphabet():
    sizes = pd.Categorical(["small", "large"], ["small", "large"], ordered=True)
    database = ax.Database({"t": pd.DataFrame({"size": sizes, "x": [1, 2]})})
    with pytest.raises(ax.UnsupportedError, match="has an order of its own"):
        database.why(TOTAL, exogenous={"t": "size > 'small'"})
    with pytest.raises(ax.UnsupportedError, match="has an order of its own"):
        database.repairs("t: check(size > 'small')")
    assert shares(database.why(TOTAL, players="t: size = 'small'")) == {(True,): 1, (False,): 2}


def test_the_periods_are_in_the_dialect_of_the_query():
    database = ax.Database(NUMBERS, dialect="sqlite")
    change = database.compare(TOTAL, before={"t": "name LIKE 'a%'"}, after={"t": "x = 4"}, by="t.x")
    assert (change.before, change.after) == (5, 4)


def test_an_expression_that_the_dialect_lacks_is_read_as_duckdbs():
    with pytest.warns(Warning, match="`x // 2` is read as DuckDB's SQL, not as postgres"):
        why = ax.Database(NUMBERS, dialect="postgres").why(TOTAL, players="t: x // 2")
    assert shares(why) == {(1,): 5, (2,): 4}


@pytest.mark.parametrize("number", [3, "2023", "2024-01", "(2) OR (3)"])
def test_a_number_is_no_condition(database, number):
    with pytest.raises(ax.InputError, match="is a number, and no condition"):
        database.why(TOTAL, exogenous={"t": number})
    with pytest.raises(ax.InputError, match="is a number, and no condition"):
        database.compare(TOTAL, before={"t": number}, after={"t": "x = 1"}, by="t.a")


def test_0_and_1_are_conditions(database):
    assert len(database.why(TOTAL, exogenous={"t": 0}).to_frame()) == 2
    assert database.why(TOTAL, exogenous={"t": 1}).to_frame().empty


@pytest.mark.parametrize("items", ["list_transform([1], x -> t.x)", "[t.x FOR x IN [1]]"])
def test_a_variable_does_not_capture_a_column(database, items):
    with pytest.raises(ax.InputError, match="both a column and a variable"):
        database.why(TOTAL, players=f"t: list_sum({items})")


def test_two_probabilities_for_one_table_are_refused(database):
    with pytest.raises(ax.InputError, match="named twice"):
        database.why(TOTAL, scores=["causal_effect"], probability={"t": "x / 2", "T": "x / 4"})


@pytest.mark.parametrize("name", ["__segment", "__id", "__key0", "__position"])
def test_a_column_may_start_with_underscores(name):
    database = ax.Database({"t": pd.DataFrame({name: [7, 7, 8], "x": [1, 2, 4]})})
    assert shares(database.why(f"{TOTAL} WHERE {name} > 0", players=name)) == {(7,): 3, (8,): 4}
    change = database.compare(TOTAL, before={"t": "x < 2"}, after={"t": "x > 1"}, by=name)
    assert shares(change) == {(7,): 1, (8,): 4}
