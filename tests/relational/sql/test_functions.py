"""The plan means what DuckDB makes of the text. Replay is switched off, so it hides no fault."""

from fractions import Fraction

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.why.methods import METHODS
from asp_explain.relational.sql.functions import empty_database, parse_statements, printed
from asp_explain.runtime.methods import only


def shapley(sql, answer=None, **columns):
    with only(METHODS, "tracing"):
        database = ax.Database({"t": pd.DataFrame(columns)})
        frame = database.why(sql, answer=answer, scores="shapley", fractions=True).to_frame()
    scores = dict(zip(frame.row, frame.shapley, strict=True))
    return [scores.get(row, 0) for row in range(len(next(iter(columns.values()))))]


@pytest.mark.parametrize(
    ("columns", "sql", "values"),
    [
        (
            {"a": ["smith", "smyth"]},
            "SELECT DISTINCT 1 FROM t WHERE jaro_winkler_similarity(a, 'smith', 0.95) > 0",
            [1, 0],
        ),
        (
            {"tags": ["a,b", None]},
            "SELECT count(*) FROM (SELECT regexp_split_to_table(tags, ',') FROM t)",
            [2, 0],
        ),
        (
            {"n": [3, 0]},
            "SELECT count(*) FROM (SELECT generate_subscripts(range(n), 1) FROM t)",
            [3, 0],
        ),
        ({"n": [3, 0]}, "SELECT count(*) FROM (SELECT unlist(range(n)) + 1 FROM t)", [3, 0]),
        (
            {"x": [2, 2], "y": [2, 3]},
            "SELECT DISTINCT 1 FROM t WHERE list_max([x FOR x IN [y]]) = 2",
            [1, 0],
        ),
        (
            {"x": [2, 3], "y": [3, 3]},
            "SELECT DISTINCT 1 FROM t WHERE [x + y FOR x, y IN [x] IF x > y] = [3]",
            [1, 0],
        ),
        (
            {"x": [2, 2], "y": [2, 3]},
            "SELECT DISTINCT 1 FROM t WHERE list_apply([{'a': y}], lambda X: x.a) = [x]",
            [1, 0],
        ),
        ({"x": [2, 3]}, "SELECT DISTINCT 1 FROM t WHERE apply([x], lambda y: y + 1) = [3]", [1, 0]),
        (
            {"doc": ['{"a": 1}', '{"a": 22}']},
            "SELECT sum(len(doc -> 'a')) FROM t",
            [1, 2],
        ),
        ({"x": [1, 2]}, "SELECT (SELECT 1) k, count(*) + 1 FROM t GROUP BY ALL", [1, 1]),
        ({"x": [1, 2]}, "SELECT (SELECT x // 9) k, count(*) + 1 FROM t GROUP BY ALL", [1.5, 1.5]),
    ],
)
def test_what_the_binder_once_misread(columns, sql, values):
    assert shapley(sql, **columns) == values


@pytest.mark.parametrize(
    "call",
    [
        "t.x.abs()",
        "(x + 9).log(2).ceil()",
        "3 * x.mod(2 + 3)",
        "g.upper().position('B')",
        "[x].list_apply(lambda y: y.abs())[1]",
        "{'a': x}.a.abs()",
        "main.abs(x)",
    ],
)
def test_a_method_call_is_the_call_that_duckdb_makes_of_it(call):
    rows = "(VALUES (-7, 'ab'), (4, 'b')) t(x, g)"
    values = [one for (one,) in empty_database().execute(f"SELECT {call} FROM {rows}").fetchall()]
    assert shapley(f"SELECT sum({call}) FROM t", x=[-7, 4], g=["ab", "b"]) == pytest.approx(values)


def test_a_method_call_names_its_column_as_it_was_typed():
    database = ax.Database({"t": pd.DataFrame({"g": ["a", "b"], "x": [1, 2]})})
    sql = "SELECT sum(x).round(1) FROM t WHERE x.abs() > 1 GROUP BY g.upper()"
    assert database.why(sql, column="sum(x).round(1)").answers == [("B",)]
    assert database.why_not(sql, {"g.upper()": "A"}).to_frame().rows.tolist() == [[0]]


def test_an_aggregate_in_the_answer_is_compared_and_not_listed():
    sql = "SELECT shop, s FROM (SELECT shop, day, sum(x) s FROM t GROUP BY shop, day)"
    columns = {"shop": ["a"] * 29, "day": [1] * 28 + [2], "x": [2**k for k in range(28)] + [-1]}
    assert shapley(sql, ("a", 2**28 - 1), **columns) == [Fraction(1, 28)] * 28 + [0]


def test_the_calls_in_duckdbs_catalog_are_printed_as_written():
    signatures = (
        empty_database()
        .execute(
            "SELECT DISTINCT function_name, len(parameters) FROM duckdb_functions() "
            "WHERE function_type IN ('scalar', 'macro', 'aggregate') "
            "AND function_name ~ '^[a-z]' ORDER BY ALL"
        )
        .fetchall()
    )
    for name, count in signatures:
        call = f"{name}({', '.join(f'a{k}' for k in range(count))})"
        if name not in SYNTAX_OR_SYNONYMS:
            assert printed(parse_statements(call)[0]).lower() == call.lower()


#: These have a syntax of their own, or print under another of their names.
SYNTAX_OR_SYNONYMS = {
    *("ceiling", "pow", "log10", "mod", "lcase", "ucase", "len", "char_length", "substr"),
    *("position", "overlay", "map", "if"),
}


@pytest.mark.parametrize(
    "call",
    [
        "STRING_AGG(DISTINCT a, b ORDER BY a DESC) FILTER(WHERE c)",
        "LAG(a, 1 IGNORE NULLS) OVER (ORDER BY b)",
        "FIRST_VALUE(a ORDER BY b NULLS FIRST RESPECT NULLS) OVER ()",
        "PERCENTILE_CONT(0.3) WITHIN GROUP (ORDER BY a DESC)",
    ],
)
def test_the_modifiers_of_a_call_are_printed_as_written(call):
    assert printed(parse_statements(call)[0]) == call
