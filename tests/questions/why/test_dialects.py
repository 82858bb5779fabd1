"""Other systems' SQL: translated, compared with the source where there is one, or refused."""

import datetime
import os
import sqlite3
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import pandas as pd
import pytest

import asp_explain as ax

ROWS = {
    "qty": [7, 6, None],
    "price": [2.7, 0.5, 4.0],
    "name": ["Ada", "tmp_x", "tmpax"],
    "day": [datetime.date(2024, 1, 5), datetime.date(2024, 1, 20), datetime.date(2024, 3, 3)],
}
#: Queries whose answers DuckDB would give otherwise, or not at all.
SQLITE = [
    "SELECT name FROM t WHERE qty / 2 = 3",
    "SELECT name FROM t WHERE name LIKE 'ada'",
    "SELECT name FROM t ORDER BY qty LIMIT 1",
    "SELECT cast(price AS integer), price % 2, max(qty, 6), qty / (qty - 6) FROM t",
    "SELECT total(qty) + sum(qty) / count(*) + cast(avg(price) AS integer) FROM t",
    "SELECT sum(qty) FROM t GROUP BY strftime('%Y-%m', day)",
    "SELECT round(qty) / 2, cast(qty AS numeric) / 2, cast(price AS decimal(5, 0)) FROM t",
    "SELECT floor(qty) / 2, ceil(qty + 1) / 2, floor(price) / 4, mod(price, 2), price % 2 FROM t",
]
POSTGRES = [
    *SQLITE[:1],
    r"SELECT name FROM t WHERE name NOT LIKE 'tmp\_%'",
    "SELECT name FROM t ORDER BY qty DESC LIMIT 1",
    "SELECT name::varchar(1), (price / 7)::numeric, -qty / 2 * 3, 2 * qty / 4 FROM t",
    "SELECT to_char(day, 'YYYY-MM'), sum(qty) FROM public.t GROUP BY 1",
    "SELECT sum(qty) / count(*) AS big, sum(qty::int * 0 + 1) FROM t",
    "SELECT sum(CASE WHEN qty > 6 THEN 1 ELSE 0 END) / count(*), sum(qty::int) / 4 FROM t",
    "SELECT sum(n) / 2 FROM (SELECT count(*) AS n FROM t GROUP BY name) c",
    "WITH c(qty) AS (SELECT qty::int FROM t), d AS (SELECT * FROM c) SELECT sum(qty) / 2 FROM d",
    "WITH t AS (SELECT qty + 1 AS qty FROM t) SELECT sum(qty) / 2 FROM t",
    "SELECT avg(qty)::int FROM t",
    "SELECT round(price), round(price::numeric), round(price + 1) / 2 FROM t",
    "SELECT extract(month FROM day) / 2, round(qty) / 2, price::numeric::int FROM t",
    "SELECT substr(name, -2), substr(name, qty::int - 7, 3), substr(name, -4, 2) FROM t",
    "SELECT extract(second FROM day + interval '1.5 second') FROM t",
]


def frame(dialect):
    return ax.Database({"t": pd.DataFrame(ROWS).astype({"qty": "Int64"})}, dialect=dialect)


def fill(connection, mark):
    connection.execute("CREATE TABLE t (qty bigint, price double precision, name text, day date)")
    for *row, day in zip(*ROWS.values(), strict=True):
        connection.execute(f"INSERT INTO t VALUES ({', '.join([mark] * 4)})", [*row, str(day)])
    connection.commit()


@pytest.fixture
def sqlite_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as connection:
        fill(connection, "?")
    return tmp_path / "shop.sqlite"


@pytest.fixture(scope="module")
def postgres_url():
    if not (server := os.environ.get("ASP_EXPLAIN_TEST_POSTGRES")):
        pytest.skip("no PostgreSQL server is given")
    import psycopg

    name = f"dialects_{uuid.uuid4().hex}"
    url = urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as owner:
        owner.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(url) as connection:
            fill(connection, "%s")
        yield url
        owner.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
@pytest.mark.parametrize("sql", SQLITE)
def test_sqlite_agrees_with_the_translation(sqlite_file, sql):
    result = ax.Database(sqlite_file, dialect="sqlite").why(sql)
    with closing(sqlite3.connect(sqlite_file)) as connection:
        assert len(result.answers) == len(connection.execute(sql).fetchall()) > 0
    result.verify()


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
@pytest.mark.parametrize("sql", POSTGRES)
def test_postgres_agrees_with_the_translation(postgres_url, sql):
    result = ax.Database(postgres_url, dialect="postgres").why(sql)
    assert result.answers
    result.verify()


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
def test_a_view_is_translated_as_a_query_is(sqlite_file):
    """On all rows, a cast that rounds gives the same as SQLite's. On fewer it does not."""
    with closing(sqlite3.connect(sqlite_file)) as connection:
        connection.execute("CREATE VIEW v AS SELECT cast(avg(price) AS integer) AS r FROM t")
    why = ax.Database(sqlite_file, dialect="sqlite").why("SELECT sum(r) FROM v")
    assert list(why.to_frame().sort_values("row").shapley) == pytest.approx([2 / 3, -5 / 6, 13 / 6])


def test_a_rare_value_is_refused_when_it_is_met():
    sql = "SELECT sum(coalesce(qty, 0.0) / 2) FROM t"
    assert frame("sqlite").why(f"{sql} WHERE qty = 6").to_frame().shapley.sum() == 3
    with pytest.raises(ax.UnsupportedError, match="whole in some rows"):
        frame("sqlite").why(sql)


def test_a_value_that_only_a_sub_instance_has_is_refused_too():
    """The sum of all rows is even, so SQLite's division and DuckDB's agree there."""
    db = ax.Database({"t": pd.DataFrame({"v": [1, 3]})}, dialect="sqlite")
    with pytest.raises(ax.UnsupportedError, match="whole in some rows"):
        db.why("SELECT coalesce(sum(v), 0.0) / 2 FROM t")


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
def test_a_percentage_is_still_a_ratio_of_sums(dialect):
    rows = pd.DataFrame({"a": range(30), "b": range(40, 70)})
    db = ax.Database({"t": rows}, dialect=dialect)
    why = db.why("SELECT round(100.0 * sum(a) / nullif(sum(b), 0), 1) FROM t", scores=["shapley"])
    assert "integral" in why.methods


def test_a_test_of_a_whole_row_for_null_is_refused():
    with pytest.raises(ax.UnsupportedError, match="does not look into a row"):
        frame("postgres").why("SELECT name FROM t WHERE (qty, price) IS NOT NULL")


def test_a_difference_from_the_source_stops_the_call(sqlite_file):
    """SQLite reads the rows in the order of an index."""
    with closing(sqlite3.connect(sqlite_file)) as connection:
        connection.execute("CREATE INDEX backwards ON t (name DESC)")
    with pytest.raises(ax.UnsupportedError, match="SQLite and the translation give different rows"):
        ax.Database(sqlite_file, dialect="sqlite").why("SELECT group_concat(name) FROM t")


def test_a_statistic_of_zero_may_differ_from_the_servers_by_rounding(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE TABLE level (x, y) AS VALUES (4, 4), (1, 4), (3, 3), (2, 3)")
    why = ax.Database(postgres_url, dialect="postgres").why("SELECT regr_slope(x, y) FROM level")
    assert why.to_frame().shapley.sum() == pytest.approx(0)


def test_a_servers_own_types_are_kept_or_refused(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute(
            """CREATE TABLE own (amount numeric, code char(3), word text COLLATE "POSIX", ip inet);
            INSERT INTO own VALUES (0.1, 'a', 'x', '::1'), (0.2, 'a', 'y', '::2')"""
        )
    db = ax.Database(postgres_url, dialect="postgres")
    sql = "SELECT code FROM own WHERE code = 'a  ' GROUP BY code HAVING sum(amount) = 0.3"
    assert db.why(sql).answers == [("a  ",)]
    for column in "word", "ip":
        with pytest.raises(ax.UnsupportedError, match="type or collation"):
            db.why(f"SELECT max({column}) FROM own")


@pytest.mark.parametrize(
    ("dialect", "sql", "answers"),
    [
        ("postgres", "SELECT qty / 2 FROM t WHERE qty > 0", [(3,)]),
        ("postgres", "SELECT extract(month FROM day) / 2 FROM t WHERE qty = 7", [(0.5,)]),
        ("postgres", "SELECT 1 FROM t HAVING sum((qty > 6)::int) / count(*) = 0 AND avg(qty)::int = 7", [(1,)]),
        ("bigquery", "SELECT cast(price AS int64) FROM t WHERE qty = 6", [(1,)]),
        ("sqlite", "SELECT name FROM t WHERE name LIKE 'ADA'", [("Ada",)]),
        ("mysql", "SELECT `qty` DIV 2, cast(price AS decimal) FROM t WHERE qty = 7 || false", [(3, 3)]),
        ("sqlite", "SELECT date(day, '+1 month'), upper(name || 'é'), 0.1 + 0.2 = 0.3 FROM t WHERE qty = 7", [(datetime.date(2024, 2, 5), "ADAé", False)]),
        ("mysql", "SELECT week(day), qty / 3 FROM t WHERE qty = 7", [(0, 2.3333)]),
        ("snowflake", "SELECT qty / 3, greatest(qty, NULL) FROM t WHERE qty = 7", [(2.333333, None)]),
        ("snowflake", "SELECT 1 FROM (SELECT name, qty FROM t) PIVOT (sum(qty) FOR name IN ('Ada', 'tmp_x')) AS p(a, b) WHERE a - b = 1", [(1,)]),
        ("bigquery", "SELECT * FROM (SELECT name, qty FROM t) UNPIVOT (v FOR k IN (qty)) WHERE name <> 'Ada'", [("tmp_x", 6, "qty")]),
        ("snowflake", "SELECT * FROM (SELECT name, qty FROM t) UNPIVOT (v FOR k IN (qty)) WHERE name <> 'Ada'", [("tmp_x", "QTY", 6)]),
        ("snowflake", "SELECT * EXCLUDE (day, price) REPLACE (qty + 1 AS qty) RENAME name AS n FROM t WHERE qty = 7", [(8, "Ada")]),
        ("snowflake", "SELECT convert_timezone('UTC', 'America/New_York', day)::text, initcap('éa-b o''n') FROM t WHERE qty = 7", [("2024-01-04 19:00:00.000", "Éa-B O'n")]),
        ("bigquery", "SELECT extract(DAYOFWEEK FROM day), date(timestamp(day), 'America/New_York'), format_date('%Y-Q%Q', day) FROM t WHERE qty = 7", [(6, datetime.date(2024, 1, 4), "2024-Q1")]),
        ("bigquery", "SELECT part, k FROM t, unnest(split(name, '_')) AS part WITH OFFSET AS k WHERE k > 0", [("x", 1)]),
        ("bigquery", "SELECT 1 FROM (SELECT array_agg(qty IGNORE NULLS ORDER BY price DESC LIMIT 1) AS a FROM t) WHERE a[OFFSET(0)] = 7 AND array_length(a) = 1", [(1,)]),
        ("mysql", "SELECT qty FROM t ORDER BY qty LIMIT 1, 1", [(6,)]),
        ("snowflake", "SELECT iff(qty > 6, to_char(day, 'YYYY-MM'), 'x'), div0(qty, 0) FROM t WHERE qty = 7", [("2024-01", 0)]),
        ("bigquery", "SELECT safe_divide(qty, 0), format_date('%Y', day) FROM `shop.sales.t` WHERE name = \"Ada\"", [(None, "2024")]),
    ],
)  # fmt: skip
def test_each_dialect_is_read_on_any_tables(dialect, sql, answers):
    result = frame(dialect).why(sql)
    assert result.answers == answers
    result.verify()


def test_a_missing_rows_filter_is_shown_without_the_translations_checks():
    result = frame("postgres").why_not("SELECT name FROM t WHERE price / qty > 1", answer="Ada")
    assert "because of (price / qty) > 1" in str(result)


def test_a_server_that_knows_only_the_case_of_ascii_is_not_taken_for_more(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE TABLE people AS SELECT 'Zoë'::text AS name")
        [(theirs,)] = connection.execute("SELECT upper(name) FROM people")
    db, sql = ax.Database(postgres_url, dialect="postgres"), "SELECT upper(name) FROM people"
    if theirs == "ZOË":
        assert db.why(sql).answers == [(theirs,)]
    else:
        with pytest.raises(ax.UnsupportedError, match="a locale decides"):
            db.why(sql)


def test_a_note_says_where_an_index_could_change_the_digits_of_mysqls_mean():
    with pytest.warns(UserWarning, match="4 or 9 more decimals of `avg.qty.`"):
        frame("mysql").why("SELECT name, avg(qty) * 100 AS a FROM t GROUP BY name ORDER BY a")


def test_a_json_value_of_a_view_is_computed_with_as_what_it_is(sqlite_file):
    with closing(sqlite3.connect(sqlite_file)) as connection:
        connection.execute(
            "CREATE VIEW j AS SELECT json_extract('[' || qty || ']', '$[0]') v FROM t"
        )
    db = ax.Database(sqlite_file, dialect="sqlite")
    assert db.why("SELECT v FROM j WHERE v + 1 > 7").answers == [(7,)]


def test_mysql_ignores_case():
    assert frame("mysql").why("SELECT qty FROM t WHERE name = 'ada'").answers == [(7,)]
    db = ax.Database({"t": pd.DataFrame({"name": ["Ada", "ada"]})}, dialect="mysql")
    with pytest.raises(ax.UnsupportedError, match="would take `Ada` and `ada` for one"):
        db.why("SELECT count(*) FROM t GROUP BY name")


@pytest.mark.parametrize(
    ("dialect", "sql", "error", "message"),
    [
        ("postgres", "SELECT to_char(day, 'YYYY J') FROM t", ax.UnsupportedError, "pattern has `J`"),
        ("sqlite", "SELECT date(day, 'localtime') FROM t", ax.UnsupportedError, "localtime"),
        ("sqlite", "SELECT typeof(day) FROM t", ax.UnsupportedError, "sqlite's `typeof`"),
        ("postgres", "SELECT 1 FROM t WHERE qty / 3.0 * 3 = 7", ax.UnsupportedError, "last digits"),
        ("postgres", "SELECT upper(name || 'ß') FROM t", ax.UnsupportedError, "of this letter"),
        ("postgres", "SELECT name FROM t ORDER BY qty FETCH FIRST 1 ROWS WITH TIES", ax.UnsupportedError, "outermost WITH TIES"),
        ("duckdb", "SELECT unix_to_str(qty, '%Y') FROM t", ax.UnsupportedError, "`unix_to_str`"),
        ("postgres", "SELECT to_char(day, 'WW') FROM t", ax.UnsupportedError, "pattern has `WW`"),
        ("sqlite", "SELECT cast(day AS date) FROM t", ax.UnsupportedError, "cast from date"),
        ("sqlite", "SELECT 1 FROM t WHERE strftime('%Y', day) = 2024", ax.UnsupportedError, "mix of text, 2024"),
        ("sqlite", "WITH a AS (SELECT qty FROM t), t AS (SELECT 1 AS qty) SELECT qty FROM a", ax.UnsupportedError, "`a` reads `t`"),
        ("mysql", "SELECT qty FROM t FULL JOIN t u USING (qty)", ax.UnsupportedError, "no FULL JOIN"),
        ("sqlite", "SELECT count(*) OVER (ORDER BY day RANGE 30 PRECEDING) FROM t", ax.UnsupportedError, "RANGE offset"),
        ("sqlite", "SELECT date('2024-01-01 ' || '24:00:00') FROM t", ax.UnsupportedError, "no ISO date"),
        ("mysql", "SELECT week(day, 5) FROM t", ax.UnsupportedError, "`week`"),
        ("postgres", "SELECT qty FROM t WHERE (", ax.InputError, "sql:1:25: .* as postgres"),
        ("postgres", "WITH x AS (DELETE FROM t RETURNING *) SELECT * FROM x", ax.InputError, "only a SELECT"),
        ("duckdb", "SELECT '{{'\nFROM {{ ref('t') }}", ax.InputError, "sql:2:6: .*target/compiled"),
        ("snowflake", "{% set x = 1 %} SELECT 1", ax.InputError, "dbt compile"),
        ("postgress", "SELECT 1", ax.InputError, "Did you mean `postgres`"),
    ],
)  # fmt: skip
def test_what_cannot_be_translated_is_refused_by_name(dialect, sql, error, message):
    with pytest.raises(error, match=message):
        frame(dialect).why(sql)


@pytest.mark.parametrize(("dialect", "halves"), [("postgres", 3), ("sqlite", 3), ("mysql", 3.5)])
def test_an_aggregate_keeps_the_name_that_it_was_written_with(dialect, halves):
    db = ax.Database({"t": pd.DataFrame({"v": [7]})}, dialect=dialect)
    sql = "SELECT count(*), SUM(v/2), round(avg(v), 1) FROM t"
    assert "round(avg(v), 1) is 7" in str(db.why(sql, column="round(avg(v),1)"))
    why = db.why(sql, column="sum(v/2)")
    assert str(why).count(f"sum(v / 2) is {halves}") == 1
    why.verify()


@pytest.mark.parametrize("source", ["b c, a JOIN b USING (name)", "b c JOIN (a JOIN b USING (name)) ON true"])  # fmt: skip
def test_using_is_checked_on_the_tables_that_it_joins(source):
    tables = {"a": pd.DataFrame({"name": ["ada"]}), "b": pd.DataFrame({"name": ["Ada"]})}
    with pytest.raises(ax.UnsupportedError, match="ignores case and accents in USING"):
        ax.Database(tables, dialect="mysql").why(f"SELECT count(*) FROM {source}")


def test_an_array_is_compared_with_the_servers_by_its_items(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute(
            r"CREATE TABLE words AS VALUES (1, 'it''s, \'), (2, NULL), (3, 'NULL'), (4, '')"
        )
    db = ax.Database(postgres_url, dialect="postgres")
    why = db.why("SELECT array_agg(column2 ORDER BY column1) FROM words")
    assert why.to_frame().shapley.tolist() == pytest.approx([1 / 4] * 4)
