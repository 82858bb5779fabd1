"""Estimates, and calls that a time limit cuts short."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import asp_explain as ax
from asp_explain.circuits.layers import Layers
from asp_explain.errors import Notice
from asp_explain.questions.shap.methods import METHODS
from asp_explain.runtime.methods import only
from tests.models.zoo import fitted
from tests.questions.shap.oracle import bits


@pytest.mark.parametrize("weights", ["shapley", "banzhaf"])
@pytest.mark.parametrize("distribution", ["marginal", "background", "empirical"])
@pytest.mark.parametrize("conditioned", [False, True])
def test_intervals_cover_the_truth(distribution, weights, conditioned):
    data = bits(60, 5).query("f0 + f1 < 2")
    knowledge = ":- val(f0,1), val(f1,1)."
    explainer = ax.Explainer(lambda d: d.f0 + d.f1 * d.f2 + d.f3 > 1, data, knowledge, distribution)
    asked = {"X": data[:3], "weights": weights, "conditioned": conditioned}
    truth = explainer.shap(**asked).values
    with only(METHODS, "sampling"):
        result = explainer.shap(**asked, samples=3000)
    assert result.status == "sampled"
    assert ((result.low <= truth) & (truth <= result.high)).mean() > 0.85
    assert abs(result.values - truth).max() < 0.04 and (result.high - result.low).max() < 0.08


def test_an_extreme_row_that_no_sample_meets_is_within_the_interval():
    data = bits(1000, 25).assign(f0=[0.5] * 999 + [1000.5])
    result = ax.Explainer(lambda frame: frame.f0, data).shap(data[:1], samples=20)
    assert result.values[0, 0] == 0 and result.low[0, 0] <= -1


def test_estimates_depend_on_the_seed_alone():
    data = bits(30, 25)
    explainer = ax.Explainer(lambda frame: frame.sum(axis=1) > 12, data)
    alone = explainer.shap(data[:9], samples=50).values
    with ThreadPoolExecutor(2) as pool:
        assert (explainer.shap(data[:9], samples=50, executor=pool).values == alone).all()
    assert (explainer.shap(data[5:9], samples=50, jobs=2).values == alone[5:]).all()
    assert (explainer.shap(data[:9], samples=50, seed=1).values != alone).any()


def test_a_network_that_does_not_compile_is_sampled(monkeypatch):
    def outgrow(*_):
        raise ax.LimitError("too large")

    monkeypatch.setattr(Layers, "compile", outgrow)
    network = ax.BinaryNetwork(weights=[np.ones((31, 1))], biases=[np.zeros(1)])
    with pytest.warns(Notice, match="too large to compile"):
        result = ax.Explainer(network).shap(np.ones((1, 31)))
    assert result.status == "sampled"
    assert ((result.low <= 0.5 / 31) & (result.high >= 0.5 / 31)).mean() > 0.9


def test_a_time_limit_keeps_what_is_known():
    def slow(frame):
        time.sleep(0.01)
        return frame.sum(axis=1) > 12

    data = bits(300, 25)
    result = ax.Explainer(slow, data).shap(data, time_limit=1)
    statuses = result.to_frame().shap_status
    assert (statuses.iloc[0], statuses.iloc[-1], result.stopped) == ("sampled", "unknown", True)
    assert "The time ran out" in str(result)
    result.verify()


def test_a_hurried_estimate_does_not_spoil_later_calls():
    def model(frame):
        time.sleep(delay * len(frame))
        return frame.sum(axis=1) > 7

    delay, data = 0, bits(20, 15)
    explainer = ax.Explainer(model, data)
    delay = 1e-4
    assert explainer.shap(data[:2], time_limit=0.5, samples=2).status != "exact"
    delay = 0
    assert explainer.shap(data[:2]).status == "exact"


def test_no_time_gives_no_numbers():
    model, data = fitted("forest")
    result = ax.Explainer(model, data).shap(data, time_limit=0)
    assert result.status == "unknown" and np.isnan(result.values).all()
