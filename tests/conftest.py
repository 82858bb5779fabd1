import math
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from asp_explain.runtime.executors import cluster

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
    parser.addoption("--quick", action="store_true", help="run a part of the tests")


def pytest_collection_modifyitems(config, items):
    """`--quick` keeps the pinned release, and of each other file five evenly spaced tests."""
    if not config.getoption("quick"):
        return
    by_file = defaultdict(list)
    for item in items:
        by_file[item.path].append(item)
    items.clear()
    for path, tests in by_file.items():
        if path.parent.name == "release":
            items += tests
        elif path.name not in ("test_docs.py", "test_project.py"):
            items += tests[:: math.ceil(len(tests) / 5)]
