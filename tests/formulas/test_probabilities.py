"""Rows with their own probabilities, through each method that can take them."""

from contextlib import suppress
from itertools import product
from math import comb

import duckdb
import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.formulas.counting import ratios
from asp_explain.formulas.counting.methods import METHODS
from asp_explain.runtime.methods import Declined, only
from tests.seeds import seeds

EXACT_METHODS = [method.name for method in METHODS if method.name != "sampling"]
QUERIES = [
    "SELECT count(*) FROM t a JOIN t b ON a.x < b.x",
    "SELECT count(*) FROM t a WHERE NOT EXISTS (SELECT 1 FROM t b WHERE b.x = (a.x + 1) % 5)",
    "SELECT count(*) FROM t HAVING count(*) > 2",
    "SELECT avg(x) FROM t",
]


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("sql", QUERIES)
def test_effects_and_expectations_agree_with_the_query_on_every_subset(sql, seed):
    chances = np.random.default_rng(seed).integers(1, 10, size=5) / 10
    rows = pd.DataFrame({"x": range(5), "p": chances})
    worlds, values = np.array(list(product([False, True], repeat=5))), []
    for present in worlds:
        returned = duckdb.from_df(rows[present]).query("t", sql).fetchall()
        values.append((returned[0][0] or 0) if returned else 0)
    weighted = np.where(worlds, chances, 1 - chances).prod(axis=1) * values
    effects = weighted @ np.where(worlds, 1 / chances, -1 / (1 - chances))

    def ask():
        return ax.Database({"t": rows}).why(sql, scores="causal_effect", probability={"t": "p"})

    why = ask()
    assert why.probability() == pytest.approx(weighted.sum())
    assert why.to_frame().sort_values("row").causal_effect.tolist() == pytest.approx(effects)
    for method in EXACT_METHODS:
        with only(METHODS, method), suppress(Declined):
            assert why.probability() == pytest.approx(weighted.sum()), method


@pytest.mark.parametrize("source", ["t", "t JOIN u USING (k)"])
def test_a_certain_row_that_dominates_a_ratio_has_its_whole_effect(source, monkeypatch):
    monkeypatch.setattr(ratios, "_CELLS", 8)
    monkeypatch.setattr(ratios, "block", lambda _: 4)
    t = pd.DataFrame({"k": 0, "a": [0] + [3] * 8, "b": [10**4] + [1] * 8, "p": [1] + [0.5] * 8})
    db = ax.Database({"t": t, "u": pd.DataFrame({"k": [0], "p": [1]})})
    sql, chances = f"SELECT sum(a) / sum(b) FROM {source}", {"t": "p", "u": "p"}
    why = db.why(sql, scores="causal_effect", probability=chances)
    with_it = sum(comb(8, k) * 3 * k / (10**4 + k) for k in range(9)) / 256
    assert why.methods[-1] == "integral"
    assert why.to_frame().causal_effect.min() == pytest.approx(with_it - 3 * 255 / 256, abs=1e-10)
