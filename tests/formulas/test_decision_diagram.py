import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.formulas import decision_diagram
from asp_explain.formulas.contingency import methods as contingency
from asp_explain.runtime.methods import only


def test_a_worker_builds_a_large_diagram_under_a_time_limit(monkeypatch):
    db = ax.Database({"t": pd.DataFrame({"x": range(1, 26)})})
    sql, hosted = "SELECT 1 FROM t HAVING sum(x) > 150", []
    host = decision_diagram.Hosted
    monkeypatch.setattr(decision_diagram, "_QUICK_NODES", 200)
    monkeypatch.setattr(decision_diagram, "Hosted", lambda one: hosted.append(one) or host(one))
    here = db.why(sql, scores="shapley")
    assert not hosted
    there = db.why(sql, scores="shapley", time_limit=600)
    assert hosted
    assert there.methods == here.methods == ["tracing", "decision diagram"]
    assert list(there.to_frame().shapley) == pytest.approx(list(here.to_frame().shapley), abs=1e-12)


@pytest.mark.parametrize(("blockers", "responsibility"), [(1, [1, 0]), (2, [1, 0, 0])])
def test_a_diagram_finds_the_causes_of_a_negation_that_reads_each_row_once(
    blockers, responsibility
):
    db = ax.Database({"t": pd.DataFrame({"x": [1]}), "u": pd.DataFrame({"x": [1] * blockers})})
    with only(contingency.METHODS, "decision diagram"):
        result = db.why("SELECT 1 WHERE EXISTS (FROM t) OR NOT EXISTS (FROM u)")
    frame = result.to_frame().sort_values(["table", "row"])
    assert (result.status, list(frame.responsibility)) == ("exact", responsibility)
