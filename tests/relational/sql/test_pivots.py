# ruff: noqa: E501  (A query reads best on one line.)

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Disagreement

SALES = pd.DataFrame(
    {"shop": ["a", "a", "b", "b"], "year": [9, 10, 10, 10], "kind": list("xyxx"), "n": [1, 2, 4, 8]}
)
DATABASE = ax.Database({"sales": SALES})


@pytest.mark.parametrize(
    "sql",
    [
        "PIVOT sales ON year USING sum(n)",
        "PIVOT sales ON year USING sum(n) GROUP BY shop ORDER BY shop DESC LIMIT 1",
        "PIVOT sales ON kind USING sum(n) AS total, count(*) GROUP BY shop",
        "PIVOT sales ON kind, year USING max(n) GROUP BY shop",
        "PIVOT sales ON kind IN (y, 'z')",
        "FROM sales PIVOT (sum(n) FOR year IN (10 AS ten, 9) GROUP BY shop) AS p",
        "FROM (SELECT kind, n FROM sales) PIVOT (sum(n) AS s FOR kind IN ('x', 'y'))",
        "WITH c AS (FROM sales WHERE n > 1), p AS (PIVOT c ON shop USING sum(n) GROUP BY kind) FROM p",
    ],
)
def test_a_pivot_has_the_columns_and_values_that_duckdb_gives(sql):
    connection = duckdb.connect(config={"threads": 1})
    connection.register("sales", SALES)
    theirs = connection.sql(sql)
    rows = theirs.fetchall()
    width = len(DATABASE.why(sql).answers[0])
    for at, name in list(enumerate(theirs.columns))[width:]:
        result = DATABASE.why(sql, column=name)
        assert "replay" not in result.methods
        totals = result.to_frame().groupby("answer").shapley.sum()
        expected = {row[:width]: row[at] or 0 for row in rows}
        assert {key: totals.get(key, 0) for key in result.answers} == pytest.approx(expected)


def test_duckdbs_own_pivot_checks_ours(monkeypatch):
    monkeypatch.setattr("asp_explain.relational.sql.pivots._filtered", lambda call, _: call.copy())
    with pytest.warns(Disagreement):
        result = DATABASE.why("PIVOT sales ON kind USING sum(n) GROUP BY shop", answer="a")
    assert result.to_frame().shapley.sum() == 1


def test_every_subset_has_the_columns_of_the_whole():
    result = DATABASE.why("PIVOT sales ON year USING sum(n) GROUP BY shop", answer="a", column="10")
    frame = result.to_frame()
    assert frame[frame.shapley != 0][["row", "shapley"]].values.tolist() == [[1, 2]]
    result.verify()


@pytest.mark.parametrize("sql", ["PIVOT sales ON year; DROP TABLE sales", "DROP TABLE pivot_table"])
def test_nothing_but_one_query_passes_as_a_pivot(sql):
    with pytest.raises(ax.InputError, match="SELECT"):
        DATABASE.why(sql)
