"""Values that do not fit their type on some subsets, where DuckDB returns nothing."""

import pandas as pd
import pytest

import asp_explain as ax


def why(values, sql):
    return ax.Database({"t": pd.DataFrame({"x": values})}).why(sql, scores="shapley", samples=20)


@pytest.mark.parametrize(
    ("value", "shapley"),
    [
        ("sum(x)::UINTEGER", [3.5, -1.5]),  # 5, nothing, and 2 for both.
        ("TRY_CAST(sum(x) AS UINTEGER)", [3.5, -1.5]),
        ("(avg(x) * 30)::TINYINT", [60, -30]),  # Nothing, -90 and 30.
        ("min(x::TINYINT) * 30::TINYINT", [0, -90]),  # Nothing, -90 and -90.
    ],
)
def test_a_subset_on_which_a_value_does_not_fit_returns_nothing(value, shapley):
    sql = f"SELECT {value} FROM t"
    frame = why([5, -3], sql).to_frame().set_index("row").shapley
    assert list(frame.reindex([0, 1], fill_value=0)) == pytest.approx(shapley)


def test_many_rows_whose_sum_may_not_fit_are_refused():
    with pytest.raises(ax.UnsupportedError, match="does not fit the type UINTEGER"):
        why([5, -3] * 300, "SELECT sum(x)::UINTEGER FROM t")


@pytest.mark.parametrize(
    ("value", "noted"),
    [("avg(x)::TINYINT", False), ("sum(x)::SMALLINT", False), ("(avg(x) * 2)::TINYINT", True)],
)
def test_many_rows_get_a_note_only_if_the_bounds_leave_the_type(value, noted):
    result = why([100, 3] * 7, f"SELECT {value} FROM t")
    assert result.methods[0] == "tracing"
    assert ("may not fit" in " ".join(str(result).split())) == noted


def test_a_subset_on_which_a_scalar_subquery_has_two_rows_returns_nothing():
    top = "SELECT x FROM t WHERE x = (SELECT max(x) FROM t)"
    frame = why([3, 1, 1], f"SELECT sum(x) FROM t WHERE x = ({top})").to_frame()
    assert list(frame.sort_values("row").shapley) == pytest.approx([8 / 3, 1 / 6, 1 / 6])


@pytest.mark.parametrize(
    ("rows", "subquery", "noted"),
    [
        (4, "SELECT x FROM t WHERE x = (SELECT max(x) FROM t)", False),
        (13, "SELECT x FROM t WHERE x = (SELECT max(x) FROM t)", True),
        (13, "SELECT x FROM t ORDER BY x DESC LIMIT 1 OFFSET 1", False),
        (13, "SELECT u.x FROM t u WHERE u.x = t.x", False),
    ],
)
def test_a_scalar_subquery_gets_a_note_only_if_two_rows_are_not_ruled_out(rows, subquery, noted):
    result = why(range(rows), f"SELECT count(*) FROM t WHERE x = ({subquery})")
    assert result.methods[0] == "tracing"
    assert ("may have several rows" in " ".join(str(result).split())) == noted


@pytest.mark.parametrize(
    ("value", "noted"),
    [
        ("sum(x) / sum(x // 100)", True),
        ("round(sum(x) / count(*) FILTER (x > 5))", True),
        ("sum(x) / nullif(sum(x // 100), 0)", False),
        ("sum(x) / sum(x + 1)", False),
        ("100 * count(*) FILTER (x > 5) / count(*)", False),
    ],
)
def test_many_rows_get_a_note_if_a_quotient_that_is_cast_may_be_by_zero(value, noted):
    result = why([100, 3] * 7, f"SELECT x > 0, ({value})::INT FROM t GROUP BY 1")
    assert result.methods[0] == "tracing"
    assert ("may not fit" in " ".join(str(result).split())) == noted
