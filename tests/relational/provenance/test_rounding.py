"""Where DuckDB's floats, or its pick among equal values, differ from exact arithmetic."""

from decimal import Decimal
from itertools import product
from math import comb, prod

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.formulas.close_calls import close_calls

pytestmark = pytest.mark.filterwarnings("error::asp_explain.errors.Disagreement")


def explained(tmp_path, columns, kinds, sql):
    """The result, and DuckDB's Shapley value of each row. `kinds` says how often a row occurs."""
    rows = [row for row, copies in kinds.items() for _ in range(copies)]
    with duckdb.connect(tmp_path / "data.duckdb", config={"threads": 1}) as connection:
        connection.execute(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES {', '.join(rows)}")
        sizes, game = list(kinds.values()), {}
        for counts in product(*(range(size + 1) for size in sizes)):
            kept = [sum(sizes[:k]) + i for k, count in enumerate(counts) for i in range(count)]
            subset = f"WITH t AS (FROM main.t WHERE rowid IN {[-1, *kept]}) {sql}"
            game[counts] = float((connection.execute(subset).fetchone() or [0])[0] or 0)
    truth, n = [], len(rows)
    for k, size in enumerate(sizes):
        others = [one - (j == k) for j, one in enumerate(sizes)]
        gains = (
            (game[(*counts[:k], counts[k] + 1, *counts[k + 1 :])] - game[counts])
            * prod(map(comb, others, counts))
            / (n * comb(n - 1, sum(counts)))
            for counts in product(*(range(one + 1) for one in others))
        )
        truth += [sum(gains)] * size
    result = ax.Database(tmp_path / "data.duckdb").why(sql, scores="shapley")
    ours = result.to_frame().set_index("row").shapley.reindex(range(n), fill_value=0)
    assert result.status == "exact"
    return result, list(ours), truth


OUTCOMES = "ok INT", {"(1)": 3, "(0)": 5}
MOMENTS = (
    "a BIGINT, b BIGINT",
    {f"({17 * 10**11 + k}, {17 * 10**11 + k * k})": 2 for k in (1, 2, 4)},
)
NAMES = "n VARCHAR COLLATE nocase", {"('Ann')": 2, "('ann')": 2, "('Bob')": 2}
SPANS = "i INTERVAL", {"('1 month')": 2, "('30 days')": 2, "('2 days')": 2}
NUMBERS = "x INT", {"(1)": 2, "(5)": 2, "(20)": 2}


@pytest.mark.parametrize(
    ("data", "sql"),
    [
        (
            ("ok INT", {"(1)": 4, "(0)": 10}),
            "SELECT 1 FROM t HAVING sum(ok)::REAL / count(*) >= 0.2",
        ),
        (OUTCOMES, "SELECT sum(ok)::FLOAT / count(*) FROM t"),
        (
            ("m DECIMAL(9, 2)", {"(1.10)": 3, "(5)": 1, "(-7)": 1, "(9)": 1, "(-20)": 1}),
            "SELECT DISTINCT 1 FROM t WHERE m = 1.1 AND m > (SELECT avg(m) FROM t)",
        ),
        (OUTCOMES, "SELECT 1 FROM t HAVING sum(ok) / count(*) * 100 >= 200 / 7"),
        (OUTCOMES, "SELECT 1 FROM t HAVING sum(ok) / count(*) * 100 >= 100 / 3"),
        (OUTCOMES, "SELECT 1 FROM t HAVING sum(ok) / count(*) * 100 - 100 / 3 >= 0"),
        (
            (
                "k INT, p DECIMAL(8, 2)",
                {"(1, NULL)": 1, "(2, 0.35)": 3, "(3, 2.3)": 1, "(4, 9)": 1},
            ),
            "SELECT count(*) FROM t a JOIN t b ON a.k = b.k + 1 "
            "WHERE a.p < (SELECT sum(p) / count(p) FROM t)",
        ),
        (
            ("x INT", {"(7)": 1, "(33)": 1, "(50)": 1, "(61)": 1, "(71)": 1, "(91)": 1}),
            "SELECT ceil(max(x) * 1.1::DOUBLE) FROM t",
        ),
        (MOMENTS, "SELECT avg(b) - avg(a) FROM t"),
        (MOMENTS, "SELECT count(*) FROM t WHERE a > (SELECT avg(a) FROM t)"),
        (NAMES, "SELECT count(*) FROM (SELECT DISTINCT n FROM t) WHERE ascii(n) + length(n) > 90"),
        (SPANS, "SELECT day(max(i)) FROM t"),
        (
            SPANS,
            "FROM (WITH RECURSIVE r(i) AS (SELECT INTERVAL 1 DAY UNION SELECT t.i FROM r, t) "
            "SELECT sum(day(i)) FROM r)",
        ),
        (SPANS, "SELECT count(*) FROM t a WHERE EXISTS (FROM t b WHERE day(b.i) > day(a.i))"),
        (
            SPANS,
            "SELECT count(*) FROM (SELECT i, count(*) OVER () n FROM t) "
            "WHERE n + day(i) * 2 + 1 + 2 + 3 > 40 OR n * 3 + 1 + 1 = 1000",
        ),
        (NUMBERS, "SELECT quantile_cont(x, 0.25 ORDER BY x DESC) FROM t"),
        (NUMBERS, "SELECT coalesce(round(sum(x), NULL), count(*)) FROM t"),
    ],
)
def test_the_scores_are_those_of_duckdbs_own_values(tmp_path, data, sql):
    _, ours, truth = explained(tmp_path, *data, sql)
    assert ours == pytest.approx(truth, abs=1e-10)


@pytest.mark.parametrize(
    ("having", "noted"),
    [
        ("sum(ok) / count(*) * 100 >= 29", True),
        ("sum(ok) / count(*) * 100 >= 20 AND sum(ok) / count(*) * 100 < 57", True),
        ("sum(ok) / count(*) * 100 >= 20", False),  # In floats too, 1 / 5 * 100 is 20.
        ("100.0 * sum(ok) / count(*) >= 20", False),
    ],
)
def test_a_second_rounding_of_many_rows_is_noted(tmp_path, having, noted):
    sql = f"SELECT 1 FROM t HAVING {having}"
    result, ours, truth = explained(tmp_path, "ok INT", {"(1)": 4, "(0)": 9}, sql)
    assert ours == pytest.approx(truth, abs=1e-10)
    assert ("either side" in " ".join(str(result).split())) == noted


@pytest.mark.parametrize(
    ("values", "sql"),
    [
        (
            [0.6] * 4 + [0.2] * 5 + [0.3] * 6,
            "SELECT count(*) FROM t WHERE m > (SELECT avg(m) FROM t)",
        ),
        ([0] * 7 + [1] * 7 + [6] * 7, "SELECT 1 FROM t HAVING sum(m) / count(*) * 100 >= 200 / 3"),
    ],
)
def test_many_rows_are_replayed_if_floats_fall_on_the_other_side(values, sql):
    db = ax.Database({"t": pd.DataFrame({"m": [Decimal(str(one)) for one in values]})})
    result = db.why(sql, scores="shapley", samples=2)
    assert (result.methods[0], result.status) == ("replay", "sampled")


def test_floats_that_differ_from_decimals_on_a_subset_are_noted():
    db = ax.Database({"t": pd.DataFrame({"x": [0.1, 0.7, 3]})})
    with pytest.warns(UserWarning, match="on some subsets of the rows, DuckDB's floats"):
        db.why("SELECT 1 FROM t HAVING sum(x) >= 0.8", scores="banzhaf")


def test_a_missing_answer_comes_in_by_duckdbs_floats(tmp_path):
    (tmp_path / "t.csv").write_text("x\n29\n100\n")
    sql = "SELECT 1 AS found FROM t HAVING max(x) / 100 * 100 < 29"
    assert ax.Database(tmp_path / "t.csv").why_not(sql, 1).deletions == {("t", 1)}


@pytest.mark.parametrize(("bound", "sizes"), [("29", []), ("100 / 3", [3])])
def test_only_subsets_at_the_bound_are_close_calls(monkeypatch, bound, sizes):
    """A quotient's lineage also compares its sums with 0, which floats cannot get wrong."""
    found = []

    def recording(formula, seed):
        found.extend(close_calls(formula, seed))
        return found

    monkeypatch.setattr("asp_explain.formulas.close_calls.close_calls", recording)
    db = ax.Database({"t": pd.DataFrame({"ok": [0, 0, 0, 1, 1]})})
    db.why(f"SELECT 1 FROM t HAVING sum(ok) / count(*) * 100 > {bound}")
    assert sorted(set(map(len, found))) == sizes


def test_duckdb_settles_the_close_calls_of_more_than_twelve_rows(tmp_path):
    sql = "SELECT 1 FROM t HAVING sum(m) / count(*) * 100 >= 200 / 3"
    result, ours, truth = explained(tmp_path, "m INT", {"(0)": 3, "(1)": 4, "(6)": 6}, sql)
    assert ours == pytest.approx(truth, abs=1e-10)
    assert "replay of close calls" in result.methods
    assert "follows DuckDB's floats" in str(result.to_dict()["notes"])


@pytest.mark.parametrize(
    "kinds", [{"(55.0)": 1, "(41.99)": 1}, {"(55.0)": 1, "(41.99)": 1, "(8)": 7}]
)
def test_a_rounded_mean_of_few_floats_is_duckdbs(tmp_path, kinds):
    """The mean of 55 and 41.99 rounds to 48.5 as DOUBLE, and to 48.49 as DECIMAL."""
    _, ours, truth = explained(tmp_path, "x DOUBLE", kinds, "SELECT round(avg(x), 2) FROM t")
    assert ours == pytest.approx(truth, abs=1e-10)
