import csv
import html
import io
import json
import re
import shutil
import subprocess
from fractions import Fraction

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.document import plain
from asp_explain.report import terminal, view
from asp_explain.report.marks import AMBER, GREY, RED, drawings
from asp_explain.report.sheet import to_csv
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from tests.toy import TRICKY, shares_of

SHOWN = TRICKY.replace("\x1b", "\\x1b")

# Stands beside the report and asks the browser what became of it.
PROBE = """<iframe src="report.html" width="1000" onload="
const page = this.contentDocument, root = page.documentElement;
const clipped = [...page.querySelectorAll('svg text')].filter(text => {
    const box = text.getBBox(), width = text.ownerSVGElement.viewBox.baseVal.width;
    return box.x < 0 || box.x + box.width > width;
});
document.body.textContent = JSON.stringify({
    title: page.title, start: page.body.innerText.trim().split('\\n')[0],
    charts: page.querySelectorAll('svg').length, clipped: clipped.map(text => text.textContent),
    active: page.querySelectorAll('script, [src], [href]').length,
    overflow: root.scrollWidth - root.clientWidth, height: root.scrollHeight,
})"></iframe>"""


@pytest.fixture(scope="module")
def result():
    names = [TRICKY, "東京", *(f"flights  tailnum=N{i}" for i in range(100_000))]
    return shares_of({"t": pd.DataFrame({"name": names})}, Budget())


def test_text_is_aligned_and_cannot_steer_a_terminal():
    rows = [["東京", "1/3"], ["a\x1b[2J\n\u202eb", "1"]]
    section = view.Section("Why.", ["row", "score"], rows, omitted=1200)
    assert terminal.to_text(view.View("", [section], ["A note."])).split("\n") == [
        "Why.",
        "",
        "  row                score",
        "  東京               1/3",
        "  a\\x1b[2J\\n\\u202eb  1",
        "  … and 1,200 more",
        "",
        "A note.",
    ]


def test_rich_markup_stays_text(result, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    terminal.show(result._view(2))
    assert capsys.readouterr().out.count(SHOWN) == 4


def test_the_report_in_a_browser(result, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("there is no Chromium")
    result.to_html(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "headless no-sandbox disable-gpu disable-background-networking dump-dom"
    command = [chromium, *(f"--{flag}" for flag in flags.split()), "--allow-file-access-from-files"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    command.append((tmp_path / "probe.html").as_uri())
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom)[1]))
    assert seen.pop("height") < 6000
    first = f"{SHOWN} comes first."
    assert seen == dict(title=SHOWN, start=first, charts=6, clipped=[], active=0, overflow=0)  # noqa: C408


def test_the_report_is_small_and_ends_with_the_program(result):
    page = result.to_html()
    assert len(page) < 1_000_000
    order = ["comes first.", "and 99,987 more", "Definitions", "Status: exact", "#show p/0."]
    assert sorted(order, key=page.index) == order


def test_a_notebook_gets_a_fragment(result):
    fragment = result._repr_html_()
    assert "<table>" in fragment and "<html" not in fragment and "<script" not in fragment
    assert "\x1b" not in repr(result) + fragment


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plot_labels_stay_text(result):
    matplotlib.use("agg")
    figure = result.plot(top=3)
    figure.savefig(io.BytesIO())  # `$\x$` would fail as a formula.
    plt.close(figure)
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert labels == [SHOWN, "東京", "flights  tailnum=N0"]


def test_a_waterfall_leads_from_the_base_to_the_output_with_all_features():
    values = [(-1) ** i * i for i in range(40)]
    [drawing] = drawings([view.Waterfall("", 3, list(map(str, values)), values)])
    assert (drawing.labels[0], drawing.labels[-1]) == ("-39", "16 other features")
    assert (drawing.bars[-1].start, drawing.bars[0].end) == (3, 3 + sum(values))


def test_wide_intervals_leave_the_bars_visible():
    value = np.array([-5.0, 2.0])
    scores = Scores(value, value - 1e5, np.array([99_995, 3.0]), np.full(2, Status.SAMPLED))
    [drawing] = drawings([view.Ranking("", ["a", "b"], scores)])
    low, high = drawing.limits
    assert high - low < 5 * 5 and "arrow" in drawing.caption
    assert drawing.remarks[0] == "~-5 (-100,005 to 99,995)"


def test_categories_have_colours_in_a_beeswarm():
    data = np.array([["rent"], ["own"], ["rent"], [None]], dtype=object)
    [drawing] = drawings([view.Beeswarm("", ["home"], np.arange(4.0)[:, None], data)])
    legend = dict(drawing.legends[0])
    assert [dot.colour for dot in drawing.dots] == [*map(legend.get, data[:3, 0]), GREY]
    assert len({*legend.values(), GREY}) == 3


def test_totals_are_written_out():
    totals = [10654475110.25, 1234.5, 10**18 + 1]
    assert list(map(view.amount, totals)) == ["10,654,475,110", "1,234.5", f"{10**18 + 1:,}"]


def test_a_title_leads_and_the_method_is_folded_away(result):
    page = result.to_html(title="June <b>")
    assert "<title>June &lt;b&gt;</title>" in page and page.count("<h1") == 1
    folded = "".join(re.findall("<details>.*?</details>", page, re.DOTALL))
    assert "#show p/0." in folded and "<dt>seed</dt>" in folded


def test_a_large_hypergraph_keeps_its_marked_rows_and_says_what_it_leaves_out():
    edges = [[i // 100, 10 + i] for i in range(300)]
    [drawing] = drawings([view.Hypergraph("", {}, edges, frozenset([0, 1]), "goes", focus=2)])
    assert drawing.labels[:3] == ["row 2", "row 0", "row 1"]
    assert {dot.y: dot.colour for dot in drawing.dots if dot.y < 3} == {0: AMBER, 1: RED, 2: RED}
    assert "Only some" in drawing.caption


def test_csv_is_safe_in_a_spreadsheet():
    texts = ["=1+1", "@A1", " -2+3", "\t=1", "a\r=1", "-2.5"]
    frame = pd.DataFrame({"answer": [("=é", None)] * 6, "=name": texts, "x": Fraction(-1, 6)})
    header, *lines = csv.reader(io.StringIO(to_csv(frame, plain), newline=""))
    assert header == ["answer", "'=name", "x"]
    assert [line[1] for line in lines] == ["'=1+1", "'@A1", "' -2+3", "'\t=1", "a\r=1", "-2.5"]
    assert (json.loads(lines[0][0]), lines[0][2]) == (["=é", None], "-1/6")


def test_a_report_replaces_no_table_and_leaves_no_scraps(tmp_path):
    for name in ("t.csv", "unread.csv"):
        (tmp_path / name).write_text("name\na\nb\n")
    (tmp_path / "link.html").symlink_to(tmp_path / "t.csv")
    result = shares_of(tmp_path, Budget())
    for name in ("t.csv", "unread.csv", "link.html", ".", "no/r.html", "x" * 300):
        with pytest.raises(ax.InputError):
            result.to_html(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["name\na\nb\n"] * 3
