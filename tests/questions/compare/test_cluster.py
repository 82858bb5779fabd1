import numpy as np
import pandas as pd
import pytest

import asp_explain as ax


@pytest.mark.parametrize("value", ["avg(x)", "max(x)"])
def test_a_comparison_is_the_same_on_a_cluster(dask, value):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers([2, 6, 100], size=(60, 3)), columns=["week", "shop", "x"])
    database, sql = ax.Database({"t": table}), f"SELECT {value} FROM t"
    asked = {"before": {"t": "week = 0"}, "after": {"t": "week = 1"}, "by": "t.shop"}

    here, there = database.compare(sql, **asked), database.compare(sql, **asked, executor=dask)

    assert len(here.to_frame()) == 6
    assert there.to_frame().equals(here.to_frame())
    assert there.reversal == here.reversal
