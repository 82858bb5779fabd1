import math
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
