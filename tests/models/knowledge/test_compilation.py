"""A classifier written as rules becomes a circuit, and so gets exact SHAP at any size."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.shap.methods import METHODS
from asp_explain.runtime.methods import only
from tests.seeds import seeds

DATA = pd.DataFrame(itertools.product([1, 2, 5], ["x", "y"], [0, 1, None]), columns=[*"abc"])
RULES = [
    "p :- val(a,A), val(c,C), A > C + 1.",
    'p :- val(b,"x"), not val(c,_).',
    'q :- #sum { A,a : val(a,A); -3,b : val(b,"y") } >= 2.',
    "r(1) :- val(c,1). r(N+1) :- r(N), val(a,A), N < A. q :- r(3).",
    "n(N) :- N = #count { F : val(F,1) }. p :- n(1), not q.",
]


@pytest.mark.parametrize("seed", seeds(5))
def test_the_circuit_scores_as_the_rules_themselves_do(seed):
    draw = random.Random(seed)
    body = draw.choice(["p, not q", "p, q", "not p"])
    labels = f"#defined p/0. #defined q/0. label(1) :- {body}. label(1) :- q, val(a,5)."
    rules = " ".join([*draw.sample(RULES, 3), labels, "label(0) :- not label(1)."])
    explainer = ax.Explainer(rules, DATA)
    model = explainer._about.model
    function = ax.Explainer(lambda frame: model.predict(model.space.encode(frame)), DATA)
    with only(METHODS, "decision diagram"):
        compiled = explainer.shap(DATA, target=1)
    assert np.allclose(compiled.values, function.shap(DATA, target=1).values)


def test_forty_features_are_exact():
    rules = "domain(F,0..1) :- pair(F,_). domain(G,0..1) :- pair(_,G)."
    rules += "".join(f"pair(x{k:02}a,x{k:02}b)." for k in range(20))
    rules += "label(1) :- pair(F,G), val(F,1), val(G,1). label(0) :- not label(1)."
    explainer = ax.Explainer(rules)
    result = explainer.shap({f"x{k:02}{side}": 1 for k in range(20) for side in "ab"})
    assert result.status == "exact"
    assert np.allclose(result.values, 0.75**20 / 40)


def test_rules_that_guess_are_not_compiled():
    rules = "p :- not q. q :- not p. label(1) :- val(a,5), 1 { p; q }. label(0) :- not val(a,5)."
    with only(METHODS, "decision diagram", "sampling"):
        assert ax.Explainer(rules, DATA).shap(DATA.iloc[[-1]]).methods == ["sampling"]
