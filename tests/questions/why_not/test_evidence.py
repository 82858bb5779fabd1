import json
import pickle
from datetime import date, datetime, timedelta

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.why_not.methods import METHODS
from asp_explain.runtime.methods import only

pytestmark = pytest.mark.filterwarnings("ignore:Where the query leaves the order")

SHOP = ax.Database(
    {
        "orders": pd.DataFrame(
            {
                "id": [1, 2, 3, 4],
                "buyer": ["Ann", "Ann", "Ben", "Cat"],
                "day": pd.to_datetime(["2024-01-01", "2024-01-04", "2024-01-02", "2024-01-03"]),
                "total": [10, 20, 25, 7],
            }
        ),
        "items": pd.DataFrame({"id": [1, 1, 1, 2, 3, 3, 4], "price": [2, 3, 5, 20, 5, 20, 7]}),
        "phones": pd.DataFrame({"buyer": ["Ann", "Ann", "Ben"], "phone": ["1", "2", "3"]}),
    }
)
TOTALS = "SELECT buyer, sum(total) AS spent FROM orders GROUP BY buyer"


def only_line(result):
    [line] = result.to_dict()["stops"]
    return line


@pytest.mark.parametrize(
    "sql",
    [
        f"{TOTALS} ORDER BY spent DESC LIMIT 2",
        f"FROM ({TOTALS} ORDER BY spent DESC LIMIT 2)",
        f"{TOTALS} QUALIFY rank() OVER (ORDER BY sum(total) DESC) < 3",
        f"WITH r AS (SELECT *, dense_rank() OVER (ORDER BY spent DESC) n FROM ({TOTALS})) SELECT buyer FROM r WHERE n <= 2",
    ],
)
def test_a_row_that_a_ranking_cuts(sql):
    result = SHOP.why_not(sql, {"buyer": "Cat"})
    line = only_line(result)
    assert [line[key] for key in ("rank", "value", "cutoff", "gap")] == [3, 7, 25, 18]
    assert "the cut-off, at rank 2, has 25, a gap of 18." in " ".join(str(result).split())
    result.verify()


def test_a_row_that_an_offset_skips():
    line = only_line(SHOP.why_not(f"{TOTALS} ORDER BY spent DESC LIMIT 1 OFFSET 1", "Ann"))
    assert (line["rank"], line["cutoff"], line["gap"]) == (1, 25, 5)


@pytest.mark.parametrize(
    ("rest", "value", "cutoff"),
    [
        ("HAVING NOT sum(x) <= 2000", 1499, 2000),
        ("HAVING sum(x) BETWEEN 2000 AND 3000", 1499, 2000),
        ("HAVING sum(x) BETWEEN -9 AND -5", 0, -5),
        ("HAVING sum(x) NOT BETWEEN -5 AND 2000", 0, -5),
        ("HAVING x BETWEEN count(*) - 9 AND count(*) - 6", 0, -5),
        ("HAVING max(DATE '2020-01-01' + x::INT) > '2030-01-01'", "2024-02-08", "2030-01-01"),
        ("ORDER BY x LIMIT 1 OFFSET 1500", 1499, 2500),
    ],
)
def test_of_many_rows_the_nearest_to_passing_is_described(rest, value, cutoff):
    rows = pd.DataFrame({"g": ["a"] * 1500 + ["b"], "x": [*range(1500), 2500]})
    sql = f"SELECT g, x FROM t GROUP BY g, x {rest}"
    with only(METHODS, "outer joins"):
        line = only_line(ax.Database({"t": rows}).why_not(sql, {"g": "a"}))
    assert (line["value"], line["cutoff"]) == (value, cutoff)


@pytest.mark.parametrize("answer", [("Ann", 20), {"spent": 20}])
def test_an_answer_may_give_the_value_of_an_aggregate(answer):
    result = SHOP.why_not(TOTALS, answer)
    assert result.deletions == {("orders", 0)}
    result.verify()


@pytest.mark.parametrize(
    ("shown", "value"),
    [
        ("total = 7", 1),
        ("(total = 7)::INT", True),
        ("(total / 3)::FLOAT", 2.3333332538604736),
        ("""[{'a': if(total = 7, 'x "y"', '')}, NULL]""", [{"a": 'x "y"'}, None]),
        ("map([total], [day])", {7: pd.Timestamp("2024-01-03")}),
        ("to_months(id::INT) - INTERVAL 1 HOUR", timedelta(days=120, hours=-1)),
        ("to_months(-id::INT) + INTERVAL 1 HOUR", "-120 days, 1:00:00"),
        ("if(id = 4, 'infinity'::DATE, day::DATE)", date.max),
        ("if(id = 4, '-infinity'::TIMESTAMP, day::TIMESTAMP)", datetime.min),
    ],
)
def test_a_value_is_found_as_python_has_it(shown, value):
    result = SHOP.why_not(f"SELECT {shown} AS v FROM orders WHERE total > 8", {"v": value})
    assert only_line(result)["rows"] == [3]


def test_a_name_means_the_selected_column_before_a_hidden_key():
    sql = "SELECT count(*) AS id FROM items WHERE id < 3 GROUP BY items.id"
    assert len(SHOP.why_not(sql, {"id": 2}).deletions) == 1


def test_a_comparison_with_all_rows_shows_the_users_own_value():
    result = SHOP.why_not(f"{TOTALS} HAVING spent > ALL (SELECT price FROM items)", "Cat")
    assert "Its spent is 7." in " ".join(str(result).split())


def test_deletions_for_an_answer_that_several_rows_may_give():
    sql = "SELECT buyer, id FROM orders WHERE id NOT IN (SELECT id FROM items)"
    assert SHOP.why_not(sql, {"buyer": "Ann"}).deletions == {("items", 3)}


def test_a_value_that_two_tables_make_together():
    sql = "SELECT buyer, total + price AS v FROM orders JOIN items USING (id)"
    assert only_line(SHOP.why_not(sql, ("Ann", 1)))["condition"] == "buyer = 'Ann' AND v = 1"


@pytest.mark.parametrize(
    ("rows", "dropped"),
    [
        ("phones FULL JOIN (FROM orders WHERE total > 8) USING (buyer)", [3]),
        ("phones LEFT JOIN (FROM orders WHERE total > 8) USING (buyer)", [3]),
        ("(SELECT unnest([id, 0]) FROM orders WHERE total > 8)", [3]),
        ("(SELECT id FROM items EXCEPT ALL SELECT id FROM orders)", [3, 6]),
    ],
)
def test_what_is_dropped_inside_a_source(rows, dropped):
    assert only_line(SHOP.why_not(f"FROM {rows}"))["rows"] == dropped


def test_a_row_that_loses_a_tie():
    sql = "SELECT id FROM (FROM items ORDER BY price DESC LIMIT 1)"
    result = SHOP.why_not(sql, 3)
    assert only_line(result)["gap"] == 0
    assert result.deletions == {("items", 3)}


def test_a_tie_at_the_outermost_limit_has_no_gap_whoever_wins_it():
    sql = "SELECT id FROM items ORDER BY price DESC LIMIT 1"
    [(kept,)] = SHOP.why(sql).answers
    line = only_line(SHOP.why_not(sql, 5 - kept))
    assert (line["rank"], line["value"], line["gap"]) == (2, 20, 0)


def test_the_value_that_fails_a_having():
    result = SHOP.why_not(f"{TOTALS} HAVING 12 <= spent", "Cat")
    assert result.to_frame().loc[0, ["value", "cutoff", "gap"]].tolist() == [7, 12, 5]
    assert "Its spent is 7 against 12, a gap of 5." in " ".join(str(result).split())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT DISTINCT ON (buyer) id FROM orders ORDER BY buyer, day DESC",
        "SELECT id FROM orders QUALIFY row_number() OVER (PARTITION BY buyer ORDER BY day DESC) = 1",
    ],
)
def test_the_row_that_won_a_deduplication(sql):
    result = SHOP.why_not(sql, 1)
    line = only_line(result)
    assert (line["table"], line["rows"], line["winner"]) == ("orders", [0], ["orders", 1])
    assert line["gap"] == "3 days, 0:00:00"
    assert result.deletions == {("orders", 1)}
    assert "the row that won, orders id=2" in " ".join(str(result).split())
    assert pickle.loads(pickle.dumps(result)).to_dict() == json.loads(json.dumps(result.to_dict()))


@pytest.mark.parametrize(
    ("sql", "condition"),
    [
        ("SELECT buyer FROM orders WHERE total > 8 QUALIFY count(*) OVER () > 0", "total > 8"),
        ("SELECT buyer, count(*) FROM orders WHERE total > 8 GROUP BY ROLLUP (buyer)", "total > 8"),
        ("SELECT buyer, unnest([id, 0]) FROM orders WHERE total > 8", "total > 8"),
        ("PIVOT (FROM orders WHERE total > 8) ON id USING sum(total) GROUP BY buyer", "total > 8"),
        (
            "SELECT buyer FROM orders ASOF JOIN items ON total < price - 13",
            "JOIN items ON total < price - 13",
        ),
    ],
)
def test_rows_are_followed_below_the_new_operators(sql, condition):
    assert only_line(SHOP.why_not(sql, {"buyer": "Cat"}))["condition"] == condition


SPREAD = "orders, unnest([total, total + 1]) t(x)"
DEAREST = "orders o, LATERAL (FROM items WHERE id = o.id ORDER BY price DESC LIMIT 1)"


@pytest.mark.parametrize(
    ("sql", "answer", "stop"),
    [
        (f"SELECT x FROM {SPREAD} WHERE x > 15", None, ("x > 15", "orders", [0, 3])),
        (f"SELECT x FROM {SPREAD} WHERE id > 1", 11, ("id > 1", "orders", [0])),
        (f"SELECT x FROM {SPREAD}", 99, ("x = 99", "subquery", [])),
        (
            f"SELECT phone FROM {SPREAD}, phones WHERE x = phone::INT + 9 AND id > 1",
            "2",
            ("id > 1", "orders", [0]),
        ),
        (f"SELECT price FROM {DEAREST}", 3, ("LIMIT", "items", [1])),
        (
            "SELECT buyer FROM orders LEFT JOIN phones USING (buyer) JOIN items ON price = phone::INT",
            "Cat",
            ("JOIN items ON price = CAST(phone AS INT)", "orders", [3]),
        ),
    ],
)
def test_rows_are_followed_through_lateral_and_outer_joins(sql, answer, stop):
    lines = SHOP.why_not(sql, answer).to_dict()["stops"]
    [line] = [one for one in lines if one["rows"] or one["kind"] == "value"]
    assert (line["condition"], line["table"], line["rows"]) == stop


def test_the_order_of_distinct_rows_is_named_as_in_the_query():
    sql = "SELECT DISTINCT id FROM items ORDER BY id LIMIT 1"
    assert "Its rank is 2, with id 2;" in str(SHOP.why_not(sql, 2))


RULES = """
    big(B) :- orders(_,B,_,T), T > 8.
    answer(B) :- big(B), not phones(B,"1").
    answer(B) :- orders(I,B,_,_), items(I,P), phones(B,_), P*2 = 4, B != "Ann".
"""


def conditions(result):
    frame = result.to_frame()
    return [list(group.condition) for _, group in frame.groupby("reason")]


def test_rules_are_followed_through_their_helpers():
    result = SHOP.why_not(rules=RULES, answer="Cat")
    assert conditions(result) == [["T > 8"], ["phones(B,_)", "P*2 = 4"]]
    assert result.deletions is None and result.status == "exact"


def test_deletions_bring_an_answer_of_rules_in():
    result = SHOP.why_not(rules=RULES, answer={"B": "Ann"})
    assert conditions(result) == [['not phones(B,"1")'], ['B != "Ann"']]
    assert result.deletions == {("phones", 0)}
    assert "the deletions bring the answer in." in result.verify().checked


def test_what_each_part_of_a_rule_drops():
    frame = SHOP.why_not(rules="answer(B) :- orders(_,B,_,T), phones(B,_), T > 10.").to_frame()
    assert dict(zip(frame.condition, frame.rows, strict=True)) == {
        "phones(B,_)": [3],
        "T > 10": [0, 3],
    }


def test_an_interval_between_variables_is_followed():
    stays = pd.DataFrame({"first": [1, 5, 9], "last": [3, 6, 8]})
    database = ax.Database({"stays": stays, "closed": pd.DataFrame({"day": [2, 5, 6]})})
    rules = "answer(D) :- stays(F,L), D = F..L, not closed(D)."
    result = database.why_not(rules=rules, answer=2)
    assert conditions(result) == [["not closed(D)"]]
    assert result.deletions == {("closed", 0)}
    frame = database.why_not(rules=rules).to_frame()
    dropped = dict(zip(frame.condition, frame.rows, strict=True))
    assert dropped["not closed(D)"] == [0, 1] and dropped["F..L"] == [2]


def test_clingo_and_replay_find_equally_few_deletions():
    sql = "SELECT buyer FROM orders ORDER BY total DESC LIMIT 1"
    for names in ("tracing", "clingo"), ("replay",):
        with only(METHODS, "outer joins", *names):
            result = SHOP.why_not(f"FROM ({sql})", "Cat")
        assert result.deletions == {("orders", 0), ("orders", 1), ("orders", 2)}
        assert result.methods == ["outer joins", *names]


def test_a_filter_that_nothing_passes_comes_before_one_that_drops_more():
    sql = "SELECT id FROM items JOIN orders USING (id) WHERE price > 10 AND buyer = 'ann'"
    assert str(SHOP.why_not(sql)).startswith("buyer = 'ann' drops every row: 4 rows of orders")


def test_a_row_that_passes_with_one_of_its_partners_is_not_said_to_be_gone():
    orders = pd.DataFrame({"c": [1, 1, 2], "x": [5, 7, 9]})
    database = ax.Database({"o": orders, "k": pd.DataFrame({"c": [1, 1, 2], "r": list("nsn")})})
    said = str(database.why_not("SELECT x FROM o JOIN k USING (c) WHERE r = 's' OR x < 0"))
    assert "drops the most: 3 rows of o. Of these, 2 still pass" in said


def test_an_answer_may_name_a_column_that_holds_a_subquery():
    database = ax.Database({"t": pd.DataFrame({"k": [1, 2], "g": ["a", "b"], "x": [5, 9]})})
    sql = "SELECT k, (SELECT g FROM t u WHERE u.x = t.x) AS m FROM t WHERE x > 9"
    assert database.why_not(sql, {"k": 2, "m": "b"}).to_frame().condition.tolist() == ["x > 9"]


def test_text_that_says_select_is_no_subquery():
    database = ax.Database({"t": pd.DataFrame({"code": ["1", "SELECT"]})})
    sql = "FROM t WHERE code <> 'SELECT' AND replace(code, 'SELECT', 'x')::INT > 1"
    assert only_line(database.why_not(sql, "1"))["rows"] == [0]
    assert len(database.why_not(sql).to_frame()) == 2
    assert only_line(database.why_not(sql.replace("> 1", "= 2"), "1"))["rows"] == [0]


@pytest.mark.parametrize(
    ("value", "answer", "deleted"),
    [
        ("buyer COLLATE nocase", "BEN", {3}),
        ("to_days(id::INT)", "3 days", {3}),
        ("day::DATE", "2024-01-02 00:00", {3}),
        ("day::DATE", "2024-01-02 10:00", set()),
        ("[id, total]", "[3,25]", {3}),
        ("nullif(buyer, 'Ben')", "none", set()),
        ("nullif(buyer, 'Ben')", "null", {3}),
    ],
)
def test_duckdb_says_which_rows_are_the_answer(value, answer, deleted):
    result = SHOP.why_not(
        f"SELECT {value} FROM orders WHERE id = (SELECT max(id) FROM orders)", answer
    )
    assert {row for _, row in result.deletions or ()} == deleted
    result.verify()


def test_deletions_say_that_they_leave_the_limit_out():
    sql = "SELECT id FROM orders WHERE id IN (1, (SELECT max(id) FROM orders)) ORDER BY id LIMIT 1"
    assert "leaves out the outermost LIMIT" in " ".join(str(SHOP.why_not(sql, 3)).split())


def test_deletions_that_no_method_can_look_for_are_unknown():
    db = ax.Database({"t": pd.DataFrame({"x": range(20)})})
    with pytest.warns(ax.errors.Notice) as notes:
        result = db.why_not("SELECT 1 AS calm FROM t HAVING stddev(x) < 3", 1)
    assert "no deletions were looked for" in str(notes[-1].message)
    assert (result.status, result.stopped, result.deletions) == ("unknown", False, None)
    assert "is not known" in str(result)
    assert result.verify().checked
