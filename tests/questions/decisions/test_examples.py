"""Worked examples with known values, and what the results say about them."""

import json
import subprocess
import sys
from fractions import Fraction as F
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import asp_explain as ax
from tests.questions.decisions.examples import APPLICANT, DAY, PROGRAMS, loan, play, rendered

ENGINES = pytest.mark.parametrize("engine", ["auto", "clingo"])
SQUARE = pd.DataFrame(product(range(0, 101, 10), repeat=2), columns=["a", "b"])


def scores(explainer, entity, **options):
    frame = explainer.resp(entity, fractions=True, **options).to_frame()
    return frame.x_resp.tolist(), frame.resp.tolist()


def shown(atoms):
    return set(map(str, atoms))


def stump(labels, data=SQUARE):
    return DecisionTreeClassifier(random_state=0).fit(data, labels)


def test_play():
    assert scores(play(), DAY) == ([F(1, 2), 1, F(1, 2)], [F(1, 6), F(1, 2), F(1, 4)])
    result = play().resp(DAY)
    assert result.most_responsible == ["humidity"]
    assert result.contingency("wind") == {"outlook": "rain"}
    assert result.contingency("humidity", "resp") == {}
    minimal = play().counterfactuals(DAY, None, "subset")
    assert minimal.changes == [{"humidity": "high"}, {"outlook": "rain", "wind": "strong"}]
    control = minimal.program.control(["0", "--opt-mode=ignore"])
    with control.solve(yield_=True) as models:
        assert sum(1 for _ in models) == 4


def test_loan():
    assert scores(loan(), APPLICANT)[0] == [1, F(1, 2), F(1, 2)]
    assert loan().counterfactuals(APPLICANT).changes == [{"age": 25}]
    dear = loan("cost(age,3).").counterfactuals(APPLICANT)
    assert dear.changes == [{"income": 80, "area": "brooklyn"}]


@ENGINES
def test_resp_takes_the_smallest_contingency_before_the_best(engine):
    data = pd.DataFrame(product(range(10), range(2)), columns=["x1", "x2"])
    model = lambda f: 1 - ((f.x1 == 9) | (f.x2 == 1) & (f.x1 > 0))  # noqa: E731
    explainer = ax.Explainer(model, data, distribution="uniform")
    assert scores(explainer, {"x1": 0, "x2": 0}, engine=engine)[1] == [F(1, 10), F(1, 4)]


def test_circuit():
    circuit = ax.Circuit.from_formula("(~x1 & ~x2 & ~x3) | (x1 & x2) | (x2 & x3)")
    expected = [F(1, 2), 1, F(1, 2)], [F(1, 4), F(1, 2), F(1, 4)]
    assert scores(ax.Explainer(circuit), [1, 1, 1]) == expected


@ENGINES
def test_none_exists_is_proved_and_names_the_blocking_line(engine, tmp_path):
    policy = tmp_path / "policy.lp"
    policy.write_text("% Only b may change.\n:- val(b,B), B > 70.\n:- changed(F),\n   F != b.\n")
    explainer = ax.Explainer(stump(SQUARE.a > 50), SQUARE, policy)
    result = explainer.counterfactuals({"a": 20, "b": 20}, engine=engine)
    assert (result.changes, result.status, result.stopped) == ([], "exact", False)
    assert result.blocking == [f"{policy}:3"]
    assert ":- changed(F), F != b." in str(result)
    assert result.to_frame().empty


def test_lines_that_block_only_together_are_all_named():
    rules = ":- changed(age).\n:- val(age,30).\n:- changed(area).\n"
    assert loan(rules).counterfactuals(APPLICANT).blocking == ["knowledge:1", "knowledge:3"]


def test_no_rule_is_blamed_for_a_constant_model():
    explainer = ax.Explainer(stump(SQUARE.a > 50), SQUARE, "domain(a,0..5). :- changed(b).")
    result = explainer.counterfactuals({"a": 0, "b": 0})
    assert (result.changes, result.status, result.blocking) == ([], "exact", [])
    others = f"the data's {SQUARE.b.nunique()} values of 1 other feature."
    assert f"6 values of a (by domain), and {others}" in str(result)


@ENGINES
def test_values_that_only_a_rule_tells_apart_are_searched(engine):
    rules = ":- val(a,A), val(b,B), changed(a), A + B != 170. :- val(b,B), B > 70."
    explainer = ax.Explainer(stump(SQUARE.a > 50), SQUARE, rules)
    assert explainer.counterfactuals([0, 0], engine=engine).changes == [{"a": 100, "b": 70}]


@ENGINES
def test_an_entity_that_breaks_a_rule_is_told_and_mended(engine):
    explainer = ax.Explainer(stump(SQUARE.a > 50), SQUARE, ":- val(b,B), B < 30.")
    with pytest.warns(UserWarning, match="itself breaks"):
        result = explainer.counterfactuals([20, 0], engine=engine)
    assert result.changes == [{"a": 60, "b": 30}]
    assert "itself breaks knowledge:1" in str(result)


@ENGINES
def test_nearest_values_steps_and_margins(engine):
    model = LogisticRegression().fit(SQUARE, SQUARE.a > 50)
    model.coef_[:], model.intercept_[:] = [1, 0], -55.5

    def found(knowledge=None, **options):
        explainer = ax.Explainer(model, SQUARE, knowledge)
        return explainer.counterfactuals([22, 0], engine=engine, **options).changes

    assert found() == [{"a": 60}]
    assert found("step(a,7).") == [{"a": 57}]
    assert found("decimals(a,1). step(a,1).", margin=0.05) == [{"a": 55.6}]
    assert found("domain(a,O+40;a,O+50) :- orig(a,O).") == [{"a": 62}]
    assert found(margin=20) == [{"a": 80}]
    assert found(margin=50) == []
    assert found("cost(b,0). cost(a,0).") == [{"a": 60}]
    assert found(target=False) == [{}]


@ENGINES
def test_a_tie_is_for_the_real_model_to_break(engine):
    data = pd.DataFrame({"a": [0, 1, 1, 1, 1], "b": [0, 0, 0, 1, 1]})
    explainer = ax.Explainer(stump([0, 0, 1, 1, 1], data), data)  # (1, 0) is an even split.
    result = explainer.counterfactuals([0, 0], engine=engine)
    assert {"a": 1} not in result.changes
    assert "val(b,1)" in shown(result.program.cautious())


def test_questions_with_added_rules_are_confirmed_too():
    data = pd.DataFrame(product(range(3), repeat=2), columns=["a", "b"])
    model = LogisticRegression().fit(data, data.a > 0)
    model.coef_[:], model.intercept_[:] = [1, 3], -2  # At a = 2, b = 0 the score is 0: no flip.
    program = ax.Explainer(model, data).counterfactuals([0, 0]).program
    assert shown(program.brave()) == {"changed(b)", "val(a,0)", "val(b,1)", "val(b,2)"}
    with pytest.raises(ax.InputError, match="no model"):
        program.with_rules(":- changed(b).").brave()


@ENGINES
def test_a_missing_value_can_be_filled_in_but_is_never_proposed(engine):
    data = pd.DataFrame({"a": [1, 2, 3, np.nan] * 9, "b": [0, 0, 0, 0, 1, 1] * 6})
    model = XGBClassifier(n_estimators=5, n_jobs=1).fit(data, data.a.isna())
    explainer = ax.Explainer(model, data)
    assert explainer.counterfactuals([2, 0], engine=engine).changes == []
    assert list(explainer.counterfactuals([np.nan, 0], engine=engine).changes[0]) == ["a"]
    assert scores(explainer, [2, 0], engine=engine) == ([0, 0], [F(1, 4), 0])


def test_a_model_that_knows_one_class_has_no_counterfactual():
    explainer = ax.Explainer(stump(SQUARE.a >= 0), SQUARE)
    result = explainer.counterfactuals([0, 0])
    assert (result.changes, result.status) == ([], "exact")
    assert explainer.reasons([0, 0]).features == [set()]


def test_values_are_printed_in_full():
    data = pd.DataFrame({"a": [0.1, 0.1234567891, 0.12346]})
    model = RandomForestClassifier(1, bootstrap=False).fit(data, [0, 0, 1])
    assert "0.12346 " in str(ax.Explainer(model, data).counterfactuals([0.1234567891]))


def stock_clingo(name, *arguments):
    command = [sys.executable, "-m", "clingo", PROGRAMS / name, "--outf=2", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.stderr
    best = json.loads(done.stdout)["Call"][0]["Witnesses"][-1]
    return best["Costs"], {atom for atom in best["Value"] if not atom.startswith("val")}


def test_the_rendered_programs_are_current_and_run_in_stock_clingo():
    for name, text in rendered().items():
        assert (PROGRAMS / name).read_text() == text
    assert stock_clingo("play_counterfactual.lp") == ([1], {"changed(humidity)"})
    assert stock_clingo("loan_counterfactual.lp") == ([2], {"changed(income)", "changed(area)"})
    assert stock_clingo("play_contingency.lp") == ([0], {"cause(humidity)"})
    wind = stock_clingo("play_contingency.lp", "-c", "_cause=wind")
    assert wind == ([1], {"cause(wind)", "changed(outlook)"})


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("rates", [[1.1, 4.1], [2.3, 0.3], [1.2, 8.2]])
def test_steps_from_a_fraction_reach_the_end_of_the_range(rates, dtype):
    data = pd.DataFrame({"rate": rates}, dtype=dtype)
    explainer = ax.Explainer(lambda rows: abs(rows.rate - rates[1]) < 0.5, data, "step(rate,1).")
    assert explainer.counterfactuals(data[:1]).changes == [{"rate": pytest.approx(rates[1])}]


def test_an_entity_without_a_label_is_refused():
    data = pd.DataFrame({"income": [0, 3, 9]})
    explainer = ax.Explainer(lambda rows: pd.cut(rows.income, [0, 5, 10], labels=["a", "b"]), data)
    with pytest.raises(ax.InputError, match="no label"):
        explainer.counterfactuals(data[:1])
