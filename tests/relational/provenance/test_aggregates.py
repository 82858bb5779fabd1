"""Aggregates and the arithmetic around them: the lineage against DuckDB on every sub-instance."""

from fractions import Fraction as F
from random import Random

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.formulas.counting import methods as counting
from asp_explain.questions.why.methods import METHODS
from asp_explain.runtime.methods import only
from tests.seeds import seeds


def database(**columns):
    return ax.Database({"t": pd.DataFrame(columns)})


def scores(method, tables, sql, **options):
    with only(METHODS, method):
        frame = tables.why(sql, **options).to_frame()
    names = [name for name in ("shapley", "banzhaf", "responsibility") if name in frame]
    assert (frame[[f"{name}_status" for name in names]] == "exact").all(axis=None)
    return frame.set_index(["answer", "row"])[names]


def assert_traced_as_replayed(tables, sql, **options):
    traced, replayed = (scores(one, tables, sql, **options) for one in ("tracing", "replay"))
    gaps = traced.sub(replayed, fill_value=0).abs().to_numpy()
    assert gaps.max(initial=0) <= 1e-9 * np.abs(replayed.to_numpy()).max(initial=1), sql


@pytest.mark.parametrize(
    ("columns", "sql", "expected"),
    [
        ({"x": [10, 11]}, "SELECT 1 FROM t HAVING coalesce(avg(x), 7) > 5", [0, 0]),
        ({"x": range(10, 35)}, "SELECT 1 FROM t HAVING coalesce(avg(x), 7) > 5", [0] * 25),
        ({"x": [1000, 5]}, "SELECT floor(log10(sum(x))) FROM t", [3, 0]),
        ({"x": [2**29, 1]}, "SELECT ceil(log2(max(x))) FROM t", [29, 0]),
        ({"a": [4, 4], "b": [0, 1]}, "SELECT 1 FROM t HAVING 1/(sum(a)/sum(b)) < 1", [0.5, 0.5]),
        ({"a": [0, 4], "b": [-1, 0]}, "SELECT 1 FROM t HAVING 1/(sum(a)/sum(b)) < 0", [1, 0]),
        ({"x": [-4, 5]}, "SELECT 1 FROM t HAVING power(min(x)::DOUBLE % 2, -1) < 0", [1, 0]),
        ({"x": [9, -1]}, "SELECT 1 FROM t HAVING power(sum(x), 0.5) > 1", [0.5, 0.5]),
        ({"x": [1, 2, 10]}, "SELECT median(x) FROM t", [-11 / 6, -13 / 12, 59 / 12]),
        ({"x": [1e20, 1.0, 3.0]}, "SELECT 1 FROM t HAVING sum(x) > 3.5", [2 / 3, 1 / 6, 1 / 6]),
    ],
)
def test_known_values(columns, sql, expected):
    found = scores("tracing", database(**columns), sql, scores="shapley").shapley.droplevel(0)
    assert found.reindex(range(len(expected)), fill_value=0).tolist() == pytest.approx(expected)


def test_possible_answers_of_an_average_that_may_be_empty():
    sql = "SELECT coalesce(avg(y), 7) FROM t WHERE y < 2"
    assert database(k=[1, 1], y=[1, 3]).consistent_answers("t: k -> y", sql).possible == {
        (1,),
        (7,),
    }


@pytest.mark.parametrize(
    "condition",
    ["sum(x::DECIMAL(38,18)) > 1", "sum(x::DECIMAL(9,1)) < 1.000000000000000001 IS NOT NULL"],
)
def test_decimals_that_no_float_holds_are_replayed(condition):
    result = database(x=["1.000000000000000001", "1"]).why(f"SELECT 1 FROM t HAVING {condition}")
    assert "replay" in result.methods
    if "38" in condition:
        assert result.to_frame().set_index("row").shapley[0] == 1


def test_a_wide_decimal_type_with_short_values_is_traced():
    tables = database(x=["0.1", "0.2", "0.7"])
    assert_traced_as_replayed(tables, "SELECT 1 FROM t HAVING sum(x::DECIMAL(38,18)) > 0.3")


AGGREGATES = [
    *("sum(a)", "sum(b)", "avg(a)", "count(b)", "min(b)", "max(a)", "median(a)"),
    *("quantile_disc(b, 0.3)", "sum(a) / sum(b)", "sum(b) / sum(a)"),
]
FORMS = [
    *("{} + {}", "{} - {}", "{} * {}", "{} / {}", "1 / {}", "-{}", "coalesce({}, 7)"),
    *("coalesce({}, {})", "nullif({}, {})", "greatest({}, {})", "abs({})", "sign({})"),
    *("sqrt({})", "power({}, -1)", "power(2, sign({}))", "ln({})", "floor({})"),
    *("{}::DOUBLE % 2", "CASE WHEN {} > 0 THEN {} ELSE 3 END"),
]


def expression(random, depth):
    if not depth:
        return f"({random.choice(AGGREGATES)})"
    form = random.choice(FORMS)
    parts = (expression(random, random.randrange(depth)) for _ in range(form.count("{}")))
    return f"({form.format(*parts)})"


@pytest.mark.parametrize("seed", seeds(28))
def test_arithmetic_with_empty_groups_and_infinities(seed):
    random = Random(seed)
    a, b = (pd.array(random.choices([0, 0, 1, 2, -1, -4, None], k=4), "Int64") for _ in "ab")
    tables, value = database(a=a, b=b, g=[0, 0, 1, 1]), expression(random, 2)
    if seed % 4 == 0:
        inner = f"(SELECT {value} v FROM t GROUP BY g)"
        outer = random.choice(["sum", "avg", "max", "min", "count"])
        sql = f"SELECT ({outer}(v) > 0.3)::INT AS v FROM {inner}"
    elif seed % 4 == 1:
        sql = f"SELECT {value} FROM t"
    else:
        sql = f"SELECT 1 FROM t HAVING {value} > 0.3"
        sql = sql if tables.why(sql, scores="shapley").answers else sql.replace("> 0.3", "<= 0.3")
    assert_traced_as_replayed(tables, sql)


STATISTICS = [
    *("median(x)", "quantile_cont(x, 0.9)", "quantile_disc(x, 0.25)", "quantile_disc(x, -0.4)"),
    *("var_pop(x)", "var_samp(x)", "max(x) - median(x)", "stddev(x)", "stddev_pop(x)"),
    *("median(DISTINCT x)", "median(x::DECIMAL(9,1))", "var_samp(x) FILTER (x > 0)"),
    "percentile_cont(0.3) WITHIN GROUP (ORDER BY x DESC)",
]


@pytest.mark.parametrize("call", STATISTICS)
@pytest.mark.parametrize("seed", seeds(2))
def test_statistics(call, seed):
    values = Random(seed).choices([0.1, 0.1, 0.4, -2.5, 1000, 7, None], k=6)
    tables = database(x=pd.array(values, "Float64") * (np.pi if seed % 2 else 1))
    assert_traced_as_replayed(tables, f"SELECT {call} FROM t", scores=["shapley", "banzhaf"])


@pytest.mark.parametrize("call", STATISTICS[:6])
@pytest.mark.parametrize("fractions", [False, True])
def test_closed_forms_agree_with_enumeration(call, fractions):
    tables, found = database(x=[3, 1.5, 4, 1.5, 5, 9, 2.6, 5, 35, None]), []
    for method in "closed form", "enumeration":
        with only(counting.METHODS, method):
            options = {"scores": ["shapley", "banzhaf"], "fractions": fractions}
            found.append(scores("tracing", tables, f"SELECT {call} FROM t", **options))
    gaps = found[0].sub(found[1], fill_value=0).abs().to_numpy()
    assert gaps.max() <= (F(0) if fractions else 1e-11)


@pytest.mark.parametrize("call", ["median(x)", "quantile_cont(x, 0.9)", "var_samp(x)"])
def test_statistics_of_many_rows_are_exact_and_add_up(call):
    values = pd.Series(np.random.default_rng(0).integers(60, size=3000) ** 2 + 10**6)
    found = scores("tracing", database(x=values), f"SELECT {call} FROM t")
    whole = {"m": values.median(), "q": values.quantile(0.9), "v": values.var()}[call[0]]
    assert found.shapley.sum() == pytest.approx(whole, rel=1e-10)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT median(s) FROM (SELECT sum(x) s FROM t GROUP BY g)",
        "SELECT stddev(s) FROM (SELECT sum(x) s FROM t GROUP BY g)",
        "SELECT g FROM t GROUP BY g HAVING median(x) > 2",
        "SELECT g FROM t GROUP BY g HAVING var_pop(x) < 2",
        "SELECT DISTINCT 1 FROM t WHERE x > (SELECT median(x) FROM t)",
        "SELECT median(s.x) FROM t JOIN t s USING (g)",
    ],
)
def test_statistics_inside_other_queries(sql):
    assert_traced_as_replayed(database(g=[0, 0, 0, 1, 1, 2], x=[1, 4, 3, 2, 2, 9]), sql)


TIER = "CASE WHEN sum(x) > 7 THEN 'gold' WHEN count(*) > 1 THEN 'silver' ELSE 'plain' END"


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT g, {TIER} FROM t GROUP BY g",
        f"SELECT tier, count(*) FROM (SELECT {TIER} AS tier FROM t GROUP BY g) GROUP BY tier",
        "SELECT g, upper(if(avg(x) > 2, max(s), 'none')) FROM t GROUP BY g",
        "SELECT g, max(s), min(s) FROM t GROUP BY g",
        "SELECT g, string_agg(s, ', ' ORDER BY x) FROM t GROUP BY g",
        "SELECT g, string_agg(DISTINCT s ORDER BY s) FROM t WHERE g < 2 GROUP BY g",
        "SELECT list(s) FILTER (x > 1) FROM t",
        "SELECT g FROM t GROUP BY g HAVING length(string_agg(s, '')) = 2",
        "SELECT g, product(x) + sum(x) FROM t GROUP BY g",
        "SELECT entropy(s) FROM t",
        "SELECT max(x, 2) FROM t",
        "SELECT sum(p) FROM (SELECT product(x) OVER (PARTITION BY g) p FROM t)",
    ],
)
def test_aggregates_that_are_no_numbers_or_have_no_formula(sql):
    columns = {"g": [0, 0, 0, 1, 1, 2], "x": [1, 4, 3, 2, 2, 9], "s": [*"abbcd", None]}
    assert_traced_as_replayed(database(**columns), sql)


def test_names_lists_and_dates_of_many_rows():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(3000) // 2, "D")
    tables = database(day=days, x=np.arange(3000) ** 2)
    latest = scores("tracing", tables, "SELECT max(day) FROM t").shapley.droplevel(0)
    assert latest[latest != 0].to_dict() == pytest.approx({2998: 0.5, 2999: 0.5})
    joined = scores("tracing", tables, "SELECT string_agg(x::VARCHAR, ',') FROM t").shapley
    assert joined.tolist() == pytest.approx([1 / 3000] * 3000)
    named = "SELECT CASE WHEN max(x) > 2997 * 2997 THEN 'high' ELSE 'low' END FROM t"
    assert scores("tracing", tables, named).shapley.max() == pytest.approx(0.5)


@pytest.mark.parametrize("call", ["median(x)", "quantile_disc(x, 0.7)", "quantile_disc(x, 0)"])
def test_clingo_can_state_a_quantile(call):
    tables = database(x=[1, 4, 3, 3, 8, 9, 0.5])
    for test in ">= 3", "< 3":
        sql = f"SELECT 1 FROM t HAVING {call} {test}"
        by_clingo = scores("tracing", tables, sql, scores="responsibility", engine="clingo")
        gaps = by_clingo.sub(scores("replay", tables, sql, scores="responsibility"), fill_value=0)
        assert not gaps.any(axis=None)


def test_possible_medians_over_repairs():
    tables = database(k=[1, 1, 2, 3], y=[1, 9, 4, 6])
    assert tables.consistent_answers("t: k -> y", "SELECT median(y) FROM t").possible == {
        (4,),
        (6,),
    }
