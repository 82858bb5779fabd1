"""The examples in docs/ run: each Python block, and each `asp-explain` line of a shell block."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(python|sh)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def script(page):
    """A page's examples as one Python program, each on the line that it has in the page."""
    text, lines = page.read_text(encoding="utf-8"), []
    for block in BLOCK.finditer(text):
        lines += [""] * (text.count("\n", 0, block.start(3)) - len(lines))
        code = textwrap.dedent(block[3])
        if block[2] == "python":
            lines += code.splitlines()
            continue
        command = ""
        for line in code.splitlines():
            command += line + "\n"
            if command.startswith("asp-explain ") and not is_whole(command):
                lines.append("")
                continue
            ours = command.startswith("asp-explain ")
            lines.append(f"__import__('subprocess').check_call({command!r}, shell=True)" * ours)
            command = ""
    return "\n".join(lines)


def is_whole(command):
    try:
        shlex.split(command, comments=True)
    except ValueError:  # A quotation is still open.
        return False
    return not command.endswith("\\\n")


PAGES = [page for page in sorted((ROOT / "docs").rglob("*.md")) if script(page).strip()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT / "docs")))
def test_the_examples_run(page, tmp_path):
    for folder in filter(Path.is_dir, [ROOT / "programs", ROOT / "examples"]):
        shutil.copytree(folder, tmp_path / folder.name)
    (tmp_path / "page.py").write_text(script(page), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_architecture_page_names_each_choice_of_method_and_no_missing_file():
    page = (ROOT / "docs/reference/architecture.md").read_text(encoding="utf-8")
    source = ROOT / "asp_explain"
    named = set(re.findall(r"`([\w/]+\.py)`", page))
    assert {path.relative_to(source).as_posix() for path in source.rglob("methods.py")} <= named
    assert [name for name in named if not (source / name).exists()] == []
