"""Random queries with windows, limits, picks and roll-ups, and DuckDB's rows on every subset.

Text in «guillemets» is for the oracle alone: it breaks the ties by hand, with the column `pos`.
"""

# ruff: noqa: E501  (A query reads best on one line.)

import re

import duckdb

from tests.questions.why.oracle import COLUMNS

#: Relations with the columns k, x and y. The oracle's have a position too.
FIXED_SOURCES = [
    "SELECT a > 0 AS k, a AS x, b AS y«, pos» FROM r",
    "SELECT b % 2 AS k, a AS x, a + b AS y«, pos» FROM r WHERE a IS DISTINCT FROM 3",
    "SELECT 0 AS k, a AS x, c AS y«, r.pos * 99 + s.pos AS pos» FROM r JOIN s ON r.b <= s.b",
    "SELECT c > 0 AS k, a AS x, r.b AS y«, r.pos * 99 + coalesce(s.pos, 98) AS pos» FROM r LEFT JOIN s USING (b)",
    "SELECT 0 AS k, a AS x, b AS y«, pos» FROM r UNION ALL SELECT b % 2, b, c«, pos + 99» FROM s",
]
GROUPED_SOURCES = [
    "SELECT 0 AS k, a AS x, sum(b) AS y«, min(pos) AS pos» FROM r GROUP BY a",
    "SELECT a > 1 AS k, sum(b) AS x, a AS y«, min(pos) AS pos» FROM r GROUP BY a",
    "SELECT 0 AS k, count(*) AS x, max(a) AS y«, min(pos) AS pos» FROM r GROUP BY b",
]
EDGES = [
    "UNBOUNDED PRECEDING",
    "2 PRECEDING",
    "1 PRECEDING",
    "CURRENT ROW",
    "1 FOLLOWING",
    "2 FOLLOWING",
    "UNBOUNDED FOLLOWING",
]


class OrderedQueries:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.grouped = random.random() < 0.3
        self.source = f"({self.pick(GROUPED_SOURCES if self.grouped else FIXED_SOURCES)})"

    def order(self):
        return "x" + self.pick(["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"])

    def frame(self):
        unit = self.pick(["ROWS", "ROWS", "ROWS", "RANGE", "RANGE", "GROUPS"])
        edges = EDGES[::3] if unit == "RANGE" and self.grouped else EDGES
        start = self.random.randrange(len(edges) - 1)
        end = self.pick(edges[max(start, 1) :])
        exclude = self.pick([""] * 9 + [" EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"])
        if unit == "ROWS" and exclude != " EXCLUDE CURRENT ROW":
            exclude = ""  # The oracle's tie-break would leave no peers.
        tie = "«, pos»" if unit == "ROWS" else ""
        return self.pick(["", f"{tie} {unit} BETWEEN {edges[start]} AND {end}{exclude}"] * 2)

    def window(self):
        order = self.order()
        over = f"{self.pick(['', 'PARTITION BY k '])}ORDER BY {order}"
        nulls = self.pick(["", "", " IGNORE NULLS"])
        offset = self.pick(["", "", ", 2", ", -1", ", 1, 7", ", 1, x"])
        value = self.pick(["first_value(y", "last_value(y", "nth_value(y, 2"])
        aggregate = self.pick(
            [
                "sum(y)",
                "sum(y)",
                "count(*)",
                "count(y)",
                "avg(y)",
                "min(y)",
                "max(y)",
                "count(DISTINCT y)",
                "sum(y) FILTER (x > 0)",
            ]
        )
        return self.pick(
            [
                f"row_number() OVER ({over}«, pos»)",
                f"{self.pick(['rank', 'dense_rank'])}() OVER ({over})",
                f"{self.pick(['percent_rank', 'cume_dist'])}() OVER ({over})",
                f"ntile({self.pick('23')}) OVER ({over}«, pos»)",
                f"{self.pick(['lag', 'lead'])}(y{offset}{nulls}) OVER ({over}«, pos»)",
                f"length({self.pick(['lag', 'lead'])}(repeat('a', y::INTEGER + 3)) OVER ({over}«, pos»))",
                f"{value}« ORDER BY {order}, pos»{nulls}) OVER ({over}{self.frame()})",
                f"{aggregate} OVER ({over}{self.frame()})",
                f"{aggregate} OVER ({over}{self.frame()})",
                f"{aggregate} OVER ({self.pick(['', 'PARTITION BY k'])})",
            ]
        )

    def relation(self):
        """With the columns k, x and w."""
        source, order = self.source, f"ORDER BY {self.order()}«, pos»"
        limit = self.pick(["LIMIT 1", "LIMIT 2", "LIMIT 2 OFFSET 1", "OFFSET 1"])
        rank = self.pick(
            [f"row_number() OVER (PARTITION BY k {order})", "rank() OVER (ORDER BY x)"]
        )
        pick = self.pick(
            [
                "arg_max(y, x« ORDER BY pos»)",
                "arg_min(y, x« ORDER BY pos»)",
                f"first(y {order})",
                f"last(y {order})",
                "any_value(y« ORDER BY pos»)",
                "arg_max_null(y, x« ORDER BY pos»)",
            ]
        )
        sets = self.pick(["ROLLUP (k, x)", "CUBE (k, x)", "k, GROUPING SETS ((x), ())"])
        nearest = self.pick([">=", ">", "<=", "<"])
        first_of_ties = "(FROM s« QUALIFY row_number() OVER (PARTITION BY b ORDER BY pos) = 1») s"
        return self.pick(
            [
                *[f"SELECT k, x, {self.window()} AS w FROM {source}"] * 7,
                f"SELECT k, x, {self.window()} + {self.window()} AS w FROM {source}",
                f"SELECT k, x, y AS w FROM {source} QUALIFY {rank} {self.pick(['= 1', '<= 2', '> 1'])}",
                f"SELECT k, x, {rank} AS w FROM {source} QUALIFY w < 3",
                f"SELECT k, x, y AS w FROM {source} QUALIFY {rank} = y + 1",
                f"SELECT k, x, y AS w FROM {source} {order} {limit}",
                f"SELECT DISTINCT ON (k) k, x, y AS w FROM {source} {order}",
                f"SELECT k, count(*) AS x, {pick} AS w FROM {source} GROUP BY k",
                f"SELECT k, x, sum(y) + grouping(k, x) AS w FROM {source} GROUP BY {sets}",
                f"SELECT k, x, c AS w FROM {source} ASOF {self.pick(['', 'LEFT'])} JOIN {first_of_ties} ON x {nearest} b",
            ]
        )

    def query(self):
        """A last column called v is an aggregate."""
        rows = f"FROM ({self.relation()})"
        return self.pick(
            [
                f"SELECT sum(w) AS v {rows}",
                f"SELECT k, {self.pick(['sum', 'max', 'count'])}(w) AS v {rows} GROUP BY k",
                f"SELECT DISTINCT k, round(w * 60)::INTEGER {rows}",
                f"SELECT DISTINCT k {rows} WHERE w {self.pick(['=', '>', '<='])} {self.pick('12')}",
            ]
        )


def as_typed(sql):
    return re.sub("«.*?»", "", sql)


def rows_everywhere(tables, sql, players):
    """The query's rows on each subset of the players, by bit mask."""
    connection, sql = duckdb.connect(config={"threads": 1}), re.sub("[«»]", "", sql)
    for name, rows in tables.items():
        columns = ", ".join(f"{column} BIGINT" for column in ["bit", "pos", *COLUMNS[name]])
        connection.execute(f"CREATE TABLE all_{name} ({columns})")
        for position, row in enumerate(rows):
            bit = 1 << players.index((name, position)) if (name, position) in players else 0
            values = ", ".join("NULL" if one is None else str(one) for one in [bit, position, *row])
            connection.execute(f"INSERT INTO all_{name} VALUES ({values})")
    present = ", ".join(
        f"{name} AS (SELECT * EXCLUDE (bit) FROM all_{name} WHERE bit & $mask = bit)"
        for name in ("r", "s")
    )
    select = f"WITH {present} FROM ({sql})"
    return [
        connection.execute(select, {"mask": mask}).fetchall() for mask in range(2 ** len(players))
    ]
