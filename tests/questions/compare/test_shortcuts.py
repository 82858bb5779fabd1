"""Inputs on which a shortcut of `compare` would be wrong, though the two ends are right."""

from decimal import Decimal

import pandas as pd
import pytest

import asp_explain as ax
from tests.questions.compare.test_examples import shares

SIDES = {"before": {"t": "m = 0"}, "after": {"t": "m = 1"}, "by": "t.g"}


def database(**tables):
    return ax.Database({name: pd.DataFrame(columns) for name, columns in tables.items()})


def decimals(*texts):
    return list(map(Decimal, texts))


def test_keys_that_change_their_segment_meet_in_a_mixture():
    keys, swapped = [1, 2, 3, 4], [2, 1, 3, 4]
    db = database(t={"m": [0] * 4 + [1] * 4, "g": [*range(4)] * 2, "k": keys + swapped})
    result = db.compare("SELECT sum(k) FROM (SELECT DISTINCT k FROM t)", **SIDES)
    expected = {(0,): 0.5, (1,): -0.5, (2,): 0, (3,): 0}
    assert shares(result) == pytest.approx(expected)


def test_keys_that_stay_in_their_segment_are_still_summed():
    db = database(t={"m": [0, 0, 1, 1, 1], "g": list("abaab"), "k": [1, 2, 1, 3, 2]})
    result = db.compare("SELECT sum(k) FROM (SELECT DISTINCT k FROM t)", **SIDES)
    assert (result.methods[0], shares(result)) == ("segment sums", {("a",): 3, ("b",): 0})


def test_a_denominator_that_cancels_is_zero():
    y = decimals("0.1", "0.2", "-0.3", *"1" * 7)
    sql, rows = "SELECT sum(x) / sum(y) FROM t", {"g": list("aaabcdefgh"), "x": 1, "y": y}
    # First it gains nothing, and after k others it adds 3/k.
    expected = sum(3 / k for k in range(1, 8)) / 8
    assert shares(database(t=rows).why(sql, players="t.g"))["a",] == pytest.approx(expected)
    rows = {"m": [0, 0, 0, 0, 1, 1], "g": list("aaabab"), "x": 1, "y": y[:6]}
    result = database(t=rows).compare(sql, **SIDES)
    assert (result.to_frame().before[0], result.rate) == (0, None)


@pytest.mark.parametrize("having", ["", "HAVING count(*) > 0"])
@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        (
            decimals("5000000000.10", "7000000000.20", "5000000000.11", "7000000000.22"),
            [0.01, 0.02],
        ),
        ([2**60, 5, 2**60 + 1, 8], [1, 3]),
    ],
)
def test_a_small_change_in_a_large_total_keeps_its_digits(amounts, expected, having):
    db = database(t={"m": [0, 0, 1, 1], "g": list("abab"), "x": amounts})
    found = shares(db.compare(f"SELECT sum(x) FROM t {having}", **SIDES))
    assert [found["a",], found["b",]] == pytest.approx(expected, abs=1e-12)


def test_what_floats_blur_and_replay_cannot_list_is_bounded():
    amounts = [2**60] * 13 + [2**60 + 1] * 13
    db = database(t={"m": [0] * 13 + [1] * 13, "g": [*range(13)] * 2, "x": amounts})
    result = db.compare("SELECT sum(x) FROM t", **SIDES)
    frame = result.to_frame()
    assert result.status == "bounded"
    assert ((frame.shapley_low <= 1) & (frame.shapley_high >= 1)).all()


def test_a_condition_that_no_row_of_another_table_meets():
    db = database(t={"m": [0, 1], "g": "a", "v": [1, 2]}, u={"m": [7]})
    before, after = ({"t": f"m = {side}", "u": f"m = {side}"} for side in (0, 1))
    with pytest.warns(ax.errors.Notice, match="no row of `u`"):
        result = db.compare("SELECT sum(v) FROM t, u", before=before, after=after, by="t.g")
    assert (result.before, result.after) == (0, 0)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM p LEFT JOIN t USING (j) WHERE coalesce(x, 0) < 2",
        "SELECT sum(s) FROM (SELECT j, sum(x) s, max(x) top FROM t GROUP BY j) "
        "JOIN p USING (j) WHERE top > 1 AND j = 1 AND s > (SELECT count(*) FROM t)",
        "SELECT sum(x) FROM t WHERE x > 1 OR j IN (SELECT j FROM p)",
    ],
)
def test_rows_that_count_though_a_filter_hides_their_partner(sql):
    rows = {"m": [0, 0, 0, 1, 1, 1], "j": [1, 1, 2] * 2, "x": [1, 5, 1, 0, 6, 1]}
    if "LEFT" in sql:
        rows["x"][2] = 4
    db = database(t=rows, p={"j": [1, 2], "h": ["a", "b"]})
    with pytest.raises(ax.UnsupportedError, match="does not show the partners in `p`"):
        db.compare(sql, **SIDES | {"by": "p.h"})


@pytest.mark.parametrize(
    ("joined", "share_of_a"),
    [
        ("t JOIN p USING (j) WHERE x > (SELECT sum(y) FROM u) OR j = 1", 3),
        ("t JOIN p USING (j) WHERE x > (SELECT avg(x) FROM t)", 0),
        ("(FROM t QUALIFY rank() OVER (ORDER BY x) > 1) JOIN p USING (j)", 0),
    ],
)
def test_a_comparison_with_a_total_leaves_each_row_its_partner(joined, share_of_a):
    t = {"m": [0, 0, 1, 1], "j": [1, 2, 1, 2], "x": [1, 5, 4, 9]}
    db = database(t=t, p={"j": [1, 2], "h": ["a", "b"]}, u={"y": [1, 2]})
    frame = db.compare(f"SELECT sum(x) FROM {joined}", **SIDES | {"by": "p.h"}).to_frame()
    assert list(frame.segment) == [("b",), ("a",)]
    assert list(frame.shapley) == pytest.approx([4, share_of_a])


def test_rows_that_only_another_tables_change_lets_in_have_partners_too():
    p, sql = (
        {"j": [1, 2], "h": ["a", "b"]},
        "SELECT sum(x) FROM t JOIN p USING (j) JOIN u USING (j)",
    )
    old = database(t={"j": [1, 2], "x": [1, 2]}, p=p, u={"j": [1]})
    new = database(t={"j": [1, 2], "x": [3, 4]}, p=p, u={"j": [1, 2]})
    with pytest.raises(ax.UnsupportedError, match="does not show the partners in `p`"):
        new.compare(sql, before=old, by="p.h")


def test_outputs_that_depend_on_rows_of_neither_side():
    db = database(t={"m": [0, 1, 7, 7], "g": "a", "k": ["p", "p", "q", None], "x": [1, 3, 5, 7]})
    subtotals = "SELECT k, sum(x) FROM t GROUP BY ROLLUP (k)"
    assert db.compare(subtotals, answer="p", **SIDES).change == 2
    pivot = "PIVOT (SELECT k, x FROM t) ON k USING sum(x)"
    assert db.compare(pivot, column="p", **SIDES).change == 2
    with pytest.raises(ax.InputError, match="no column `q`"):
        db.compare(pivot, column="q", **SIDES)
