"""Joins that repeat the rows of a sum or a count."""

from collections import Counter
from random import Random

import pytest

from tests.questions.why import oracle
from tests.questions.why_not.test_evidence import SHOP
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore:Where the query leaves the order")

REPEATED = "SELECT id, total FROM orders JOIN items USING (id)"


def fan_outs(database, sql):
    return [line for line in database.why_not(sql).to_dict()["stops"] if line["kind"] == "fan-out"]


def test_each_join_is_charged_with_what_it_adds():
    sql = "SELECT sum(total) FROM orders JOIN items USING (id) LEFT JOIN phones USING (buyer)"
    by_items, by_phones = fan_outs(SHOP, sql)
    assert (by_items["condition"], by_items["rows"]) == ("JOIN items USING (id)", [0, 2])
    assert (by_items["extra_rows"], by_items["adds"], by_items["total"]) == (3, 45, 157)
    assert by_items["keys"][0] == {"key": [3], "partners": 2, "adds": 25}
    assert by_phones["keys"] == [{"key": ["Ann"], "partners": 2, "adds": 50}]
    assert str(SHOP.why_not(sql)).startswith("JOIN items USING (id) repeats 2 rows of orders")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(price) FROM orders JOIN items USING (id)",
        "SELECT count(DISTINCT total), max(total) FROM orders JOIN items USING (id)",
        "SELECT sum(total) FROM orders JOIN (SELECT DISTINCT id FROM items) USING (id)",
        "SELECT sum(total) FROM orders SEMI JOIN items USING (id)",
        "SELECT sum(x) FROM orders, unnest([id, total]) t(x)",
        f"SELECT sum(total) FROM ({REPEATED} UNION SELECT 1, 1)",
        f"SELECT sum(total) OVER (ORDER BY id ROWS 1 PRECEDING) FROM ({REPEATED})",
        "SELECT sum(s) FROM (SELECT sum(price) s FROM orders JOIN items USING (id) GROUP BY ROLLUP (buyer))",
        "SELECT sum(s) FROM orders o, LATERAL (SELECT sum(price) s FROM items WHERE id = o.id)",
    ],
)
def test_a_join_that_repeats_nothing_that_is_added_up(sql):
    assert fan_outs(SHOP, sql) == []


@pytest.mark.parametrize("seed", seeds(6))
def test_without_the_repeats_each_row_counts_once(seed):
    tables = oracle.random_tables(Random(seed), rows=12, values=(1, 2))
    sql = "SELECT sum(a) FROM s JOIN r USING (b) LEFT JOIN t USING (c)"
    copies = Counter(
        {
            position: sum(max(1, tables["t"].count((c,))) for key, c in tables["s"] if key == b)
            for position, (_, b) in enumerate(tables["r"])
        }
    )
    excess = sum(tables["r"][position][0] * (count - 1) for position, count in (+copies).items())
    assert sum(line["adds"] for line in fan_outs(oracle.database(tables), sql)) == excess


@pytest.mark.parametrize(
    ("sql", "total", "adds"),
    [
        ("sum(total) FROM orders FULL JOIN phones USING (buyer)", 92, 30),
        ("count(*) FROM orders o FULL JOIN items i ON o.id = i.id AND o.id < 3", 9, 2),
        ("sum(total) FROM (FROM orders WHERE id > 1) FULL JOIN phones USING (buyer)", 72, 20),
        (
            "sum(total) FROM (FROM orders) JOIN items USING (id) FULL JOIN (SELECT 9 id) USING (id)",
            107,
            45,
        ),
        ("sum(total) FILTER (price > 2) FROM orders JOIN items USING (id)", 97, 35),
        ("sum(total) OVER () FROM orders JOIN items USING (id)", 107, 45),
        (f"sum(total) FROM ({REPEATED} UNION ALL SELECT id, total FROM orders)", 169, 45),
        (
            f"count(*) FROM (SELECT 1 id, 0 UNION ALL {REPEATED} UNION ALL SELECT 9, 9) WHERE id < 3",
            5,
            2,
        ),
        (f"sum(total) FROM ({REPEATED} UNION ALL SELECT 'x', 1) WHERE id > '2'", 58, 25),
    ],
)
def test_fan_out_under_a_full_join_a_filter_a_window_or_a_union(sql, total, adds):
    [line] = fan_outs(SHOP, f"SELECT {sql}")
    assert (line["total"], line["adds"]) == (total, adds)


def test_the_padding_of_an_outer_join_is_no_repeated_row():
    joined = "orders o LEFT JOIN items i ON o.id = i.id AND o.id = 4"
    assert not fan_outs(SHOP, f"SELECT sum(coalesce(price, 1)) FROM {joined}")


@pytest.mark.parametrize(
    "rows",
    [
        "orders JOIN items USING (id) RIGHT JOIN phones USING (buyer)",
        "phones LEFT JOIN (SELECT buyer, total FROM orders JOIN items USING (id)) USING (buyer)",
    ],
)
def test_joins_that_are_not_examined_get_a_note(rows):
    with pytest.warns(Warning, match="not examined for fan-out"):
        SHOP.why_not(f"SELECT sum(total) FROM {rows}")
