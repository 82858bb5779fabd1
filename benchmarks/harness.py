"""Timing, agreement and the lines of the printed table."""

import re
import shutil
import subprocess
import sysconfig
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Bench:
    smoke: bool = False  # A tiny case without peers, which shows only that the code runs.
    data: Path | None = None  # The folder with `lineages/`, `dirty/` and `network/`.
    tpch_queries: Path | None = None
    tpcds_queries: Path | None = None
    tpcds_data: Path | None = None  # At scale 0.01.

    def line(self, work: str, measured: str, target: str = "", met: bool | None = None) -> None:
        verdict = {True: "met", False: "**missed**", None: ""}[None if met is None else bool(met)]
        print(f"| {work} | {measured} | {target} | {verdict} |", flush=True)

    def ratio(self, work: str, ours: float, peers: dict[str, float], at_least: float) -> None:
        """Our seconds beside each peer's; the ratio is to the fastest of them."""
        ratio = min(peers.values()) / ours
        others = ", ".join(f"{name} {seconds:.3g} s" for name, seconds in peers.items())
        measured = f"{ours:.3g} s; {others}: {ratio:.3g}×"
        self.line(work, measured, f"{at_least:.3g}×", ratio >= at_least)


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least wall time of some runs, and the last run's value."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return min(times), value


def isolated(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A module's function, called in a new process; its value, and the peak memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    value = function(*arguments)
    # Unlike `getrusage`, this does not start from the parent's peak.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return value, int(peak[1]) / 2**20


def require_agreement(what: str, ours: Any, theirs: Any, tolerance: float = 1e-9) -> None:
    """Stop the run if two tools' values differ: their times would compare different work."""
    gap = np.max(np.abs(np.asarray(ours, dtype=float) - np.asarray(theirs, dtype=float)), initial=0)
    if not gap <= tolerance:
        raise SystemExit(f"{what}: the values differ by {gap:.3g}, more than {tolerance:g}.")


def tpch(folder: Path, scale: float) -> Path:
    """Generate the TPC-H tables in a subfolder."""
    generator = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts"))
    command = [generator, "parquet", "-s", str(scale), "--output-dir", folder / str(scale)]
    subprocess.run(command, check=True, capture_output=True)
    return folder / str(scale)
