"""Small scores beside a huge exogenous value."""

from decimal import Decimal

import pandas as pd
import pytest

import asp_explain as ax

BASE = 9 * 10**11


def scores(function, rows, base, players):
    amounts = [Decimal(base) + Decimal(cents) / 100 for cents in range(rows + 1)]
    db = ax.Database({"t": pd.DataFrame({"id": range(rows + 1), "x": amounts})})
    why = db.why(f"SELECT {function}(x) FROM t", exogenous={"t": "id = 0"}, players=players)
    return why.to_frame().sort_values("segment" if players else "row")


@pytest.mark.parametrize("players", [None, "t.id"])
@pytest.mark.parametrize("function", ["max", "avg"])
def test_a_shift_of_all_values_changes_no_score(function, players):
    few, shifted = (scores(function, 6, base, players) for base in (0, BASE))
    assert shifted.shapley.tolist() == pytest.approx(few.shapley.tolist(), abs=1e-12)
    assert set(shifted.shapley_status) == {"exact"}

    many, shifted = (scores(function, 30, base, players) for base in (0, BASE))
    assert set(shifted.shapley_status) == {"bounded"}
    assert many.shapley.between(shifted.shapley_low, shifted.shapley_high).all()


@pytest.mark.parametrize(
    ("function", "others", "score"),
    [("sum", 0.01, 0.01), ("max", 0.01, 0), ("max", BASE + 30, 1)],
)
def test_what_floats_do_not_blur_stays_exact(function, others, score):
    db = ax.Database({"t": pd.DataFrame({"x": [BASE] + [others] * 30})})
    frame = db.why(f"SELECT {function}(x) FROM t", exogenous={"t": f"x = {BASE}"}).to_frame()
    assert frame.shapley.tolist() == pytest.approx([score] * 30, abs=1e-12)
    assert set(frame.shapley_status) == {"exact"}
