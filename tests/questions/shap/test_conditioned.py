"""SHAP that averages only over admissible entities."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import asp_explain as ax
from asp_explain.questions.shap import methods
from asp_explain.runtime.methods import only
from tests.models.zoo import fitted, raw, tolerance
from tests.questions.shap.oracle import assert_matches, bits, brute_force
from tests.seeds import seeds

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


@pytest.mark.parametrize("method", ["enumeration", "factoring"])
def test_rules_that_share_no_feature_are_tried_apart(method, monkeypatch):
    model, data = fitted("forest")
    rows = data.query("age > 0")[:1]
    monkeypatch.setattr(
        methods, "RULED_ENTITIES", data.home.nunique(False) * data.age.nunique(False)
    )
    explainer = ax.Explainer(model, data, RULES + ":- changed(job).")
    with only(methods.METHODS, method):
        result = explainer.shap(rows, target=1, conditioned=True)

    def admits(frame):
        ruled = ((frame.home != "own") | (frame.age > 0)) & (frame.age >= rows.age.item() - 15)
        return ruled & (frame.job == rows.job.item())

    assert result.status == "exact"
    assert_matches(result, 0, brute_force(raw("forest", 1), data, rows, "marginal", None, admits))


@pytest.mark.parametrize(
    ("rules", "fractions"), [(RULES, False), (":- changed(job).", True), (":- orig(age,9).", False)]
)
@pytest.mark.parametrize("name", ["forest", "logistic"])
def test_factoring_out_the_other_features_changes_nothing(name, rules, fractions):
    model, data = fitted(name)
    rows = data.query("age > 0")[:2].assign(debt=[0.1, 1.5])
    expected = ax.Explainer(model, data, rules).shap(rows, conditioned=True)
    with only(methods.METHODS, "factoring"):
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


@pytest.mark.parametrize("seed", seeds(8))
def test_random_rules_on_random_circuits_match_brute_force(seed):
    random = np.random.default_rng(seed)
    data = bits(30, 5, seed)
    terms = [random.choice([*data, "~f0", "~f3"], 2) for _ in range(3)]
    circuit = ax.Circuit.from_formula(" | ".join(map(" & ".join, terms)), list(data))
    entity, denials = data[:1], [random.permutation(list(data))[:size] for size in (1, 2, 2)]
    rules = "".join(f":- {', '.join(f'changed({name})' for name in one)}. " for one in denials)

    def admits(frame):
        changed = frame != entity.iloc[0]
        return ~np.any([changed[one].all(axis=1) for one in denials], axis=0)

    target, explainer = seed % 2, ax.Explainer(circuit, data, rules, "uniform")
    result = explainer.shap(entity, target=target, conditioned=True, fractions=seed % 3 == 0)
    assert result.methods == ["circuit"]
    expected = brute_force(
        lambda frame: circuit.predict(frame) == target, data, entity, "uniform", None, admits
    )
    assert_matches(result, 0, expected)


def test_a_rule_on_two_features_of_a_large_circuit():
    circuit = ax.Circuit.from_formula(" | ".join(f"x{n} & x{n + 1}" for n in range(1, 80, 2)))
    explainer = ax.Explainer(circuit, knowledge=":- val(x1,1), val(x2,0).")
    result = explainer.shap(np.ones((1, 80)), conditioned=True, fractions=True)
    none_true = Fraction(2, 3) * Fraction(3, 4) ** 39
    assert result.status == "exact" and result.base_values == [1 - none_true]
    assert result.values.sum() == none_true and len(set(result.values[0, 2:])) == 1
    assert result.values[0, 0] > result.values[0, 1]


@pytest.mark.parametrize("name", ["xgboost of 3", "logistic"])
def test_a_compiled_label_is_conditioned_like_an_enumerated_one(name):
    model, data = fitted(name)
    explainer, rows = ax.Explainer(model, data, RULES), data.query("age > 0")[:3]
    expected = explainer.shap(rows, "label", conditioned=True)
    with only(methods.METHODS, "decision diagram"):
        result = explainer.shap(rows, "label", conditioned=True)
    assert (expected.methods, result.methods) == (["enumeration"], ["decision diagram"])
    for row in range(3):
        assert_matches(result, row, (expected.values[row], expected.base_values[row]))


def test_factoring_takes_any_number_of_features():
    data = bits(200, 70).query("f0 <= f1")
    model = LinearRegression().fit(data, data.sum(axis=1))
    explainer = ax.Explainer(model, data, ":- val(f0,1), val(f1,0).", "uniform")
    result = explainer.shap(np.ones((1, 70)), conditioned=True)
    assert result.methods == ["factoring"]
    assert result.values[0] == pytest.approx([3 / 4, 1 / 4] + [1 / 2] * 68)


@pytest.mark.parametrize("fractions", [False, True])
def test_a_group_with_too_many_coalitions_for_its_cells_matches_brute_force(fractions, monkeypatch):
    model, data = fitted("forest")
    rows = data.query("age > 0")[:1]
    monkeypatch.setattr(methods, "LINKED_CELLS", data.home.nunique(False) * data.age.nunique(False))
    explainer = ax.Explainer(model, data, RULES)
    with only(methods.METHODS, "factoring"):
        result = explainer.shap(rows, target=1, conditioned=True, fractions=fractions)

    def admits(frame):
        return ((frame.home != "own") | (frame.age > 0)) & (frame.age >= rows.age.item() - 15)

    assert_matches(result, 0, brute_force(raw("forest", 1), data, rows, "marginal", None, admits))


def test_factoring_takes_a_group_of_many_features():
    data, total = bits(200, 24), " + ".join(f"f{at}" for at in range(14))
    data["total"] = data.eval(total)
    model = LinearRegression().fit(data, data.sum(axis=1))
    explainer = ax.Explainer(model, data, distribution="uniform", derived={"total": total})
    result = explainer.shap(data[:1])
    slopes = np.array([2] * 14 + [1] * 10)
    assert result.methods == ["factoring"]
    assert_matches(result, 0, (slopes * (data.iloc[0, :24] - 0.5), slopes.sum() / 2))
