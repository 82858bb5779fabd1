"""Sufficient reasons: their definition, their program, their check and their command."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from tests.questions.decisions.cases import VALUES, random_case
from tests.questions.decisions.examples import DAY, PROGRAMS, play
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")


def kept(atoms):
    return {str(atom.arguments[0]) for atom in atoms}


@pytest.mark.parametrize("engine", ["auto", "clingo"])
def test_play(engine):
    result = play().reasons(DAY, None, engine=engine)
    assert result.features == [{"outlook", "humidity"}, {"humidity", "wind"}]
    assert result.ranges[0] == {"outlook": {"sunny", "overcast"}, "humidity": {"normal"}}
    assert "There are 2 reasons in all" in str(result)
    assert result.to_frame().reason.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("rules", [0, 2])
@pytest.mark.parametrize("family", ["forest", "lightgbm", "linear", "rules", "function"])
def test_reasons_match_brute_force(family, rules, seed):
    rng = random.Random(f"reasons {family} {rules} {seed}")
    explainer, entity, oracle, *_ = random_case(family, rules, rng)
    expected = oracle.reasons()
    smallest = {one for one in expected if len(one) == min(map(len, expected))}
    for engine in ["auto", "clingo"] if rules else ["auto"]:
        every = explainer.reasons(entity, None, engine=engine)
        assert (every.status, len(every.features)) == ("exact", len(expected))
        assert set(map(frozenset, every.features)) == expected
        for ranges in every.ranges:
            oracle.require_widest(ranges, VALUES, lambda label: label == oracle.label)
    assert not every.verify().trusted
    assert explainer.reasons(entity).features[0] in expected
    least = explainer.reasons(entity, None, smallest=True)
    assert set(map(frozenset, least.features)) == smallest
    assert kept(least.program.brave()) == frozenset.union(*smallest)
    assert kept(least.program.cautious()) == frozenset.intersection(*smallest)


def test_added_rules_meet_counterexamples_that_the_program_lacked():
    data = pd.DataFrame(np.eye(5, dtype=int), columns=[*"abcde"])
    explainer = ax.Explainer(lambda d: (d.a == 1) | (d.b + d.c + d.d == 3), data)
    program = explainer.reasons([1, 1, 1, 1, 1]).program
    assert kept(program.brave()) == {"a"}
    assert kept(program.with_rules(":- kept(a).").brave()) == {"b", "c", "d"}
    assert "x" in map(str, program.with_rules("{ x }. #show x/0.").brave())


def test_a_reason_that_is_not_proved_minimal_says_so():
    data = pd.DataFrame(np.tile(np.arange(40), (8, 1)).T).add_prefix("f")
    result = ax.Explainer(lambda d: d.f0 > 20, data).reasons(data.iloc[0], samples=100)
    assert result.status == "bounded" and "f0" in result.features[0]
    assert "may not be needed" in str(result)
    assert result.verify().checked


def test_with_no_time_nothing_is_claimed():
    result = play().reasons(DAY, time_limit=0)
    assert (result.features, result.status, result.stopped) == ([], "unknown", True)


def without_wind(reason):
    reason["features"].remove("wind")


def with_a_needless_feature(reason):
    reason["features"].append("outlook")
    reason["ranges"]["outlook"] = {"categories": ["sunny"]}


@pytest.mark.parametrize(
    "fault",
    [
        lambda reasons: without_wind(reasons[1]),
        lambda reasons: with_a_needless_feature(reasons[1]),
        lambda reasons: reasons[0]["ranges"]["outlook"]["categories"].append("rain"),
        lambda reasons: reasons[0]["counterexamples"].update(humidity={"wind": "strong"}),
        lambda reasons: reasons.pop(),
    ],
)
def test_verification_catches_a_false_reason(fault):
    result = play().reasons(DAY, None)
    document = result.to_dict()
    fault(document["entities"][0]["reasons"])
    with pytest.raises(ax.VerificationError):
        result._audit(document, result._call.subject, Audit())


def test_the_command_writes_what_verify_accepts(tmp_path):
    pd.DataFrame([DAY]).to_csv(tmp_path / "days.csv", index=False)
    arguments = ["reasons", str(PROGRAMS / "play.lp"), "--data", str(tmp_path / "days.csv")]
    done = CliRunner().invoke(app, [*arguments, "-n", "0", "--smallest", "--format", "json"])
    assert len(json.loads(done.stdout)["entities"][0]["reasons"]) == 2
    (tmp_path / "reasons.json").write_text(done.stdout)
    assert "holds up" in CliRunner().invoke(app, ["verify", str(tmp_path / "reasons.json")]).stdout


def test_a_guarantee_says_that_it_leaves_missing_values_out():
    data = pd.DataFrame({"income": [1, 2, np.nan], "debt": [0, 1, 1]})

    def model(frame):
        return (frame.income.notna() & (frame.debt == 0)).astype(int)

    reasons = ax.Explainer(model, data).reasons(data[:1])
    assert reasons.features == [{"debt"}]
    assert "gaps in income, but" in str(reasons)
    assert "gaps" not in str(ax.Explainer(model, data[:2]).reasons(data[:1]))
