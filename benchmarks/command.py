"""How long the command takes to start, and what a second core gains."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import asp_explain as ax
from benchmarks.harness import Bench, require_agreement, timed

EXAMPLES = Path(__file__).parents[1] / "examples"
EXAMPLE = ["why", EXAMPLES / "shop", "--sql", EXAMPLES / "recalls.sql"]


def run(bench: Bench) -> None:
    def seconds(arguments: list[object], repeats: int, **environment: str) -> float:
        command = [sys.executable, "-m", "asp_explain", *map(str, arguments)]
        options = {"env": os.environ | environment, "check": True, "capture_output": True}
        return timed(lambda: subprocess.run(command, **options), 1 if bench.smoke else repeats)[0]

    with tempfile.TemporaryDirectory() as empty:
        first = seconds(EXAMPLE, 1, NUMBA_CACHE_DIR=empty)
    warm, usage = seconds(EXAMPLE, 5), seconds(["--help"], 5)
    bench.line("`asp-explain why` on the example", f"{warm:.2f} s", "1.5 s", warm <= 1.5)
    bench.line("The same with no kernel cached", f"{first:.2f} s", "5 s", first <= 5)
    bench.line("`asp-explain --help`", f"{usage:.2f} s", "0.3 s", usage <= 0.3)
    two_cores(bench, *((2, 5) if bench.smoke else (256, 300)))


def two_cores(bench: Bench, answers: int, rows: int) -> None:
    """Each answer joins two sets of rows along random edges, so each needs its own elimination."""
    random = np.random.default_rng(0)
    edges = pd.DataFrame(
        random.integers(rows, size=(answers * rows * 4 // 3, 2)), columns=["x", "y"]
    )
    nodes = pd.DataFrame({"id": range(rows)})
    database = ax.Database({"r": nodes, "s": edges.assign(g=edges.index % answers), "t": nodes})

    def explain(jobs: int) -> pd.Series:
        sql = "SELECT DISTINCT g FROM r, s, t WHERE r.id = x AND y = t.id"
        return database.why(sql, scores="shapley", jobs=jobs).to_frame().shapley

    explain(1)
    (one, alone), (two, spread) = (timed(lambda jobs=jobs: explain(jobs), 2) for jobs in (1, 2))
    require_agreement("one core and two", alone, spread, tolerance=0)
    bench.ratio(f"Shapley for {answers} hard answers, `jobs=2`", two, {"one core": one}, 1.7)
