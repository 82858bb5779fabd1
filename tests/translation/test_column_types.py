"""Columns that their own database compares otherwise than DuckDB does their copies.

The query has an answer on all rows either way, so only the single rows show a difference.
"""

import os
import sqlite3
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.foreign import in_duckdb
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

pytestmark = pytest.mark.filterwarnings(
    "error::asp_explain.errors.Notice",
    # The reader remarks on the values that the PostgreSQL table holds on purpose.
    "ignore:`a` of .* is read as doubles, which round",
    "ignore:`j` of .* is read as text, so documents that are equal",
)


def require_own_rows(db, connection, relation, condition):
    """The rows with a score are those that the database finds."""
    found = connection.execute(f"SELECT id FROM {relation} WHERE {condition}").fetchall()
    scores = db.why(f"SELECT DISTINCT 1 FROM {relation} WHERE {condition}").to_frame()
    assert sorted(scores[scores.shapley > 0].row) == sorted(row for (row,) in found)


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("affinity") / "m.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            """CREATE TABLE m (id int, x int, bare, bytes blob, day string, word text);
            INSERT INTO m VALUES (0, 1, 5, 5, '2024/01', '2024/01'), (1, 2, 6, 6, '2020/01', '2020');
            CREATE TABLE s (id int, x any) STRICT; INSERT INTO s VALUES (0, 1), (1, 2);
            CREATE VIEW v AS SELECT id, x, x + 0 AS y, CAST(bare AS int) AS z, +x AS plus,
                x > 1 AS flag, date('2024-01-31', x || ' days') AS due FROM m;
            CREATE TABLE h (id int, n int, f real);
            INSERT INTO h VALUES (0, 1, 1), (1, 9007199254740993, 9e999)"""
        )
        yield ax.Database(path, dialect="sqlite"), connection


@pytest.mark.parametrize(
    ("relation", "condition"),
    [("m", "x = '2'"), ("m", "x IN ('2', 3)"), ("m", "word > '2021'"), ("m", "day > '2021/01'"),
     ("v", "x = '2'"), ("v", "z = '6'"), ("v", "+x = 2"), ("v", "flag || '' = '1' OR id = 0"),
     ("v", "due LIKE '%-02-02'"), ("h", "f - f IS NULL OR id = 0"), ("h", "f * 0 > 0 OR id = 0"),
     ("h", "n > 0.5"), ("h", "n % 2.0 = 1 AND id = 0")],
)  # fmt: skip
def test_sqlite_reads_a_literal_by_the_columns_affinity(sqlite, relation, condition):
    require_own_rows(*sqlite, relation, condition)


@pytest.mark.parametrize(
    ("relation", "condition"),
    [("m", "bare = '6'"), ("m", "bare IN ('6')"), ("m", "bytes > '0'"),
     ("m", "day > '2021'"), ("s", "x = '2'"), ("v", "y = '2'"), ("m", "+x = '2'"), ("m", "day > word"),
     ("v", "plus = '2'")],
)  # fmt: skip
def test_text_that_sqlite_compares_with_a_number_is_refused(sqlite, relation, condition):
    with pytest.raises(ax.UnsupportedError, match=r"mix of bigint, '|reads text as a number"):
        sqlite[0].why(f"SELECT DISTINCT 1 FROM {relation} WHERE {condition} OR id = 0")


@pytest.mark.parametrize("condition", ["n > 9007199254740992.0", "coalesce(n, 0.5) - n = 0"])
def test_an_integer_that_sqlite_keeps_beside_floats_is_not_rounded(sqlite, condition):
    with pytest.raises(ax.UnsupportedError, match=r"long number|past 2\^53"):
        sqlite[0].why(f"SELECT DISTINCT 1 FROM h WHERE {condition} OR id = 0")


NUMBERS = pd.DataFrame({"n": [10**12 + 1, 2**53 + 1], "k": [0, 3], "r": np.float32([0.1, 0.5])})


@pytest.mark.parametrize(
    ("dialect", "query", "answers"),
    [
        ("mysql", "SELECT CAST(n / 3 AS char) FROM t", ["3002399751580331.0000", "333333333333.6667"]),
        ("mysql", "SELECT count(*) FROM t WHERE n / 1 = n", [2]),
        ("sqlite", "SELECT round(n * 1000, 2) - n * 1000 FROM t WHERE k = 0", [0]),
        ("postgres", "SELECT round(avg(n), 1)::text FROM t WHERE k = 0", ["1000000000001.0"]),
        ("postgres", "SELECT CASE WHEN sum(k) > 0 THEN 6 / sum(k) END FROM t", [2]),
    ],
)  # fmt: skip
def test_a_long_or_guarded_quotient_keeps_its_digits(dialect, query, answers):
    catalog = Catalog({"t": NUMBERS}, dialect=dialect)
    translated = in_duckdb(Text(query, "sql"), catalog, Budget()).content
    rows = f"WITH t AS (FROM {catalog.load('t', Budget()).sql}) FROM ({translated})"
    assert sorted(value for (value,) in catalog.run(rows, Budget()).fetchall()) == answers


@pytest.mark.parametrize(
    ("clause", "reason"),
    [
        ("WHERE n / 1.0 = n - 1 OR k = 0", r"past 2\^53"),
        ("HAVING avg(n) > 0", r"past 2\^53"),
        ("WHERE n::text::numeric = n", "over 15 digits"),
        ("GROUP BY n / 1e9", "quotient of long numbers"),
        ("WHERE 7 % k = 1", "divides by zero"),
    ],
)
def test_a_number_that_postgres_computes_otherwise_on_some_rows_is_refused(clause, reason):
    with pytest.raises(ax.UnsupportedError, match=reason):
        ax.Database({"t": NUMBERS}, dialect="postgres").why(f"SELECT DISTINCT 1 FROM t {clause}")


def test_a_ratio_has_no_value_on_the_rows_whose_divisor_is_zero():
    result = ax.Database({"t": NUMBERS}, dialect="postgres").why(
        "SELECT 6 * count(*) / sum(k) FROM t"
    )
    assert list(result.to_frame().sort_values("row").shapley) == pytest.approx([1, 3])


def test_a_sum_of_reals_gets_a_note():
    with pytest.warns(ax.errors.Notice, match="after each row"):
        ax.Database({"t": NUMBERS}, dialect="postgres").why("SELECT sum(r) FROM t")


POSTGRES_TABLE = """
    CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE DOMAIN nickname AS text COLLATE ci;
    CREATE TABLE m (
        id int, r real, c char(4), cc char(4) COLLATE "C", spaced varchar(6), plain varchar(6),
        name text COLLATE ci, nick nickname, j jsonb, k jsonb, until date, a numeric, q numeric);
    INSERT INTO m VALUES
        (0, 0.5, 'ab', 'ab', 'ab', 'ab', 'ada', 'ada', '[1]', '[1]', '2024-01-01', 0.3, 0.5),
        (1, 0.1, 'ab', 'x', 'ab ', 'x', 'ADA', 'ADA', '[1.0]', '[2.0]', 'infinity',
         0.30000000000000000001, 1 / 3.0);
    CREATE VIEW v AS SELECT id FROM m WHERE r IN (0.1, 0.5) AND c = 'ab ';
    CREATE DOMAIN amount AS numeric(6, 2); CREATE DOMAIN price AS amount;
    CREATE TABLE z (id int, seen timestamptz, day date, cost price);
    INSERT INTO z VALUES (0, '2024-01-01 12:00+00', '2024-01-01', 10),
                         (1, '2024-03-10 03:00+00', '2024-03-10', 9);
    CREATE TABLE old AS SELECT id, day - 800000 * id AS day, seen - id * interval '3000 y' AS seen FROM z;
    CREATE VIEW thirds AS SELECT id, id / 3.0 * 3 AS whole FROM m;
    CREATE VIEW lowest AS SELECT min(until) AS until, min(a) AS a FROM m
"""


@pytest.fixture(scope="module")
def postgres():
    if not (server := os.environ.get("ASP_EXPLAIN_TEST_POSTGRES")):
        pytest.skip("no PostgreSQL server is given")
    import psycopg

    name = f"types_{uuid.uuid4().hex}"
    url = urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as owner:
        owner.execute(f"CREATE DATABASE {name}")
        owner.execute(f"ALTER DATABASE {name} SET TimeZone = 'America/New_York'")
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(POSTGRES_TABLE)
            yield ax.Database(url, dialect="postgres"), connection
        owner.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize(
    "condition",
    ["r IN (0.1, 0.5)", "r IN (0.1, id)", "r IN ('0.1', 0.5::float8)", "r = '0.1'", "r = 0.1",
     "r::numeric = 0.1", "r::text = '0.1'", "coalesce(-r, 0) + r * '3' = '0.20000002'",
     "c = plain", "c = 'ab '::text", "cc = 'x '", "cc LIKE 'x'", "until > '2030-01-01'",
     "CASE WHEN until < '3000-01-01' THEN extract(year FROM until) < 0 END",
     "q < 0.5", "round(a, 2) = 0.3", "(SELECT count(DISTINCT k) > 0 AND max(a) < 1 FROM m) AND id < 0"],
)  # fmt: skip
def test_postgres_compares_by_the_columns_type(postgres, condition):
    require_own_rows(*postgres, "m", f"{condition} OR id = 0")


def test_postgres_reads_times_in_the_sessions_zone_and_domains_by_their_base(postgres):
    condition = """seen::date = '2024-03-09' AND seen < day AND cost < 9.5
        AND extract(hour FROM seen + interval '1 day') = 22
        AND day AT TIME ZONE 'UTC' = '2024-03-10 05:00' AND extract(day FROM to_timestamp(id)) = 31
        AND extract(epoch FROM date_trunc('month', day)) = 1709269200"""
    require_own_rows(*postgres, "z", f"{condition} OR id = 0")


def test_a_date_before_the_year_1_keeps_its_era(postgres):
    require_own_rows(*postgres, "old", "day > '0001-01-01' OR seen > '0001-01-01'")


def test_a_views_column_is_as_rough_as_its_expression(postgres):
    with pytest.raises(ax.UnsupportedError, match="last digits"):
        postgres[0].why("SELECT DISTINCT 1 FROM thirds WHERE whole = 1 OR id = 0")


def test_a_view_of_postgres_compares_by_the_columns_type(postgres):
    require_own_rows(*postgres, "v", "true")


@pytest.mark.parametrize(
    ("clause", "reason"),
    [
        ("WHERE c = spaced", "ends in a space"),
        ("WHERE spaced = 'ab'::bpchar", "ends in a space"),
        ("WHERE concat(coalesce(c, 'b'), '.') = 'ab.'", "keeps its padding"),
        ("WHERE until + interval '90 minutes' hour > until", "cuts the interval"),
        ("WHERE name = 'ada'", r"type or collation .*\(in `m.name`\)"),
        ("GROUP BY nick", r"type or collation .*\(in `m.nick`\)"),
        ("HAVING count(DISTINCT j) > 0", r"would take `\[1.0\]` and `\[1\]` for one"),
        ("WHERE extract(year FROM until + 1) > 2020", "a date is infinite"),
        ("WHERE a = 0.3", "last digits"),
        ("GROUP BY a + 0", "last digits"),
        ("WHERE q IN (0.33333333333333333333, 0.5)", "last digits"),
    ],
)
def test_values_that_postgres_compares_otherwise_are_refused(postgres, clause, reason):
    with pytest.raises(ax.UnsupportedError, match=reason):
        postgres[0].why(f"SELECT DISTINCT 1 FROM m {clause}")


@pytest.mark.parametrize(
    ("condition", "reason"),
    [("extract(year FROM until) > 2020", "a date is infinite"), ("a = 0.3", "last digits")],
)
def test_a_value_that_a_view_shows_only_on_a_sub_instance_is_refused(postgres, condition, reason):
    with pytest.raises(ax.UnsupportedError, match=reason):
        postgres[0].why(f"SELECT DISTINCT 1 FROM lowest WHERE {condition}")
