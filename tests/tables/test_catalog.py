"""The catalog itself: names, row ids, budgets, threads and pickles."""

import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import asp_explain as ax
from asp_explain.errors import OutOfTime
from asp_explain.relational.catalog import Catalog, literal
from asp_explain.runtime.budget import Budget
from tests.tables.samples import rows, saved, sqlite_file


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
