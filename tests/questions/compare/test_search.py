"""The search without `by`, on planted changes and on none."""

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from tests.seeds import seeds

SIDES = {"before": {"t": "month = 5"}, "after": {"t": "month = 6"}}
MEAN, TOTAL = "SELECT avg(v) FROM t", "SELECT sum(v) FROM t"


def orders(seed, size=6000):
    """Skewed amounts, whose level depends on the region in both months."""
    draw = np.random.default_rng(seed)
    month, region = draw.integers(5, 7, size), draw.choice(5, size, p=[0.4, 0.2, 0.2, 0.1, 0.1])
    return pd.DataFrame(
        {
            "id": np.arange(size),
            "month": month,
            "day": month * 100 + draw.integers(1, 31, size),
            "batch": np.where(draw.random(size) < 0.3, 0, month * 10 + draw.integers(0, 9, size)),
            "customer": draw.integers(0, 400, size),
            "channel": draw.choice(["web", "shop", "phone"], size),
            "region": np.array(list("NESWC"))[region],
            "weight": draw.random(size),
            "v": draw.lognormal(3, 0.5, size) * (1 + region / 4),
        }
    )


def best(frame, sql, **sides):
    result = ax.Database({"t": frame}).compare(sql, **(sides or SIDES))
    first = result.to_frame().iloc[0]
    return None if result.to_dict()["search"]["even"] else (first["by"], first["segment"])


@pytest.mark.parametrize("seed", seeds(2))
def test_a_change_in_one_segment_or_in_one_cell_is_found(seed):
    frame, sql = orders(seed), [MEAN, TOTAL][seed % 2]
    planted = (frame.month == 6) & (frame.region == "S")
    assert best(frame.assign(v=frame.v + 20 * planted), sql) == ("t.region", ("S",))
    planted &= frame.channel == "web"
    by, segment = best(frame.assign(v=frame.v + 60 * planted), sql)
    assert dict(zip(by.split(", "), segment, strict=True)) == {"t.region": "S", "t.channel": "web"}


@pytest.mark.parametrize("seed", seeds(2))
def test_no_segment_is_blamed_for_an_even_change_or_for_chance(seed):
    """A long run may meet the one table in about a thousand that the manual allows for."""
    frame, sql = orders(seed), [MEAN, TOTAL][seed % 2]
    later = frame.month == 6
    for amounts in frame.v, frame.v + 5 * later, frame.v * (1 + 0.3 * later):
        assert best(frame.assign(v=amounts), sql) is None


def test_rows_that_went_missing_are_found():
    frame = orders(0)
    lost = (frame.month == 6) & (frame.channel == "phone") & (frame.id % 3 > 0)
    assert best(frame[~lost], "SELECT count(*) FROM t") == ("t.channel", ("phone",))


def test_a_few_rows_that_changed_overnight_are_found():
    old = orders(0)
    new = old.assign(v=old.v + 5 * ((old.region == "W") & (old.id < 200)))
    assert best(new, TOTAL, before=ax.Database({"t": old})) == ("t.region", ("W",))


def test_any_other_aggregate_is_searched_by_replay():
    frame = orders(0, 600)
    frame["v"] += 200 * ((frame.month == 6) & (frame.channel == "web"))
    assert best(frame, "SELECT max(v) FROM t") == ("t.channel", ("web",))


def test_what_is_skipped_is_said():
    result = ax.Database({"t": orders(0)}).compare(MEAN, **SIDES)
    assert set(result.to_dict()["search"]["skipped"]) == {"id", "month", "day", "weight", "v"}
    assert "spread evenly" in str(result) and "month and day (restating" in str(result)
    with pytest.raises(ax.InputError, match="no column of `t` splits it"):
        ax.Database({"t": orders(0)[["month", "v"]]}).compare(MEAN, **SIDES)


@pytest.mark.parametrize("seed", [1301, 2005])
def test_a_few_large_amounts_in_a_small_segment_are_put_down_to_chance(seed):
    assert best(orders(seed), TOTAL) is None


@pytest.mark.parametrize(
    ("sql", "start"),
    [
        (MEAN, "no value (counted as 0)"),
        ("SELECT sum(month) / count(v) FROM t", "no value (counted as 0)"),
        ("SELECT g, max(coalesce(v, 1)) FROM t GROUP BY g", "no value (counted as 0)"),
        ("SELECT count(v) FROM t", "0"),
    ],
)
def test_a_side_without_a_value_is_not_said_to_be_zero(sql, start):
    frame = pd.DataFrame({"month": [5, 6, 6], "g": list("aab"), "v": [None, 2, 4]})
    answer = "b" if "GROUP" in sql else None
    result = ax.Database({"t": frame}).compare(sql, by="t.g", answer=answer, **SIDES)
    assert f"rose from {start} to " in str(result)
    assert result.before == 0
