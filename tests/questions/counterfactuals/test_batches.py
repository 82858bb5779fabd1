"""Frames of entities: their results one by one, their summary, their words and their limits."""

import json
import pickle
import random
import time
from itertools import count, product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from asp_explain.models.search import tree_search
from asp_explain.models.search.box_kernel import descend
from asp_explain.models.search.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.decisions.cases import fitted

LOANS = pd.DataFrame(product([1000, 1380, 2000, 5000], [20, 40, 60]), columns=["amount", "income"])
APPLICANTS = pd.DataFrame(
    {"amount": [2000, 5000, 2000, 1000], "income": [20, 20, 20, 20], "sex": [*"ffm", None]},
    index=[17, 18, 19, 20],
)
POLICY = ":- changed(income).\n:- val(amount,A), orig(amount,O), 2*A < O."


@pytest.fixture(scope="module")
def lender():
    model = LogisticRegression().fit(LOANS, LOANS.amount < 1500)
    model.coef_[:], model.intercept_[:] = [-0.002, 0.01], 3
    names = {"class_names": {False: "declined", True: "approved"}, "entity_name": "applicant"}
    return ax.Explainer(model, LOANS, POLICY, **names)


def test_a_plan_reads_in_the_users_words(lender):
    result = lender.counterfactuals(APPLICANTS.loc[17])
    assert str(result).startswith(
        "Applicant 17 is declined (p = 0.31); having amount at most 1,380 instead of 2,000 gets it "
        "approved (p = 0.61 at the nearest values; proved smallest). "
        "Here p is the probability of approved."
    )
    assert result.ranges == [{"amount": (1000, 1380)}]
    [line] = result.to_frame().itertuples()
    assert (line.score_before, line.score_after) == pytest.approx((0.3100, 0.6083), abs=1e-4)
    assert result.plot().axes


def test_a_missed_threshold_names_the_target_among_several_classes():
    model = RandomForestClassifier(1, bootstrap=False).fit(LOANS, LOANS.income // 20)
    explainer = ax.Explainer(model, LOANS, class_names=["poor", "fair", "good"])
    result = explainer.counterfactuals(LOANS.iloc[0], target="good", threshold=0.8)
    assert str(result).startswith("Row 0 is not good (p = 0")
    assert "p is the probability of good." in str(result)


def test_a_probability_is_named_after_the_class_that_has_the_threshold(lender):
    said = str(lender.counterfactuals(APPLICANTS.loc[17], threshold=0.2))
    assert said.startswith("Applicant 17 is approved (p = 0.31)")
    assert "p is the probability of approved." in said


def test_a_batch_opens_with_its_summary(lender):
    plans = lender.counterfactuals(APPLICANTS, target="approved", by="sex")
    assert str(plans).startswith(
        "Of 4 applicants, 2 have a plan, 1 has none (proved) and 1 has the target already."
    )
    counts = plans.summary("sex")[["entities", "with_plan", "none_exists", "already"]]
    assert counts.to_numpy().tolist() == [[2, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 1]]
    assert [group["value"] for group in plans.to_dict()["summary"]["groups"]] == ["f", "m", None]
    assert [one.changes for one in plans] == [[{"amount": 1380}], [], [{"amount": 1380}], [{}]]
    assert (plans[1].blocking, plans[1].verify().trusted) == (["knowledge:2"], [])
    assert plans.to_frame().row.tolist() == [17, 19]
    assert (
        "orig(amount,5000)" in plans[1].program.text and "orig(amount,2000)" in plans.program.text
    )
    with pytest.raises(ax.InputError, match="Did you mean `sex`"):
        lender.counterfactuals(APPLICANTS, by="sexe")


@pytest.mark.parametrize("question", ["counterfactuals", "resp", "reasons"])
def test_an_entity_of_a_batch_has_the_result_that_it_has_alone(lender, question):
    batch = getattr(lender, question)(APPLICANTS)
    assert batch.program.text and batch.to_html() and batch.plot()
    batch = pickle.loads(pickle.dumps(batch))
    assert batch[2].to_dict() == getattr(lender, question)(APPLICANTS.iloc[2]).to_dict()
    assert batch.program.brave() and batch.verify().checked


def test_without_a_target_a_threshold_is_about_the_second_class(lender):
    plans = lender.counterfactuals(APPLICANTS.loc[[17, 20]], threshold=0.7)
    assert plans.changes == [{"amount": 1000}, {"amount": 1380}]
    assert plans.to_frame().label.tolist() == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"threshold": 80}, "from 0 to 1"),
        ({"threshold": 0.8, "margin": 1}, "Give one of them"),
        ({"cost": "distanse"}, "`distance`"),
        ({"target": (1, None)}, "target of a regressor"),
    ],
)
def test_bad_arguments(lender, arguments, message):
    with pytest.raises(ax.InputError, match=message):
        lender.counterfactuals(APPLICANTS, **arguments)


@pytest.mark.parametrize(
    "fault",
    [
        {"changes": {"amount": 1000, "income": 60}, "cost": 2},  # It breaks a rule.
        {"ranges": {"amount": {"low": 1000, "high": 2000}}},
        {"score_after": 0.9},
    ],
)
def test_verification_catches_a_false_plan(lender, fault):
    result = lender.counterfactuals(APPLICANTS.loc[17])
    document = result.to_dict()
    document["entities"][0]["plans"][0].update(fault)
    with pytest.raises(ax.VerificationError, match=r"not admit|not true|score_after"):
        result._audit(document, result._call.subject, Audit())


def test_a_hard_entity_does_not_starve_the_rest():
    data = pd.DataFrame(np.tile(np.arange(10), (20, 1)).T).add_prefix("f")
    explainer = ax.Explainer(lambda frame: frame.sum(axis=1) > 179, data)
    entities = pd.concat([data[:1], data[9:].assign(f0=3), data[9:].assign(f1=5)])
    plans = explainer.counterfactuals(entities, time_limit=1.5)
    assert [one.changes for one in plans][1:] == [[{"f0": 9}], [{"f1": 9}]]
    assert [one.status == "exact" for one in plans] == [False, True, True]


def test_a_stopped_tree_search_shows_the_best_plan_that_it_saw(monkeypatch):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 30, (300, 8)))
    model = RandomForestClassifier(15, random_state=0).fit(data, data.sum(axis=1) > 150)
    explainer, entity = ax.Explainer(model, data), data.iloc[data.sum(axis=1).argmin()]
    refine, calls = tree_search.refine, count()

    def stopped_after_the_first_look(start, goal, progress, budget):
        if next(calls) > 1:
            raise ax.errors.OutOfTime("the time ran out")
        refine(start, goal, progress, budget)

    monkeypatch.setattr(tree_search, "refine", stopped_after_the_first_look)
    monkeypatch.setattr(tree_search, "_BEFORE_ANY_POINT", 0)
    with only(METHODS, "tree search"):
        result = explainer.counterfactuals(entity, cost="distance")
    assert result.status == "bounded" and result.changes
    assert result.verify().checked


def test_neither_a_clock_nor_the_compiler_changes_a_plan(monkeypatch):
    model, _, data = fitted("lightgbm", random.Random(1))
    explainer = ax.Explainer(model, data, ":- val(a,A), val(b,B), changed(a), A + B = 6.")
    ask = lambda: explainer.counterfactuals(data[:6], 2, "subset").to_dict()  # noqa: E731
    monkeypatch.setattr(descend, "sized", lambda steps: descend.plain)
    expected, ticks = ask(), count(step=1000)
    monkeypatch.setattr(descend, "sized", lambda steps: descend.compiled)
    assert ask() == expected
    for clock in ("time", "monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: float(next(ticks)))
    assert ask() == expected


def test_batches_are_the_same_on_a_cluster(dask):
    model, _, data = fitted("xgboost", random.Random(0))
    explainer = ax.Explainer(model, data, ":- changed(c), not changed(b).")
    for ask, options in (explainer.counterfactuals, {"cost": "distance"}), (explainer.reasons, {}):
        here = ask(data[:6], 2, **options).to_dict()
        assert ask(data[:6], 2, **options, executor=dask).to_dict() == here


def test_the_command_takes_a_range_and_names(tmp_path):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(LinearRegression().fit(LOANS, LOANS.amount)))
    arguments = [
        "counterfactual",
        str(tmp_path / "model.pkl"),
        "--data",
        str(tmp_path / "loans.csv"),
    ]
    arguments += ["--allow-pickle", "--row=0", "--target=1500..3000", "--cost=distance"]
    done = CliRunner().invoke(app, [*arguments, "--entity-name=loan"])
    assert done.stdout.startswith("Loan 0 has the prediction 1,000; having amount = 2,000 instead")
    done = CliRunner().invoke(app, [*arguments, "--format=json"])
    assert json.loads(done.stdout)["arguments"]["target"] == [1500, 3000]
