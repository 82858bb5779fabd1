import time

import pytest

import asp_explain as ax
from asp_explain.models import sources
from asp_explain.runtime.budget import Budget, one_clock


def test_a_commands_limit_counts_what_came_before_its_call(monkeypatch):
    now = [100]
    monkeypatch.setattr(time, "time", lambda: now[0])
    with one_clock(after=2):
        now[0] = 101
        assert Budget.start(time_limit=10).remaining == 10
        now[0] = 105
        late = Budget.start(time_limit=10)
        assert (late.remaining, late.time_limit) == (7, 10)
    assert Budget.start(time_limit=10).remaining == 10


def test_an_explainers_limit_stops_the_reading_of_its_data(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text("x1\n0\n1\n")
    circuit = ax.Circuit.from_formula("x1")
    monkeypatch.setattr(sources, "_SECONDS_TO_READ", 600)
    assert ax.Explainer(circuit, tmp_path / "data.csv", time_limit=0).shap([[1]]).values == 0.5
    monkeypatch.setattr(sources, "_SECONDS_TO_READ", 0)
    with pytest.raises(ax.LimitError, match="the time ran out while reading"):
        ax.Explainer(circuit, tmp_path / "data.csv", time_limit=0)
