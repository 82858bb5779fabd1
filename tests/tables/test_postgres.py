import json
import os
import traceback
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import duckdb
import psycopg
import pytest

import asp_explain as ax
from asp_explain.errors import Notice, OutOfTime
from asp_explain.relational.catalog import Catalog
from asp_explain.runtime.budget import Budget
from asp_explain.tables.postgres import without_password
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
    ],
)
def test_passwords_are_cut_from_urls(given, shown):
    assert without_password(given) == shown
