"""The command line, and results that are shown, saved and checked."""

import json
import pickle
import sys
import types

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli import classifiers
from asp_explain.cli.app import app
from asp_explain.report.view import Beeswarm, Waterfall
from asp_explain.verification import verify_file
from tests.models.zoo import fitted, saved


def run(*arguments):
    assert classifiers.shap
    return CliRunner().invoke(app, ["shap", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_command_prints_and_its_json_verifies(tmp_path):
    model, data = saved("lightgbm", "txt", tmp_path)
    assert run(model, "--data", data, "--row", 7).startswith("Row 7: the raw score of class 1 is")
    lines = run(model, "--data", data, "--row", 7, "--row", 2, "--format", "csv").splitlines()
    assert lines[0] == "row,feature,value,shap,shap_status,shap_low,shap_high"
    assert [line.split(",")[:2] for line in lines[4:6]] == [["7", "job"], ["2", "debt"]]
    (tmp_path / "chances.json").write_text('{"age": {"30": 0.5, "41": 0.5}}')
    options = ["--distribution", tmp_path / "chances.json", "--weights", "1,0,0,1/2", "--target", 0]
    (tmp_path / "result.json").write_text(run(model, "--data", data, *options, "--format", "json"))
    assert "every score of 120 entities" in str(verify_file(tmp_path / "result.json"))
    with pytest.raises(ax.InputError, match="no row 120"):
        run(model, "--data", data, "--row", 120)


def swap(entity):
    first, second = entity["scores"][:2]
    first["feature"], second["feature"] = second["feature"], first["feature"]
    entity["scores"][:2] = second, first


def shift(entity):
    for key in ("shap", "shap_low", "shap_high"):
        entity["scores"][0][key] += 0.01


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (swap, "not what brute force gives"),
        (shift, "add up to"),
        (lambda entity: entity["scores"][0].update(shap_low=-9), "off its bounds"),
        (lambda entity: entity.update(output=0.123), "the model's output is"),
        (lambda entity: entity["entity"].update(debt=0, job="part time"), "output"),
        (lambda entity: entity["scores"].pop(), "features are not the model's"),
    ],
)
@pytest.mark.parametrize("distribution", ["marginal", "uniform", "background", "empirical", "path"])
def test_verification_catches_planted_faults(distribution, fault, message):
    model, data = fitted("lightgbm")
    result = ax.Explainer(model, data, distribution=distribution).shap(data[:2])
    assert "every score of 2 entities" in str(result.verify())
    document = json.loads(json.dumps(result.to_dict()))
    fault(document["entities"][1])
    with pytest.raises(ax.VerificationError, match=message):
        result._audit(document, result._call.subject, Audit())


def test_the_view_has_a_beeswarm_and_waterfalls():
    model, data = fitted("forest")
    result = ax.Explainer(model, data).shap(data[3:9])
    overview, first, *_ = result._view(3).sections
    [beeswarm], [waterfall] = overview.charts, first.charts
    assert isinstance(beeswarm, Beeswarm) and beeswarm.values.shape == beeswarm.data.shape == (6, 3)
    assert isinstance(waterfall, Waterfall) and first.sentence.startswith("Row 3:")
    assert waterfall.base + waterfall.values.sum() == pytest.approx(model.predict_proba(data)[3, 1])
    assert "Distribution: marginal. Output: raw." in str(result)


def test_to_shap_hands_over_the_arrays(monkeypatch):
    model, data = fitted("tree")
    result = ax.Explainer(model, data).shap(data[:3], fractions=True)
    explanation = types.SimpleNamespace(Explanation=lambda *given, **named: (given, named))
    monkeypatch.setitem(sys.modules, "shap", explanation)
    (values, base), named = result.to_shap()
    assert values.dtype == float and values.sum(axis=1) + base == pytest.approx(
        model.predict_proba(data)[:3, 1]
    )
    np.testing.assert_array_equal(named["data"], data[:3])
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ax.UnsupportedError, match="pip install shap"):
        result.to_shap()


def test_a_result_names_its_method_and_survives_pickling():
    model, data = fitted("xgboost")
    result = ax.Explainer(model, data).shap(data[:3], interactions=True)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict() and copy.methods == ["path tables"]
    assert "path tables" in copy.to_html()


def test_names_word_the_sentence_and_categories_are_marked():
    model, data = fitted("histogram of 3")
    explainer = ax.Explainer(model, data, class_names=["low", "mid", "high"], entity_name="client")
    overview, first, *_ = explainer.shap(data[:9], target="mid")._view(4).sections
    assert first.sentence.startswith("Client 0: the raw score of class mid is")
    [beeswarm] = overview.charts
    as_text = {
        name
        for name, value in zip(beeswarm.features, beeswarm.data[0], strict=True)
        if isinstance(value, str)
    }
    assert as_text == {"home", "age"}


def test_probabilities_are_suggested_only_where_they_say_more_than_the_label():
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    with pytest.warns(UserWarning, match="black box"):
        neighbours = ax.Explainer(KNeighborsClassifier(3).fit(rows, [0, 0, 1, 1]), rows)
    assert "For finer ones" in str(neighbours.shap(rows[:1]))
    circuit = ax.Explainer(ax.Circuit.from_formula("x1 & x2"))
    assert "For finer ones" not in str(circuit.shap(rows[:1]))
