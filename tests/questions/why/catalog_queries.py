"""Queries that draw on DuckDB's whole catalog of functions, and on awkward aggregates."""

import datetime
from decimal import Decimal
from functools import cache

import duckdb
import pandas as pd

from asp_explain.relational.sql.functions import CHANGING_FUNCTIONS

VALUES = {
    "k": ["a", "a", "b", None],
    "n": [0, 1, 2, 2, 3, -1, None],
    "x": [0.0, 0.5, 1.5, 2.25, -1.0, 100.0, None],
    "m": [Decimal("0.10"), Decimal("0.20"), Decimal("0.30"), Decimal("-2.50"), None],
    "s": ["a", "A b", "a,b", "", "12", None],
    "d": [datetime.date(2024, 1, 5), datetime.date(2024, 2, 29), datetime.date(2023, 12, 31), None],
}
TYPES = {"k": "TEXT", "n": "BIGINT", "x": "DOUBLE", "m": "DECIMAL(9,2)", "s": "TEXT", "d": "DATE"}
ARGUMENTS = {
    "BOOLEAN": ["n > 0", "true"],
    "BIGINT": ["n", "2"],
    "INTEGER": ["n::INT", "1"],
    "DOUBLE": ["x", "0.5::DOUBLE", "x / n"],
    "DECIMAL": ["m"],
    "VARCHAR": ["s", "k", "'a'", "','", "'month'"],
    "DATE": ["d", "DATE '2024-01-31'"],
    "TIMESTAMP": ["d::TIMESTAMP"],
    "INTERVAL": ["INTERVAL 1 MONTH", "to_days(n::INT)"],
    "BLOB": ["encode(s)"],
    "JSON": ["to_json([n, 1])", "json_object('a', n)"],
    "LAMBDA": ["lambda n: n > 1", "lambda x: x + n"],
    "LIST": ["[n, 1]", "[x, 2]", "string_split(s, ',')"],
    "MAP": ["MAP {1: n}"],
    "STRUCT": ["{'a': n, 'b': s}"],
}
#: These read the clock or the state of the connection.
UNSTEADY = (
    "now",
    "today",
    "current_",
    "get_",
    "transaction_",
    "txid_",
    "age",
    "ago",
    "pg_",
    "in_s",
)
AGGREGATES = ["sum", "avg", "min", "max", "count", "median", "var_pop"]
WRAPPERS = [
    "{}",
    "coalesce({}, 7)",
    "coalesce({}, {})",
    "nullif({}, 0)",
    "{} / {}",
    "1 / ({} / {})",
    "{} - {}",
    "{} * {}",
    "CASE WHEN {} IS NULL THEN -1 ELSE {} END",
    "greatest({}, 1)",
    "floor({})",
    "round({}, 1)",
    "sign({})",
    "power({}, 0.5)",
    "ln(abs({}) + 1)",
    "({})::DECIMAL(9, 1)",
]


def random_rows(random, count):
    return [[random.choice(values) for values in VALUES.values()] for _ in range(count)]


def connect(rows):
    """DuckDB with the rows as `every`, which also has their position `bit`."""
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET TimeZone = 'UTC'")
    columns = ", ".join(f"{name} {kind}" for name, kind in TYPES.items())
    connection.execute(f"CREATE TABLE every (bit INT, {columns})")
    marks = ", ".join("?" * (len(TYPES) + 1))
    connection.executemany(
        f"INSERT INTO every VALUES ({marks})", [[k, *row] for k, row in enumerate(rows)]
    )
    return connection


def as_frame(connection):
    return (
        connection.sql("SELECT * EXCLUDE (bit) FROM every")
        .to_arrow_table()
        .to_pandas(types_mapper=pd.ArrowDtype)
    )


@cache
def signatures():
    """Each scalar function and macro, with the kinds of its arguments."""
    listed = duckdb.sql(
        "SELECT DISTINCT function_name, parameter_types, varargs FROM duckdb_functions() "
        "WHERE function_type IN ('scalar', 'macro') AND regexp_full_match(function_name, '[a-z]\\w*') ORDER BY ALL"
    ).fetchall()
    found = {}
    for name, types, more in listed:
        kinds = [_kind(one) for one in [*types, *filter(None, [more])]]
        if name not in CHANGING_FUNCTIONS and not name.startswith(UNSTEADY) and None not in kinds:
            found.setdefault(name, []).append(kinds)
    return found


def _kind(declared):
    if declared in (None, "ANY", "T", "K", "V"):
        return "ANY"
    if declared.endswith("]"):
        return "LIST"
    return next((kind for kind in ARGUMENTS if declared.partition("(")[0] == kind), None)


def random_call(random):
    name = random.choice(sorted(signatures()))
    kinds = [
        random.choice(list(ARGUMENTS)) if kind == "ANY" else kind
        for kind in random.choice(signatures()[name])
    ]
    return f"{name}({', '.join(random.choice(ARGUMENTS[kind]) for kind in kinds)})"


def function_query(random):
    """A call as a key, in a filter, or under a count, where one that returns rows adds some."""
    call = random_call(random)
    if random.random() < 0.15:
        call = random.choice(
            [
                "unnest([n, 1])",
                "generate_subscripts(range(n), 1)",
                "regexp_split_to_table(s, ',')",
                "unnest([x FOR x IN [n, 2] IF x > 1])",
            ]
        )
    return random.choice(
        [
            f"SELECT DISTINCT c::TEXT FROM (SELECT {call} AS c FROM t)",
            f"SELECT count(c) AS v FROM (SELECT {call} AS c FROM t)",
            f"SELECT k FROM t WHERE hash({call}) % 3 > 0",
            f"SELECT count(DISTINCT {call}) AS v FROM t",
        ]
    )


def aggregate_query(random):
    """Defaults over aggregates, decimals, NaN and groups that a filter may leave empty."""

    def aggregate():
        argument = random.choice(["n", "n", "x", "m", "x / n"])
        return f"{random.choice(AGGREGATES)}({argument})" + random.choice(
            ["", "", " FILTER (n > 1)"]
        )

    wrapper = random.choice(WRAPPERS)
    value = wrapper.format(*(aggregate() for _ in range(wrapper.count("{}"))))
    test = (
        f"{value} {random.choice(['>', '<=', '=', '<>'])} {random.choice(['0', '1', '0.3', '7'])}"
    )
    return random.choice(
        [
            f"SELECT {value} AS v FROM t",
            f"SELECT k, {value} AS v FROM t GROUP BY k",
            f"SELECT 1 FROM t HAVING {test}",
            f"SELECT k FROM t GROUP BY k HAVING {test}",
            f"SELECT k FROM t u WHERE (SELECT {test} FROM t WHERE t.n < u.n)",
        ]
    )
