"""Ranges against the query, run by DuckDB on every repair of seeded random tables."""

from contextlib import nullcontext

import duckdb
import pytest

from asp_explain.errors import Disagreement
from asp_explain.questions.ranges.methods import METHODS
from asp_explain.relational.provenance.frames import Workspace
from asp_explain.runtime.methods import only
from tests.questions.repairs.oracle import POOLS, SEMANTICS, Case, seeds_from
from tests.questions.repairs.test_results import table

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

KEYS = ["s: key(a)", "r: c -> a, b", "r: a -> b"]
AGGREGATES = ["sum(r.b - 1)", "count(r.b)", "max(r.b)", "min(r.c)", "count(*)", "sum(r.c / 3)"]
QUERIES = [
    "SELECT {} FROM r",
    "SELECT c, {} FROM r GROUP BY c",
    "SELECT s.b, {} FROM r JOIN s USING (a) GROUP BY ALL",
    "SELECT r.a % 2 AS odd, {} FROM r LEFT JOIN s ON r.c = s.a WHERE r.b != 1 GROUP BY 1",
    "SELECT {} FROM r WHERE a NOT IN (SELECT b FROM s WHERE b NOTNULL)",
]


def run(sql, tables):
    named = []
    for name, columns, rows in zip("rs", ("a, b, c", "a, b"), tables, strict=True):
        lines = [str(row).replace("None", "NULL::INT") for row in rows]
        blank = f"({', '.join('0' for _ in columns.split())})"
        values = ", ".join([*lines, blank])
        named.append(f"{name}({columns}) AS (FROM (VALUES {values}) LIMIT {len(rows)})")
    return {row[:-1]: row[-1] for row in duckdb.sql(f"WITH {', '.join(named)} {sql}").fetchall()}


def true_ranges(case, sql, semantics):
    each = [run(sql, case.without(gone)) for gone in case.repairs(semantics)]
    ranges = {}
    for key in set().union(*each):
        values = [one[key] for one in each if one.get(key) is not None]
        ranges[key] = (min(values, default=None), max(values, default=None))
    return ranges, set.intersection(*map(set, each))


def draw(seed):
    case = Case.draw(seed, [KEYS, *POOLS][seed % 4])
    case.constraints = case.constraints[:2]
    sql = QUERIES[seed % len(QUERIES)].format(AGGREGATES[seed // 2 % len(AGGREGATES)])
    return case, sql, SEMANTICS[seed % 3 > 0]


@pytest.mark.parametrize("seed", seeds_from(1000, 10))
def test_ranges(seed):
    require_true_ranges(*draw(seed))


@pytest.mark.parametrize("seed", seeds_from(1050, 4))
def test_distinct_values_and_subtotals(seed):
    case, _, semantics = draw(seed)
    aggregate = ["count(DISTINCT r.b)", "sum(DISTINCT r.c)", "max(r.b)"][seed % 3]
    queries = [*QUERIES, "SELECT a, c, grouping(a, c), {} FROM r GROUP BY CUBE (a, c)"]
    queries.append("SELECT c, grouping(c), {} FROM r WHERE b > 1 GROUP BY ROLLUP (c)")
    require_true_ranges(case, queries[(seed + 4) % 7].format(aggregate), semantics)


def require_true_ranges(case, sql, semantics):
    ranges, certain = true_ranges(case, sql, semantics)
    for methods in nullcontext(), only(METHODS, "tracing", "evaluation", "clingo", "enumeration"):
        with methods:
            found = case.database.consistent_answers(
                case.constraints, sql, semantics=semantics, ranges=True
            )
        assert found.ranges == {key: pytest.approx(ends) for key, ends in ranges.items()}
        assert (found.certain, found.possible, found.status) == (certain, set(ranges), "exact")
        assert "replay" not in found.methods


@pytest.mark.parametrize("seed", seeds_from(1100, 3))
def test_intervals_hold_the_true_ranges(seed):
    case, sql, semantics = draw(seed)
    ranges, certain = true_ranges(case, sql, semantics)
    with only(METHODS, "tracing", "evaluation", "intervals"):
        found = case.database.consistent_answers(
            case.constraints, sql, semantics=semantics, ranges=True
        )
    assert found.certain <= certain and found.possible <= set(ranges) <= set(found.ranges)
    for key, (low, high) in ranges.items():
        assert (
            low is None or found.ranges[key][0] - 1e-9 <= low <= high <= found.ranges[key][1] + 1e-9
        )


@pytest.mark.parametrize(
    ("aggregate", "ends"),
    [("sum(x)", (11, 13)), ("count(x)", (2, 2)), ("min(x)", (5, 6)), ("max(x)", (6, 7))],
)
def test_a_faulty_lineage_gives_way_to_replay(monkeypatch, aggregate, ends):
    """The planted tracer takes every row for the first."""
    monkeypatch.setattr(Workspace, "gate_of", lambda *_: "-1")
    rows, sql = table(k=[1, 1, 2], x=[5, 7, 6]), f"SELECT {aggregate} FROM t"
    with pytest.warns(Disagreement):
        found = rows.consistent_answers("t: key(k)", sql, ranges=True)
    assert (found.ranges, found.methods) == ({(): ends}, ["replay"])


@pytest.mark.parametrize(
    ("aggregate", "ends"),
    [("sum(x / x)", "(2.0, nan)"), ("sum((3 - 2 * k) / (x - k + 1))", "(-inf, nan)")],
)
def test_a_sum_that_is_nan_in_some_repair(aggregate, ends):
    rows, sql = table(k=[1, 1, 2], x=[0.0, 1.0, 1.0]), f"SELECT {aggregate} FROM t"
    assert str(rows.consistent_answers("t: key(k)", sql, ranges=True).ranges[()]) == ends


def test_replay_groups_and_sorts_as_duckdb_does():
    rows = table(k=[1, 1], g=["a", "A"], v=["a", "B"])
    sql = "SELECT g COLLATE NOCASE, any_value(v COLLATE NOCASE) FROM t GROUP BY 1"
    found = rows.consistent_answers("t: key(k)", sql, ranges=True)
    assert (list(found.ranges.values()), len(found.certain)) == ([("a", "B")], 1)
