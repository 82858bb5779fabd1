from random import Random

import pytest

from asp_explain.questions.why.methods import METHODS
from asp_explain.relational.provenance import picks
from asp_explain.runtime.methods import only
from tests.questions.why import oracle
from tests.relational.provenance.ordered_queries import OrderedQueries, as_typed, rows_everywhere
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore:Where the query leaves the order")


def check(sql, random, **options):
    values = (0, 1, 1, 2, 2, 3, None)
    sizes = {"r": 3, "s": 2} if " s" in sql.replace(" sum", "") else {"r": 5, "s": 0}
    tables = {
        name: [tuple(random.choices(values, k=2)) for _ in range(size)]
        for name, size in sizes.items()
    }
    fixed = random.choice([{}, {}, {}, {"s": None}, {"r": "a = 1"}])
    players = [
        (name, position)
        for name, rows in tables.items()
        for position, row in enumerate(rows)
        if name not in fixed or (name == "r" and row[0] != 1)
    ]
    with only(METHODS, "tracing"):
        database = oracle.database(tables)
        result = database.why(as_typed(sql), scores=oracle.SCORES, exogenous=fixed, **options)
    oracle.assert_matches(result, rows_everywhere(tables, sql, players), players, " AS v " in sql)


@pytest.mark.parametrize("seed", seeds(16))
def test_random_queries_agree_with_duckdb_on_every_subset(seed):
    random = Random(seed)
    check(OrderedQueries(random).query(), random)


@pytest.mark.parametrize("seed", seeds(6))
def test_long_partitions_give_the_same(seed, monkeypatch):
    monkeypatch.setattr(picks, "FEW_CASES", 0)  # Every partition counts as long.
    random = Random(f"long {seed}")
    queries = OrderedQueries(random)
    rows = f"SELECT k, {queries.window()} AS w FROM {queries.source}"
    check(f"SELECT k, sum(w * w) AS v FROM ({rows}) GROUP BY k", random)
