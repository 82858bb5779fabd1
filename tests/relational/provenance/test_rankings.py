"""Rankings make many cases and many comparisons, which have shortcuts of their own."""

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.formulas.contingency import methods as contingency
from asp_explain.formulas.counting import estimates
from asp_explain.formulas.counting import methods as counting
from asp_explain.questions.why.methods import METHODS
from asp_explain.relational import answers
from asp_explain.runtime.methods import only
from tests.questions.why.oracle import SCORES, assert_matches, database, run_everywhere

pytestmark = pytest.mark.filterwarnings("ignore:Where the query leaves the order")

LEADERS = "SELECT g, count(*) AS n FROM t GROUP BY g ORDER BY n DESC, g LIMIT 2"


def ten_groups():
    return ax.Database({"t": pd.DataFrame({"g": np.repeat(np.arange(10), np.arange(10) + 20)})})


@pytest.mark.parametrize("value", ["sum(b)", "avg(b)", "max(b)"])
def test_cases_that_share_an_amount_keep_their_scores(value, monkeypatch):
    monkeypatch.setattr(answers, "_MANY_CASES", 2)
    tables = {"r": [(0, 1), (1, 2), (2, 7), (2, None), (3, 4), (3, 5)]}
    players = [("r", row) for row in range(6)]
    sql = (
        f"WITH m AS (SELECT a, {value} v, rank() OVER (ORDER BY a) k FROM r GROUP BY a) "
        "SELECT m.a, m.v FROM m JOIN m AS earlier ON m.k = earlier.k + 1"
    )
    with only(METHODS, "tracing"):
        result = database(tables).why(sql, scores=SCORES)
    assert_matches(result, run_everywhere(tables, sql, players, "duckdb"), players, True)


def test_the_leaders_of_a_ranking_are_sampled_together(monkeypatch):
    monkeypatch.setattr(estimates, "_JOINT_WIDTH", 10)
    options = {"ranked": True, "scores": "shapley", "samples": 30}
    with only(counting.METHODS, "sampling"):
        alone = ten_groups().why(LEADERS, answer=(8,), **options).to_frame()
        monkeypatch.delattr(counting, "sample_answers")
        together = ten_groups().why(LEADERS, **options).to_frame()
    ours = together[together.answer == (8,)].set_index("row").shapley
    assert ours.to_dict() == pytest.approx(alone.set_index("row").shapley.to_dict())


def test_a_ranking_of_long_sums_leaves_responsibility_in_bounds(monkeypatch):
    monkeypatch.setattr(contingency, "REPEATED_TERMS", 100)
    monkeypatch.setattr(contingency, "DIAGRAM_ROWS", 100)
    result = ten_groups().why(LEADERS, answer=(9,), ranked=True, scores="responsibility")
    assert result.status == "bounded"
    assert "clingo" not in result.methods
