from fractions import Fraction
from random import Random

import pytest

from asp_explain.questions.why.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.why.grammar import Grammar
from tests.questions.why.oracle import (
    SCORES,
    assert_matches,
    check,
    database,
    random_tables,
    run_everywhere,
)
from tests.seeds import seeds

# What SQLite lacks or reads otherwise, so DuckDB is the oracle.
DIALECT = [
    "SELECT * FROM r NATURAL JOIN s",
    "SELECT b FROM r FULL JOIN s USING (b)",
    "SELECT * FROM r RIGHT JOIN s USING (b) LEFT JOIN t USING (c)",
    "SELECT r.a, t.c FROM r, s RIGHT JOIN t ON s.c = t.c",
    "SELECT a FROM r CROSS JOIN (s JOIN t USING (c)) WHERE r.b = s.b",
    "SELECT a FROM r LEFT JOIN s ON r.b = s.b AND s.c IN (SELECT c FROM t)",
    "SELECT a FROM r SEMI JOIN s USING (b)",
    "SELECT a FROM r ANTI JOIN s ON r.b = s.b",
    "SELECT a, k FROM r, LATERAL (SELECT c AS k FROM s WHERE s.b >= r.b)",
    "SELECT a, n AS v FROM (SELECT DISTINCT a FROM r) x, (SELECT count(*) n FROM s WHERE s.b = x.a)",
    "SELECT a, k FROM r, (VALUES (1), (2)) w(k) WHERE a <= k",
    "SELECT i FROM range(3) n(i) WHERE i NOT IN (SELECT a FROM r WHERE a IS NOT NULL)",
    "SELECT x FROM r, unnest([a, b]) u(x)",
    "SELECT a + 1 AS k FROM r WHERE k > 1 GROUP BY ALL",
    "SELECT * EXCLUDE (a) FROM r GROUP BY 1",
    "FROM r SELECT a UNION BY NAME SELECT c, b AS a FROM s",
    "SELECT a FROM r UNION SELECT b FROM s INTERSECT SELECT c FROM t",
    "SELECT a FROM r EXCEPT SELECT b FROM s INTERSECT SELECT b FROM r",
    "SELECT count(*) AS v FROM (SELECT b FROM r EXCEPT ALL SELECT b FROM s)",
    "SELECT sum(b) AS v FROM (SELECT b FROM r INTERSECT ALL SELECT b FROM s)",
    "SELECT a FROM r WHERE a >= ALL (SELECT b FROM s)",
    "SELECT a FROM r WHERE a <> ALL (SELECT b FROM s) OR b < ANY (SELECT c FROM t)",
    "SELECT a FROM r WHERE (a, b) IN (SELECT b, c FROM s)",
    "SELECT a, EXISTS (FROM s WHERE s.b = r.b) FROM r",
    "SELECT a FROM r WHERE b = (SELECT DISTINCT b FROM s WHERE s.b = r.a)",
    "WITH u(k) AS (SELECT a FROM r), w AS (SELECT k FROM u) SELECT u.k FROM u, w WHERE u.k < w.k",
    "WITH r AS (SELECT b AS a FROM s), idle AS (FROM t) SELECT a FROM r",
    "SELECT a, sum(b) FILTER (b > 0) AS v FROM r GROUP BY a",
    "SELECT count_if(a > 1) AS v FROM r",
    "SELECT 100.0 * sum(CASE WHEN a > 0 THEN 1 ELSE 0 END) / nullif(count(*), 0) AS v FROM r",
    "SELECT b > 0 AS k, count(*) FILTER (a > 0) / count(*) * 100 AS v FROM r GROUP BY k",
    "SELECT b, avg(a) / 60 + 1 AS v FROM r GROUP BY b",
    "SELECT b IS NULL AS k, coalesce(avg(a), 7) AS v FROM r GROUP BY k",
    "SELECT avg(a) - avg(b) AS v FROM r",
    "SELECT avg(a) * count(a) * count(a) AS v FROM r HAVING count(a) > 2",
    "SELECT round(avg(a), 1) AS v FROM r",
    "SELECT sum(a * 0.1) AS v FROM r HAVING sum(a * 0.1) <> 0.3",
    "SELECT sum(a) / nullif(sum(b), 0) AS v FROM r",
    "SELECT sum(a) // 2 + sum(b) % 2 + avg(a)::INTEGER + floor(avg(b)) - ceil(avg(a)) AS v FROM r",
    "SELECT CASE WHEN count(*) > 1 THEN max(a) ELSE min(b) END AS v FROM r",
    "SELECT greatest(sum(a), sum(b), 1) - least(min(a), count(b)) AS v FROM r",
    "SELECT a, sum(b) AS v FROM r GROUP BY a HAVING v BETWEEN 1 AND 3 OR count(*) IN (2, 3)",
    "SELECT a FROM r GROUP BY a HAVING bool_or(b > 0) AND NOT bool_and(b > 2)",
    "SELECT a FROM r GROUP BY a HAVING count(*) > (SELECT count(*) FROM s WHERE s.b = r.a)",
    "SELECT a FROM r GROUP BY a HAVING sum(b) / nullif(sum(a), 0) > 0.4",
    "SELECT 1 FROM r HAVING sum(a) / (count(*) - 1) > 1",
    "SELECT 1 FROM r HAVING round(1 - 100 * sum(a) / sum(b), 1) < 0 OR sum(b) / sum(a) IS NULL",
    "SELECT 1 FROM (SELECT count(*) FILTER (a > 1) / count(*) FILTER (b > 1) AS q FROM r) WHERE coalesce(-q, 9) >= abs(q)",
    "SELECT 1 FROM r HAVING max((a / 10)::FLOAT) > 0.1 OR min((b / 10)::FLOAT) = 0.1",
    "SELECT x.* FROM (r JOIN s USING (b)) x",
    "SELECT round(avg(a * 1.01 + 0.5), 2) AS v FROM r",
    "SELECT 1 FROM r HAVING count(*) <> 2",
    "SELECT count(*) * count(*) - 3 * count(*) AS v FROM r",
    "SELECT 7 FROM r GROUP BY ()",
    "SELECT 7 FROM r GROUP BY ALL",
    "SELECT try_cast(sum(a - 1) AS UTINYINT) AS v FROM r",
    "SELECT sum(a ORDER BY b) + count_star() + sign(sum(b)) + trunc(avg(a)) AS v FROM r",
    "SELECT 1 FROM r HAVING sum(a) IS DISTINCT FROM sum(b) AND log10(count(*) + 1) < exp(avg(a)) / 4",
    "SELECT 'r', sum(a) AS v FROM r UNION ALL SELECT 's', 1",
    "SELECT a FROM r GROUP BY a HAVING count(*)::VARCHAR LIKE '1%'",
    "SELECT n, count(*) AS v FROM (SELECT a, count(c) n FROM r LEFT JOIN s USING (b) GROUP BY a) GROUP BY n",
    "SELECT a FROM r WHERE b = (SELECT max(b) FROM r)",
    "SELECT a FROM r x WHERE b = (SELECT min(b) FROM r WHERE a = x.a) OR a > (SELECT max(b) FROM r)",
    "SELECT sum(a) AS v FROM r WHERE a <= (SELECT nullif(max(b), 2) FROM r WHERE a > 1)",
    "SELECT a, coalesce((SELECT max(b) FROM r WHERE a <> 2), 0) - b AS v FROM r",
    "SELECT r.a FROM r LEFT JOIN (SELECT a, max(b) m FROM r GROUP BY a) g ON g.a = r.a AND b < m WHERE m IS NULL",
    "SELECT max(total) AS v FROM (SELECT sum(b) total FROM r GROUP BY a)",
    "SELECT a FROM r WHERE 'k' || a = (SELECT max('k' || b) FROM s)",
    "SELECT a FROM r WHERE DATE '2020-01-05' + a::INT > (SELECT min(DATE '2020-01-05' + b::INT) FROM s)",
    "SELECT 'r', sum(a) AS v FROM r UNION ALL SELECT 's', avg(c) FROM s",
    "WITH RECURSIVE p(n) AS (SELECT b FROM s UNION SELECT b FROM p JOIN r ON a = n) FROM p",
    "WITH RECURSIVE p(n) AS (SELECT 1 UNION SELECT b FROM r, p WHERE a = n) SELECT count(*) AS v FROM p",
    "WITH RECURSIVE p(n) AS (SELECT 1 UNION SELECT b FROM r, p WHERE a = n) SELECT b FROM s WHERE b NOT IN (FROM p)",
    "WITH RECURSIVE p(n, d) AS (SELECT b, 0 FROM s UNION ALL SELECT b, d + 1 FROM p JOIN r ON a = n WHERE d < 3) SELECT sum(d) AS v FROM p",
]

REACH = "WITH RECURSIVE p(x, y) AS (SELECT a, b FROM r UNION SELECT x, b FROM p JOIN r ON a = y) "
# Rules, and the same query in SQL.
RULES = [
    ("answer(A) :- r(A,B), s(B,C), t(C).", "SELECT a FROM r NATURAL JOIN s NATURAL JOIN t"),
    ("answer(1) :- s(X,_), r(X,Y), s(_,Y).", "SELECT 1 FROM s, r, s z WHERE s.b = a AND r.b = z.c"),
    (
        "answer(X) :- r(X,Y), X < Y. answer(X+1) :- t(X).",
        "SELECT a FROM r WHERE a < b UNION SELECT c + 1 FROM t WHERE c IS NOT NULL",
    ),
    (
        "answer(X) :- r(X,Y), not s(Y,_), not t(X).",
        "SELECT a FROM r WHERE NOT EXISTS (SELECT 1 FROM s WHERE s.b = r.b) AND NOT EXISTS (SELECT 1 FROM t WHERE c = a)",
    ),
    (
        "p(X,Y) :- r(X,Y). p(X,Z) :- p(X,Y), p(Y,Z). answer(X,Y) :- p(X,Y).",
        REACH + "SELECT * FROM p",
    ),
    (
        "p(X,Y) :- r(X,Y). p(X,Z) :- p(X,Y), r(Y,Z). answer(X) :- s(X,Y), not p(X,Y).",
        REACH + "SELECT b FROM s WHERE NOT EXISTS (SELECT 1 FROM p WHERE x = b AND y = c)",
    ),
    (
        "e(X) :- s(X,_). o(Y) :- e(X), r(X,Y), not t(Y). e(Y) :- o(X), r(X,Y). answer(X) :- o(X).",
        "WITH RECURSIVE p(n, odd) AS (SELECT b, 0 FROM s UNION SELECT b, 1 - odd FROM p JOIN r ON a = n "
        "WHERE odd OR NOT EXISTS (SELECT 1 FROM t WHERE c = b)) SELECT n FROM p WHERE odd",
    ),
]


@pytest.fixture(autouse=True)
def tracing():
    """Replay would hide a query that is no longer traced."""
    with only(METHODS, "tracing"):
        yield


@pytest.mark.parametrize("seed", seeds(100))
def test_random_queries(seed):
    random = Random(seed)
    check(random_tables(random), Grammar(random, monotone=seed % 4 == 0).query(), random)


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("sql", DIALECT)
def test_duckdb_spellings(sql, seed):
    random = Random(f"{sql}{seed or ''}")
    check(random_tables(random, rows=6, values=(0, 1, 1, 2, 2, -1, None)), sql, random, "duckdb")


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize(("rules", "sql"), RULES)
def test_rules(rules, sql, seed):
    random = Random(seed)
    check(random_tables(random, rows=8, values=(0, 1, 2)), sql, random, rules=rules)


def test_a_value_is_part_of_the_answer_where_the_other_columns_repeat():
    tables = {"r": [(2, 1), (2, -1), (1, 2)], "s": [], "t": []}
    result = check(tables, "SELECT a, (SELECT max(b) FROM r) - b AS v FROM r", Random(0))
    assert result.answers == [(1, 0), (2, 1), (2, 3)]


@pytest.mark.parametrize("test", ["log10(count(*) + 1) < exp(avg(a)) / 4", "sqrt(count(*)) > 1.5"])
def test_a_comparison_of_powers_and_logarithms_has_exact_fractions(test):
    tables, sql = {"r": [(0, 0), (1, 0), (2, 0), (-1, 0), (6, 0)]}, f"SELECT 1 FROM r HAVING {test}"
    result = database(tables).why(sql, scores=SCORES, fractions=True)
    players = [("r", row) for row in range(5)]
    assert_matches(result, run_everywhere(tables, sql, players, "duckdb"), players)
    assert {type(value) for value in result.to_frame().shapley} == {Fraction}
