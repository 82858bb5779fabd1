"""What a user does with suggested values: reads them, writes them, and checks them."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from asp_explain.questions.updates.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.repairs.test_results import edited, table

PLANES = (
    "tail;model;maker;span\n"
    "N1;A320;Airbus;34,10\nN2;A320;Airbus;34,10\nN3;A320;Airbus;3,41\nN4;A320;AIRBUS;34,10\n"
    "N5;B737;Boing;\nN6;B737;Boeing;28,90\nN7;B747;Boeing;59,60\n"
)
RULE = "planes: model -> maker, span"


@pytest.fixture
def planes(tmp_path):
    (tmp_path / "planes.csv").write_text(PLANES)
    return ax.Database(tmp_path / "planes.csv")


def test_changes_are_grouped_with_their_support_and_ties(planes):
    result = planes.repairs(RULE, update=True)
    changes = {(2, "span"): 34.1, (3, "maker"): "Airbus", (4, "maker"): "Boeing"}
    assert result.updates == [{("planes", *cell): new for cell, new in changes.items()}]
    assert (result.status, result.bounds, result.methods) == ("exact", (3, 3), ["majority"])
    lines = [line[1:3] for line in result._view(5).sections[0].rows]
    assert ["maker: AIRBUS → Airbus in 1 row", "3 others agree"] in lines
    assert ["maker: Boing → Boeing in 1 row", "1 other agrees; a tie"] in lines
    assert result.to_frame()["tie"].tolist() == [False, False, True]
    assert "A tie decided 1 of the changes." in result.to_html()


def test_the_command_writes_the_mended_table_as_it_was_spelt(planes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["planes.csv", "--constraint", RULE, "--update", "--out", "out", "--format", "json"]
    done = CliRunner().invoke(app, ["repair", *words], catch_exceptions=False)
    mended = PLANES.replace("3,41", "34,10").replace("AIRBUS", "Airbus").replace("Boing", "Boeing")
    assert (tmp_path / "out/planes.csv").read_text() == mended
    changes = (tmp_path / "out/changes/planes.csv").read_text().splitlines()
    assert changes[:3] == ["row;column;old;new", "2;span;3,41;34,10", "3;maker;AIRBUS;Airbus"]
    assert json.loads(done.stdout)["cost"] == 3
    (tmp_path / "result.json").write_text(done.stdout)
    verified = CliRunner().invoke(app, ["verify", "result.json"], catch_exceptions=False)
    assert "3 of 3 changes are each needed" in verified.stdout


def test_a_clean_table_needs_no_change(planes, tmp_path):
    for rule in "planes: tail -> model", "planes: key(tail)":
        result = planes.repairs(rule, update=True)
        assert (result.updates, result.status, len(result.to_frame())) == ([{}], "exact", 0)
        assert result.verify().checked and "nothing needs to change" in result.to_html()
        assert result.write(tmp_path / "out")[0].read_text() == PLANES


def test_other_constraints_are_mended_by_null_and_gaps_by_the_group():
    rules = ["k -> v", "t: not null(v)", "t: check(n > 0)", "t[p] <= t[k]"]
    columns = {"k": [1, 1, 2], "v": ["a", None, "b"], "n": [1, -1, 1], "p": [1, 2, 3]}
    result = table(**columns).repairs(rules, update=True)
    assert result.updates == [{("t", 1, "v"): "a", ("t", 1, "n"): None, ("t", 2, "p"): None}]
    assert result.verify().checked
    with pytest.raises(ax.UnsupportedError, match="not all the update repairs"):
        result.program.brave()


def test_a_dependency_mends_a_failed_check_better_than_null():
    result = table(k=[1, 1, 1, 2], v=[7, 7, -7, -9]).repairs(
        ["k -> v", "t: check(v > 0)"], update=True
    )
    assert result.updates == [{("t", 2, "v"): 7, ("t", 3, "v"): None}]


def test_voting_alone_gives_bounds_where_updates_move_rows():
    database = table(a=[1, 1, 1, 2, 2], b=[5, 5, 6, 6, 6], c=[8, 8, 8, 9, 9])
    with only(METHODS, "majority"):
        result = database.repairs(["b -> c", "a -> b"], update=True)
    assert result.status == "bounded"
    assert result.bounds[0] == 1 <= result.bounds[1] and result.verify().trusted


@pytest.mark.parametrize(
    ("rule", "terms", "error", "message"),
    [
        ("k -> v", {"cells": True}, ax.InputError, "Leave out cells"),
        ("k -> v", {"semantics": "subset"}, ax.InputError, "Leave out subset"),
        ("k -> v", {"exogenous": "t"}, ax.InputError, "no update repair exists"),
        ("t: not null(w)", {}, ax.InputError, "no dependency determines the column"),
        (["k -> v", "t[k] <= t[v]"], {}, ax.UnsupportedError, "Repair the parent table first"),
        (":- t(_,V,_), not t(V,_,_).", {}, ax.UnsupportedError, "Delete rows"),
    ],
)
def test_what_no_update_can_mend_is_refused(rule, terms, error, message):
    with pytest.raises(error, match=message):
        table(k=[1, 1], v=[7, 8], w=[1, np.nan]).repairs(rule, update=True, **terms)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["updates", 0], [], "still violate"),
        (["updates", 0, 0, "new"], 8, "not as the changes say"),
        (["updates", 0, 0, "column"], "k", "no dependency determines"),
        (["arguments", "exogenous"], {"t": "v = 8"}, "exogenous"),
        (["cost"], 2, "costs 1"),
    ],
)
def test_planted_faults_are_caught(path, value, message):
    result = table(k=[1, 1, 1], v=[7, 7, 8]).repairs("k -> v", update=True)
    with pytest.raises(ax.VerificationError, match=message):
        result._audit(edited(result.to_dict(), path, value), result._call.subject, Audit())


def test_a_repair_that_is_valid_but_not_the_smallest_is_caught():
    result = table(k=[1, 1, 1], v=[7, 7, 8]).repairs("k -> v", update=True)
    larger = {"table": "t", "column": "v", "old": 7, "new": 8, "rows": [0, 1], "source": 2}
    document = {**result.to_dict(), "updates": [[larger]], "cost": 2}
    with pytest.raises(ax.VerificationError, match="a smaller repair exists"):
        result._audit(document, result._call.subject, Audit())


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_the_typing_errors_of_hospital_are_undone(reference_data):
    """Its errors were planted by replacing letters with `x`, so a right value can be told."""
    folder = reference_data / "dirty"
    database = ax.Database(folder / "hospital.csv")
    result = database.repairs(folder / "hospital_constraints.txt", update=True)
    frame = result.to_frame()
    undone = [
        len(old) == len(new) and all(a in (b, "x") for a, b in zip(old, new, strict=True))
        for old, new in zip(frame["old"], frame["new"], strict=True)
    ]
    assert result.bounds[1] - result.bounds[0] <= 20
    assert sum(undone) > 440 and pd.Series(undone).mean() > 0.94


@pytest.mark.parametrize(
    ("values", "exogenous", "message"),
    [
        (["a", "b", None], "v IS NULL", r"exogenous rows breaks `t: not null\(v\)`.*v=NULL"),
        (["a", "b", "a"], "true", "exogenous rows breaks `t: k -> v`"),
        ([None, None, None], "false", r"cannot satisfy `t: k -> v`.*`t: not null\(v\)`"),
    ],
)
def test_the_constraint_that_no_update_satisfies_is_named(values, exogenous, message):
    rules = ["t: k -> v", "t: not null(v)"]
    with pytest.raises(ax.InputError, match=message):
        table(k=[1, 1, 1], v=values).repairs(rules, update=True, exogenous={"t": exogenous})


@pytest.mark.parametrize("knowledge", [":- t(1).", ":- not changed(t,0,k)."])
def test_knowledge_counts_where_no_constraint_is_violated(knowledge):
    with pytest.raises(ax.InputError, match="cannot satisfy the knowledge"):
        table(k=[1]).repairs("t: check(k > 0)", update=True, knowledge=knowledge)


def test_knowledge_that_admits_the_tables_changes_nothing():
    result = table(k=[1]).repairs("t: check(k > 0)", limit=None, update=True, knowledge=":- t(2).")
    assert (result.updates, result.status) == ([{}], "exact")
    assert result.program.brave() == set()


def test_a_majority_that_the_knowledge_overrules_is_no_tie():
    database = table(k=[1, 1, 1], v=[7, 7, 8])
    result = database.repairs("k -> v", update=True, knowledge=":- changed(t,2,v).")
    assert result.to_frame()[["new", "tie"]].to_numpy().tolist() == [[8, False]] * 2


@pytest.mark.filterwarnings("error:.*no value of")
def test_a_value_that_the_update_removes_is_not_taken_for_a_misspelt_one():
    db = ax.Database({"t": pd.DataFrame({"k": [1, 1, 1], "v": ["a", "b", "b"]})})
    mended = db.repairs(["t: k -> v", ':- t(_,"b").'], update=True, limit=None)
    assert mended.updates == [{("t", 1, "v"): "a", ("t", 2, "v"): "a"}]
