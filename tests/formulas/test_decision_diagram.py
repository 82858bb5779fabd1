import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.formulas import decision_diagram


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
