"""The project as people get it: its wheel, its README and its benchmarks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.__main__ import TOPICS, main

ROOT = Path(__file__).parents[1]


def run(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_the_wheel_works_outside_the_checkout(tmp_path):
    run("-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", ROOT)
    (tmp_path / "t.csv").write_text("x\n1\n2\n")
    script = """if True:
        import asp_explain as ax
        result = ax.Database("t.csv").why("SELECT 1 FROM t", engine="clingo")
        print(ax.__file__, result.resilience(), result.to_html()[:15])
    """
    printed = run(
        "-c", script, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    )
    assert printed.lower().split()[1:] == ["2", "<!doctype", "html>"]
    assert Path(printed.split()[0]).is_relative_to(tmp_path)


def test_the_readme_shows_what_its_command_prints():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    arguments = re.search(r"\.venv/bin/asp-explain (.*)", readme)[1].split()
    shown = re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1]
    assert run("-m", "asp_explain", *arguments, cwd=ROOT) == shown


def test_ci_calls_the_readmes_test_command():
    command = re.search(r".*\.venv/bin/pytest.*", (ROOT / "README.md").read_text(encoding="utf-8"))[
        0
    ]
    assert command in (ROOT / ".ci" / "run").read_text()


@pytest.mark.parametrize("topic", TOPICS)
def test_the_benchmarks_run(topic, monkeypatch, capsys):
    """One topic starts as people start it. The others share the libraries that are loaded here."""
    if topic == "circuits":
        printed = run("-m", "benchmarks", "--smoke", topic, cwd=ROOT)
    else:
        monkeypatch.setattr(sys, "argv", ["benchmarks", "--smoke", topic])
        main()
        printed = capsys.readouterr().out
    assert printed.count("\n| ") > 1
