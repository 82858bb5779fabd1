"""TPC-H: every answer of two large joins beside DuckDB, and the 22 queries as they are."""

import tempfile
from pathlib import Path

import duckdb

import asp_explain as ax
from benchmarks.harness import Bench, isolated, require_agreement, timed, tpch

# The joins and filters of Q3 and Q10: the answer's columns, the tables, the condition.
JOINS = {
    "Q3": (
        "l_orderkey, o_orderdate, o_shippriority",
        ["customer", "orders", "lineitem"],
        "c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey "
        "AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'",
    ),
    "Q10": (
        "c_custkey, c_name, c_acctbal, n_name, c_address, c_phone, c_comment",
        ["customer", "orders", "lineitem", "nation"],
        "c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_nationkey = n_nationkey "
        "AND o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01' "
        "AND l_returnflag = 'R'",
    ),
}
AT_FULL_SCALE = [1, 3, 5, 6, 10]


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        large = tpch(Path(folder), 0.001 if bench.smoke else 1)
        beside_duckdb(bench, large)
        if bench.tpch_queries:
            small = tpch(Path(folder), 0.01)
            for number in range(1, 23):
                unedited(bench, small, number, exact=False)
            for number in AT_FULL_SCALE:
                unedited(bench, large, number, exact=True)


def beside_duckdb(bench: Bench, data: Path) -> None:
    database, peer = ax.Database(data), duckdb.connect()
    for table in {table for _, tables, _ in JOINS.values() for table in tables}:
        peer.execute(f"CREATE TABLE {table} AS FROM read_parquet(?)", [f"{data}/{table}.parquet"])
    for name, (columns, tables, condition) in JOINS.items():
        rows = f"FROM {', '.join(tables)} WHERE {condition}"
        listing = f"SELECT {columns}, {', '.join(f'{table}.rowid' for table in tables)} {rows}"

        def explain(sql: str = f"SELECT DISTINCT {columns} {rows}") -> object:
            return database.why(sql, scores="shapley").to_frame()

        first_call = timed(explain)[0]
        ours, frame = timed(explain, 5)
        theirs, _ = timed(lambda sql=listing: peer.execute(sql).fetchnumpy(), 5)
        [(answers,)] = peer.execute(f"SELECT count(DISTINCT ({columns})) {rows}").fetchall()
        require_agreement(name, frame.shapley.sum() / answers, 1)
        bench.line(
            f"Shapley for all {answers:,} answers of {name} without aggregates, scale {data.name}",
            f"{ours:.3f} s; DuckDB lists the witnesses in {theirs:.3f} s: {ours / theirs:.1f}× as "
            f"long; first call, with loading, {first_call:.1f} s",
            "within 10×",
            ours <= 10 * theirs,
        )


def unedited(bench: Bench, data: Path, number: int, exact: bool) -> None:
    (seconds, status), memory = isolated(_explain, data, bench.tpch_queries / f"q{number:02}.sql")
    met = seconds <= 60 and (not exact or (status == "exact" and memory <= 8))
    target = "exact, 60 s, 8 GB" if exact else "60 s"
    measured = f"{status}, {seconds:.1f} s, {memory:.1f} GB"
    bench.line(f"Q{number}, scale {data.name}", measured, target, met)


def _explain(data: Path, query: Path) -> tuple[float, str]:
    seconds, result = timed(lambda: ax.Database(data).why(query, scores="shapley"))
    if data.name != "1":
        result.verify()  # The values add up to what DuckDB returns.
    return seconds, result.status
