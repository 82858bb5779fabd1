"""Which table or column a name means, and means that floats would tip."""

from decimal import Decimal

import pandas as pd
import pytest

import asp_explain as ax

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

TABLES = {
    "a": pd.DataFrame({"cust_id": [1, 2], "id": [1, 2]}),
    "b": pd.DataFrame({"CustID": [1], "ID": [1]}),
    "prices": pd.DataFrame({"m": [Decimal("1.10")] * 3}),
}


def answers(dialect, sql):
    return ax.Database(TABLES, dialect=dialect).why(sql).answers


@pytest.mark.parametrize("dialect", ["postgres", "sqlite", "mysql"])
def test_an_outer_column_comes_before_an_inner_one_that_is_only_spelt_alike(dialect):
    sql = "SELECT cust_id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.CustID = cust_id)"
    assert answers(dialect, sql) == [(1,)]


@pytest.mark.parametrize(
    ("dialect", "sql", "message"),
    [
        ("mysql", "SELECT 1 FROM a WHERE EXISTS (SELECT 5 AS id FROM prices WHERE id > 1)", "alias"),
        ("postgres", 'SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM b WHERE "ID" = id)', "some case"),
        ("postgres", 'WITH "A" AS (SELECT 1 FROM b) SELECT 1 FROM a x', "go by the name"),
        ("postgres", 'SELECT 1 FROM a "X" WHERE EXISTS (SELECT 1 FROM b x)', "go by the name"),
    ],
)  # fmt: skip
def test_a_name_that_duckdb_would_take_for_another_is_refused(dialect, sql, message):
    with pytest.raises(ax.UnsupportedError, match=message):
        answers(dialect, sql)


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
def test_equal_decimals_equal_their_mean(dialect):
    assert answers(dialect, "SELECT m FROM prices WHERE m > (SELECT avg(m) FROM prices)") == []
    assert answers(dialect, "SELECT 1 FROM prices HAVING avg(m) >= 1.1") == [(1,)]


def test_a_cte_may_have_its_tables_name_in_another_case():
    sql = 'WITH a AS (SELECT * FROM "A") SELECT id FROM a WHERE id = 2'
    assert answers("postgres", sql) == [(2,)]
