import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import asp_explain as ax
from asp_explain.cli.app import app, pairs


@pytest.fixture
def start(tmp_path):
    (tmp_path / "t.csv").write_text("name\n東京\n=1+1\n", encoding="utf-8")

    def started(*arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "tests.toy", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2]), **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    return started


def finished(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def test_outputs_and_their_verification(start, tmp_path):
    outputs = ["--report", "r.html", "--emit-lp", "p.lp", "--format", "json"]
    code, out, err = finished(start("shares", "t.csv", *outputs))
    assert (code, err, json.loads(out)["share"]) == (0, "", 0.5)
    assert "東京 comes first." in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (tmp_path / "p.lp").read_text().endswith("#show p/0.\n")
    (tmp_path / "r.json").write_text(out)
    code, said, _ = finished(start("verify", "r.json"))
    assert code == 0 and "Checked: the shares add up." in said
    (tmp_path / "r.json").write_text(out.replace('"share": 0.5', '"share": 0.6'))
    assert finished(start("verify", "r.json"))[:2] == (4, "")


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["--report", "no/r.html"], "folder does not exist"),
        (["--emit-lp", "./t.csv"], "is an input"),
        (["--report", "x", "--emit-lp", "x"], "same file"),
        (["--report", "data/unread.csv"], "is an input"),
        (["--emit-lp", "data/facts.lp"], "is an input"),
        (["--constraint", "data/rules.lp", "--emit-lp", "data/rules.lp"], "is an input"),
        (["--emit-lp", "data/rules.lp"], "syntax error"),  # No table, so the work starts.
    ],
)
def test_a_bad_output_is_refused_before_the_work(tmp_path, monkeypatch, outputs, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").touch()
    (tmp_path / "data").mkdir()
    for name, text in {"unread.csv": "", "facts.lp": "p(1).", "rules.lp": ":- p(1)."}.items():
        (tmp_path / "data" / name).write_text(text)
    with pytest.raises(ax.InputError, match=message):
        app(["why", "t.csv", "data", "--sql", "not a query", *outputs], standalone_mode=False)


@pytest.mark.parametrize(("out", "message"), [("t.csv/x", "is a file"), (".", "is an input")])
def test_a_bad_folder_is_refused_before_the_work(tmp_path, monkeypatch, out, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").touch()
    with pytest.raises(ax.InputError, match=message):
        app(["repair", "t.csv", "--constraint", "?", "--out", out], standalone_mode=False)


def test_ctrl_c_prints_what_is_known(start):
    process = start("shares", "t.csv", "--endless", PYTHONIOENCODING="cp1252")
    assert process.stdout.readline() == "working\n"
    process.send_signal(signal.SIGINT)
    code, out, err = finished(process)
    assert code == 3 and out.startswith("\\u6771\\u4eac comes first.") and "Traceback" not in err


def test_a_closed_pipe_is_quiet(start):
    process = start("shares", "t.csv")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_csv_is_utf8_whatever_the_locale(start):
    _, out, _ = finished(start("shares", "t.csv", "--format", "csv", PYTHONIOENCODING="ascii"))
    assert out.split("\n")[1:] == ['"[""東京"", 1]",東京,-0.5', '"[""=1+1"", 1]",\'=1+1,-0.5', ""]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "asp_explain", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "verify" in done.stdout and "typer" in loaded
    assert not loaded & {"numpy", "duckdb", "clingo", "pandas", "sqlglot", "rich", "jinja2"}


def test_a_name_with_two_values_gets_a_note():
    with pytest.warns(ax.errors.Notice, match="--answer gives `k` more than one value"):
        assert pairs(["k=1", "j=a=b", "k=2"], "--answer") == {"k": "2", "j": "a=b"}
