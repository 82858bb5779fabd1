"""The constraints that a database declares, used on request."""

import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import psycopg
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from tests.tables.test_postgres import url as url

SCHEMA = """
CREATE TABLE town (land text, name text, PRIMARY KEY (name, land));
CREATE TABLE person (
    id int PRIMARY KEY, mail text UNIQUE, land text, town text NOT NULL,
    age int CHECK (age / 2 < 60), CONSTRAINT known CHECK (land IN ('it', 'no (check)')),
    FOREIGN KEY (town, land) REFERENCES town (name, land)
);
INSERT INTO town VALUES ('it', 'Rome');
INSERT INTO person VALUES (1, NULL, 'it', 'Rome', 119), (2, NULL, 'it', 'Rome', NULL);
"""
DECLARED = {
    "person: key(id)",
    "person: not null(id)",
    "person: key(mail)",
    "person: not null(town)",
    "person[town, land] <= town[name, land]",
}


def check_person(database):
    result = database.violations("person: declared")
    texts = set(result.to_frame()["constraint"])
    assert {text for text in texts if "check(" not in text} == DECLARED
    assert (len(texts), result.violated) == (len(DECLARED) + 2, False)


def test_duckdb(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(SCHEMA)
    check_person(ax.Database(tmp_path / "d.duckdb"))


def test_postgres(url):
    with psycopg.connect(url) as connection:
        connection.execute(SCHEMA)
    check_person(ax.Database(url))


ENUM = """
CREATE TYPE lv AS ENUM ('low', 'mid', 'high');
CREATE TABLE graded (l lv CHECK (l >= 'mid'::lv), m lv {});
INSERT INTO graded VALUES ('high', 'low'), ('mid', 'high');
"""


@pytest.mark.filterwarnings("ignore:`graded.[lm]` has an order")
def test_duckdb_checks_that_cast_to_an_enum(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(ENUM.format("CHECK (m != 'mid'::lv)"))
    with pytest.warns(Notice, match="left out: .*l >= "):
        result = ax.Database(tmp_path / "d.duckdb").violations("declared")
    assert list(result.to_frame()["constraint"]) == ["graded: check((m != 'mid'))"]


@pytest.mark.filterwarnings("ignore:`graded.[lm]` has an order")
def test_postgres_checks_that_cast_to_an_enum(url):
    with psycopg.connect(url) as connection:
        connection.execute(ENUM.format(""))
        connection.execute("ALTER TABLE graded ADD CHECK (m IN ('low', 'mid')) NOT VALID")
    with pytest.warns(Notice, match="left out: .*l >= "):
        assert ax.Database(url).repairs("graded: declared").deletions == [{("graded", 1)}]


def sqlite(path, script):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(script)
    return ax.Database(path)


def test_sqlite(tmp_path):
    check_person(sqlite(tmp_path / "s.sqlite", SCHEMA))


def test_what_sqlite_did_not_enforce_is_found_and_repaired(tmp_path):
    more = """
        CREATE TABLE pet (owner int REFERENCES person, kind text CHECK (kind LIKE 'c%'));
        CREATE TABLE lost (id int REFERENCES nowhere (id));
        PRAGMA ignore_check_constraints = true;
        INSERT INTO pet VALUES (1, 'Cat'), (9, 'cow'), (2, 'dog');
    """
    database = sqlite(tmp_path / "s.sqlite", SCHEMA + more)
    with pytest.warns(Notice, match="a reference that `lost` declares is left out: no table"):
        result = database.repairs("declared")
        assert result.deletions == [{("pet", 1), ("pet", 2)}]
        assert result.verify().checked


def with_check(path, kind, condition, value):
    script = f"CREATE TABLE t (id int PRIMARY KEY, v {kind} CHECK ({condition}));"
    return sqlite(path / "s.sqlite", f"{script} INSERT INTO t VALUES (1, {value});")


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
@pytest.mark.parametrize("condition", ["cast(v AS integer) < 3", "v % 2 = 0"])
def test_a_check_is_translated_as_a_query_is(tmp_path, condition):
    result = with_check(tmp_path, "real", condition, 2.7).violations("declared")
    assert (len(result.rows), result.violated) == (3, False)


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
@pytest.mark.parametrize(
    ("kind", "condition", "value"),
    [("datetime", "v > '2024-01-01'", "'2024-01-01 00:00:00'"), ("text", "v = upper(v)", "'é'")],
)
def test_a_check_keeps_sqlites_meaning(tmp_path, kind, condition, value):
    result = with_check(tmp_path, kind, condition, value).violations("declared")
    assert (len(result.rows), result.violated) == (3, False)


def test_a_check_that_has_no_translation_is_left_out(tmp_path):
    database = with_check(tmp_path, "integer", "typeof(v) = 'integer'", "1")
    with pytest.warns(Notice, match="is left out: .* no rule for sqlite's `typeof`"):
        assert not database.violations("declared").violated


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
def test_postgres_confirms_the_rows_that_fail_a_check(url):
    with psycopg.connect(url) as connection:
        connection.execute(r"""
            CREATE TABLE "File" (name varchar(9), size numeric(5, 2));
            INSERT INTO "File" VALUES ('tmpax', 1), ('tmp_x', 2.5);
            ALTER TABLE "File" ADD CHECK (name NOT LIKE 'tmp\_%' AND size > 0) NOT VALID
        """)
    assert ax.Database(url).violations("File: declared").rows == [{("File", 1)}]


def test_a_source_that_declares_nothing_is_refused():
    with pytest.raises(ax.InputError, match="no constraint is declared here"):
        ax.Database({"t": pd.DataFrame({"a": [1]})}).violations("declared")


KEYED = "CREATE TABLE other (id int PRIMARY KEY); "


def postgres(url, script):
    with psycopg.connect(url) as connection:
        connection.execute(f"DROP TABLE IF EXISTS p, c CASCADE; {script}")
    return ax.Database(url)


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE p (k UNIQUE); INSERT INTO p VALUES (1), ('1')",
        "CREATE TABLE p (k numeric UNIQUE);"
        "INSERT INTO p VALUES (9007199254740993), (9007199254740992), (1.5)",
        "CREATE TABLE p (k int NOT NULL); INSERT INTO p VALUES (1), ('')",
        "CREATE TABLE p (k text COLLATE NOCASE UNIQUE); CREATE TABLE c (k text REFERENCES p (k));"
        "INSERT INTO p VALUES ('a'); INSERT INTO c VALUES ('A')",
        "CREATE TABLE p (k int, gone int); CREATE UNIQUE INDEX i ON p (k) WHERE NOT gone",
    ],
)
@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_what_holds_in_sqlite_is_not_found_violated(tmp_path, script):
    with pytest.warns(Notice, match="is left out"):
        assert not sqlite(tmp_path / "s.sqlite", KEYED + script).violations("declared").violated


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE p (k numeric UNIQUE);"
        "INSERT INTO p VALUES (1234567890123456789.0), (1234567890123456789.1)",
        "CREATE TABLE p (k float8 NOT NULL); INSERT INTO p VALUES ('NaN')",
        "CREATE TABLE p (k int UNIQUE); CREATE TABLE heir () INHERITS (p);"
        "INSERT INTO p VALUES (1); INSERT INTO heir VALUES (1)",
        "CREATE TABLE p (k char(3) UNIQUE); CREATE TABLE c (k varchar REFERENCES p (k));"
        "INSERT INTO p VALUES ('a'); INSERT INTO c VALUES ('a ')",
        "CREATE TABLE p (k int4range, EXCLUDE USING gist (k WITH &&))",
    ],
)
def test_what_holds_in_postgres_is_not_found_violated(url, script):
    numbered = "ALTER TABLE p ADD i serial; ALTER TABLE c ADD i serial"  # Each is NOT NULL.
    database = postgres(url, f"{script}; CREATE TABLE IF NOT EXISTS c (); {numbered}")
    with pytest.warns(Notice, match="is left out"):
        assert not database.violations(["p: declared", "c: declared"]).violated


def test_what_holds_in_duckdb_is_not_found_violated(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(f"{KEYED} CREATE TABLE p (k double NOT NULL); INSERT INTO p VALUES ('NaN')")
    with pytest.warns(Notice, match="is left out"):
        assert not ax.Database(tmp_path / "d.duckdb").violations("declared").violated


def test_a_violated_reference_is_never_left_out(tmp_path):
    script = "CREATE TABLE c (k text REFERENCES other); INSERT INTO other VALUES (1);"
    database = sqlite(tmp_path / "s.sqlite", f"{KEYED}{script} INSERT INTO c VALUES ('01'), ('2')")
    with pytest.raises(ax.UnsupportedError, match="`c` declares is violated"):
        database.violations("declared")


def test_sqlite_confirms_an_orphan_with_a_binary_key(tmp_path):
    script = """
        CREATE TABLE p (k blob PRIMARY KEY); CREATE TABLE c (k blob REFERENCES p);
        INSERT INTO p VALUES (x'0a'); INSERT INTO c VALUES (x'0a'), (x'ff')
    """
    assert sqlite(tmp_path / "s.sqlite", script).repairs("declared").deletions == [{("c", 1)}]


def test_match_full_allows_no_key_that_is_partly_null(url):
    script = """
        CREATE TABLE p (a int, b char(3), UNIQUE (a, b)); CREATE TABLE c (LIKE p);
        INSERT INTO c VALUES (1, NULL), (NULL, NULL), (2, 'x');
        ALTER TABLE c ADD FOREIGN KEY (a, b) REFERENCES p (a, b) MATCH FULL NOT VALID
    """
    assert postgres(url, script).repairs("c: declared").deletions == [{("c", 0), ("c", 2)}]


@pytest.mark.parametrize(
    "heir",
    [
        "CREATE TABLE heir () INHERITS (p); INSERT INTO heir VALUES (1)",
        "CREATE TABLE heir () INHERITS (c); INSERT INTO heir VALUES (1)",
    ],
)
def test_no_repair_applies_a_reference_to_the_rows_of_an_heir(url, heir):
    script = f"""
        CREATE TABLE p (k int UNIQUE); CREATE TABLE c (k int REFERENCES p (k));
        INSERT INTO p VALUES (1); INSERT INTO c VALUES (1); {heir}
    """
    database = postgres(url, script)
    assert not database.violations("c: declared").violated
    with pytest.raises(ax.UnsupportedError, match="ignores the rows of inheriting tables"):
        database.repairs(["c: declared", "p: check(k > 1)"])


@pytest.mark.parametrize("child", ["c", "c1"])
def test_a_partition_has_the_references_of_its_parent(url, child):
    script = """
        CREATE TABLE p (k int UNIQUE) PARTITION BY LIST (k); CREATE TABLE p1 PARTITION OF p DEFAULT;
        CREATE TABLE c (k int REFERENCES p (k)) PARTITION BY LIST (k);
        CREATE TABLE c1 PARTITION OF c DEFAULT;
        INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (2), (1)
    """
    result = postgres(url, script).repairs([f"{child}: declared", "p: check(k > 1)"])
    assert result.deletions == [{("p", 0), (child, 1)}]


def test_a_reference_of_duckdb_finds_its_parent_in_any_case(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(
            "CREATE SCHEMA s; CREATE TABLE s.P (k int UNIQUE); INSERT INTO s.P VALUES (1);"
            "CREATE TABLE p AS FROM s.P; CREATE TABLE s.c (k int REFERENCES s.p (k))"
        )
    frame = ax.Database(tmp_path / "d.duckdb").violations("c: declared").to_frame()
    assert list(frame["constraint"]) == ["c[k] <= s.P[k]"]


@pytest.mark.parametrize("kind", ["cells", "update"])
@pytest.mark.parametrize("source", ["duckdb", "sqlite", "postgres"])
def test_a_repair_of_cells_warns_of_a_generated_column(source, kind, tmp_path, request):
    script = """
        CREATE TABLE p (k int, a int, b int GENERATED ALWAYS AS (a + 1) STORED);
        INSERT INTO p (k, a) VALUES (1, 1), (1, 1), (1, 2)
    """
    if source == "duckdb":
        with duckdb.connect(tmp_path / "d.duckdb") as file:
            file.execute(script.replace("STORED", "VIRTUAL"))
        database = ax.Database(tmp_path / "d.duckdb")
    elif source == "sqlite":
        database = sqlite(tmp_path / "s.sqlite", script)
    else:
        database = postgres(request.getfixturevalue("url"), script)
    assert "generated" not in str(database.repairs("p: k -> a", **{kind: True}))
    with pytest.warns(Notice, match="`p.b` is a generated column"):
        assert "generated column" in str(database.repairs("p: k -> b", **{kind: True}))
