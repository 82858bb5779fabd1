import json
import os
import pickle
import traceback
import warnings
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlsplit

import duckdb
import psycopg
import pytest

import asp_explain as ax
from asp_explain.errors import Notice, OutOfTime
from asp_explain.passwords import without_password
from asp_explain.relational.catalog import Catalog
from asp_explain.runtime.budget import Budget
from tests.tables.samples import rows

SCHEMA = """
CREATE TABLE item (id int PRIMARY KEY, name text, code char(4), price numeric(8,2), weight float8,
                   day date, seen timestamptz, ok boolean, tags int[], secret text);
INSERT INTO item VALUES
    (9, E'a,"b"\\r\\nc', 'x', 1.50, 0.1, '2024-01-02', '2024-01-02 10:00+02', true, '{1,2}', 's'),
    (3, '', NULL, 'NaN', 'NaN', NULL, NULL, false, NULL, 's'),
    (5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 's');
CREATE TABLE nothing (x int);
CREATE TYPE risk AS ENUM ('low', 'high'); CREATE TABLE loan AS SELECT 'low'::risk AS risk;
CREATE TABLE host AS SELECT '9.0.0.1'::inet AS address;
CREATE SCHEMA old; CREATE TABLE old.item AS SELECT 1 AS id;
CREATE VIEW halves AS SELECT id / 2 AS half FROM item WHERE name::text LIKE 'a%' OR id IN (3, 4);
CREATE VIEW slow AS SELECT pg_sleep(60)::text AS x;
CREATE SEQUENCE counter; CREATE VIEW writes AS SELECT nextval('counter') AS x;
"""


@pytest.fixture(scope="module")
def url():
    """A database of its own on the server that the environment names."""
    server = os.environ.get("ASP_EXPLAIN_TEST_POSTGRES") or pytest.skip("there is no PostgreSQL")
    name = f"asp_explain_{os.getpid()}"
    own = urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(own) as connection:
            connection.execute(SCHEMA)
        yield own
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        admin.execute(f"DROP ROLE IF EXISTS {name}")


def signed(url, user, password):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{user}:{password}@{parts.hostname}:{parts.port}").geturl()


def test_a_schema_inside_the_quotes_of_a_name_gets_advice(url):
    with pytest.raises(ax.InputError, match=r'write s\.t or "s"\."t"'):
        ax.Database(url, dialect="postgres").why('SELECT id FROM "old.item"')


def test_values_and_positions(url):
    catalog = Catalog(url)
    assert rows(catalog, "item", []) == [(), (), ()]
    assert rows(catalog, "item", ["id"]) == [(9,), (3,), (5,)]
    first = (9, 'a,"b"\r\nc', "x", Decimal("1.50"), 0.1, date(2024, 1, 2))
    assert rows(catalog, "item") == [
        (*first, datetime(2024, 1, 2, 8, tzinfo=UTC), True, "{1,2}", "s"),
        (3, "", None, None, None, None, None, False, None, "s"),
        (5, *[None] * 8, "s"),
    ]
    assert (rows(catalog, "nothing"), rows(catalog, "old.item")) == ([], [(1,)])


def test_an_enum_is_text_with_a_note(url):
    with pytest.warns(Notice, match="`loan.risk` has an order of its own"):
        assert rows(Catalog(url), "loan") == [("low",)]


def test_a_type_that_loses_its_order_as_text_is_not_compared(url):
    with pytest.raises(ax.UnsupportedError, match=r"`host.address` has an order of its own"):
        ax.Database(url).why("SELECT address FROM host WHERE address < '10.0.0.2'")


def test_only_needed_columns_are_read(url):
    catalog = Catalog(url)
    catalog.load("item", Budget(), ["ok"])
    assert catalog.labels([0]) == ["item  id=9 ok=True"]
    assert catalog.load("item", Budget(), []).columns == ("id", "ok")


def test_a_user_with_few_grants(url):
    user = urlsplit(url).path[1:]
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE ROLE {user} LOGIN PASSWORD 'p@ss/word'")
        connection.execute(f"GRANT SELECT (id) ON item TO {user}")
    catalog = Catalog(signed(url, user, "p%40ss%2Fword"))
    assert (catalog.names, rows(catalog, "item")) == (["item"], [(9,), (3,), (5,)])


def test_a_view_means_the_same_in_duckdb(url):
    catalog = Catalog(url)
    item = "item(id, name) AS (VALUES (9, 'a'), (3, ''), (5, NULL))"
    inlined = duckdb.sql(f"WITH {item} FROM ({catalog.view('halves')})")
    assert inlined.fetchall() == rows(catalog, "halves") == [(4,), (1,)]


def test_reading_cannot_write_and_stops_in_time(url):
    catalog = Catalog(url)
    with pytest.raises(ax.InputError, match="read-only"):
        rows(catalog, "writes")
    with pytest.raises(OutOfTime):
        catalog.load("slow", Budget.start(time_limit=0.3))


def test_the_recipe_has_no_password(url, monkeypatch):
    password = urlsplit(url).password or pytest.skip("the server asks for no password")
    recipe = Catalog(url).source
    assert password not in json.dumps(recipe)
    monkeypatch.setenv("PGPASSWORD", password)
    assert rows(Catalog.reopen(recipe), "old.item") == [(1,)]


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "hunter2 x"])
def test_errors_have_no_password(url, password):
    wrong = signed(url, "nobody", password)
    with pytest.raises(ax.InputError) as caught:
        Catalog(wrong)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("postgresql://me:se:c@r/et@db:5432/shop", "postgresql://me@db:5432/shop"),
        ("postgresql://db:5432/shop?password=a@b&user=me", "postgresql://db:5432/shop?user=me"),
        (
            "postgresql://me:x@db/shop?sslmode=require&sslpassword=y",
            "postgresql://me@db/shop?sslmode=require",
        ),
        ("postgresql://db:5432/shop", "postgresql://db:5432/shop"),
        ("host=db password=a@b:c user=me", "host=db user=me"),
        (r"host=db password = 'a\' b=c' user=me", "host=db user=me"),
        ("host=db password=two words", "host=db"),
        ("Server=db;Pwd=a;Uid=me", "Server=db;Uid=me"),
        ("me:secret@db/shop", "me@db/shop"),
        ("jdbc:postgresql:/me:secret@db", "jdbc:postgresql:/me@db"),
        ("data/me@work/t.csv:3", "data/me@work/t.csv:3"),
    ],
)
def test_passwords_are_cut_from_urls(given, shown):
    assert without_password(given) == shown


def run(url, script):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(script)


def test_a_connection_string_is_read_and_its_password_never_shown(url):
    parts = urlsplit(url)
    server = f"host={parts.hostname} port={parts.port} dbname={parts.path[1:]}"
    catalog = Catalog(f"{server} password='{parts.password or ''}' user={parts.username}")
    assert rows(catalog, "old.item") == [(1,)]
    assert catalog.source["tables"] == [f"{server} user={parts.username}"]
    for password in "hunter2", "a hunter2", "'hunter2":
        with pytest.raises(ax.InputError) as caught:
            Catalog(f"{server} user=nobody password={password}")
        assert "hunter2" not in str(caught.value)


def test_a_pickle_holds_the_rows_and_no_password(url):
    catalog = Catalog(url)
    rows(catalog, "item", ["id"])
    saved = pickle.dumps(catalog)
    assert (urlsplit(url).password or "no password").encode() not in saved
    assert rows(pickle.loads(saved), "item", ["id"]) == [(9,), (3,), (5,)]


def test_intervals_with_mixed_signs_and_large_cells(url):
    run(
        url,
        """CREATE TABLE odd AS SELECT '-1 days +01:00:00.5'::interval AS gap,
           '-1 year 2 mons'::interval AS long, repeat('x', 3000000) AS cell""",
    )
    catalog = Catalog(url)
    select = f"SELECT gap, long::VARCHAR, length(cell) FROM {catalog.load('odd', Budget()).sql}"
    expected = (timedelta(days=-1, seconds=3600.5), "-10 months", 3_000_000)
    assert catalog.run(select, Budget()).fetchall() == [expected]


@pytest.fixture(scope="module")
def sales(url):
    """In a session whose zone is not UTC."""
    run(
        url,
        """CREATE TABLE sale (name text, amount float8, day date, seen timestamptz);
        INSERT INTO sale VALUES ('tmp_a', 1.23456, '2024-01-05', '2024-01-05 23:30+00'),
                                ('bo', 2, '2024-02-20', '2024-02-20 10:00+00')""",
    )
    return f"{url}?options=-cTimeZone%3DAsia/Tokyo"


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize(
    "query",
    [
        "SELECT to_char(day, 'YYYY-MM') AS x FROM sale GROUP BY 1",
        r"SELECT name AS x FROM sale WHERE name NOT LIKE 'tmp\_%'",
        "SELECT seen::date AS x FROM sale",
        "SELECT seen AS x FROM sale",
        "SELECT amount::numeric::float8 AS x FROM sale",
        "SELECT name::varchar(1) AS x FROM sale",
    ],
)
def test_a_view_gives_the_answers_that_the_server_gives(sales, query):
    run(sales, f"DROP VIEW IF EXISTS report; CREATE VIEW report AS {query}")
    with psycopg.connect(sales) as connection:
        expected = sorted(connection.execute(query))
    assert sorted(ax.Database(sales).why("SELECT x FROM report").answers) == expected


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_one_question_reads_one_snapshot(url):
    run(url, "CREATE TABLE cash AS SELECT 60 AS x; CREATE TABLE bank AS SELECT 40 AS x")
    transfer = "BEGIN; UPDATE cash SET x = x - 2; UPDATE bank SET x = x + 2; COMMIT"
    with Catalog(url).for_question() as catalog:
        assert rows(catalog, "cash") == [(60,)]
        run(url, transfer)
        assert rows(catalog, "bank") == [(40,)]
    db = ax.Database(url)
    db.why("SELECT sum(x) FROM cash")
    run(url, transfer)
    db.why("SELECT sum(x) FROM bank")
    with pytest.raises(ax.InputError, match="`cash` has changed"):
        db.why("SELECT sum(x) FROM (FROM cash UNION ALL FROM bank)")


def test_a_query_is_compared_with_the_servers_rows(url):
    server = Catalog(url).table("item").origin
    theirs = "SELECT id / 2, ok, weight FROM item WHERE id = 9"
    assert server.differs(theirs, "SELECT 4, true, 0.1::DOUBLE", Budget()) is None
    assert "`4` there, and `4.5`" in server.differs(theirs, "SELECT 9 / 2, true, 0.1", Budget())
    with pytest.raises(ax.InputError, match="multiple commands"):
        server.fetch("SELECT 1; SELECT 2", Budget())


@pytest.mark.parametrize(
    ("values", "rounded"),
    [
        ("(8901260123456789012), (1.5)", "8901260123456789012"),
        ("(0.5), (-9007199254740993.00)", "-9007199254740993"),
        ("(1 / 3.0), (1e20), (2), (2.00000000000000000000), ('NaN'), (NULL)", None),
        ("(1.0), (1.0000000000000000001)", "1.0000000000000000001"),
    ],
)
def test_every_question_notes_a_whole_numeric_that_doubles_round(url, values, rounded):
    run(url, "DROP TABLE IF EXISTS sim; CREATE TABLE sim (id numeric)")
    run(url, f"INSERT INTO sim VALUES {values}")
    db = ax.Database(url)
    for _ in range(2):
        with warnings.catch_warnings(record=True, action="always") as caught:
            db.violations("sim: not null(id)")
        notes = [str(one.message) for one in caught if one.category is Notice]
        assert any(f"such as {rounded}," in note for note in notes) if rounded else not notes


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
def test_long_identifiers_in_a_numeric_keep_their_digits(url):
    run(url, "DROP TABLE IF EXISTS sim; CREATE TABLE sim (id numeric)")
    run(
        url, "INSERT INTO sim VALUES (8901260123456789012), (8901260123456789013), (1), (1), (NULL)"
    )
    assert ax.Database(url).repairs("sim: key(id)", limit=None).deletions in (
        [{("sim", 2)}, {("sim", 3)}],
        [{("sim", 3)}, {("sim", 2)}],
    )


def test_equal_documents_that_are_spelled_apart_get_a_note(url):
    run(url, "CREATE TABLE docs (j jsonb); INSERT INTO docs VALUES ('[1]'), ('[1.0]')")
    with pytest.warns(Notice, match="count as unequal"):
        ax.Database(url).violations("docs: not null(j)")


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("jsonb", "[1]", "[1.0]"),
        ("numeric", "1", "1." + "0" * 20 + "1"),
        ("numeric[]", "{1}", "{1.0}"),
        ("interval[]", "{1 day}", "{24 hours}"),
        ("numrange", "[1,2)", "[1.0,2)"),
        ("citext", "Ann", "ann"),
        ("text COLLATE any_case", "Ann", "ann"),
    ],
)
def test_a_constraint_is_refused_where_other_rows_agree_on_the_server(url, kind, first, second):
    any_case = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
    try:
        if kind == "citext":
            run(url, "CREATE EXTENSION IF NOT EXISTS citext")
        elif "any_case" in kind:
            run(url, f"CREATE COLLATION IF NOT EXISTS any_case ({any_case})")
    except psycopg.Error as error:
        pytest.skip(f"this server has no {kind}: {error}")
    run(url, f"DROP TABLE IF EXISTS a, b; CREATE TABLE a (k int, z int, v {kind})")
    run(url, f"INSERT INTO a VALUES (1, 0, '{first}'), (2, 0, '{second}')")
    run(url, "CREATE TABLE b AS SELECT v FROM a WHERE k = 1")
    db = ax.Database(url)
    for constraint in "a: key(v)", "a: v -> k", "a: z -> v", "a[v] <= b[v]":
        with pytest.raises(ax.UnsupportedError, match="are equal in PostgreSQL"):
            db.violations(constraint)
    assert not db.violations(["a: k -> v", "a: key(k, v)", "b: key(v)"]).violated


def test_padding_does_not_part_the_values_of_an_unsized_char(url):
    run(url, "CREATE TABLE padded (v bpchar); INSERT INTO padded VALUES ('a'), ('a ')")
    assert ax.Database(url).violations("padded: key(v)").rows == [{("padded", 0), ("padded", 1)}]


def test_a_partition_shares_its_rows_and_constraints_with_its_parent(url):
    run(url, "CREATE TABLE whole (x int NOT NULL, z int) PARTITION BY RANGE (x)")
    run(
        url, "CREATE TABLE part PARTITION OF whole DEFAULT; INSERT INTO whole VALUES (2, 1), (2, 4)"
    )
    run(url, "ALTER TABLE whole ADD CHECK (z > 1) NOT VALID")
    db = ax.Database(url)
    assert db.repairs("declared").deletions == [{("whole", 0)}]
    assert db.repairs("part: declared").deletions == [{("part", 0)}]
    with pytest.raises(ax.UnsupportedError, match="`whole` and `part` share rows"):
        db.consistent_answers("whole: x -> z", "SELECT z FROM part")
    with pytest.raises(ax.UnsupportedError, match="share rows"):
        db.repairs("whole: x -> z", knowledge=":- deleted(part,0).")
    any_table = ":- not deleted(_,_). :- deleted(T,_), T != whole."
    either = db.repairs("whole: not null(x)", knowledge=any_table, limit=None).deletions
    assert set().union(*either) == {("whole", 0), ("whole", 1)}
    for name in "whole", "part":
        total = f"SELECT sum(z) FROM {name}"
        assert db.consistent_answers(f"{name}: x -> z", total, ranges=True).ranges == {(): (1, 4)}


def test_two_parents_of_one_table_share_its_rows(url):
    run(url, "CREATE TABLE ma (x int); CREATE TABLE pa (y int)")
    run(url, "CREATE TABLE kid () INHERITS (ma, pa)")
    with pytest.raises(ax.UnsupportedError, match="share rows"):
        ax.Database(url).why("SELECT x FROM ma, pa")


def test_an_infinite_date_in_an_answer_is_compared_with_the_servers(url):
    sql = "SELECT coalesce(day, 'infinity'), coalesce(seen, '-infinity') FROM item"
    answers = ax.Database(url, dialect="postgres").why(sql).answers
    assert {day for day, _ in answers} == {date(2024, 1, 2), date.max}
