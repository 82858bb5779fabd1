import json

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.questions.document import digest
from asp_explain.runtime.budget import Budget
from asp_explain.verification import RESULT_TYPES, verify_file
from tests.toy import Shares, shares_of


@pytest.fixture(autouse=True)
def toy_results_are_known(monkeypatch):
    monkeypatch.setattr("asp_explain.verification.RESULT_TYPES", (*RESULT_TYPES, Shares))


@pytest.fixture
def result(tmp_path):
    (tmp_path / "t.csv").write_text("name\na\nb\nc\n")
    return shares_of(tmp_path / "t.csv", Budget())


def verified(tmp_path, document):
    (tmp_path / "result.json").write_text(json.dumps(document))
    return verify_file(tmp_path / "result.json")


def test_a_result_holds_up_however_its_json_was_saved(result, tmp_path):
    document = result.to_dict()
    assert (document["format"], document["share_fraction"]) == (1, "1/3")
    text = json.dumps({**document, "whole": 1}, indent=2, sort_keys=True)
    (tmp_path / "result.json").write_text(text, encoding="utf-16")  # As PowerShell's > does.
    assert "Checked: the shares add up." in str(verify_file(tmp_path / "result.json"))


@pytest.mark.parametrize(
    "change", [{"share": 1 / 3 + 1e-15}, {"status": "sampled"}, {"digest": None}]
)
def test_any_change_is_noticed(result, tmp_path, change):
    with pytest.raises(ax.VerificationError, match="changed after"):
        verified(tmp_path, result.to_dict() | change)


@pytest.mark.parametrize(
    ("change", "message"), [({"share": 0.5}, "do not add up"), ({"inputs": 3}, "lacks the form")]
)
def test_a_new_digest_does_not_hide_a_fault(result, tmp_path, change, message):
    document = result.to_dict() | change
    with pytest.raises(ax.VerificationError, match=message):
        verified(tmp_path, document | {"digest": digest(document)})


@pytest.mark.parametrize("change", [{"shapley_fraction": "1/7"}, {"shapley_high": 9}])
def test_a_score_must_agree_with_its_fraction_and_its_bounds(tmp_path, change):
    (tmp_path / "t.csv").write_text("name\na\na\n")
    why = ax.Database(tmp_path / "t.csv").why("SELECT DISTINCT name FROM t", fractions=True)
    document = why.to_dict()
    document["answers"][0]["rows"][0] |= change
    with pytest.raises(ax.VerificationError, match="`shapley` is at odds"):
        verified(tmp_path, document | {"digest": digest(document)})


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, {"proved": False}, "but not proved"),
        ({}, {"complete": False}, "status"),
        ({}, {"cost_low": 0}, "lower bound"),
        ({}, {"deletions": [], "cost": 0, "cost_low": 0}, "a repair exists"),
        ({"cells": True}, {"deletions": [], "cost": 0, "cost_low": 0}, "a repair exists"),
        ({"semantics": "subset"}, {"cost": 9, "cost_low": 9}, "costs 1, not 9"),
        ({"update": True}, {"proved": False}, "but not proved"),
        ({"update": True}, {"cost_low": 2}, "lower bound"),
    ],
)
def test_what_is_said_to_be_proved_of_repairs_must_agree(tmp_path, options, change, message):
    (tmp_path / "t.csv").write_text("k,v\n1,7\n1,8\n" + "2,9\n" * 10)
    document = ax.Database(tmp_path / "t.csv").repairs("k -> v", **options).to_dict() | change
    with pytest.raises(ax.VerificationError, match=message):
        verified(tmp_path, document | {"digest": digest(document)})


def test_a_lower_bound_may_be_off_by_the_rounding_of_the_weights(tmp_path):
    (tmp_path / "t.csv").write_text("k,v,w\n1,7,0.96\n1,8,2\n")
    database = ax.Database(tmp_path / "t.csv")
    document = database.repairs("k -> v", semantics="subset", weights={"t": "w"}).to_dict()
    rounded = document | {"deletions": [[["t", 1]]], "cost": 2, "cost_low": 1, "cost_error": 0.04}
    verified(tmp_path, rounded | {"digest": digest(rounded)})
    rounded["cost_error"] = 0.03
    with pytest.raises(ax.VerificationError, match="below the lower bound"):
        verified(tmp_path, rounded | {"digest": digest(rounded)})


@pytest.mark.parametrize("change", [{"proved": False}, {"cost_low": 2}])
def test_what_is_said_to_be_proved_of_a_plan_must_agree(change):
    explainer = ax.Explainer(lambda rows: rows.x > 0, pd.DataFrame({"x": [0, 1]}))
    result = explainer.counterfactuals({"x": 0})
    document = result.to_dict()
    document["entities"][0]["plans"][0] |= change
    with pytest.raises(ax.VerificationError, match=r"status|lower bound"):
        result._audit(document, result._call.subject, Audit())


def test_derivations_are_no_fewer_than_the_minimal_witnesses(tmp_path):
    (tmp_path / "t.csv").write_text("name\na\na\n")
    document = ax.Database(tmp_path / "t.csv").why("SELECT DISTINCT name FROM t").to_dict()
    document["answers"][0]["derivations"] = 1
    with pytest.raises(ax.VerificationError, match="at least 2 derivations"):
        verified(tmp_path, document | {"digest": digest(document)})


def test_a_changed_or_missing_input_is_noticed(result, tmp_path):
    (tmp_path / "t.csv").write_text("name\na\nb\nd\n")
    with pytest.raises(ax.VerificationError, match=r"t\.csv: this input has changed"):
        result.verify()
    with pytest.raises(ax.VerificationError, match=r"t\.csv: this input has changed"):
        verified(tmp_path, result.to_dict())
    (tmp_path / "t.csv").unlink()
    with pytest.raises(ax.VerificationError, match="gone"):
        verified(tmp_path, result.to_dict())


def test_what_cannot_be_checked_is_refused(tmp_path):
    in_memory = shares_of({"t": pd.DataFrame({"name": ["a"]})}, Budget())
    assert in_memory.verify().checked == ["the shares add up."]
    with pytest.raises(ax.InputError, match="in memory"):
        verified(tmp_path, in_memory.to_dict())
    with pytest.raises(ax.UnsupportedError, match="format 2"):
        verified(tmp_path, in_memory.to_dict() | {"format": 2})
    with pytest.raises(ax.InputError, match="no result"):
        verified(tmp_path, [1])
