"""Every kind of model, with and without knowledge, through both engines, against brute force."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

import asp_explain as ax
from asp_explain.models import score_bounds
from asp_explain.models.search.methods import METHODS
from asp_explain.questions.resp import contingencies as responsibility
from asp_explain.runtime.methods import only
from tests.questions.decisions.cases import ESTIMATORS, RULES, VALUES, fitted, random_case
from tests.questions.decisions.oracle import Oracle
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")


def require_agreement(explainer, entity, oracle, engine, costs=None, weights=None, target=None):
    for semantics, expected in (
        ("cardinality", oracle.minimum(costs, target)),
        ("subset", oracle.minimal(target)),
    ):
        found = explainer.counterfactuals(entity, None, semantics, target, engine=engine)
        assert found.status == "exact"
        assert Counter(map(frozenset, found.changes)) == Counter(expected)
        assert set(map(oracle.point, found.changes)) <= set(oracle.counterfactuals(target))
    result = explainer.resp(entity, fractions=True, engine=engine)
    frame = result.to_frame()
    assert result.status == "exact"
    assert (frame.x_resp.tolist(), frame.resp.tolist()) == oracle.scores(weights)
    return found, result


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(
    ("family", "methods"),
    [
        ("forest", ["tree search"]),
        ("forest", ["enumeration"]),
        ("linear", ["highs", "branch and bound"]),
        ("linear", ["sampling", "clingo"]),
    ],
)
def test_each_method_agrees_with_brute_force(family, methods, seed):
    explainer, entity, oracle, costs, weights, target = random_case(family, 1, random.Random(seed))
    with only(METHODS, *methods):
        plans, _ = require_agreement(explainer, entity, oracle, "auto", costs, weights, target)
    assert set(plans.methods) <= set(methods)


def test_the_compiled_bounds_of_trees_agree_with_brute_force(monkeypatch):
    kernel, calls = score_bounds._walk, []
    monkeypatch.setattr(score_bounds, "_FEW_POINTS", 0)
    monkeypatch.setattr(kernel, "sized", lambda steps: calls.append(steps) or kernel.compiled)
    explainer, entity, oracle, costs, weights, target = random_case("forest", 1, random.Random(0))
    require_agreement(explainer, entity, oracle, "auto", costs, weights, target)
    assert calls


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("family", ["forest", "linear"])
def test_bounds_hold_when_the_effort_runs_out(family, seed, monkeypatch):
    explainer, entity, oracle, _, weights, _ = random_case(family, 1, random.Random(seed))
    for patience in (1e-6, 1e-5, 1e-4, 3e-4):
        monkeypatch.setattr(responsibility, "_PATIENCE", patience)
        frame = explainer.resp(entity, fractions=True).to_frame()
        for name, true in zip(("x_resp", "resp"), oracle.scores(weights), strict=True):
            assert (frame[f"{name}_low"] <= true).all() and (frame[f"{name}_high"] >= true).all()


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("rules", [0, 2])
@pytest.mark.parametrize("family", [*ESTIMATORS, "rules", "function"])
def test_models_match_brute_force(family, rules, seed):
    rng = random.Random(f"{family} {rules} {seed}")
    explainer, entity, oracle, costs, weights, target = random_case(family, rules, rng)
    for engine in ("auto", "clingo") if rules and family != "rules" else ("auto",):
        results = require_agreement(explainer, entity, oracle, engine, costs, weights, target)
    for result in results:
        assert result.verify().checked
    changed = [{f"changed({name})" for name in one} for one in oracle.minimum(costs, target)]
    if changed and not rules:
        program = results[0].program
        brave, cautious = (set(map(str, atoms)) for atoms in (program.brave(), program.cautious()))
        assert {atom for atom in brave if atom.startswith("changed")} == set.union(*changed)
        assert {a for a in cautious if a.startswith("changed")} == set.intersection(*changed)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=6, min_data_per_group=2, zero_as_missing=True, verbose=-1),
        XGBClassifier(n_estimators=5, enable_categorical=True, max_cat_to_onehot=1, missing=0),
    ],
)
def test_native_categories_and_absent_zeros_match_brute_force(model):
    rng, values = random.Random(0), {"a": [-2, -1, 0, 1, 3], "b": [0, 1, 2], "c": [*"pqrs"]}
    data = pd.DataFrame({feature: rng.choices(some, k=300) for feature, some in values.items()})
    typed = lambda frame: frame.astype({"c": pd.CategoricalDtype(values["c"])})  # noqa: E731
    labels = data.a.isin([0, 3]) * 1 + data.c.isin([*"pr"]) + (data.b == 1) > 1
    model.set_params(n_jobs=1, learning_rate=0.5).fit(typed(data), labels)
    entity = {"a": -1, "b": 2, "c": "s"}
    oracle = Oracle(lambda frame: model.predict(typed(frame)), values, entity)
    assert len(oracle.minimum()) == 3
    for engine in ("auto", "clingo"):
        require_agreement(ax.Explainer(model, typed(data), None, "uniform"), entity, oracle, engine)


def formula(rng, depth):
    if not depth:
        return f"{rng.choice(['', '~'])}x{rng.randint(1, 5)}"
    return f"({formula(rng, depth - 1)} {rng.choice('&|')} {formula(rng, depth - 1)})"


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("family", ["circuit", "whole network", "float network"])
def test_circuits_and_networks_match_brute_force(family, seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    if family == "circuit":
        model = ax.Circuit.from_formula(f"{formula(rng, 3)} & (x1 | x2 | x3 | x4 | x5)")
    else:
        shapes = (5, 3), (3, 1), 3, 1
        arrays = [numbers.normal(size=shape) for shape in shapes]
        arrays = [np.round(2 * one) for one in arrays] if family == "whole network" else arrays
        model = ax.BinaryNetwork(weights=arrays[:2], biases=arrays[2:])
    values = {name: [0, 1] for name in model.features}
    entity = {name: rng.randint(0, 1) for name in values}
    knowledge = ":- changed(x1), val(x2,1)." if seed % 2 else None
    admits = lambda e, x: not (knowledge and x["x1"] != e["x1"] and x["x2"])  # noqa: E731
    oracle = Oracle(model.predict, values, entity, admits)
    require_agreement(ax.Explainer(model, knowledge=knowledge), entity, oracle, "auto")


@pytest.mark.parametrize("seed", seeds(3))
def test_empirical_resp_matches_brute_force(seed):
    rng = random.Random(seed)
    model, predict, data = fitted("tree", rng)
    text, admits = rng.choice(RULES) if seed else (None, lambda e, x: True)
    entity, rows = data.iloc[rng.randrange(60)].to_dict(), list(data.itertuples(index=False))
    oracle = Oracle(predict, VALUES, entity, admits)

    def expected(at):
        others = lambda point: point[:at] + point[at + 1 :]  # noqa: E731
        drawn = lambda point: Counter(r[at] for r in rows if others(r) == others(point))  # noqa: E731
        return oracle.resp(oracle.names[at], drawn)[0]

    result = ax.Explainer(model, data, text, "empirical").resp(entity, fractions=True)
    assert result.to_frame().resp.tolist() == list(map(expected, range(4)))
    assert result.verify().checked
