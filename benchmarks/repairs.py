"""Smallest repairs: beside HiGHS on the conflicting pairs, at scale, and at a time limit."""

import warnings
from functools import partial

import highspy
import numpy as np
import pandas as pd

import asp_explain as ax
from asp_explain.errors import Notice
from benchmarks.harness import Bench, isolated, require_agreement, timed

CROSSING = ["t: a -> b", "t: b -> a"]


def run(bench: Bench) -> None:
    with warnings.catch_warnings(action="ignore", category=Notice):
        if bench.smoke:
            seconds, deleted = _one_dependency(1_000, 10)
            bench.line("Repair of 1,000 rows", f"{deleted} deletions in {seconds:.2f} s")
            return
        for name in ("hospital", "flights") if bench.data else ():
            folder = bench.data / "dirty"
            database = ax.Database(folder / f"{name}.csv")
            _beside_highs(bench, name, database, folder / f"{name}_constraints.txt")
        _beside_highs(bench, "two crossing dependencies", _random(a=100, b=100), CROSSING)
        _at_scale(bench)
        _at_the_limit(bench)
        _two_cores(bench)


def _random(**values: int) -> ax.Database:
    random = np.random.default_rng(0)
    columns = {name: random.integers(count, size=1_000) for name, count in values.items()}
    return ax.Database({"t": pd.DataFrame(columns)})


def _beside_highs(bench: Bench, name: str, database: ax.Database, constraints) -> None:
    """Our time starts from the constraints' text, and that of HiGHS from the finished pairs."""
    first, _ = timed(lambda: database.repairs(constraints))
    ours, found = timed(lambda: database.repairs(constraints), repeats=3)
    pairs = np.array([sorted(row for _, row in pair) for pair in found.conflicts()])
    theirs, least = timed(lambda: _vertex_cover(pairs), repeats=3)
    require_agreement(name, found.bounds, (least, least), tolerance=1e-6)
    bench.line(
        f"Smallest repair, {name} ({least:,.0f} deletions)",
        f"{ours:.2f} s (first call {first:.2f} s); highspy {theirs:.2f} s",
        "within 3× or 1 s",
        ours <= max(3 * theirs, 1),
    )


def _vertex_cover(pairs: np.ndarray) -> float:
    highs, rows, count = highspy.Highs(), pairs.max() + 1, len(pairs)
    for option, value in {"output_flag": False, "mip_rel_gap": 0.0, "threads": 1}.items():
        highs.setOptionValue(option, value)
    highs.addVars(rows, np.zeros(rows), np.ones(rows))
    highs.changeColsCost(rows, np.arange(rows), np.ones(rows))
    highs.changeColsIntegrality(rows, np.arange(rows), np.ones(rows, dtype=np.uint8))
    matrix = 2 * np.arange(count), pairs.ravel(), np.ones(2 * count)
    highs.addRows(count, np.ones(count), np.full(count, np.inf), 2 * count, *matrix)
    highs.run()
    return highs.getInfo().objective_function_value


def _at_scale(bench: Bench) -> None:
    for group in (10, 5_000):
        (small, _), _ = isolated(_one_dependency, 100_000, group)
        (seconds, deleted), gigabytes = isolated(_one_dependency, 1_000_000, group)
        bench.line(
            f"Repair of 1,000,000 rows in groups of {group:,} ({deleted:,} deletions)",
            f"{seconds:.2f} s and {gigabytes:.2f} GB; 100,000 rows: {small:.2f} s",
            "30 s and 2 GB; about linear",
            seconds <= min(30, 15 * small) and gigabytes <= 2,
        )


def _one_dependency(rows: int, group: int) -> tuple[float, int]:
    """Seconds and deletions for a table in which 1% of the values are wrong."""
    random, key = np.random.default_rng(0), np.arange(rows) // group
    wrong = random.random(rows) < 0.01
    frame = pd.DataFrame({"key": key, "value": np.where(wrong, -1 - np.arange(rows), key)})
    seconds, found = timed(lambda: ax.Database({"t": frame}).repairs("t: key -> value"))
    least = rows - frame.value_counts().groupby("key").max().sum()
    require_agreement("one dependency", found.bounds, (least, least))
    return seconds, least


def _at_the_limit(bench: Bench) -> None:
    database, limit = _random(a=50, b=4, c=50, d=4), 3
    seconds, found = timed(lambda: database.repairs(["t: a -> b", "t: c -> d"], time_limit=limit))
    found.verify()
    low, high = found.bounds
    bench.line(
        f"A hard component, stopped after {limit} s",
        f"a valid repair of {high:.0f} rows in {seconds:.1f} s; at least {low:.0f} must go",
        "bounds and a valid repair",
        seconds <= limit + 1 and low > 0,
    )


def _two_cores(bench: Bench, components: int = 1_000, size: int = 30) -> None:
    """Crossing dependencies within blocks of rows, so that each block needs the solver."""
    random, block = np.random.default_rng(0), np.arange(components * size) // size
    columns = {name: block * size + random.integers(size // 3, size=len(block)) for name in "ab"}
    database = ax.Database({"t": pd.DataFrame(columns)})
    (one, alone), (two, spread) = (
        timed(partial(database.repairs, CROSSING, jobs=jobs), repeats=2) for jobs in (1, 2)
    )
    require_agreement("one core and two", alone.bounds, spread.bounds)
    bench.ratio(f"Repair of {components:,} components, `jobs=2`", two, {"one core": one}, 1.7)
