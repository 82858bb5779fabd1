"""A script that asks once must not wait for what it does not use."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from xgboost import XGBRegressor

data = np.random.default_rng(0).normal(size=(1000, 10))
model = XGBRegressor(n_jobs=1, n_estimators=40).fit(data, data.prod(axis=1))
before = set(sys.modules)
import asp_explain as ax

print(*ax.Explainer(model, data).shap(data).methods)
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def test_tree_shap_loads_no_engine_and_no_compiler():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True
    )
    methods, loaded = done.stdout.splitlines()
    heavy = {"clingo", "duckdb", "jinja2", "numba", "oxidd", "rich", "sqlglot"}
    assert methods == "path tables" and not heavy & set(loaded.split())
