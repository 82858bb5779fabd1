"""What the query as written costs: the spot check of a lineage, and replay as the last method."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import asp_explain as ax
from asp_explain.questions.why import methods
from asp_explain.runtime.methods import only
from benchmarks.harness import Bench, require_agreement, timed, tpch

CHECKED = {
    "a filter on 25 rows": "SELECT DISTINCT n_regionkey FROM nation WHERE n_nationkey < 8",
    "an average by group": "SELECT c_mktsegment, avg(c_acctbal) FROM customer GROUP BY 1",
    "a sum over all orders": "SELECT sum(o_totalprice) FROM orders",
    "a sum over a join": "SELECT c_custkey, sum(o_totalprice) FROM customer JOIN orders "
    "ON c_custkey = o_custkey WHERE year(o_orderdate) = 1995 GROUP BY 1",
}


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        database = ax.Database(tpch(Path(folder), 0.001 if bench.smoke else 0.1))
        for name, sql in CHECKED.items():
            spot_check(bench, database, name, sql)
    for players in [4] if bench.smoke else [12, 300]:
        last_method(bench, players)


def spot_check(bench: Bench, database: ax.Database, name: str, sql: str) -> None:
    check, spent = methods.spot_check, []

    def timed_check(*arguments: object) -> object:
        seconds, mismatch = timed(lambda: check(*arguments))
        spent.append(seconds)
        return mismatch

    with patch.object(methods, "spot_check", timed_check):
        call, _ = timed(lambda: database.why(sql), 1 if bench.smoke else 4)
    bench.line(
        f"The spot check of {name}",
        f"{1000 * min(spent):.0f} ms of {1000 * call:.0f} ms",
        "50 ms, or a fifth",
        min(spent) <= max(0.05, call / 5),
    )


def last_method(bench: Bench, players: int) -> None:
    """Tracing is the peer: it gives the exact values of the same query."""
    numbers = np.random.default_rng(0).integers(100, size=players)
    database, sql = ax.Database({"t": pd.DataFrame({"x": numbers})}), "SELECT max(x) FROM t"

    def shapley() -> pd.DataFrame:
        return database.why(sql).to_frame().set_index("row").reindex(range(players), fill_value=0)

    traced_seconds, traced = timed(shapley, 2)
    with only(methods.METHODS, "replay"):
        seconds, replayed = timed(shapley)
    if players <= methods.ENUMERATED_PLAYERS:
        require_agreement(sql, replayed.shapley, traced.shapley)
        quality = "exact"
    else:
        covered = traced.shapley.between(replayed.shapley_low, replayed.shapley_high).mean()
        quality = f"{covered:.0%} of the intervals hold the exact value"
    measured = f"{seconds:.1f} s, {quality}; tracing takes {traced_seconds:.2f} s"
    bench.line(f"Replay of a maximum over {players} rows", measured)
