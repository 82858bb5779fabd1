"""Queries whose rows DuckDB would return in the order of the tables, if it kept ties in place."""

# ruff: noqa: E501  (A query reads best on one line.)

import warnings

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.why.methods import METHODS
from asp_explain.runtime.methods import only

DATABASE = ax.Database(
    {
        "t": pd.DataFrame({"g": ["b", "a", "b", "a"], "k": [1, 1, 2, 2], "v": [7, 5, 3, 9]}),
        "u": pd.DataFrame({"g": ["a", "b"], "k": [1, 1], "w": [20, 30]}),
    }
)


@pytest.mark.filterwarnings("ignore:Where the query leaves the order")
@pytest.mark.parametrize(
    ("sql", "answers"),
    [
        ("FROM (FROM t ORDER BY k LIMIT 1)", [("b", 1, 7)]),
        ("FROM (FROM t ORDER BY ALL DESC OFFSET 3)", [("a", 1, 5)]),
        ("FROM (FROM (FROM t ORDER BY v DESC) FETCH FIRST ROW ONLY)", [("a", 2, 9)]),
        ("FROM ((SELECT v FROM t ORDER BY -v) LIMIT 3 - 2)", [(9,)]),
        ("FROM (((SELECT v FROM t) ORDER BY v) LIMIT 1)", [(3,)]),
        ("FROM ((SELECT v FROM t OFFSET 1) ORDER BY v DESC LIMIT 1)", [(9,)]),
        ("(SELECT DISTINCT ON (g) v FROM t ORDER BY g, v DESC) ORDER BY v", [(7,), (9,)]),
        ("SELECT DISTINCT * FROM (SELECT unnest([k, w]) * (SELECT max(k) FROM t), unnest([1, 2]) FROM u)", [(2, 1), (40, 2), (60, 2)]),
        ("FROM (SELECT g FROM t GROUP BY ALL ORDER BY count(*) LIMIT 1)", [("b",)]),
        ("FROM (FROM (SELECT DISTINCT k FROM t ORDER BY k DESC) LIMIT 1)", [(2,)]),
        ("FROM (SELECT DISTINCT g, k FROM t ORDER BY k DESC LIMIT 1)", [("a", 2)]),
        ("FROM (SELECT v FROM t UNION SELECT w FROM u ORDER BY v DESC LIMIT 1)", [(30,)]),
        ("FROM (FROM (SELECT k, w FROM u UNION ALL SELECT k, v FROM t) ORDER BY k LIMIT 1)", [(1, 20)]),
        ("FROM (SELECT x FROM (VALUES (9), (1)) n(x), u LIMIT 1)", [(9,)]),
        ("FROM (SELECT x FROM u, unnest([w, k]) n(x) LIMIT 1)", [(20,)]),
        ("FROM (SELECT unnest([k, w]) x FROM u ORDER BY x DESC LIMIT 1)", [(30,)]),
        ("SELECT v FROM t a WHERE k = (SELECT k FROM t WHERE g = a.g QUALIFY row_number() OVER () = 2)", [(3,), (9,)]),
        ("SELECT w, (lag({'g': g}, 1, {'g': '-'}) OVER ()).g FROM u", [(20, "-"), (30, "a")]),
        ("WITH c AS (FROM u) FROM (FROM c a NATURAL JOIN c b LIMIT 1 OFFSET 1)", [("b", 1, 30)]),
        ("WITH c(x) AS (SELECT g FROM u) FROM (SELECT b.* FROM c a, c b LIMIT 1 OFFSET 1)", [("b",)]),
        ("FROM (SELECT j.v FROM (t JOIN u USING (g, k)) j LIMIT 1)", [(7,)]),
        ("SELECT g, v FROM u, LATERAL (SELECT v FROM t WHERE t.g = u.g ORDER BY k DESC LIMIT 1)", [("a", 9), ("b", 3)]),
        ("SELECT g, (SELECT v FROM t WHERE t.g = u.g LIMIT 1) FROM u", [("a", 5), ("b", 7)]),
        ("SELECT g FROM u WHERE g IN (SELECT g FROM t ORDER BY v LIMIT 1)", [("b",)]),
        ("SELECT v FROM t WINDOW p AS (PARTITION BY k), w AS (p ORDER BY k) QUALIFY row_number() OVER w = 2", [(5,), (9,)]),
        ("SELECT v, lag(g, 1, '-') OVER (ORDER BY k DESC) FROM t", [(3, "-"), (9, "b"), (7, "a"), (5, "b")]),
        ("SELECT v, row_number() OVER () FROM t", [(7, 1), (5, 2), (3, 3), (9, 4)]),
        ("SELECT DISTINCT ON (1) k, g FROM t", [(1, "b"), (2, "b")]),
        ("SELECT DISTINCT * FROM (SELECT arg_max(g, k), arg_min(v, k), last(g) FROM t)", [("b", 7, "a")]),
        ("WITH c AS (FROM u) SELECT v, c.w FROM t ASOF JOIN c USING (k) WHERE v > 6", [(7, 20), (9, 20)]),
        ("SELECT v, w FROM t ASOF LEFT JOIN u ON u.g = t.g AND u.k < t.k", [(7, None), (5, None), (3, 30), (9, 20)]),
        ("SELECT g FROM t GROUP BY ROLLUP (g) QUALIFY row_number() OVER () <= 2", [("b",), (None,)]),
        ("WITH RECURSIVE n(i) AS (SELECT min(k) FROM t UNION SELECT i + 1 FROM n WHERE i < 3) FROM (FROM n ORDER BY i DESC LIMIT 1)", [(3,)]),
    ],
)  # fmt: skip
def test_positions_decide_in_the_plan_and_in_replay(sql, answers):
    frames = []
    for method in "tracing", "replay":
        with only(METHODS, method):
            result = DATABASE.why(sql, scores="banzhaf", fractions=True)
        assert set(result.answers) == set(answers)
        frame = result.to_frame()
        frames.append(frame[frame.banzhaf != 0].to_dict("records"))
    assert frames[0] == frames[1]


@pytest.mark.parametrize(("key", "has_ties"), [("k", True), ("v", False)])
def test_a_note_is_given_only_if_there_are_ties(key, has_ties):
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        DATABASE.why(f"SELECT g FROM t QUALIFY row_number() OVER (ORDER BY {key}) = 1")
    assert any("positions decide" in str(note.message) for note in notes) == has_ties
