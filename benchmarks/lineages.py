"""Scores of all rows in real lineages, and in a read-once one of a million witnesses."""

import json
import time
from itertools import chain
from pathlib import Path

import highspy
import numpy as np

import asp_explain as ax
from benchmarks.harness import Bench, isolated, require_agreement, timed

SMALL = [[1, 2], [2, 3], [3, 4], [4, 5], [5, 1], [6]]
PEER_ROWS = 12  # HiGHS is timed on so many rows of each lineage, and scaled up to all of them.


def run(bench: Bench) -> None:
    if bench.smoke or bench.data is None:
        responsibility(bench, [SMALL])
        leading_rows(bench, "a small lineage", SMALL)
    else:
        paths = sorted((bench.data / "lineages").glob("*.json"))
        counting(bench, paths)
        lineages = [json.loads(path.read_text()) for path in paths]
        responsibility(bench, [one["witnesses"] for one in lineages if one.get("width", 99) <= 16])
        for path, lineage in zip(paths, lineages, strict=True):
            if "width" not in lineage:
                leading_rows(bench, path.stem, lineage["witnesses"])
    read_once(bench, 100 if bench.smoke else 1_000_000)


def counting(bench: Bench, paths: list[Path]) -> None:
    (first_call, runs), memory = isolated(_count_all, paths)
    exact = {name: seconds for name, (seconds, width) in runs.items() if width is None}
    quick = {name for name, seconds in exact.items() if seconds <= 10}
    hard = [name for name in runs if name.startswith("hard_")]
    bench.line(
        f"Shapley and Banzhaf, {len(runs)} lineages",
        f"{len(quick)} exact within 10 s, {len(quick.intersection(hard))} of {len(hard)} `hard_*`; "
        f"median {np.median(list(exact.values())):.3f} s, slowest {max(exact.values()):.1f} s; "
        f"{memory:.1f} GB; first call {first_call:.1f} s",
        "99, all hard, 4 GB",
        len(quick) >= 99 and quick.issuperset(hard) and memory <= 4,
    )
    seconds, widths = zip(*(one for name, one in runs.items() if name not in exact), strict=True)
    bench.line(
        f"The other {len(widths)}, sampled",
        f"widest 95% interval {max(widths):.4f}; slowest {max(seconds):.1f} s",
        "0.005 in 10 s",
        max(widths) <= 0.005 and max(seconds) <= 10,
    )


def _count_all(paths: list[Path]) -> tuple[float, dict[str, tuple[float, float | None]]]:
    """By lineage: the seconds, and the widest interval unless all is exact."""
    scores, runs = ["shapley", "banzhaf"], {}
    tangled = np.random.default_rng(0).integers(400, size=(2000, 3))
    warm_up = [ax.Lineage(tangled), ax.Lineage([[k] for k in range(20_000)])]
    first_call = timed(lambda: [one.why(scores, samples=1000) for one in warm_up])[0]
    for path in paths:
        lineage, start = json.loads(path.read_text()), time.perf_counter()
        result = ax.Lineage(lineage["witnesses"]).why(scores)
        frame, seconds = result.to_frame().sort_values("row"), time.perf_counter() - start
        for name in scores if "expected" in lineage else ():
            require_agreement(path.stem, frame[name], lineage["expected"][name])
        width = max((frame[f"{name}_high"] - frame[f"{name}_low"]).max() for name in scores)
        runs[path.stem] = seconds, None if result.status == "exact" else width
    return first_call, runs


def responsibility(bench: Bench, lineages: list[list[list[int]]]) -> None:
    ours = theirs = 0.0
    ax.Lineage(SMALL).why("responsibility").to_frame()
    for witnesses in lineages:
        seconds, frame = timed(lambda w=witnesses: ax.Lineage(w).why("responsibility").to_frame())
        some = frame.sample(min(PEER_ROWS, len(frame)), random_state=0)
        spent, values = timed(lambda w=witnesses, s=some: [_by_highs(w, row) for row in s.row])
        require_agreement("responsibility", some.responsibility, values)
        ours, theirs = ours + seconds, theirs + spent * len(frame) / len(some)
    work = f"Responsibility of all rows, {len(lineages)} lineages of width up to 16"
    bench.ratio(work, ours, {f"HiGHS (from {PEER_ROWS} rows of each)": theirs}, 100)


def leading_rows(bench: Bench, name: str, witnesses: list[list[int]]) -> None:
    """A row leads for certain if it is exact, and no open row's upper bound is above it."""
    seconds, frame = timed(lambda: ax.Lineage(witnesses).why("responsibility").to_frame())
    exact = frame.responsibility_status == "exact"
    highest_open = frame.responsibility_high[~exact].to_numpy().max(initial=0)
    proved = int((exact & (frame.responsibility >= highest_open)).sum())
    bench.line(
        f"Responsibility in {name}, past the width limit",
        f"the {proved:,} leading rows of {len(frame):,} proved in {seconds:.1f} s",
        "25 in 10 s",
        proved >= min(25, len(frame)) and seconds <= 10,
    )


def _by_highs(witnesses: list[list[int]], cause: int) -> float:
    """The integer program of Makhija and Gatterbauer (2023): hit every witness without the
    cause, and spare one with it."""
    column = {row: place for place, row in enumerate(dict.fromkeys(chain(*witnesses)))}
    rows, own = len(column), [set(one) - {cause} for one in witnesses if cause in one]
    solver = highspy.Highs()
    for option, value in {"output_flag": False, "mip_rel_gap": 0.0, "threads": 1}.items():
        solver.setOptionValue(option, value)
    count = rows + len(own)
    solver.addVars(count, np.zeros(count), np.ones(count))
    solver.changeColsCost(rows, np.arange(rows), np.ones(rows))
    solver.changeColsIntegrality(count, np.arange(count), np.ones(count, dtype=np.uint8))

    def constrain(low: float, high: float, columns: list[int]) -> None:
        solver.addRow(low, high, len(columns), np.array(columns), np.ones(len(columns)))

    for witness in (set(one) for one in witnesses if cause not in one):
        constrain(1, highspy.kHighsInf, [column[row] for row in witness])
    for spared, witness in enumerate(own, rows):
        for row in witness:
            constrain(0, 1, [spared, column[row]])
    constrain(1, highspy.kHighsInf, list(range(rows, count)))
    solver.run()
    solved = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return 1 / (1 + round(solver.getObjectiveValue())) if solved else 0.0


def read_once(bench: Bench, witnesses: int) -> None:
    (small, small_memory), (large, large_memory) = (
        isolated(_explain_key_join, size) for size in (witnesses // 10, witnesses)
    )
    bench.line(
        f"One read-once answer of {witnesses:,} witnesses, beside a tenth",
        f"{large:.2f} s and {large_memory:.2f} GB: {large / small:.1f}× the time, "
        f"{large_memory / small_memory:.1f}× the memory",
        "at most 15×",
        large <= 15 * small and large_memory <= 15 * small_memory,
    )


def _explain_key_join(size: int) -> float:
    import pandas as pd

    def explain(size: int) -> float:
        orders = pd.DataFrame(
            {"customer": np.random.default_rng(0).integers(size // 10, size=size)}
        )
        database = ax.Database(
            {"orders": orders, "customers": pd.DataFrame({"id": range(size // 10)})}
        )
        frame = database.why(
            "SELECT DISTINCT 1 FROM orders JOIN customers ON customer = id"
        ).to_frame()
        return frame.shapley.sum()

    explain(min(size, 20_000))  # Loads the kernels.
    seconds, total = timed(lambda: explain(size))
    require_agreement("the sum of the Shapley values", total, 1)
    return seconds
