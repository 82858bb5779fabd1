"""Each kind of source as tables: frames, files, folders, facts and views."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.relational.catalog import Catalog
from asp_explain.runtime.files import InputFile
from tests.tables.samples import rows, saved, sqlite_file

COLUMNS = {"rowid": [7, 5, 7], "x": [1.5, float("nan"), None], 'a "b"': ["u", None, ""]}
EXPECTED = [(7, 1.5, "u"), (5, None, None), (7, None, "")]


@pytest.mark.parametrize(
    "make",
    [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda data: pa.table(data).to_reader()],
)
def test_frames_agree_and_nan_is_null(make):
    catalog = Catalog({"t": make(COLUMNS)})
    assert rows(catalog, "t", ["x"]) == [(1.5,), (None,), (None,)]
    assert rows(catalog, "t") == EXPECTED
    assert catalog.source is None


def test_a_frame_is_read_as_it_was_given():
    frame = pd.DataFrame(
        {0: pd.Series([1] * 5000 + [1.6], dtype=object), "c": "a"}, index=range(5001)
    )
    frame = frame.astype({"c": "category"})
    catalog = Catalog({"t": frame})
    frame.loc[0, 0] = 9
    found = rows(catalog, "t")
    assert (found[0], found[-1]) == ((1, "a"), (1.6, "a"))


def test_parquet_names_are_no_patterns_and_folders_no_columns(tmp_path):
    folder = tmp_path / "x=7"
    folder.mkdir()
    pl.DataFrame(COLUMNS).write_parquet(folder / "s[1].parquet")
    pl.DataFrame({"other": [1]}).write_parquet(folder / "s1.parquet")
    assert rows(Catalog(folder), "s[1]") == EXPECTED


def test_a_folder_is_read_only_as_far_as_needed(tmp_path):
    files = {
        "a.csv": "x\n1\n",
        "b.csv": "x,y\n1\n",
        "c.parquet": "?",
        "d.lp": "p(1).",
        "notes.md": "",
    }
    for name, content in {**files, "query.lp": "answer(X) :- a(X).", "~$e.xlsx": ""}.items():
        (tmp_path / name).write_text(content)
    catalog = Catalog(tmp_path)
    assert catalog.names == ["a", "b", "c", "p"]
    assert rows(catalog, "A") == [(1,)]
    assert catalog.inputs == [InputFile.at(tmp_path / "a.csv")]
    assert Catalog.reopen(json.loads(json.dumps(catalog.source))).names == catalog.names
    with pytest.raises(ax.InputError, match=r"c\.parquet: .*Parquet"):
        catalog.table("c")


def test_a_broken_file_in_a_folder_is_named_and_left_out(tmp_path):
    for name in ("t.csv", "Thumbs.db"):
        (tmp_path / name).write_text("x\n1\n")
    with pytest.warns(Notice, match=r"left out.*Thumbs\.db"):
        assert Catalog(tmp_path).names == ["t"]


def test_duckdb_files_with_schemas_and_views(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(
            "CREATE TABLE t AS SELECT * FROM range(3) r(x); CREATE SCHEMA old;"
            "CREATE TABLE old.t AS SELECT 9 AS x; CREATE VIEW v(y) AS SELECT t.x FROM old.t"
        )
    before = InputFile.at(path)
    catalog = Catalog(path)
    assert catalog.names == ["t", "v", "old.t"]
    assert (rows(catalog, "t"), rows(catalog, "v")) == ([(0,), (1,), (2,)], [(9,)])
    assert catalog.view("t") is None
    inlined = duckdb.sql(f'WITH "old.t"(x) AS (VALUES (4)) SELECT y FROM ({catalog.view("v")})')
    assert inlined.fetchall() == [(4,)]
    assert rows(Catalog({"t": path}), "t") == [(0,), (1,), (2,)]
    assert InputFile.at(path) == before


@pytest.mark.parametrize("extra", ["", "%* a block *% #show p/3."], ids=["quick", "parsed"])
def test_facts(tmp_path, extra):
    text = (
        f'\ufeffp(b, "x\\"y\\\\n,%", 30000000000).\r\n% p(no).\r\np(a,z,-1). q(1.5). q(2). {extra}'
    )
    catalog = saved(tmp_path, text, "data.lp")
    assert rows(catalog, "p", ["c1", "c2", "c3"]) == [("b", 'x"y\\n,%', 3 * 10**10), ("a", "z", -1)]
    assert rows(catalog, "q") == [(1.5,), (2,)]


def test_facts_with_ranges_pools_and_repeats(tmp_path):
    with pytest.warns(Notice, match="do not see `k`"):
        catalog = saved(tmp_path, "#const k=4. n(1..k-1; 2*k-1). n(k/2). rain.", "data.lp")
    with pytest.warns(Notice, match="holds once"):
        assert rows(catalog, "n") == [(1,), (2,), (3,), (7,)]
    assert rows(catalog, "rain") == [()]


@pytest.mark.parametrize(
    "text",
    [
        "p(X) :- q(X).",
        "{p(1)}.",
        "a(1); b(2).",
        "p(f(1)).",
        "p(1",
        "p(new-york).",
        "p(1..n).",
        "p(2**31).",
        "p(1.5*2).",
        "p(1). p(1,2).",
        "p(1..9999,1..9999).",
    ],
)
def test_what_is_no_table_of_facts_is_refused(tmp_path, text):
    with pytest.raises(ax.Error, match=r"data\.lp"):
        rows(saved(tmp_path, text, "data.lp"), "p")


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ("no/such.csv", "no such file"),
        ([], "no data"),
        (pd.DataFrame({"a": [1]}), "needs a name"),
        ({"t": 3}, "not int"),
        ({"t": pd.DataFrame([[1, 2]], columns=["a", "A"])}, "two columns"),
        ("mysql://me:secret@127.0.0.1/shop", "^`mysql:` URLs"),
    ],
)
def test_bad_sources(sources, message):
    with pytest.raises(ax.Error, match=message):
        Catalog(sources)


@pytest.mark.parametrize("name", ["sales", "sales.parquet"])
def test_a_partitioned_folder_is_one_table(tmp_path, name):
    folder = tmp_path / "x=7" / name
    folder.parent.mkdir()
    columns = {"x": [1, 2, 3], "year": [2024, 2023, 2024], "town": ["a/b", "007", None]}
    pq.write_to_dataset(pa.table(columns), folder, partition_cols=["year", "town"])
    (folder / "_SUCCESS").touch()
    for source in folder, folder.parent:
        catalog = Catalog(source)
        assert rows(catalog, "sales") == [(2, 2023, "007"), (3, 2024, None), (1, 2024, "a/b")]
        assert len(catalog.inputs) == 3


def test_a_table_without_rowid_is_in_the_order_of_its_key(tmp_path):
    path = sqlite_file(
        tmp_path / "t.db",
        """CREATE TABLE t (k TEXT COLLATE NOCASE, v INT, w, PRIMARY KEY (k DESC)) WITHOUT ROWID;
        CREATE INDEX covering ON t (v);
        INSERT INTO t VALUES ('a', 2, 0), ('B', 3, 0), ('c', 1, 0)""",
    )
    assert rows(Catalog(path), "t", ["v"]) == [(1,), (3,), (2,)]


SALES = """CREATE TABLE t (x REAL, n NUMERIC, seen DATETIME);
INSERT INTO t VALUES (2.7, 7, '2024-01-02 00:00:00'), (1.2, 2.5, '2024-01-03 10:00:00');"""


@pytest.mark.filterwarnings("ignore:.*DuckDB's SQL")
@pytest.mark.parametrize(
    "query",
    [
        "SELECT n / 2 AS y FROM t",
        "SELECT x AS y FROM t WHERE seen > 2024",
        "SELECT julianday(seen, 'utc') AS y FROM t",
        "SELECT typeof(n) AS y FROM t",
    ],
)
def test_a_view_that_duckdb_reads_otherwise_is_a_table(tmp_path, query):
    path = sqlite_file(tmp_path / "t.db", f"{SALES} CREATE VIEW v AS {query}")
    with closing(sqlite3.connect(path)) as connection:
        expected = sorted(connection.execute(query))
    with pytest.warns(Notice, match="the view `v` is taken as a table"):
        why = ax.Database(path).why("SELECT y FROM v")
    assert (sorted(why.answers), set(why.to_frame()["table"])) == (expected, {"v"})
    assert why.to_dict()["notes"][0].startswith("The view `v` is taken as a table")


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_no_answer_is_certain_through_such_a_view_of_a_repaired_table(tmp_path):
    script = (
        "CREATE TABLE t (k INT, n INT); CREATE TABLE u (k INT); INSERT INTO u VALUES (1), (1);"
        "INSERT INTO t VALUES (1, 2), (1, 3); CREATE VIEW inside AS SELECT n FROM T;"
        "CREATE VIEW v AS SELECT n, typeof(n) AS y FROM inside"
    )
    database = ax.Database(sqlite_file(tmp_path / "t.db", script))
    with pytest.raises(ax.UnsupportedError, match="deletes rows of `t` behind it"):
        database.consistent_answers("t: key(k)", "SELECT n FROM v")
    assert database.consistent_answers("u: key(k)", "SELECT n FROM v").certain == {(2,), (3,)}


@pytest.mark.filterwarnings("ignore:.*DuckDB's SQL")
@pytest.mark.parametrize(
    "query",
    ["SELECT x AS y FROM t WHERE seen > '2024-01-02'", "SELECT julianday(seen) AS y FROM t"],
)
def test_a_views_times_are_read_as_sqlite_reads_them(tmp_path, query):
    path = sqlite_file(tmp_path / "t.db", f"{SALES} CREATE VIEW v AS {query}")
    with closing(sqlite3.connect(path)) as connection:
        expected = sorted(connection.execute(query))
    why = ax.Database(path).why("SELECT y FROM v")
    assert (sorted(why.answers), set(why.to_frame()["table"])) == (expected, {"t"})


@pytest.mark.parametrize("call", ["sum", "total"])
def test_a_view_that_agrees_leads_to_the_rows_behind_it(tmp_path, call):
    views = f"CREATE VIEW u AS SELECT * FROM t; CREATE VIEW v AS SELECT {call}(x) AS y FROM u"
    db = ax.Database(sqlite_file(tmp_path / "t.db", SALES + views))
    with pytest.warns(Notice, match="read as DuckDB's SQL.*--dialect 'sqlite'"):
        frame = db.why("SELECT y FROM v").to_frame()
    assert (list(frame["table"]), list(frame["shapley"])) == (["t", "t"], [2.7, 1.2])


@pytest.mark.parametrize(
    "text", ["me:hunter2@127.0.0.1/shop", "Server=x;Password=hunter2", "a://me:hunter2@b"]
)
def test_what_is_no_source_is_refused_without_its_password(text):
    for open_it in ax.Database, lambda data: ax.Explainer(len, data):
        with pytest.raises(ax.Error) as caught:
            open_it(text)
        assert "hunter2" not in str(caught.value)


def test_an_integer_that_is_rounded_among_reals_gets_a_note(tmp_path):
    script = f"CREATE TABLE t (x NUMERIC); INSERT INTO t VALUES (0.5), (3), ({2**53 + 1})"
    with pytest.warns(Notice, match=f"doubles, which round {2**53 + 1}"):
        ax.Database(sqlite_file(tmp_path / "t.db", script)).why("SELECT x FROM t")


def test_numbered_parts_are_one_table_where_they_cannot_be_meant_as_several(tmp_path):
    (folder := tmp_path / "sales").mkdir()
    for number in range(2):
        pq.write_table(pa.table({"a": [number]}), folder / f"part-{number}.parquet")
    for source in (tmp_path, {"sales": folder}):
        assert rows(Catalog(source), "sales", ["a"]) == [(0,), (1,)]
    assert list(Catalog(folder).names) == ["part-0", "part-1"]
    assert rows(Catalog({"part-1": folder}), "part-1", ["a"]) == [(1,)]
    (tmp_path / "t.csv").write_text("a\n1\n")
    assert list(Catalog(tmp_path).names) == ["t"]


@pytest.mark.parametrize("text", ["a\n1\n2\n", "a,b\n1,\n2,x\n", "a;b\n1;\n2;1,5\n"])
def test_a_row_that_a_repair_blanks_is_read_back(tmp_path, text):
    (source := tmp_path / "t.csv").write_text(text)
    ax.Database(source).repairs("t: check(a > 1)", cells=True).write(tmp_path / "out")
    assert rows(Catalog(tmp_path / "out"), "t", ["a"]) == [(None,), (2,)]


def test_parquet_decimals_that_are_read_as_doubles_get_a_note(tmp_path):
    wide = pa.array([10**45, 10**45 + 1], pa.decimal256(50, 0))
    pq.write_table(pa.table({"x": wide}), tmp_path / "t.parquet")
    with pytest.warns(Notice, match="`x` holds decimals of 50 digits"):
        rows(Catalog(tmp_path), "t")
