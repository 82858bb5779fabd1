"""Each rule and each form of query gives the rows that its own engine gives, or refuses a value."""

import os

import pytest

from asp_explain.errors import UnsupportedError
from tests.seeds import seeds
from tests.translation import engines
from tests.translation.calls import corpus, selects

JUDGED = ["sqlite", "postgres", "mysql"]
SLICES = 40  # Each seed takes one of so many parts of the calls.


@pytest.fixture(scope="module")
def engine_of():
    opened = {"sqlite": engines.sqlite(), "mysql": engines.RecordedMysql()}
    if url := os.environ.get("ASP_EXPLAIN_TEST_POSTGRES"):
        opened["postgres"] = engines.postgres(url)
    yield lambda dialect: opened.get(dialect) or pytest.skip("no PostgreSQL server is given")
    opened["mysql"].save()


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("dialect", JUDGED)
def test_a_call_gives_its_engines_value_on_each_row_that_neither_refuses(engine_of, dialect, seed):
    engine, compared = engine_of(dialect), 0
    for sql in selects(dialect)[seed % SLICES :: SLICES]:
        try:
            translated = engines.translation(dialect, sql)
        except UnsupportedError:
            continue
        ours, theirs = engines.ours(dialect, translated), engine(sql)
        pairs = [(ours, theirs)]
        if None in (ours, theirs):
            by_id = {row[0]: [row] for row in theirs or () if sql.startswith("SELECT id")}
            pairs = [
                (
                    engines.ours(dialect, translated, f"id = {k}"),
                    by_id.get(k) or engine(sql, f"id = {k}"),
                )
                for k in engines.CELLS["id"]
            ]
        for ours, theirs in pairs:
            if None not in (ours, theirs):
                assert engines.same(ours, theirs), (sql, ours, theirs)
                compared += 1
    assert compared


@pytest.mark.parametrize("dialect", JUDGED)
def test_a_query_gives_its_engines_rows(engine_of, dialect):
    engine = engine_of(dialect)
    translations = {sql: engines.translation(dialect, sql) for sql in corpus(dialect)}
    for condition in "true", "id % 2 = 0":
        for sql, translated in translations.items():
            if condition == "true" or not sql.startswith("SELECT id, "):
                ours, theirs = engines.ours(dialect, translated, condition), engine(sql, condition)
                assert ours is not None, sql
                assert engines.same(ours, theirs), (sql, condition, ours, theirs)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery"])
def test_a_query_runs_where_there_is_no_engine(dialect):
    shared = set(corpus("postgres"))
    for sql in corpus(dialect):
        if sql not in shared:
            assert engines.ours(dialect, engines.translation(dialect, sql)) is not None, sql


@pytest.mark.parametrize(
    ("dialect", "expression"),
    [
        ("postgres", "2::numeric ^ 60 + 1"),
        ("postgres", "extract(year FROM d - 800000)"),
        ("postgres", "extract(year FROM coalesce(d, 'infinity'))"),
        ("postgres", "(SELECT extract(year FROM k) FROM unnest(ARRAY['infinity'::date]) k)"),
        ("sqlite", "group_concat(s) OVER (ORDER BY id ROWS 1 PRECEDING)"),
        ("mysql", "CAST(dayname(d) AS double)"),
    ],
)
def test_a_value_that_the_engine_computes_otherwise_is_refused(dialect, expression):
    translated = engines.translation(dialect, f"SELECT {expression} FROM t")
    assert "refused: " in translated
    assert engines.ours(dialect, translated) is None


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("sqlite", "SELECT id, max(g) FROM t"),
        ("sqlite", "SELECT d > '2024' FROM (SELECT d, max(id) FROM t)"),
        ("sqlite", "SELECT d > '2024' FROM t JOIN t b USING (d)"),
        ("sqlite", "SELECT d > '2024' FROM (SELECT d FROM t UNION ALL SELECT d FROM t)"),
        ("sqlite", "SELECT (SELECT d FROM t WHERE id = 1) > '2024'"),
        ("postgres", "SELECT avg(DISTINCT ts - d) FROM t"),
        ("postgres", "SELECT ((i, n), g) = ((5, NULL), 3) FROM t"),
        (
            "postgres",
            "WITH RECURSIVE r(k) AS (SELECT d FROM t UNION SELECT 'infinity'::date FROM r) "
            "SELECT extract(year FROM k) FROM r",
        ),
        ("postgres", "SELECT count(b.*) FROM t a FULL JOIN t b ON a.n = b.n"),
        ("postgres", "SELECT count(b.*) FROM t a LEFT JOIN t b ON a.n = b.n OR b.n IS NULL"),
        (
            "postgres",
            "SELECT * FROM (SELECT DISTINCT g FROM t ORDER BY g FETCH FIRST ROW WITH TIES) q",
        ),
    ],
)
def test_a_form_without_an_exact_translation_is_refused(dialect, sql):
    with pytest.raises(UnsupportedError):
        engines.translation(dialect, sql)
