import os
import subprocess
import sys
import textwrap

import pytest

KERNEL = """
from asp_explain.runtime.kernels import Kernel

@Kernel
def total(numbers):
    result = 0
    for number in numbers:
        result += number
    return result
"""

SETUP = """
import sys
import numpy as np
from asp_explain.errors import OutOfTime
from asp_explain.runtime.budget import Budget
from loops import total

numbers = np.arange(10)
"""


@pytest.fixture
def run(tmp_path):
    """Runs a script in a new process, beside a kernel that has never been compiled."""
    (tmp_path / "loops.py").write_text(KERNEL)

    def printed(script):
        command = [sys.executable, "-c", SETUP + textwrap.dedent(script)]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return printed


def test_small_calls_under_a_short_limit_never_start_numba(run):
    script = """
        Budget.start(time_limit=1)
        print({int(total.sized(300_000)(numbers)) for _ in range(20)}, "numba" in sys.modules)
    """
    assert run(script) == ["{45}", "False"]


def test_moderate_work_goes_on_while_another_process_fills_the_cache(run):
    script = """
        print(total.sized(1e6)(numbers), len(total.compiled.signatures))
        total._machine_code.wait(Budget())
        print(total.sized(1e6)(numbers), sum(total.compiled.stats.cache_hits.values()))
    """
    assert run(script) == ["45", "0", "45", "1"]


def test_large_work_waits_for_the_compiler_only_until_the_limit(run):
    script = """
        total.compiled
        Budget.start(time_limit=0.1)
        try:
            total.sized(1e9)(numbers)
        except OutOfTime:
            print("stopped")
        Budget.start(time_limit=600)
        print(total.sized(1e9)(numbers), len(total.compiled.signatures))
    """
    assert run(script) == ["stopped", "45", "1"]
