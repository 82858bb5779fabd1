"""Small random models of every kind, and rules with their meaning in Python."""

from collections import Counter

import numpy as np
import pandas as pd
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
from tests.questions.decisions.oracle import Oracle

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
