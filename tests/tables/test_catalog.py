import json
import pickle
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import asp_explain as ax
from asp_explain.errors import Notice, OutOfTime
from asp_explain.relational.catalog import Catalog, literal
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import InputFile
from tests.tables.samples import rows, saved

COLUMNS = {"rowid": [7, 5, 7], "x": [1.5, float("nan"), None], 'a "b"': ["u", None, ""]}
EXPECTED = [(7, 1.5, "u"), (5, None, None), (7, None, "")]


def sqlite_file(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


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


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_bins_and_periods_are_text():
    frame = pd.DataFrame({"bin": pd.cut([1], [0, 2]), "month": pd.Period("2024-01")})
    assert rows(Catalog({"t": frame}), "t") == [("(0, 2]", "2024-01")]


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


def test_sqlite_types_follow_the_values(tmp_path):
    path = sqlite_file(
        tmp_path / "a?b#.db",
        """CREATE TABLE t (n INTEGER, mixed INTEGER, day DATE, ok BOOLEAN, raw BLOB, s TEXT);
        CREATE INDEX backwards ON t (n);
        INSERT INTO t VALUES (9, 1, '2024-01-02', 1, x'00ff', '01'), (3, 1.6, NULL, 0, NULL, '');
        CREATE VIEW v AS SELECT n / 2 AS half, n / 2.0 AS exact FROM t WHERE 'A' LIKE 'a'""",
    )
    catalog = Catalog(f"sqlite:///{path}")
    assert rows(catalog, "t", ["n"]) == [(9,), (3,)]
    expected = [(9, 1, date(2024, 1, 2), True, b"\0\xff", "01"), (3, 1.6, None, False, None, "")]
    assert rows(catalog, "t") == expected
    inlined = duckdb.sql(f"WITH t(n) AS (VALUES (9), (3)) FROM ({catalog.view('v')})")
    assert sorted(inlined.fetchall()) == sorted(rows(catalog, "v")) == [(1, 1.5), (4, 4.5)]


def test_a_source_that_changes_between_reads_is_noticed(tmp_path):
    path = sqlite_file(
        tmp_path / "t.db", "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 2), (3, 4)"
    )
    catalog = Catalog(path)
    rows(catalog, "t", ["a"])
    sqlite_file(path, "DELETE FROM t WHERE a = 1; INSERT INTO t VALUES (1, 2)")
    with pytest.raises(ax.InputError, match="changed"):
        rows(catalog, "t")
    assert rows(catalog, "t", ["a"]) == [(1,), (3,)]


@pytest.mark.parametrize("extra", ["", "%* a block *% #show p/3."], ids=["quick", "parsed"])
def test_facts(tmp_path, extra):
    text = (
        f'\ufeffp(b, "x\\"y\\\\n,%", 30000000000).\r\n% p(no).\r\np(a,z,-1). q(1.5). q(2). {extra}'
    )
    catalog = saved(tmp_path, text, "data.lp")
    assert rows(catalog, "p", ["c1", "c2", "c3"]) == [("b", 'x"y\\n,%', 3 * 10**10), ("a", "z", -1)]
    assert rows(catalog, "q") == [(1.5,), (2,)]


def test_facts_with_ranges_pools_and_repeats(tmp_path):
    catalog = saved(tmp_path, "n(1..3; 7). n(2). rain.", "data.lp")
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


def test_unknown_and_clashing_names():
    frame = pd.DataFrame({"Dep Delay": [1]})
    catalog = Catalog([{"flights": frame, "t": frame}, {"T": frame}])
    with pytest.raises(ax.InputError, match=r"q:1:2: .*Did you mean `flights`"):
        catalog.table("fligts", "q:1:2")
    with pytest.raises(ax.InputError, match="Did you mean `Dep Delay`"):
        catalog.table("flights").column("dep_dlay")
    with pytest.raises(ax.InputError, match="both"):
        catalog.table("t")


def test_ids_tell_table_and_position_also_from_threads():
    sizes = {"a": 2, "none": 0, "b": 300_000, "c": 1}
    catalog = Catalog({name: pa.table({"x": np.arange(size)}) for name, size in sizes.items()})
    with ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(lambda name: catalog.load(name, Budget()), sizes))
    for stored in filter(lambda stored: stored.size, loaded):
        names, positions = catalog.locate([stored.offset, stored.offset + stored.size - 1])
        assert (set(names), list(positions)) == ({stored.table.name}, [0, stored.size - 1])
        assert not catalog.run(f"FROM {stored.sql} WHERE x <> __row", Budget()).fetchall()


@pytest.mark.parametrize(
    ("content", "used", "label"),
    [
        (
            "rownames,faa,name,lat,tz\n1,ORD,O'Hare,41.9,-6\n2,DFW,Dallas,32.8,-6\n",
            ["tz"],
            "faa=ORD tz=-6",
        ),
        ("id,name,x,y\n1,Ann,5,5\n2,Bo,5,5\n", ["x"], "id=1 name=Ann x=5"),
        ("a,b\nx,\nx,\n", ["a"], "a=x b=NULL (row 0)"),
        ("site,town,test,score\n1,a,u,5\n1,a,v,5\n2,a,u,5\n", ["site"], "site=1 test=u"),
        ("a,b\n" + "".join(f"{i % 2500},x\n" for i in range(3000)), ["a"], "a=0 b=x (row 0)"),
    ],
    ids=["key", "serial number", "equal rows", "no key", "equal rows far apart"],
)
def test_rows_are_labelled_by_their_own_values(tmp_path, content, used, label):
    catalog = saved(tmp_path, content)
    catalog.load("t", Budget(), used)
    assert catalog.labels([1, 0])[1] == f"t  {label}"


def test_each_question_labels_rows_by_what_it_reads():
    db = ax.Database({"t": pd.DataFrame({"code": ["a", "b"], "x": 1, "y": 2, "z": 3})})
    first, second = db.why("SELECT sum(x) FROM t"), db.why("SELECT sum(z) FROM t")
    assert "t  code=a x=1  " in str(first) and "t  code=a z=3  " in str(second)
    assert "t  code=a z=3  " in str(db.why("SELECT sum(z) FROM t WHERE y = 2"))


def test_a_long_frame_is_labelled_though_its_first_rows_have_other_types():
    late = pd.Series([None] * 2500 + ["x"], dtype=object)
    mixed = pd.Series([*range(2500), "last"], dtype=object)
    catalog = Catalog({"t": pd.DataFrame({"code": mixed, "late": late, "n": 7})})
    catalog.load("t", Budget(), ["n"])
    assert catalog.labels([2500]) == ["t  code=last late=x n=7"]


def test_labels_outlive_the_source(tmp_path):
    pl.DataFrame({"a": [5], "b": [6]}).write_parquet(tmp_path / "t.parquet")
    catalog = Catalog(tmp_path)
    catalog.load("t", Budget(), ["b"])
    (tmp_path / "t.parquet").unlink()
    assert catalog.labels([0]) == ["t  b=6"]


def test_sql_reaches_nothing_but_the_sources(tmp_path):
    catalog = saved(tmp_path, CSV := "x\n1\n")
    (other := tmp_path / "other.csv").write_text(CSV)
    frame = pd.DataFrame({"a": [1]})  # noqa: F841
    for sql in [
        f"FROM read_csv({literal(str(other))})",
        f"COPY (SELECT 2) TO {literal(str(other))}",
        f"COPY (SELECT 2) TO {literal(str(tmp_path / 't.csv'))} (USE_TMP_FILE false)",
        "SET enable_external_access = true",
        "FROM frame",
    ]:
        with pytest.raises(ax.InputError):
            catalog.run(sql, Budget())
    assert other.read_text() == (tmp_path / "t.csv").read_text() == CSV


def test_ctrl_c_reaches_a_running_query(tmp_path):
    catalog = saved(tmp_path, "x\n1\n")
    budget = Budget.start(time_limit=60)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        catalog.run("FROM range(1e15::BIGINT) WHERE hash(range) = 1", budget)
    assert not budget.expired and rows(catalog, "t") == [(1,)]


def test_a_query_stops_with_its_budget_and_scratch_goes(tmp_path):
    catalog = saved(tmp_path, "x\n1\n")
    with pytest.raises(OutOfTime), catalog.scratch() as name:
        catalog.register(numbers := name(), {"n": np.arange(3)})
        catalog.run(f"CREATE TEMP TABLE {name()} AS FROM {numbers}", Budget())
        catalog.run("FROM range(1e15::BIGINT) WHERE hash(range) = 1", Budget.start(time_limit=0.1))
    assert catalog.run("SHOW ALL TABLES", Budget()).fetchall() == []
    text = "it's \0 \\"
    assert catalog.run(f"SELECT {literal(text)}", Budget()).fetchall() == [(text,)]


def test_categories_with_an_order_of_their_own_get_a_note(tmp_path):
    levels = ["low", "high"]
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute("CREATE TABLE t AS SELECT 'low'::ENUM('low', 'high') AS risk")
    frames = [
        pd.DataFrame({"risk": pd.Categorical(levels, levels, ordered=True)}),
        pl.DataFrame({"risk": levels}, {"risk": pl.Enum(levels)}),
    ]
    files = [{"t": tmp_path / "pandas.parquet"}, {"t": tmp_path / "arrow.parquet"}]
    frames[0].to_parquet(files[0]["t"])
    frames[1].write_parquet(files[1]["t"])
    for source in [tmp_path / "d.duckdb", *files, *({"t": frame} for frame in frames)]:
        with pytest.warns(Notice, match="`t.risk` has an order of its own"):
            ax.Database(source).why("SELECT 1 FROM t WHERE risk = 'high'")
        with pytest.raises(ax.UnsupportedError, match="risk` has an order of its own"):
            ax.Database(source).why("SELECT 1 FROM t WHERE risk >= 'high'")


def _risks():
    levels = ["low", "mid", "high"]
    return ax.Database({"t": pd.DataFrame({"risk": pd.Categorical(levels, levels, ordered=True)})})


@pytest.mark.parametrize(
    "query",
    [
        {"sql": "SELECT 1 FROM t WHERE risk BETWEEN 'low' AND 'mid'"},
        {"sql": "SELECT 1 FROM t a JOIN t b ON coalesce(a.risk, 'low') < 'mid'"},
        {"sql": "SELECT 1 FROM t HAVING max(risk) FILTER (true) = 'high'"},
        {"sql": "SELECT 1 FROM t WHERE 'mid' > ALL (SELECT risk FROM t)"},
        {"sql": "SELECT 1 WHERE (SELECT risk FROM t WHERE risk = 'high') > 'mid'"},
        {"sql": "WITH u(r) AS (SELECT 'low' UNION FROM t) SELECT greatest(r, 'mid') FROM u"},
        {"rules": "r(low). r(X) :- t(X). answer :- r(X), Y = X, Y > mid."},
    ],
)
def test_an_order_that_was_lost_is_never_replaced_by_the_alphabet(query):
    with pytest.raises(ax.UnsupportedError, match="risk` has an order of its own"):
        _risks().why(**query)


@pytest.mark.parametrize(
    "query",
    [
        {"sql": "SELECT 1 FROM t WHERE risk IN ('mid', 'high')"},
        {"sql": "SELECT 1 FROM t WHERE CASE risk WHEN 'low' THEN 1 ELSE 2 END > 1"},
        {"sql": "SELECT 1 FROM t WHERE risk::VARCHAR > 'high'"},
        {"sql": "SELECT 1 FROM t WHERE risk <> 'low' HAVING count(risk) > 0"},
        {"rules": "rank(mid, 2). rank(high, 3). answer :- t(X), rank(X, N), N > 1."},
    ],
)
def test_the_remedies_for_a_lost_order_work(query):
    with pytest.warns(Notice, match="order of its own"):
        assert list(_risks().why(**query, fractions=True).to_frame()["shapley"]) == [0.5, 0.5]


@pytest.mark.parametrize("saved_as_text", [True, False])
def test_a_column_without_values_meets_any_type(tmp_path, saved_as_text):
    tables = {"t": pd.DataFrame({"id": [1, 2], "x": None}), "e": pd.DataFrame(columns=["id"])}
    for name, frame in tables.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    db = ax.Database(tmp_path if saved_as_text else tables)
    why = db.why("SELECT sum(id + coalesce(x, 1)) FROM t WHERE id NOT IN (SELECT id + 1 FROM e)")
    assert sorted(why.to_frame()["shapley"]) == [2, 3]
    assert "because of x > 1" in str(db.why_not("SELECT id FROM t WHERE x > 1", {"id": 1}))
    assert "a is missing" in str(db.why_not("SELECT x FROM t", {"x": "a"}))


def test_a_type_error_names_the_column():
    db = ax.Database({"t": pd.DataFrame({"id": [1], "price": ["3 kg"]})})
    with pytest.raises(ax.InputError, match=r"casts.\nThe query reads `t.price` as VARCHAR.$"):
        db.why("SELECT id, sum(price) FROM t GROUP BY id")


def test_a_collation_that_is_lost_gets_a_note(tmp_path):
    with closing(sqlite3.connect(tmp_path / "d.sqlite")) as file:
        file.executescript("CREATE TABLE t (a TEXT COLLATE NOCASE, b TEXT, c TEXT COLLATE RTRIM)")
        file.executescript("INSERT INTO t VALUES ('x', 'x', 'x')")
    assert set(Catalog(tmp_path / "d.sqlite").table("t").remarks) == {"a", "c"}


def test_threads_share_a_database():
    db = ax.Database({"t": pd.DataFrame({"a": [1, 1, 2], "b": [1, 2, 3]})})
    queries = [f"SELECT a FROM t WHERE b > {bound}" for bound in (0, 1, 2)] * 4
    with ThreadPoolExecutor(4) as threads:
        shown = list(threads.map(lambda sql: str(db.why(sql)), queries))
    assert shown == [str(db.why(sql)) for sql in queries]


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet", "duckdb", "sqlite", "lp"])
def test_a_pickled_catalog_keeps_what_it_read_and_can_read_more(tmp_path, kind):
    frame, source = pd.DataFrame({"c1": [5, 6], "c2": ["a", "b"]}), tmp_path / f"t.{kind}"
    script = "CREATE TABLE t (c1 INT, c2 TEXT); INSERT INTO t VALUES (5, 'a'), (6, 'b')"
    match kind:
        case "frame":
            source = {"t": pa.table(frame).to_reader()}
        case "csv" | "parquet":
            getattr(frame, f"to_{kind}")(source, index=False)
        case "duckdb":
            with duckdb.connect(source) as connection:
                connection.execute(script)
        case "sqlite":
            sqlite_file(source, script)
        case "lp":
            source.write_text("t(5,a). t(6,b).")
    catalog = Catalog(source)
    rows(catalog, "t", ["c1"])
    saved = pickle.dumps(catalog)
    assert rows(pickle.loads(saved), "t") == [(5, "a"), (6, "b")]
    if kind != "frame":
        source.unlink()
    assert rows(pickle.loads(saved), "t", ["c1"]) == [(5,), (6,)]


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


def test_times_a_nanosecond_apart_differ(tmp_path):
    frame = pd.DataFrame({"at": pd.to_datetime([1, 2], utc=True).tz_convert("Europe/Oslo")})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv", index=False)
    for source in {"t": frame}, {"t": pa.table(frame)}, *tmp_path.iterdir():
        query = 'SELECT DISTINCT 1 FROM t a, t b WHERE a."at" < b."at" AND hour(a."at") = 0'
        assert list(ax.Database(source).why(query).to_frame()["row"]) == [0, 1]


def test_a_table_without_rowid_is_in_the_order_of_its_key(tmp_path):
    path = sqlite_file(
        tmp_path / "t.db",
        """CREATE TABLE t (k TEXT COLLATE NOCASE, v INT, w, PRIMARY KEY (k DESC)) WITHOUT ROWID;
        CREATE INDEX covering ON t (v);
        INSERT INTO t VALUES ('a', 2, 0), ('B', 3, 0), ('c', 1, 0)""",
    )
    assert rows(Catalog(path), "t", ["v"]) == [(1,), (3,), (2,)]


def test_text_among_the_numbers_of_sqlite_gets_a_note(tmp_path):
    script = "CREATE TABLE t (a INTEGER, b INTEGER); INSERT INTO t VALUES (9, 9), ('', 'n/a')"
    catalog = Catalog(sqlite_file(tmp_path / "t.db", script))
    with pytest.warns(Notice, match=r"`t\.a` holds some empty text"):
        assert rows(catalog, "t", ["a"]) == [(9,), (None,)]
    with pytest.warns(Notice, match=r"`t\.b` mixes text"):
        assert rows(catalog, "t", ["b"]) == [("9",), ("n/a",)]


SALES = """CREATE TABLE t (x REAL, n NUMERIC, seen DATETIME);
INSERT INTO t VALUES (2.7, 7, '2024-01-02 00:00:00'), (1.2, 2.5, '2024-01-03 10:00:00');"""


@pytest.mark.filterwarnings("ignore:.*DuckDB's SQL")
@pytest.mark.parametrize(
    "query",
    [
        "SELECT n / 2 AS y FROM t",
        "SELECT x AS y FROM t WHERE seen > '2024-01-02'",
        "SELECT julianday(seen) AS y FROM t",
        "SELECT total(x) AS y FROM t",
    ],
)
def test_a_view_that_duckdb_reads_otherwise_is_a_table(tmp_path, query):
    path = sqlite_file(tmp_path / "t.db", f"{SALES} CREATE VIEW v AS {query}")
    with closing(sqlite3.connect(path)) as connection:
        expected = sorted(connection.execute(query))
    with pytest.warns(Notice, match="the view `v` is taken as a table"):
        why = ax.Database(path).why("SELECT y FROM v")
    assert (sorted(why.answers), set(why.to_frame()["table"])) == (expected, {"v"})


def test_a_view_that_agrees_leads_to_the_rows_behind_it(tmp_path):
    views = "CREATE VIEW u AS SELECT * FROM t; CREATE VIEW v AS SELECT sum(x) AS y FROM u"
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


def test_repaired_tables_keep_nan_and_long_integers(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as connection:
        connection.execute(
            f"CREATE TABLE t AS SELECT 1 AS k, range AS v, 'NaN'::DOUBLE AS x, NULL::DOUBLE AS y,"
            f"{10**30 + 1}::HUGEINT AS long, {2**127 - 1}::HUGEINT AS longest FROM range(2)"
        )
    ax.Database(tmp_path / "d.duckdb").repairs("t: k -> v").write(tmp_path / "out")
    [row] = pq.read_table(tmp_path / "out" / "t.parquet").to_pylist()
    assert np.isnan(row["x"]) and row["y"] is None
    assert (row["long"], row["longest"]) == (10**30 + 1, str(2**127 - 1))
