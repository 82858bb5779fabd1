"""Ranges over collated keys and values that are not finite, against DuckDB on every repair."""

from itertools import product
from random import Random

import duckdb
import pytest

from tests.questions.repairs.oracle import seeds_from
from tests.questions.repairs.test_results import table
from tests.relational.programs.test_engines import database

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

AGGREGATES = ["sum(x)", "sum(x / x)", "max(x) - min(x)", "min(x)", "avg(x)", "count(DISTINCT x)"]
NUMBERS = ["0", "1", "-2.5", "0.25", "'inf'", "'-inf'", "NULL"]


@pytest.mark.parametrize("seed", seeds_from(1200, len(AGGREGATES)))
def test_ranges_of_unusual_values(tmp_path, seed):
    random, keys = Random(seed), [0, 0, 1, 1, 2]
    script = "CREATE TABLE t (i int, k int, g text COLLATE NOCASE, x double);" + "".join(
        f"INSERT INTO t VALUES ({i}, {k}, '{random.choice('aAbB')}', {random.choice(NUMBERS)});"
        for i, k in enumerate(keys)
    )
    select = f"SELECT g, {AGGREGATES[seed % len(AGGREGATES)]} AS value FROM t"
    repairs = [(*kept, 4) for kept in product((0, 1), (2, 3))]
    each = " UNION ALL ".join(f"{select} WHERE i IN {kept} GROUP BY g" for kept in repairs)
    with duckdb.connect() as judge:
        ends = f"SELECT g, min(value), max(value), count(*) = 4 FROM ({each}) GROUP BY g"
        expected = judge.execute(script + ends).fetchall()
    data = database(tmp_path, script)
    found = data.consistent_answers("t: key(k)", f"{select} GROUP BY g", ranges=True)
    ranges = {g.lower(): (*ends, (g,) in found.certain) for (g,), ends in found.ranges.items()}
    assert len(found.ranges) == len(expected) and found.status == "exact"
    for g, *true in expected:
        assert list(ranges[g.lower()]) == pytest.approx(true, nan_ok=True)


def test_a_huge_value_beside_small_ones_is_no_disagreement():
    rows = table(k=[1, 1, 2], x=[0.3, 1e16, 0.7])
    found = rows.consistent_answers("t: key(k)", "SELECT min(x) FROM t", ranges=True)
    assert (found.ranges, found.methods[-1]) == ({(): (0.3, 0.7)}, "single key")
