"""Every kind of model, with and without knowledge, through both engines, against brute force."""

import os
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import asp_explain as ax
from asp_explain.questions.resp import contingencies as responsibility
from tests.questions.decisions.oracle import Oracle

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

# For a longer hunt: ASP_EXPLAIN_SEEDS=20 pytest tests/interventions
SEEDS = range(int(os.environ.get("ASP_EXPLAIN_SEEDS", 1)))
VALUES = {"a": [0, 1, 2, 5, 6], "b": [1, 2, 3, 4], "c": ["u", "v", "w"], "d": [0.5, 1.5, 2.25]}
RULES = [
    (":- changed(a).", lambda e, x: x["a"] == e["a"]),
    (":- val(b,V), orig(b,O), V < O.", lambda e, x: x["b"] >= e["b"]),
    (':- val(c,"w").', lambda e, x: x["c"] != "w"),
    ("decimals(d,2). :- val(d,V), V > 200.", lambda e, x: x["d"] <= 2),
    (":- val(a,A), val(b,B), A + B = 6.", lambda e, x: x["a"] + x["b"] != 6),
    (":- changed(c), not changed(b).", lambda e, x: x["c"] == e["c"] or x["b"] != e["b"]),
    (":- changed(b), not changed(c).", lambda e, x: x["b"] == e["b"] or x["c"] != e["c"]),
    (":- changed(F), F != a, F != c.", lambda e, x: (x["b"], x["d"]) == (e["b"], e["d"])),
    (
        "low(a;b). small(F) :- low(F). :- small(F), val(F,V), V > 3.",
        lambda e, x: x["a"] <= 3 and x["b"] <= 3,
    ),
    (":- 3 { changed(F) }.", lambda e, x: sum(x[f] != e[f] for f in e) < 3),
    (
        "1 { at(a); at(b) } 1 :- changed(d). :- at(F), not changed(F).",
        lambda e, x: x["d"] == e["d"] or x["a"] != e["a"] or x["b"] != e["b"],
    ),
    (
        "reach :- val(a,A), orig(a,O), val(b,B), orig(b,P), A - O > B - P. :- reach.",
        lambda e, x: x["a"] - e["a"] <= x["b"] - e["b"],
    ),
]
ESTIMATORS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": lambda: RandomForestClassifier(4, random_state=0),  # Pure leaves, so many ties.
    "boosting": lambda: GradientBoostingClassifier(n_estimators=5, learning_rate=0.5),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3),
    "xgboost": lambda: XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=6, min_child_samples=3, verbose=-1, n_jobs=1),
    "linear": LogisticRegression,
    "bayes": CategoricalNB,
    "neighbours": lambda: KNeighborsClassifier(3),
}
CLASSIFIER = """
    decimals(d,2).
    high :- val(a,A), val(b,B), A + B > 6.
    label(2) :- high, val(c,"u").
    label(1) :- not label(2), val(d,D), val(b,B), D * B > 400.
    label(0) :- not label(1), not label(2).
"""


def as_rules(frame):
    two = (frame.a + frame.b > 6) & (frame.c == "u")
    return np.where(two, 2, (frame.d * frame.b > 4).astype(int))


def fitted(family, rng):
    data = pd.DataFrame({f: v + rng.choices(v, k=60 - len(v)) for f, v in VALUES.items()})
    if family in ("rules", "function"):
        return CLASSIFIER if family == "rules" else as_rules, as_rules, data
    score = sum(data[f].map({v: rng.random() for v in values}) for f, values in VALUES.items())
    noise = np.array([rng.random() for _ in score])
    labels = pd.qcut(score + noise / 2, rng.choice([[0, 0.2, 1], [0, 0.3, 0.8, 1]]), labels=False)
    columns = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    model = make_pipeline(OrdinalEncoder() if family == "bayes" else columns, ESTIMATORS[family]())
    return model.fit(data, labels), model.predict, data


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


def random_case(family, rules, rng):
    """An explainer, an entity, their oracle, and the costs, chances and target to ask with."""
    model, predict, data = fitted(family, rng)
    chosen = rng.sample(RULES, rules)
    costs = {feature: rng.randint(1, 3) for feature in rng.sample(list(VALUES), rules)}
    knowledge = [text for text, _ in chosen] + [f"cost({f},{n})." for f, n in costs.items()]
    entity = {feature: rng.choice(values) for feature, values in VALUES.items()}
    oracle = Oracle(predict, VALUES, entity, lambda e, x: all(ok(e, x) for _, ok in chosen))
    weights = {feature: Counter(data[feature]) for feature in data}
    target = rng.choice([None, *sorted(set(predict(data)))])
    return ax.Explainer(model, data, knowledge), entity, oracle, costs, weights, target


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", ["forest", "linear"])
def test_engines_that_take_turns_agree_and_bounds_hold(family, seed, monkeypatch):
    explainer, entity, oracle, costs, weights, target = random_case(family, 1, random.Random(seed))
    require_agreement(explainer, entity, oracle, "auto", costs, weights, target)
    for patience in (1e-5, 1e-4, 3e-4):
        monkeypatch.setattr(responsibility, "_PATIENCE", patience)
        frame = explainer.resp(entity, fractions=True).to_frame()
        for name, true in zip(("x_resp", "resp"), oracle.scores(weights), strict=True):
            assert (frame[f"{name}_low"] <= true).all() and (frame[f"{name}_high"] >= true).all()


@pytest.mark.parametrize("seed", SEEDS)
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


@pytest.mark.parametrize("seed", range(2 * len(SEEDS)))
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


@pytest.mark.parametrize("seed", range(3 * len(SEEDS)))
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
