"""Random nested queries in SQLite's and PostgreSQL's SQL, each against its own engine."""

import os
from random import Random

import pytest

from asp_explain.errors import Error
from tests.seeds import seeds
from tests.translation import engines
from tests.translation.grammar import Grammar

QUERIES = 20
NOISE = 1e-12  # What is left of nested floats that cancel.


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def judged(request):
    if request.param == "sqlite":
        return "sqlite", engines.sqlite()
    if not (url := os.environ.get("ASP_EXPLAIN_TEST_POSTGRES")):
        pytest.skip("no PostgreSQL server is given")
    return "postgres", engines.postgres(url)


@pytest.mark.parametrize("seed", seeds(1))
def test_a_random_query_gives_its_engines_rows_on_a_sub_instance(judged, seed):
    (dialect, engine), random, compared = judged, Random(seed), 0
    condition = f"id IN {tuple(random.sample(engines.CELLS['id'], 4))}"
    for _ in range(QUERIES):
        sql = Grammar(random, dialect).query()
        if (theirs := engine(sql, condition)) is None:
            continue
        try:
            ours = engines.ours(dialect, engines.translation(dialect, sql), condition)
        except Error:
            continue
        if ours is not None:
            assert engines.same(ours, theirs, NOISE), (sql, condition, ours, theirs)
            compared += 1
    assert compared
