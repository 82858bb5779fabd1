"""Whatever DuckDB can compute, the scores are those of DuckDB on every subset of the rows."""

from math import isfinite
from random import Random

import duckdb
import pytest

import asp_explain as ax
from tests.questions.why import catalog_queries, oracle
from tests.seeds import seeds

ROWS = 4
PLAYERS = [("t", row) for row in range(ROWS)]


def worlds_of(connection, sql):
    def rows(mask):
        subset = f"SELECT * EXCLUDE (bit) FROM every WHERE {mask} >> bit & 1 = 1"
        found = connection.execute(f"WITH t AS ({subset}) FROM ({sql})").fetchall()
        if " AS v " not in sql:
            return found
        return [(*row[:-1], row[-1] if isfinite(row[-1] or 0) else 0) for row in found]

    return [rows(mask) for mask in range(2**ROWS)]


def check(draw, random):
    """The first query drawn that DuckDB runs on every subset is the case."""
    connection = catalog_queries.connect(catalog_queries.random_rows(random, ROWS))
    while True:
        try:
            worlds = worlds_of(connection, sql := draw(random))
            break
        except duckdb.Error:
            continue
    print(sql, connection.sql("FROM every"))
    result = ax.Database({"t": catalog_queries.as_frame(connection)}).why(sql, scores=oracle.SCORES)
    oracle.assert_matches(result, worlds, PLAYERS, " AS v " in sql)


@pytest.mark.parametrize("seed", seeds(12))
def test_every_kind_of_function(seed):
    check(catalog_queries.function_query, Random(seed))


@pytest.mark.parametrize("seed", seeds(12))
def test_expressions_over_aggregates(seed):
    check(catalog_queries.aggregate_query, Random(seed))
