"""`--add`, `--brave` and `--cautious`, which every command with a program has."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from asp_explain.cli import app
from asp_explain.errors import InputError
from asp_explain.verification import verify_file

STORES = Path(__file__).parents[2] / "programs" / "queries" / "stores"
WHY = ["why", str(STORES / "data.lp"), "--rules", str(STORES / "query.lp")]
SPARED = ["--add", ':- deleted("s",2).']


def run(*arguments):
    return CliRunner().invoke(app.app, [*WHY, *arguments], catch_exceptions=False)


def test_consequences_under_added_rules():
    printed = json.loads(run(*SPARED, "--brave", "--cautious", "--format", "json").stdout)
    assert printed["brave"] == ['deleted("r",0)', 'deleted("r",2)', 'deleted("s",0)']
    assert printed["cautious"] == ['deleted("r",2)']


def test_consequences_as_a_table_and_as_csv():
    assert run("--cautious").stdout.splitlines() == [
        "1 atom holds in every optimal model of the program.",
        '  deleted("s",2)',
    ]
    lines = run("--brave", "--format", "csv").stdout.splitlines()
    assert lines == ["reasoning,atom", 'brave,"deleted(""s"",2)"']


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
def test_added_rules_are_in_the_emitted_program_with_their_constants(tmp_path):
    run("--add", ':- deleted("s",n).', "-c", "n=2", "--emit-lp", str(tmp_path / "out.lp"))
    assert ':- deleted("s",2).' in (tmp_path / "out.lp").read_text()


def test_added_rules_that_would_have_no_effect_are_refused():
    assert run(*SPARED).exit_code == 2


def test_verify_says_that_consequences_are_no_result(tmp_path):
    (tmp_path / "atoms.json").write_text(run("--brave", "--format", "json").stdout)
    with pytest.raises(InputError, match="--brave or --cautious printed in place of a result"):
        verify_file(tmp_path / "atoms.json")
