"""The options of `why` that have no argument of the same name in Python."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from asp_explain.cli.app import app

STORES = Path(__file__).parents[2] / "programs" / "queries" / "stores"
ASKED = ["why", str(STORES / "data.lp"), "--rules", str(STORES / "query.lp")]
FOLLOW_UPS = ["--witnesses", "--answer-probability", "--contingencies", "r:2"]


def run(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


@pytest.mark.parametrize(("threshold", "above"), [("1/3", True), ("0.5", False)])
def test_follow_up_questions_are_saved(threshold, above):
    options = [*FOLLOW_UPS, "--responsibility-above", f"r:2={threshold}", "--format", "json"]
    [answer] = json.loads(run(*ASKED, *options).stdout)["answers"]
    assert sorted(map(len, answer["witnesses"])) == [2, 3]
    assert answer["probability"] == pytest.approx(5 / 16)
    assert sorted(answer["contingencies"]["sets"]) == [[["r", 0]], [["s", 0]]]
    assert answer["responsibility_above"]["above"] is above


def test_follow_up_questions_are_shown():
    shown = run(*ASKED, *FOLLOW_UPS).stdout
    for words in "2 minimal witnesses", "the probability 0.312", "2 minimal contingency sets":
        assert words in shown


@pytest.mark.parametrize("options", [["--contingencies", "r"], ["--responsibility-above", "r:2=3"]])
def test_a_badly_named_row_is_a_usage_error(options):
    assert run(*ASKED, *options).exit_code == 2


def test_a_second_by_counts(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,v\nx,1,1\nx,2,3\n")
    query = ["--dialect", "postgres", "--sql", "SELECT sum(v / 2) FROM t"]
    printed = run("why", str(tmp_path), *query, "--by", "t.a", "--by", "t.b", "--format", "json")
    groups = json.loads(printed.stdout)["groups"]
    assert [(group["value"], group["shapley"]) for group in groups] == [
        (["x", 2], 1),
        (["x", 1], 0),
    ]


def test_a_column_without_an_alias_is_named_with_its_strings_as_written(tmp_path):
    (tmp_path / "t.csv").write_text("a\nYes\nyes\nYes\n")
    query = ["--sql", "SELECT count(*), COUNT_IF(a = 'Yes') FROM t"]
    shown = run("why", str(tmp_path), *query, "--column", "count_if(a='Yes')").stdout
    assert shown.startswith("count_if(a = 'Yes') is 2")


def test_an_empty_result_is_all_that_is_said(tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n")
    shown = run("why", str(tmp_path), "--sql", "SELECT a FROM t WHERE a > 1").stdout
    assert shown == "The query returns nothing. To learn why, ask why-not.\n"
