"""SHAP that averages only over admissible entities."""

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.shap import admissibility as admitted
from asp_explain.questions.shap import enumeration
from asp_explain.questions.shap import problem as general
from tests.models.zoo import fitted, raw, tolerance
from tests.questions.shap.oracle import assert_matches, brute_force

RULES = """
:- val(home,"own"), val(age,0).
:- val(age,A), orig(age,B), A < B - 15.
"""


@pytest.mark.parametrize("distribution", ["marginal", "uniform", "background", "empirical"])
@pytest.mark.parametrize("name", ["forest", "xgboost of 3", "logistic"])
def test_conditioned_scores_match_brute_force(name, distribution):
    model, data = fitted(name)
    rows = data[:40].query("home != 'own' or age > 0").drop_duplicates("age")
    explainer = ax.Explainer(model, data[:40], RULES, distribution)
    result = explainer.shap(rows, target=1, conditioned=True)
    for row, age in enumerate(rows.age):

        def admits(frame, age=age):
            return ((frame.home != "own") | (frame.age > 0)) & (frame.age >= age - 15)

        expected = brute_force(raw(name, 1), data[:40], rows[row:][:1], distribution, None, admits)
        assert_matches(result, row, expected, tolerance(name))


@pytest.mark.parametrize("factored", [False, True])
def test_rules_that_share_no_feature_are_tried_apart(factored, monkeypatch):
    model, data = fitted("forest")
    rows = data.query("age > 0")[:1]
    monkeypatch.setattr(admitted, "RULED_LIMIT", data.home.nunique(False) * data.age.nunique(False))
    monkeypatch.setattr(general, "ENTITY_LIMIT", 0 if factored else general.ENTITY_LIMIT)
    result = ax.Explainer(model, data, RULES + ":- changed(job).").shap(
        rows, target=1, conditioned=True
    )

    def admits(frame):
        ruled = ((frame.home != "own") | (frame.age > 0)) & (frame.age >= rows.age.item() - 15)
        return ruled & (frame.job == rows.job.item())

    assert result.status == "exact"
    assert_matches(result, 0, brute_force(raw("forest", 1), data, rows, "marginal", None, admits))


@pytest.mark.parametrize(
    ("rules", "fractions"), [(RULES, False), (":- changed(job).", True), (":- orig(age,9).", False)]
)
@pytest.mark.parametrize("name", ["forest", "logistic"])
def test_factoring_out_the_other_features_changes_nothing(name, rules, fractions, monkeypatch):
    model, data = fitted(name)
    rows = data.query("age > 0")[:2].assign(debt=[0.1, 1.5])
    expected = ax.Explainer(model, data, rules).shap(rows, conditioned=True)
    monkeypatch.setattr(general, "ENTITY_LIMIT", 0)
    monkeypatch.setattr(enumeration, "ENTITY_LIMIT", 0)
    result = ax.Explainer(model, data, rules).shap(rows, conditioned=True, fractions=fractions)
    for row in (0, 1):
        assert_matches(result, row, (expected.values[row], expected.base_values[row]))


def test_rules_are_ignored_unless_asked_for():
    model, data = fitted("forest")
    ruled = ax.Explainer(model, data, RULES).shap(data[:5])
    assert (ruled.values == ax.Explainer(model, data).shap(data[:5]).values).all()
    assert "ignore the knowledge" in str(ruled)


def test_a_feature_that_the_model_ignores_matters_through_the_rules():
    same = ":- val(x1,A), val(x2,B), A != B."
    circuit = ax.Circuit.from_formula("x1", features=15)
    result = ax.Explainer(circuit, knowledge=same).shap(np.ones((1, 15)), conditioned=True)
    assert result.status == "exact"
    assert result.values[0] == pytest.approx([0.25, 0.25] + [0] * 13)


def test_an_entity_that_breaks_a_rule_is_refused():
    model, data = fitted("forest")
    with pytest.raises(ax.InputError, match=r"knowledge:2.*breaks this rule"):
        ax.Explainer(model, data, RULES).shap(data[:1].assign(home="own", age=0), conditioned=True)


def test_a_coalition_with_nothing_admissible_is_named():
    data = pd.DataFrame({"a": [0, 1], "b": [0, 1]})
    explainer = ax.Explainer(lambda d: d.a > 0, data, ":- val(a,A), val(b,B), A > B.")
    with pytest.raises(ax.InputError, match="no admissible entity that has this entity's `a`"):
        explainer.shap({"a": 5, "b": 5}, conditioned=True)


def test_uniform_ranges_over_a_declared_domain():
    explainer = ax.Explainer(
        lambda d: d.a > 1, pd.DataFrame({"a": [0, 3]}), "domain(a,0..7).", "uniform"
    )
    assert explainer.shap({"a": 3}).base_values == [0.75]
