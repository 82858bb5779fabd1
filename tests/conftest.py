import gc
import math
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from asp_explain.runtime.executors import cluster
from asp_explain.runtime.kernels import Kernel

gc.set_threshold(20_000)  # At the default, looking for cycles takes a tenth of the time.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """Public data with reference values, kept beside the checkout and not in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is absent")
    return folder


@pytest.fixture(scope="module")
def dask():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as local:
        executor = cluster(local.scheduler_address)
        yield executor
        executor._client.close()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a few tests of each file")
    parser.addoption("--generated", action="store_true", help="run the tests that take a seed")
    parser.addoption("--compiled", action="store_true", help="compile kernels even for small work")


@pytest.fixture(autouse=True)
def compiled_kernels(request, monkeypatch):
    """Brute force judges only small inputs, on which the kernels would run as plain Python."""
    if request.config.getoption("compiled"):
        monkeypatch.setattr(Kernel, "sized", lambda kernel, steps: kernel.compiled)


def pytest_collection_modifyitems(config, items):
    if config.getoption("generated"):
        items[:] = [item for item in items if "seed" in item.fixturenames]
    if config.getoption("quick"):
        items[:] = a_few_of_each_file(items)


def pytest_collection_finish():
    """The libraries and the tests stay until the end, so the garbage collector can skip them."""
    gc.freeze()


def a_few_of_each_file(items):
    """All tests of the pinned release, and of each other file the first and a middle one."""
    by_file, kept = defaultdict(list), []
    for item in items:
        by_file[item.path].append(item)
    for path, tests in by_file.items():
        if path.parent.name == "release":
            kept += tests
        elif path.name not in ("test_docs.py", "test_project.py"):
            kept += tests[:: math.ceil(len(tests) / 2)]
    return kept


def pytest_terminal_summary(terminalreporter):
    """The cases that the tests of `tests/volume` count."""
    counts = Counter()
    for report in terminalreporter.stats.get("passed", []):
        counts.update(dict(report.user_properties))
    for name, count in sorted(counts.items()):
        terminalreporter.write_line(f"{count:>9,} {name}")
