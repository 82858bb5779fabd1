"""Every way to write a feature's name means the same, in rules and in declarations."""

import random
import re

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.models.features import Feature
from asp_explain.models.knowledge import Knowledge
from asp_explain.models.knowledge.judge import judge
from asp_explain.models.space import Space
from asp_explain.runtime.budget import Budget
from tests.seeds import seeds

DATA = pd.DataFrame({"Age": [20, 21, 23], "debt": [0, 1, 2], "Job": ["debt", "none", "none"]})
SPACE = Space(tuple(Feature.of(name, column) for name, column in DATA.items()))
ROWS = SPACE.encode(DATA)
SPELLINGS = {"AGE": ["age", '"Age"'], "DEBT": ["debt", '"debt"'], "JOB": ["job", '"Job"']}
LINES = [
    "domain(AGE,A..A+1) :- orig(AGE,A).",
    "cost(AGE,A/10) :- orig(AGE,A).",
    "dear(DEBT). cost(F,7) :- dear(F), orig(F,_).",
    "cost(F,3) :- orig(F,_), F = JOB.",
    "step(DEBT,2) :- cost(AGE,_).",
    "decimals(AGE,0).",
    ":- val(AGE,A), orig(AGE,O), A > O+1.",
    "free(AGE;DEBT). :- changed(F), not free(F), val(DEBT,1).",
    ":- #count { F : changed(F), F != AGE } > 1, val(AGE,21).",
    ":~ changed(AGE), val(DEBT,D). [D@1,AGE]",
    ":~ changed(F), F != DEBT. [1@-1,F]",
]


def meaning(text):
    knowledge = Knowledge.load(text, SPACE)
    case = knowledge.about(ROWS[0], Budget())
    admitted, judged = case.admits(ROWS, Budget()), judge(knowledge, ROWS[0], ROWS, Budget())
    assert admitted.tolist() == [costs is not None for costs in judged]
    return {at: codes.tolist() for at, codes in case.values.items()}, case.costs.tolist(), judged


def spelt(text, choose):
    return re.sub("|".join(SPELLINGS), lambda name: choose(SPELLINGS[name[0]]), text)


@pytest.mark.parametrize("seed", seeds(12))
def test_any_mix_of_spellings_means_the_same(seed):
    draw = random.Random(seed)
    text = "\n".join(draw.sample(LINES, 5))
    assert meaning(spelt(text, draw.choice)) == meaning(spelt(text, max))


def test_declarations_may_be_derived_from_a_quoted_name():
    values, costs, _ = meaning(spelt("\n".join(LINES[:2]), min))
    assert (values, costs) == ({0: [20, 21]}, [2, 1, 1])


def test_without_data_the_spellings_name_one_feature():
    knowledge = 'decimals(rate,1). domain("Rate",0..2). domain(rate,5).'
    explainer = ax.Explainer(lambda frame: frame.Rate > 0.25, knowledge=knowledge)
    assert explainer.counterfactuals({"Rate": 0}).changes == [{"Rate": 0.5}]


def test_the_judge_gives_the_least_cost_of_each_level():
    text = "{ p } :- changed(job). :~ not p. [5@2] :~ val(debt,D). [D] :- val(age,23)."
    knowledge = Knowledge.load(text, SPACE)
    assert judge(knowledge, ROWS[0], ROWS, Budget()) == [{2: 5, 0: 0}, {2: 0, 0: 1}, None]


def test_weak_constraints_bear_only_on_what_they_read():
    text = "old :- val(age,23). :~ old. [1] :- changed(job)."
    assert Knowledge.load(text, SPACE).weighed == {0}
    assert np.all(Knowledge.load(":~ changed(_). [1]", SPACE).admissible(ROWS[0], ROWS, Budget()))


@pytest.mark.parametrize(
    ("rules", "changes"),
    [('-changed("Age").', {"debt": 2}), ("-val(debt,2) :- orig(age,20).", {"Age": 23})],
)
def test_classical_negation_excludes_a_given_atom(rules, changes):
    def model(frame):
        return (frame.Age == 23) | (frame.debt == 2)

    plans = ax.Explainer(model, DATA, knowledge=rules).counterfactuals(DATA.iloc[0], limit=None)
    assert plans.changes == [changes]
    program = ax.Explainer(model, DATA).counterfactuals(DATA.iloc[0]).program.with_rules(rules)
    [changed] = (atom for atom in program.brave() if atom.name == "changed")
    assert min(changes).lower() in str(changed.arguments[0])


@pytest.mark.parametrize(
    "rules", [":- most { changed(F) }.", ":- N = #count { F : changed(F) }, N > most."]
)
def test_an_undefined_constant_is_no_bound_on_a_count(rules):
    with pytest.raises(ax.InputError, match="`most` is no number"):
        Knowledge.load(rules, SPACE)


def test_a_label_may_be_a_compound_term():
    model = 'domain(a,0..1). label(class(A,"é")) :- val(a,A).'
    assert ax.Explainer(model).resp({"a": 0}).to_frame().x_resp.tolist() == [1]


def test_a_target_is_the_equal_label_before_one_that_prints_alike():
    explainer = ax.Explainer('domain(a,0..1). label(1) :- val(a,0). label("1") :- val(a,1).')
    found = [explainer.shap({"a": 1}, target=target).values[0, 0] for target in (1, "1")]
    assert found == [-1 / 2, 1 / 2]
