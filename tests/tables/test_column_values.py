"""What becomes of a column's type, order and values in our copy."""

import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.relational.catalog import Catalog
from asp_explain.tables import ReadOptions
from tests.tables.samples import rows, sqlite_file


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_bins_and_periods_are_text():
    frame = pd.DataFrame({"bin": pd.cut([1], [0, 2]), "month": pd.Period("2024-01")})
    assert rows(Catalog({"t": frame}), "t") == [("(0, 2]", "2024-01")]


def test_pandas_objects_stay_numbers_and_times_or_get_a_note():
    late = pd.Timestamp("2024-01-01 00:00:00.000000001")
    columns = {"n": [np.int64(10), np.float32(0.5)], "at": [late, late.floor("s")], "m": [9, "a"]}
    catalog = Catalog({"t": pd.DataFrame(columns, dtype=object)})
    assert list(catalog.table("t").columns.values()) == ["DOUBLE", "TIMESTAMP_NS", "VARCHAR"]
    with pytest.warns(Notice, match="`m` mixes text"):
        assert rows(catalog, "t", ["n", "m"]) == [(10, "9"), (0.5, "a")]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([Decimal("1234567.89"), Decimal("NaN")], [Decimal("1234567.89"), None]),
        ([Decimal("1234567.89"), Decimal("Infinity")], [1234567.89, np.inf]),
        ([Decimal("10.5"), np.int64(9)], [Decimal("10.5"), 9]),
        ([np.True_, None], [True, None]),
    ],
)
def test_decimals_and_truth_values_among_objects_keep_their_values(given, expected):
    catalog = Catalog({"t": pd.DataFrame({"v": given}, dtype=object)})
    assert rows(catalog, "t") == [(value,) for value in expected]


def test_facts_that_doubles_round_get_a_note(tmp_path):
    (tmp_path / "t.lp").write_text("t(19.99). t(9007199254740993).")
    with pytest.warns(Notice, match="round 9007199254740993"):
        rows(Catalog(tmp_path / "t.lp"), "t")


def test_a_delta_table_is_refused_if_it_holds_replaced_files(tmp_path):
    for folder in ("year=2024", "_delta_log"):
        (tmp_path / folder).mkdir()
    pq.write_table(pa.table({"v": [1]}), tmp_path / "year=2024" / "a.parquet")
    with pytest.warns(Notice, match="`_delta_log` is not applied"):
        assert rows(Catalog({"t": tmp_path}), "t") == [(1, 2024)]
    (tmp_path / "_delta_log" / "1.json").write_text('{"remove":{"path":"year=2024/a.parquet"}}')
    with pytest.raises(ax.InputError, match="its log replaced"):
        rows(Catalog({"t": tmp_path}), "t")


def test_durations_in_parquet_get_a_note_of_their_unit(tmp_path):
    pq.write_table(pa.table({"wait": pa.array([90], pa.duration("s"))}), tmp_path / "t.parquet")
    with pytest.warns(Notice, match="whole numbers of `s`"):
        assert rows(Catalog(tmp_path / "t.parquet"), "t") == [(90,)]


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
        {"sql": "SELECT median(risk) FROM t"},
        {"sql": "SELECT list_sort(list(risk))[1] FROM t"},
        {"sql": "SELECT list_max([risk, risk]) FROM t"},
        {"sql": "SELECT 1 FROM t HAVING array_agg(risk)[1] < 'mid'"},
        {"sql": "SELECT percentile_disc(0.9) WITHIN GROUP (ORDER BY risk) FROM t"},
        {"sql": "SELECT quantile_disc(risk, 0.9) FROM t"},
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


def test_times_a_nanosecond_apart_differ(tmp_path):
    frame = pd.DataFrame({"at": pd.to_datetime([1, 2], utc=True).tz_convert("Europe/Oslo")})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv", index=False)
    for source in {"t": frame}, {"t": pa.table(frame)}, *tmp_path.iterdir():
        query = 'SELECT DISTINCT 1 FROM t a, t b WHERE a."at" < b."at" AND hour(a."at") = 0'
        assert list(ax.Database(source).why(query).to_frame()["row"]) == [0, 1]


def test_text_among_the_numbers_of_sqlite_gets_a_note(tmp_path):
    script = "CREATE TABLE t (a INTEGER, b INTEGER); INSERT INTO t VALUES (9, 9), ('', 'n/a')"
    catalog = Catalog(sqlite_file(tmp_path / "t.db", script))
    with pytest.warns(Notice, match=r"`t\.a` holds some empty text"):
        assert rows(catalog, "t", ["a"]) == [(9,), (None,)]
    with pytest.warns(Notice, match=r"`t\.b` mixes text"):
        assert rows(catalog, "t", ["b"]) == [("9",), ("n/a",)]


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


def test_what_may_be_ip_addresses_is_not_guessed(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("ip;n;m\n10.100.200.100;10.100.200.100;1.200.000.000\n192.168.001.001;5;\n")
    with pytest.raises(ax.InputError, match=r"10\.100\.200\.100, which may be IP addresses"):
        rows(Catalog(path), "t", ["ip"])
    assert rows(Catalog(path), "t", ["n", "m"]) == [(10100200100, 1200000000), (5, None)]
    for reading, value in ({"text": ["ip"]}, "10.100.200.100"), ({"decimal": ","}, 10100200100):
        assert rows(Catalog(path, ReadOptions.of(**reading)), "t", ["ip"])[0] == (value,)
