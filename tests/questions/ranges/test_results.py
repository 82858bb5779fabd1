"""Ranges as a user meets them."""

from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from asp_explain.questions.consistent_answers import replay
from tests.questions.repairs.test_results import edited, table


def ranges(sql, rule="t: key(k)", **columns):
    return table(**columns).consistent_answers(rule, sql, ranges=True)


def test_a_sum_over_countless_repairs_is_never_listed():
    result = ranges("SELECT sum(v) AS total FROM t", k=np.arange(2000) // 2, v=np.arange(2000))
    assert (result.ranges, result.status) == ({(): (999_000, 1_000_000)}, "exact")
    assert "single key" in result.methods and "clingo" not in result.methods
    assert "Over all S-repairs, total lies between 999000 and 1000000 (proved)." in str(result)
    assert result.verify().checked and "total" in result.to_html()


@pytest.mark.parametrize(
    ("aggregate", "expected"),
    [
        ("sum(v::DECIMAL(9, 2) / 1)", (3.0, 4.0)),
        ("sum((v * -0.05)::DECIMAL(9, 2))", (Decimal("-0.20"), Decimal("-0.15"))),
        ("sum(v::HUGEINT * 10000000000000000000001)", (3 * 10**22 + 3, 4 * 10**22 + 4)),
        ("count(*) FILTER (v = 2)", (1, 2)),
        ("min(DATE '2024-01-01' + v::INT)", (date(2024, 1, 2), date(2024, 1, 3))),
        ("max('n' || k || v)", ("n22", "n22")),
        ("sum(nullif(v, v))", (None, None)),
    ],
)
def test_values_keep_their_types(aggregate, expected):
    result = ranges(f"SELECT {aggregate} FROM t", k=[1, 1, 2], v=[1, 2, 2])
    assert result.ranges == {(): expected}
    assert list(map(type, result.ranges[()])) == list(map(type, expected))
    assert "trying every subset" in str(result.verify()) and result.to_html()


@pytest.mark.parametrize(
    ("sql", "obstacle"),
    [
        ("SELECT v FROM t", "returns no aggregate"),
        ("SELECT list(v) FROM t", "have no range"),
        ("SELECT [k], sum(v) FROM t GROUP BY ALL", "is a list or a struct"),
        ("SELECT sum(v) FROM t UNION ALL SELECT sum(k) FROM t", "several rows with one key"),
    ],
)
def test_other_queries_are_refused(sql, obstacle):
    with pytest.raises(ax.UnsupportedError, match=obstacle):
        ranges(sql, k=[1, 1], v=[1, 2])


@pytest.mark.parametrize(
    ("sql", "expected", "obstacle"),
    [
        ("SELECT avg(v) FROM t", {(): (2.5, 3)}, "is none of SUM"),
        ("SELECT sum(v) + 1 FROM t", {(): (6, 7)}, "computes with its aggregate"),
        (
            "SELECT k, sum(v) FROM t GROUP BY k HAVING sum(v) > 1",
            {(1,): (2, 2), (2,): (4, 4)},
            "as with HAVING",
        ),
    ],
)
def test_other_aggregates_run_on_each_of_a_few_repairs(sql, expected, obstacle, monkeypatch):
    result = ranges(sql, k=[1, 1, 2], v=[1, 2, 4])
    assert (result.ranges, result.methods) == (expected, ["replay"])
    assert result.certain == set(expected) - {(1,)}
    assert "trying every subset" in str(result.verify())
    monkeypatch.setattr(replay, "MOST_REPAIRS", 1)
    with pytest.raises(ax.UnsupportedError, match=f"{obstacle}.*they are too many"):
        ranges(sql, k=[1, 1, 2], v=[1, 2, 4])


def test_a_subtotal_is_not_merged_with_a_null_key_that_only_a_repair_has():
    rows = "t a LEFT JOIN t b ON b.v = a.v + 1 WHERE a.k = 1"
    sql = f"SELECT b.v, count(*) FROM {rows} GROUP BY ROLLUP (b.v)"
    result = ranges(sql, k=[1, 2, 2], v=[1, 2, 5])
    assert result.ranges == dict.fromkeys([(2, 0), (None, 0), (None, 1)], (1, 1))
    assert result.certain == {(None, 1)}
    with pytest.raises(ax.UnsupportedError, match="several rows with one key"):
        ranges(f"FROM ({sql})", k=[1, 2, 2], v=[1, 2, 5])


@pytest.mark.parametrize(
    ("path", "value"),
    [(["low"], 2), (["high"], 3), (["certain"], False), (["answer"], [5])],
)
def test_planted_faults_are_caught(path, value):
    result = ranges("SELECT k, sum(v) FROM t GROUP BY k", k=[1, 1], v=[1, 2])
    document = edited(result.to_dict(), ["ranges", 0, *path], value)
    with pytest.raises(ax.VerificationError):
        result._audit(document, result._call.subject, Audit())


def test_the_command_line(tmp_path):
    (tmp_path / "t.csv").write_text("k,g,v\n1,a,1\n1,b,2\n2,a,4\n")
    words = [str(tmp_path / "t.csv"), "--constraint", "t: key(k)", "--ranges", "--format", "csv"]
    done = CliRunner().invoke(
        app, ["answers", *words, "--sql", "SELECT g, sum(v) FROM t GROUP BY g"]
    )
    assert done.stdout.splitlines() == [
        "answer,low,high,status,certain",
        '"[""a""]",4,5,exact,True',
        '"[""b""]",2,2,exact,False',
    ]


def test_a_list_of_the_greatest_values_is_not_taken_for_the_greatest():
    with pytest.raises(ax.UnsupportedError, match="have no range"):
        ranges("SELECT max(v, 2) FROM t", k=[1, 1, 2], v=[1, 5, 2])


def test_a_median_of_text_ignores_its_collation_as_in_duckdb():
    result = ranges("SELECT median(v COLLATE NOCASE) FROM t", k=[1, 2, 3], v=["Ann", "al", "Di"])
    assert result.ranges == {(): ("Di", "Di")}
    rows = table(k=[1, 2, 3], v=["Ann", "al", "Di"])
    answers = rows.consistent_answers("t: key(k)", "SELECT median(v COLLATE NOCASE) FROM t")
    assert answers.certain == {("Di",)}
