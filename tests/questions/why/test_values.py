"""Rankings, rounding, values that are no numbers, and sums of estimates."""

import datetime
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.formulas.counting import methods as counting
from asp_explain.questions.why.methods import METHODS
from asp_explain.runtime.methods import only

BOTH = pytest.mark.parametrize("method", ["tracing", "replay"])
LEADER = "SELECT name FROM t GROUP BY name ORDER BY sum(v) DESC LIMIT 1"


def table(**columns):
    return ax.Database({"t": pd.DataFrame(columns)})


def by_row(result, score="shapley"):
    return result.to_frame().set_index("row")[score].sort_index().to_dict()


@BOTH
def test_a_ranking_can_be_part_of_the_query(method):
    with only(METHODS, method):
        result = table(name=list("AAB"), v=[10, 20, 25]).why(LEADER, ranked=True, fractions=True)
    assert by_row(result) == {0: F(2, 3), 1: F(2, 3), 2: F(-1, 3)}
    assert by_row(result, "responsibility") == {0: 1, 1: 1, 2: 0}
    assert "ranking is left out" not in str(result)
    assert "brute force" in str(result.verify())


def test_a_ranking_that_is_left_out_is_mentioned():
    shown = str(table(name=list("AAB"), v=[10, 20, 25]).why(LEADER))
    assert "deleting 2 rows removes it from the unranked answers" in shown
    assert "The ranking is left out" in shown and "--ranked" in shown


@BOTH
@pytest.mark.parametrize(
    ("sql", "shapley"),
    [
        ("SELECT max(day) FROM t", {2: 1}),
        (
            "SELECT CASE WHEN sum(x) > 4 THEN 'gold' ELSE 'tin' END FROM t",
            {0: F(1, 6), 1: F(1, 6), 2: F(2, 3)},
        ),
        ("SELECT string_agg(x::TEXT, ',' ORDER BY x) FROM t", dict.fromkeys(range(3), F(1, 3))),
    ],
)
def test_what_is_no_number_is_explained_as_having_its_value(method, sql, shapley):
    days = [datetime.date(2024, month, 1) for month in (1, 2, 3)]
    with only(METHODS, method):
        result = table(day=days, x=[1, 2, 4]).why(sql, fractions=True)
    assert {row: value for row, value in by_row(result).items() if value} == shapley
    assert "that it has this value" in str(result)
    assert "brute force" in str(result.verify())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT round(avg(x), 1) FROM t",
        "SELECT avg(x)::DECIMAL(9, 1) AS m FROM t HAVING m > 0 OR m IS NULL ORDER BY m",
        "WITH final AS (SELECT round(avg(x)::NUMERIC, 1) AS m FROM t) SELECT * FROM final",
    ],
)
def test_past_twenty_players_the_rounding_is_left_out(sql):
    database = table(x=np.arange(1, 24) ** 2 + 0.37)
    result = database.why(sql.replace(" HAVING m > 0 OR m IS NULL", ""))
    assert result.status == "exact"
    assert by_row(result) == pytest.approx(by_row(database.why("SELECT avg(x) FROM t")))
    assert "The rounding is left out" in str(result)
    document = result.to_dict()
    assert document["unrounded"]
    result.verify()
    del document["unrounded"]
    with pytest.raises(ax.VerificationError, match="the value of"):
        result._audit(document, result._call.subject, Audit())


def test_a_small_group_of_a_large_table_keeps_its_rounding():
    result = table(x=np.arange(30) ** 2).why("SELECT round(avg(x)) FROM t WHERE x < 5")
    assert not result.to_dict()["unrounded"]
    assert sum(by_row(result).values()) == pytest.approx(2)


def test_a_roll_up_takes_several_columns():
    why = table(a=list("xxyy"), b=[1, 1, 1, 2], v=[1, 2, 4, 8]).why("SELECT sum(v) FROM t")
    rolled = why.by("t.a", "t.b")
    assert rolled.to_frame()[["value", "shapley"]].values.tolist() == [
        [("y", 2), 8],
        [("y", 1), 4],
        [("x", 1), 3],
    ]
    assert rolled.to_dict() == why.by(["t.a", "t.b"]).to_dict()
    assert "--players" not in str(rolled)
    rolled.verify()


def test_a_roll_up_takes_a_column_with_a_dot_in_its_name():
    why = table(**{"sepal.kind": list("aba"), "x": [1, 2, 3]}).why("SELECT sum(x) FROM t")
    frame = why.by("t.sepal.kind").to_frame()
    assert dict(zip(frame["value"], frame["shapley"], strict=True)) == {"a": 4, "b": 2}


@pytest.mark.parametrize(
    "sql", ["SELECT avg(v) FROM t", "SELECT sum(t.v) FROM t JOIN t u USING (a)"]
)
def test_a_roll_up_that_would_mislead_points_to_players(sql):
    assert "--players t.a" in str(table(a=list("xxy"), v=[1, 2, 4]).why(sql).by("t.a"))


@BOTH
def test_a_roll_up_takes_its_intervals_from_each_samples_sums(method):
    database = table(k=["all"] * 13 + ["one"], x=[*range(100, 113), 0])
    with only(METHODS, method), only(counting.METHODS, "sampling"):
        why = database.why("SELECT avg(x) FROM t", samples=60)
    rows, group = why.to_frame().query("row < 13"), why.by("t.k").to_frame().iloc[0]
    truth = database.why("SELECT avg(x) FROM t").by("t.k").to_frame().shapley[0]
    assert group.shapley == pytest.approx(rows.shapley.sum())
    assert group.shapley_low < truth < group.shapley_high
    assert group.shapley_high - group.shapley_low < (rows.shapley_high - rows.shapley_low).sum() / 5


def test_useless_estimates_say_so_first():
    database = table(x=np.arange(1000, 1040))
    with only(counting.METHODS, "sampling"):
        rough = database.why("SELECT avg(x) FROM t", samples=50)
        sharp = database.why("SELECT sum(x) FROM t", samples=500)
    assert str(rough).startswith(
        "These estimates are too rough to order even the leading rows: draw about"
    )
    assert sharp.status == "sampled" and "too rough" not in str(sharp)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name FROM t ORDER BY v DESC LIMIT 3",
        "SELECT name FROM t GROUP BY name ORDER BY max(v) DESC LIMIT 3",
        "SELECT name FROM (SELECT name, max(v) v FROM t GROUP BY name) ORDER BY v DESC LIMIT 3",
    ],
)
def test_positions_break_the_ties_of_a_limit_that_only_picks_the_answers(sql):
    names = np.random.default_rng(0).permutation(300).tolist()
    result = table(name=names, v=[0] + [1] * 298 + [2]).why(sql)
    assert result.answers == [(names[row],) for row in (299, 1, 2)]
    assert "their positions decide" in str(result)
