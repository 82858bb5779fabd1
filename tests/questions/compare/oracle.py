"""Segments as players, by brute force: a plain DuckDB runs the query on each coalition's rows."""

import math
import random
from itertools import combinations

import duckdb
import pandas as pd

MEASURES = [
    "SELECT sum(x) FROM t",
    "SELECT count(*) FROM t WHERE x > 0",
    "SELECT avg(x) FROM t",
    "SELECT 100 * sum(x) / nullif(sum(y), 0) FROM t",
    "SELECT 1 - count(x) / count(*) FROM t",
    "SELECT sum(x) FILTER (y > 1) - coalesce(sum(y), 0) FROM t",
    "SELECT avg(x * w) FROM t JOIN u USING (k)",
    "SELECT sum(coalesce(w, y)) FROM t LEFT JOIN u USING (k)",
    "SELECT sum(v) FROM (SELECT x AS v FROM t UNION ALL SELECT w FROM u)",
    "WITH m AS (SELECT avg(x) AS a FROM t WHERE k IN (SELECT k FROM u)) SELECT 2 * a FROM m",
]
OTHERS = [
    "SELECT max(x) FROM t",
    "SELECT count(DISTINCT k) FROM t",
    "SELECT round(avg(x), 1) FROM t",
    "SELECT median(x) FROM t",
    "SELECT stddev_pop(x) FROM t",
    "SELECT sum(x) FROM t HAVING count(*) > 3",
    "SELECT sum(a.x) FROM t a JOIN t b USING (k)",
    "SELECT count(*) FROM t WHERE x > (SELECT avg(x) FROM t)",
    "SELECT sum(w) FROM u WHERE k NOT IN (SELECT k FROM t)",
]


def random_tables(seed):
    draw, size = random.Random(seed), 12

    def column(values):
        return [draw.choice(values) for _ in range(size)]

    t = {
        "period": [0, 1, *column([0, 1, 2])[2:]],
        "g": pd.array(column(["a", "b", "c", None]), dtype="string"),
        "k": column([1, 2, 3]),
        "x": pd.array(column([None, -2, 0, 1, 5, 8]), dtype="Int64"),
        "y": column([0, 1, 2.5]),
    }
    return {"t": pd.DataFrame(t), "u": pd.DataFrame({"k": [1, 1, 2, 4], "w": [3, 1, -2, 7]})}


class Engine:
    def __init__(self, tables):
        self.connection = duckdb.connect()
        for name, frame in tables.items():
            self.connection.register("frame", frame)
            self.connection.execute(f"CREATE TABLE all_{name} AS FROM frame")
        self.connection.execute("CREATE VIEW u AS FROM all_u")

    def rows(self, sql, condition):
        self.connection.execute(f"CREATE OR REPLACE VIEW t AS FROM all_t WHERE {condition}")
        return self.connection.execute(sql).fetchall()

    def value(self, sql, condition):
        values = [float(row[-1] or 0) for row in self.rows(sql, condition)]
        return sum(value for value in values if math.isfinite(value))


def among(segments):
    listed = ", ".join(f"'{one}'" for one in [*segments, "nobody"])
    return f"coalesce(g, 'None') IN ({listed})"


def subsets(players):
    return [frozenset(one) for k in range(len(players) + 1) for one in combinations(players, k)]


def shapley(values, players):
    size = len(players)
    return {
        player: sum(
            (values[others | {player}] - value) / (size * math.comb(size - 1, len(others)))
            for others, value in values.items()
            if player not in others
        )
        for player in players
    }
