"""Views and queries that call the functions and macros of their own database."""

import duckdb
import psycopg
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from tests.tables.test_postgres import url as url

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

SCHEMA = """
CREATE TABLE t (n int) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF t DEFAULT;
INSERT INTO t VALUES (5), (7); CREATE TABLE other AS SELECT 1 AS n;
CREATE FUNCTION nvl(int, int) RETURNS int LANGUAGE sql AS 'SELECT $2';
CREATE FUNCTION held(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 < max(n) FROM t';
CREATE FUNCTION kept(int) RETURNS bool LANGUAGE sql AS 'SELECT held($1)';
CREATE OPERATOR ?? (RIGHTARG = int, FUNCTION = held);
CREATE FUNCTION built() RETURNS SETOF int LANGUAGE plpgsql AS
    $$BEGIN RETURN QUERY EXECUTE 'SELECT n FROM ' || chr(116); END$$;
CREATE VIEW by_namesake AS SELECT DISTINCT 1 AS n FROM t WHERE nvl(n, 7) = 7;
CREATE VIEW by_partition AS SELECT n FROM ONLY part;
CREATE VIEW by_function AS SELECT n FROM other WHERE kept(n);
CREATE VIEW by_operator AS SELECT n FROM other WHERE ?? n;
CREATE VIEW by_dynamic_sql AS SELECT built() AS n;
CREATE VIEW apart AS SELECT nvl(n, 2) AS n FROM other;
"""


@pytest.fixture(scope="module")
def database(url):
    with psycopg.connect(url) as connection:
        connection.execute(SCHEMA)
    return ax.Database(url, dialect="postgres")


def test_a_view_does_not_take_a_users_function_for_a_familiar_one(database):
    with pytest.warns(Notice, match="it calls `nvl`"):
        frame = database.why("SELECT n FROM by_namesake").to_frame()
    assert set(frame["table"]) == {"by_namesake"}


def test_a_query_is_told_of_a_users_function_with_a_familiar_name(database):
    with pytest.warns(Notice, match="a function `nvl` of its own"):
        database.why("SELECT DISTINCT 1 AS n FROM t WHERE nvl(n, 7) = 7")


@pytest.mark.parametrize("view", ["by_partition", "by_function", "by_operator", "by_dynamic_sql"])
def test_a_view_that_reaches_repaired_rows_indirectly_is_refused(database, view):
    with pytest.raises(ax.UnsupportedError, match="deletes rows of `t` behind it"):
        database.consistent_answers("t: check(n < 7)", sql=f"SELECT n FROM {view}")


def test_a_function_that_reads_no_repaired_table_is_harmless(database):
    assert database.consistent_answers("t: check(n < 7)", "SELECT n FROM apart").certain == {(2,)}


def test_a_view_that_reaches_repaired_rows_through_a_macro_is_refused(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(
            "CREATE TABLE t AS SELECT 7 AS n; CREATE SCHEMA s; CREATE MACRO s.f() AS TABLE FROM t;"
            "CREATE MACRO g() AS TABLE FROM s.f(); CREATE VIEW v AS FROM g()"
        )
    with pytest.raises(ax.UnsupportedError, match="deletes rows of `t` behind it"):
        ax.Database(tmp_path / "d.duckdb").consistent_answers("t: check(n < 7)", "FROM v")
