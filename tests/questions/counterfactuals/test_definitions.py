"""Distances, ranges, thresholds, weak constraints and derived columns, against brute force."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import asp_explain as ax
from tests.questions.decisions.cases import ESTIMATORS, RULES, VALUES, fitted
from tests.questions.decisions.oracle import Oracle
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

WITH_AND_WITHOUT_RULES = pytest.mark.parametrize("rules", [0, 2])
PREFERENCES = [
    (":~ changed(a). [2@1]", lambda e, x: {1: 2 * (x["a"] != e["a"])}),
    (":~ val(b,V), orig(b,O). [|V-O|,b]", lambda e, x: {0: abs(x["b"] - e["b"])}),
    (":~ val(a,V). [-V@-1]", lambda e, x: {-1: -x["a"]}),
    (
        ':~ val(c,"u"), changed(b). [3,c]',
        lambda e, x: {0: 3 * (x["c"] == "u" and x["b"] != e["b"])},
    ),
    ("moved :- changed(d). :~ not moved. [-1@2]", lambda e, x: {2: -(x["d"] == e["d"])}),
]


class Case:
    """Random rules and costs for an entity of the shared values."""

    def __init__(self, rng, rules, data, predict):
        chosen = rng.sample(RULES, rules)
        self.costs = {name: rng.choice([0, 1, 1, 2, 3]) for name in VALUES}
        self.knowledge = [text for text, _ in chosen]
        self.knowledge += [f"cost({name},{cost})." for name, cost in self.costs.items()]
        self.entity = {name: rng.choice(values) for name, values in VALUES.items()}
        admits = lambda e, x: all(allows(e, x) for _, allows in chosen)  # noqa: E731
        self.oracle, self.data = Oracle(predict, VALUES, self.entity, admits), data

    def cost(self, point, cost):
        total = 0
        for name, old, new in zip(VALUES, self.oracle.own, point, strict=True):
            by_size = cost == "distance" and name != "c"
            size = abs(new - old) / self.data[name].std(ddof=0) if by_size else new != old
            total += self.costs[name] * size
        return total

    def require_best(self, result, is_wanted, rank):
        """All plans of the least rank are there, each with its widest ranges."""
        oracle = self.oracle
        ranks = {p: np.round(rank(p), 8).tolist() for p, y in oracle.labels.items() if is_wanted(y)}
        best = {oracle.changed(point) for point in ranks if ranks[point] == min(ranks.values())}
        listed = list(map(frozenset, result.changes))
        free = {name for name, cost in self.costs.items() if not cost}
        assert result.status == "exact"
        assert all(ranks[oracle.point(one)] == min(ranks.values()) for one in result.changes)
        assert all(any(plan <= one <= plan | free for plan in listed) for one in best)
        for ranges in result.ranges:
            around = {name: [value] for name, value in self.entity.items()}
            oracle.require_widest(ranges, around, is_wanted)
        audit = result.verify()
        assert audit.checked and not audit.trusted


def engines(rules):
    return ["auto", "clingo"] if rules else ["auto"]


@pytest.mark.parametrize("seed", seeds(1))
@WITH_AND_WITHOUT_RULES
@pytest.mark.parametrize("family", ["forest", "xgboost", "linear", "rules", "function"])
def test_distances_and_ranges(family, rules, seed):
    rng = random.Random(f"distance {family} {rules} {seed}")
    model, predict, data = fitted(family, rng)
    case, target = Case(rng, rules, data, predict), rng.choice([None, 0, 1])
    explainer, oracle = ax.Explainer(model, data, case.knowledge), case.oracle
    is_wanted = lambda label: label != oracle.label if target is None else label == target  # noqa: E731
    for engine in engines(rules):
        ask = {"target": target, "cost": "distance", "engine": engine}
        result = explainer.counterfactuals(case.entity, None, **ask)
        case.require_best(result, is_wanted, lambda point: case.cost(point, "distance"))
    minimal = explainer.counterfactuals(case.entity, None, "subset", **ask | {"engine": "auto"})
    assert Counter(map(frozenset, minimal.changes)) == Counter(oracle.minimal(target))
    for changes in minimal.changes:
        alike = [p for p in oracle.counterfactuals(target) if oracle.changed(p) == set(changes)]
        least = min(case.cost(point, "distance") for point in alike)
        assert case.cost(oracle.point(changes), "distance") == pytest.approx(least)


@pytest.mark.parametrize("seed", seeds(1))
@WITH_AND_WITHOUT_RULES
@pytest.mark.parametrize("family", ["lightgbm", "linear", "function"])
def test_weak_constraints(family, rules, seed):
    rng = random.Random(f"weak {family} {rules} {seed}")
    model, predict, data = fitted(family, rng)
    case, chosen = Case(rng, rules, data, predict), rng.sample(PREFERENCES, 2)
    cost = rng.choice(["changes", "distance"])

    def rank(point):
        levels = Counter({0: case.cost(point, cost)})
        for _, charges in chosen:
            levels.update(charges(case.entity, dict(zip(VALUES, point, strict=True))))
        return [levels[level] for level in (2, 1, 0, -1)]

    explainer = ax.Explainer(model, data, case.knowledge + [text for text, _ in chosen])
    result = explainer.counterfactuals(case.entity, None, cost=cost)
    case.require_best(result, lambda label: label != case.oracle.label, rank)


@pytest.mark.parametrize("seed", seeds(1))
@WITH_AND_WITHOUT_RULES
@pytest.mark.parametrize(
    "family", ["forest", "xgboost", "linear", "neighbours", "fixed", "isotonic"]
)
def test_thresholds(family, rules, seed):
    rng = random.Random(f"threshold {family} {rules} {seed}")
    model, _, data = fitted(family if family in ESTIMATORS else "boosting", rng)
    if family not in ESTIMATORS:
        wrapped = {
            "fixed": FixedThresholdClassifier(model, threshold=0.7),
            "isotonic": CalibratedClassifierCV(model, method="isotonic", cv=2, ensemble=False),
        }
        model = wrapped[family].fit(data, ((data.a > 1) ^ (data.c == "u")).astype(int))
    target, threshold = rng.choice(model.classes_.tolist()), rng.choice([0.25, 0.5, 0.6, 0.75])
    reaches = lambda frame: model.predict_proba(frame)[:, target].astype(float) >= threshold  # noqa: E731
    case, cost = Case(rng, rules, data, reaches), rng.choice(["changes", "distance"])
    explainer = ax.Explainer(model, data, case.knowledge)
    for engine in engines(rules):
        ask = {"target": target, "threshold": threshold, "cost": cost, "engine": engine}
        result = explainer.counterfactuals(case.entity, None, **ask)
        case.require_best(result, bool, lambda point: case.cost(point, cost))
    for line in result.to_frame().itertuples():
        assert line.score_after >= threshold


@pytest.mark.parametrize("seed", seeds(1))
@WITH_AND_WITHOUT_RULES
@pytest.mark.parametrize(
    "regressor",
    [
        RandomForestRegressor(3, random_state=0),
        LGBMRegressor(n_estimators=5, min_child_samples=3, verbose=-1, n_jobs=1),
        LinearRegression(),
        PoissonRegressor(),
    ],
)
def test_a_regressors_range(regressor, rules, seed):
    rng = random.Random(f"range {type(regressor).__name__} {rules} {seed}")
    _, _, data = fitted("function", rng)
    prices = data.a * data.d + data.b + 4 * (data.c == "v") + [rng.random() for _ in data.a]
    columns = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    model = make_pipeline(columns, regressor).fit(data, prices)
    low, high = sorted(rng.uniform(*np.quantile(model.predict(data), [0, 1])) for _ in range(2))
    target = rng.choice([(low, high), (high, None), (None, low)])
    is_wanted = lambda y: (target[0] or -np.inf) <= y <= (target[1] or np.inf)  # noqa: E731
    case = Case(rng, rules, data, model.predict)
    for engine in engines(rules):
        ask = {"target": target, "cost": "distance", "engine": engine}
        result = ax.Explainer(model, data, case.knowledge).counterfactuals(case.entity, None, **ask)
        case.require_best(result, is_wanted, lambda point: case.cost(point, "distance"))


@pytest.mark.parametrize("objective", ["poisson", "cross_entropy"])
def test_a_regressor_with_a_link_is_searched_by_its_trees(objective):
    data = pd.DataFrame({"a": range(20)})
    model = LGBMRegressor(objective=objective, n_estimators=5, min_child_samples=2, n_jobs=1)
    predictions = model.set_params(verbose=-1).fit(data, data.a / 20).predict(data)
    explainer, end = ax.Explainer(model, data), predictions[12]
    for low, high in [(end, None), (end, end), (np.nextafter(end, 1), 1)]:
        wanted = np.flatnonzero((low <= predictions) & (predictions <= (high or np.inf)))
        result = explainer.counterfactuals({"a": 0}, target=(low, high), cost="distance")
        assert (result.changes, result.methods) == ([{"a": wanted[0]}], ["tree search"])
        assert result.ranges == [{"a": (wanted[0], wanted[-1])}]
    assert explainer.counterfactuals({"a": 0}, target=(-1, 0)).changes == []
    assert explainer.counterfactuals({"a": 0}, target=(0, 1)).changes == [{}]


@pytest.mark.parametrize("seed", seeds(1))
@WITH_AND_WITHOUT_RULES
@pytest.mark.parametrize("family", ["forest", "xgboost", "linear"])
def test_derived_columns(family, rules, seed):
    rng = random.Random(f"derived {family} {rules} {seed}")
    _, _, data = fitted("function", rng)
    complete = lambda frame: frame.assign(r=frame.a / frame.b, s=frame.d * frame.b)  # noqa: E731
    full = complete(data)
    labels = full.r + full.s / 4 + (full.c == "u") + [rng.random() for _ in full.a] > 3.2
    columns = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    model = make_pipeline(columns, ESTIMATORS[family]()).fit(full, labels.astype(int))
    case = Case(rng, rules, data, lambda frame: model.predict(complete(frame)))
    explainer = ax.Explainer(model, full, case.knowledge, derived={"r": "a / b", "s": "d * b"})
    result, oracle = explainer.counterfactuals(case.entity, None, cost="distance"), case.oracle
    case.require_best(result, lambda y: y != oracle.label, lambda p: case.cost(p, "distance"))
    assert ("tree search" in result.methods) == (family != "linear") or not result.methods
    frame = explainer.resp(case.entity, fractions=True).to_frame()
    weights = {name: Counter(data[name]) for name in data}
    assert (frame.x_resp.tolist(), frame.resp.tolist()) == oracle.scores(weights)
    assert set(map(frozenset, explainer.reasons(case.entity, None).features)) == oracle.reasons()


def test_brave_and_cautious_keep_distances_that_tie_only_before_rounding():
    data = pd.DataFrame({"a": range(7), "b": range(7)}) * 3 // 2
    explainer = ax.Explainer(lambda d: d.a + d.b >= 7, data)
    result = explainer.counterfactuals({"a": 0, "b": 0}, cost="distance")
    brave = {str(atom) for atom in result.program.brave() if atom.name == "val"}
    assert brave == {f"val({name},{value})" for name in "ab" for value in (0, 1, 3, 4, 6, 7)}
    later = result.program.with_rules(":- val(a,A), A < 6.").cautious()
    assert set(map(str, later)) == {"changed(a)"}


def test_the_program_has_the_weak_constraints():
    data = pd.DataFrame({"a": [0, 1], "b": [0, 1], "c": [0, 1]})
    model = lambda d: (d.a == 1) | (d.b + d.c == 2)  # noqa: E731
    explainer = ax.Explainer(model, data, ":~ changed(a). [1@1]")
    result = explainer.counterfactuals(data.iloc[0])
    assert (result.changes, result.methods[-1]) == ([{"b": 1, "c": 1}], "clingo")
    assert {"changed(b)", "changed(c)", "val(a,0)"} <= set(map(str, result.program.cautious()))
    assert explainer.resp(data.iloc[0]).to_frame().x_resp.tolist() == [1, 0.5, 0.5]
    with pytest.raises(ax.InputError, match="knowledge:1: weak constraints"):
        explainer.counterfactuals(data.iloc[0], semantics="subset")


def test_the_empty_plan_is_not_the_last_where_a_change_is_rewarded():
    data = pd.DataFrame({"a": [0, 1], "b": [0, 1]})
    explainer = ax.Explainer(lambda d: d.a == 1, data, ":~ changed(b). [-1]")
    first = explainer.counterfactuals(data.iloc[1], target=True)
    assert not first.to_dict()["entities"][0]["complete"]
    first.verify()
    assert explainer.counterfactuals(data.iloc[1], None, target=True).changes == [{}, {"b": 0}]
