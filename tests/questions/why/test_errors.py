import re

import pandas as pd
import pytest

import asp_explain as ax

DATABASE = ax.Database({"sales": pd.DataFrame({"shop": ["north", "south"], "amount": [1, 2]})})
NESTED = "SELECT 1 FROM (" * 60 + "SELECT 1" + ")" * 60


@pytest.mark.parametrize(
    ("sql", "error", "message"),
    [
        ("SELECT shop\nFROM sales WHERE amount > > 1", ax.InputError, "sql:2:27: syntax error"),
        (
            "SELECT shop FROM sale",
            ax.InputError,
            "sql:1:18: no table is called `sale`. Did you mean `sales`?",
        ),
        (
            "SELECT s.amont FROM sales s",
            ax.InputError,
            "sql:1:8: `s` has no column `amont`. Did you mean `amount`?",
        ),
        ('SELECT 1 FROM sales WHERE shop = "North"', ax.InputError, "straight single quotes"),
        ("SELECT 1 FROM sales WHERE shop = ‘North’", ax.InputError, "straight single quotes"),
        (
            "SELECT shop FROM sales a, sales b",
            ax.InputError,
            "sql:1:8: `shop` is ambiguous. Write `a.shop` or `b.shop`.",
        ),
        ("SELECT shop, sum(amount) FROM sales", ax.InputError, "must appear in the GROUP BY"),
        ("SELECT 1 FROM sales WHERE sum(amount) > 1", ax.InputError, "Move it to HAVING"),
        (
            "FROM sales WHERE random() < 2",
            ax.UnsupportedError,
            "`random`, which changes from run to run",
        ),
        ("DROP TABLE sales", ax.InputError, "only a SELECT"),
        ("WITH x AS (DELETE FROM sales RETURNING *) FROM x", ax.InputError, "only a SELECT"),
        ("SELECT 1; SELECT 2", ax.InputError, "give one SELECT statement"),
        ("", ax.InputError, "give one SELECT statement"),
        ("FROM read_csv('other.csv')", ax.InputError, "reads only the tables that were given"),
        ("FROM 'other.csv'", ax.InputError, "no table is called `other.csv`"),
        ("FROM query('SELECT 1')", ax.InputError, "reads only the tables that were given"),
        (NESTED, ax.LimitError, "nests past the limit"),
    ],
)
def test_bad_sql(sql, error, message):
    with pytest.raises(error, match=re.escape(message)):
        DATABASE.why(sql)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"answer": "nort"}, "does not return nort. Did you mean `north`?"),
        ({"answer": {"shp": "north"}}, "Did you mean `shop`?"),
        ({"answer": ("north", 1)}, "one value for each"),
        ({"scores": ["shaply"]}, "Did you mean `shapley`?"),
        ({"scores": ["semivalue"], "weights": {0: 1, 1: 0}}, "as a list"),
        ({"column": "total"}, "no aggregate column is called `total`"),
        ({"exogenous": ["sale"]}, "Did you mean `sales`?"),
        ({"exogenous": {"sales": "amont > 1"}}, "Did you mean `amount`?"),
        ({"exogenous": {"sales": "true FROM read_csv('x')"}}, "give one expression"),
        ({"probability": {"sales": "amount"}}, "no number from 0 to 1 in row 1"),
        ({"weights": [1]}, "2 players need 2 weights"),
        ({"epsilon": 2}, "between 0 and 1"),
        ({"engine": "fast"}, "no engine is called `fast`"),
        ({"timelimit": 1}, "Did you mean `time_limit`?"),
        ({"rules": "answer."}, "either as sql or as rules"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ax.InputError, match=re.escape(message)):
        DATABASE.why("SELECT shop FROM sales", **options)


@pytest.mark.parametrize(
    "query",
    [
        {
            "sql": "WITH RECURSIVE n(k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM n) SELECT max(k) FROM n"
        },
        {"rules": "n(0). n(X+1) :- n(X). answer :- n(7)."},
    ],
)
def test_an_endless_query_ends_at_the_time_limit(query):
    with pytest.raises(ax.LimitError, match="time ran out"):
        DATABASE.why(**query, time_limit=0.5)


def test_support_of_a_query_that_negates_is_refused_for_that_past_the_limit_of_replay():
    db = ax.Database({"t": pd.DataFrame({"x": range(13)})})
    with pytest.raises(ax.UnsupportedError, match="no further row can remove an answer"):
        db.why("SELECT 1 FROM t HAVING count(*) <> 5", scores="support")


@pytest.mark.parametrize(
    ("condition", "named"),
    [("amount IS DISTINCT FROM 1", "IS DISTINCT FROM"), ("concat(shop, 'x') > 'a'", "CONCAT")],
)
def test_what_cells_cannot_take_is_named_as_it_was_written(condition, named):
    with pytest.raises(ax.UnsupportedError, match=f"not for {named} here"):
        DATABASE.why(f"SELECT shop FROM sales WHERE {condition}", cells=True)
