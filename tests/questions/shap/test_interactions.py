"""Interactions, against their definition and against XGBoost's."""

import json

import numpy as np
import pytest
import xgboost
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from asp_explain.questions.shap.methods import METHODS
from asp_explain.runtime.methods import only
from asp_explain.verification import verify_file
from tests.models.zoo import fitted, raw, tolerance
from tests.questions.shap.oracle import bits, brute_force_interactions
from tests.seeds import seeds


@pytest.mark.parametrize(
    ("name", "method", "distribution"),
    [
        ("xgboost of 3", "path tables", "marginal"),
        ("forest", "tree levels", "uniform"),
        ("lightgbm", "tree walk", "marginal"),
        ("logistic", "additive terms", "marginal"),
        ("boosting", "enumeration", "background"),
    ],
)
def test_each_method_matches_brute_force(name, method, distribution):
    model, data = fitted(name)
    explainer = ax.Explainer(model, data[:40], distribution=distribution)
    with only(METHODS, method):
        result = explainer.shap(data[:5], target=1, interactions=True)
    expected = brute_force_interactions(raw(name, 1), data[:40], data[3:4], distribution)
    assert result.methods == [method] and result.interactions.shape == (5, 4, 4)
    np.testing.assert_allclose(result.interactions[3], expected, rtol=0, atol=tolerance(name))
    assert "interactions are symmetric" in str(result.verify())


@pytest.mark.parametrize("seed", seeds(6))
def test_random_circuits_match_brute_force(seed):
    random = np.random.default_rng(seed)
    terms = [random.choice(["f0", "f1", "f2", "f3", "~f0", "~f3"], 3) for _ in range(3)]
    circuit = ax.Circuit.from_formula(" ^ ".join(map(" & ".join, terms)), [*bits(1, 4)])
    data, target = bits(20, 4, seed), seed % 2
    explainer = ax.Explainer(circuit, data)
    result = explainer.shap(data[:2], target=target, interactions=True, fractions=seed % 3 == 0)
    expected = brute_force_interactions(
        lambda frame: circuit.predict(frame) == target, data, data[:1], "marginal"
    )
    assert result.methods == ["circuit"]
    np.testing.assert_allclose(result.interactions[0].astype(float), expected, atol=1e-12)


@pytest.mark.parametrize("weights", ["banzhaf", [0.5, 0, 0.125, 2]])
def test_other_weights_and_fractions_agree_with_enumeration(weights):
    model, data = fitted("shallow forest")
    asked = {"X": data[:2], "weights": weights, "interactions": True, "fractions": True}
    walked = ax.Explainer(model, data).shap(**asked)
    with only(METHODS, "enumeration"):
        listed = ax.Explainer(model, data).shap(**asked)
    assert walked.methods == ["tree walk"]
    assert abs(walked.interactions - listed.interactions).max() < 1e-12


@pytest.mark.parametrize("method", ["path tables", "tree levels", "tree walk"])
def test_path_is_what_xgboost_computes(method):
    model, data = fitted("xgboost")
    matrix = xgboost.DMatrix(data, enable_categorical=True)
    theirs = model.get_booster().predict(matrix, pred_interactions=True)[:, :-1, :-1]
    with only(METHODS, method):
        result = ax.Explainer(model, distribution="path").shap(data, interactions=True)
    np.testing.assert_allclose(result.interactions, theirs, atol=1e-5)


def test_interactions_are_refused_rather_than_sampled():
    data = bits(30, 25)
    with pytest.raises(ax.UnsupportedError, match="never sampled"):
        ax.Explainer(lambda frame: frame.sum(axis=1) > 12, data).shap(data[:1], interactions=True)


def test_without_time_they_are_unknown():
    model, data = fitted("forest")
    result = ax.Explainer(model, data).shap(data, interactions=True, time_limit=0)
    assert result.status == "unknown" and np.isnan(result.interactions).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ([[0, 1], [0, 0]], "no symmetric table"),
        ([[1, 0], [0, 0]], "not the sum of its interactions"),
        ([[1, -1], [-1, 1]], "not what brute force gives"),
    ],
)
def test_verification_catches_planted_faults(change, message):
    result = ax.Explainer(ax.Circuit.from_formula("x1 & x2")).shap([[1, 1]], interactions=True)
    document = result.to_dict()
    assert document["entities"][0]["interactions"] == [[0.25, 0.125], [0.125, 0.25]]
    document["entities"][0]["interactions"] = (result.interactions[0] + change).tolist()
    with pytest.raises(ax.VerificationError, match=message):
        result._audit(document, result._call.subject, Audit())


def test_the_command_line(tmp_path):
    model, data = fitted("lightgbm")
    model.booster_.save_model(tmp_path / "model.txt")
    data.to_csv(tmp_path / "data.csv", index=False)

    def run(*options):
        arguments = [tmp_path / "model.txt", "--data", tmp_path / "data.csv", "--row", 1, *options]
        command = ["shap", "--interactions", *map(str, arguments)]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    assert "interact most" in run()
    assert run("--format", "csv").splitlines()[0].endswith("with_home,with_age,with_job")
    (tmp_path / "result.json").write_text(run("--format", "json"))
    assert json.loads((tmp_path / "result.json").read_text())["methods"] == ["path tables"]
    assert "by brute force" in str(verify_file(tmp_path / "result.json"))
