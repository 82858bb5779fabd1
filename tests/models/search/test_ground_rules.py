"""The numpy form of plain rules against stock clingo on the same text."""

import random
from itertools import product

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.models.knowledge.judge import judge
from asp_explain.models.search.restrictions import restrictions_of
from asp_explain.runtime.budget import Budget
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

VALUES = {"a": [-7, 0, 5, np.nan], "B": [-0.5, 1.25, 3], "c": ["u", "v", None]}
DATA = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
NUMBERS = ["A", "B", "O", "3", "-2", "A/2", "A\\3", "B/-7", "|A-O|", "-A", "A*B", "(1;5)", "(0..2)"]
ATOMS = [
    "changed(a)",
    'changed("B")',
    "changed(c)",
    'val(c,"u")',
    "val(c,_)",
    "val(a,_)",
    "val(a,5)",
    "val(a,B-120)",
    "down(a)",
    "down(_)",
    "rank(1)",
    "rank(A)",
    "free(b)",
]
HELPERS = """
    decimals(b,2).
    free(a;b). level("u",1). level("v",5).
    down(F) :- val(F,V), orig(F,W), V < W, free(F).
    rank(R) :- val(c,C), level(C,R).
"""


def denial(rng):
    body = ["val(a,A)", "val(b,B)", "orig(a,O)"]
    for _ in range(rng.randint(1, 2)):
        comparison = f" {rng.choice(['<', '<=', '=', '!=', '>', '>='])} ".join(
            rng.sample(NUMBERS, 2)
        )
        body.append(rng.choice(["", "not "]) + rng.choice([comparison, rng.choice(ATOMS)]))
    rng.shuffle(body)
    return f":- {', '.join(body)}."


def checked_against_clingo(rules, row):
    subject = ax.Explainer(lambda frame: frame.a > 0, DATA, rules)._about
    rows, budget = subject.distribution.rows, Budget()
    axes = [feature.values for feature in subject.model.space.features]
    tests, broken = restrictions_of(subject.knowledge.about(rows[row], budget), axes, budget)
    forbidden = np.zeros(len(rows), dtype=bool)
    for test in tests:
        forbidden |= test.forbids({at: rows[:, at] for at in test.read}, budget)
    expected = [one is None for one in judge(subject.knowledge, rows[row], rows, budget)]
    assert forbidden.tolist() == expected
    assert bool(broken) == expected[row]
    return tests


@pytest.mark.parametrize("seed", seeds(25))
def test_random_rules_mean_what_they_do_in_clingo(seed):
    rng = random.Random(seed)
    checked_against_clingo(HELPERS + denial(rng) + denial(rng), rng.randrange(len(DATA)))


def test_rules_through_helpers_link_no_features():
    tests = checked_against_clingo(HELPERS + ":- down(F). :- rank(5).", 12)
    assert sorted(sorted(test.read) for test in tests) == [[0], [1], [2]]


@pytest.mark.parametrize(
    "rules",
    [
        "odd :- changed(a), not odd.",
        "p :- q. q :- p. q :- changed(c). :- p, changed(a).",
        "{ p }. :- p, changed(a). :- not p, changed(c).",
        ":- 2 { changed(F) }.",
        ":- 1 < { changed(F) : orig(F,_), F != b }.",
        ":- val(a,A), A <= #count { F : changed(F); 1 : val(c,_) } < 3.",
        ":- #count { V : val(a,V) } = 0.",
        ":- #sum { 2,F : changed(F) } > 3.",
        ":- #count { F : changed(F), F != c } >= 2.",
        ":- not 1 { changed(a); changed(c) } 1.",
        ":- val(a,A), 10 / A < 0.",
        "n(6). :- val(a,A), n(X+1), X = A.",
        ':- val(a,A), val(c,C), f(A) = f(5), C != "u".',
    ],
)
def test_other_rules_are_right_too(rules):
    checked_against_clingo(rules, 9)
