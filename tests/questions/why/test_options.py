"""Choosing answers, probabilities, semivalues, roll-ups, types and verification."""

import copy
import datetime
from decimal import Decimal
from fractions import Fraction as F
from random import Random

import duckdb
import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.formulas.contingency.causes import Causes
from asp_explain.runtime.budget import Budget
from tests.questions.why import oracle

JOIN = "SELECT DISTINCT 1 FROM r JOIN s USING (b)"
SALES = pd.DataFrame({"shop": list("aabbb"), "item": list("xyxyy"), "amount": [1, 2, 4, 8, 16]})
TOTALS = "SELECT shop, count(*) AS n, sum(amount) AS total FROM sales GROUP BY shop"


@pytest.fixture
def sales():
    return ax.Database({"sales": SALES})


@pytest.mark.parametrize(
    "sql",
    [
        JOIN,
        "SELECT 1 FROM r WHERE b NOT IN (SELECT c FROM s)",
        "SELECT 1 FROM r HAVING sum(a) * sum(b) / count(*) % 2 < 1.5",
    ],
)
def test_probabilities_and_semivalues(sql):
    rows = {"r": [(1, 1), (2, 2), (3, 1)], "s": [(1, 2), (2, 3), (1, 4)], "t": []}
    players = [(name, row) for name in "rs" for row in range(3)]
    weights = [F(1, 2), 0, F(1, 7), 3, 0, -1][: 6 if " s" in sql.replace(" sum", "") else 3]
    players = players[: len(weights)]
    holds = [bool(world) for world in oracle.run_everywhere(rows, sql, players, "duckdb")]
    chances = [F(1, 4), F(1, 2), F(3, 4), F(1, 2), F(1, 2), F(1, 2)][: len(players)]
    result = oracle.database(rows).why(
        sql, probability={"r": "a / 4"}, weights=weights, fractions=True
    )
    lines = oracle.lines_of(result)
    for number, player in enumerate(players):
        line = lines.get(((1,), *player), {})
        assert (
            line.get("causal_effect", 0)
            == oracle.scores(holds, holds, number, chances)["causal_effect"]
        )
        assert line.get("semivalue", 0) == oracle.semivalue(
            holds, number, lambda m: weights[m.bit_count()]
        )
    assert "brute force" in str(result.verify())


def test_choosing_the_answer_and_the_column(sales):
    assert sales.why(TOTALS, answer={"Shop": "b"}, column="total").to_frame().shapley.tolist() == [
        16,
        8,
        4,
    ]
    assert sales.why(TOTALS, answer=("a",)).to_frame().shapley.tolist() == [1, 1]
    assert sales.why(f"{TOTALS} ORDER BY total DESC LIMIT 1").answers == [("b",)]
    assert sales.why("SELECT amount FROM sales", answer={"amount": "4.0"}).answers == [(4,)]
    assert sales.why("SELECT sum(amount) FROM sales GROUP BY shop").answers == [("a",), ("b",)]
    assert sales.why("SELECT n FROM (SELECT count(*) n FROM sales GROUP BY shop)").answers == [
        (2,),
        (3,),
    ]
    assert sales.why("SELECT shop FROM sales WHERE amount > 99").to_frame().empty


@pytest.mark.parametrize(
    ("value", "given"),
    [
        (pd.Timestamp("2020-01-01 10:00"), "2020-01-01T10:00"),
        (datetime.date(2020, 1, 1), pd.Timestamp("2020-01-01")),
        (np.float32(0.1), 0.1),
        (np.nan, pd.NA),
        (True, "true"),
    ],
)
def test_an_answer_may_be_spelt_in_other_ways(value, given):
    database = ax.Database({"t": pd.DataFrame({"x": [value]})})
    assert len(database.why("FROM t", answer=pd.Series({"x": given})).to_frame()) == 1
    with pytest.raises(ax.InputError, match="does return"):
        database.why_not("FROM t", [given])


def test_rows_in_a_witness_are_listed_even_at_zero(sales):
    frame = sales.why(
        "SELECT DISTINCT shop FROM sales", answer="a", exogenous={"sales": "item = 'x'"}
    ).to_frame()
    assert frame[["row", "responsibility", "shapley"]].values.tolist() == [[1, 0, 0]]


def test_a_roll_up_adds_shapley_values(sales):
    rolled = sales.why(TOTALS, column="total").by("sales.item")
    assert rolled.to_frame()[["answer", "value", "shapley"]].values.tolist() == [
        [("a",), "y", 2], [("a",), "x", 1], [("b",), "y", 24], [("b",), "x", 4],
    ]  # fmt: skip
    assert len(rolled.program.cautious()) == 2
    assert "each group is the sum of its rows" in str(rolled.verify())


def test_views_are_read_through(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as file:
        file.execute(
            "CREATE TABLE sales AS FROM SALES; CREATE VIEW big AS FROM sales WHERE amount > 4"
        )
    frame = ax.Database(tmp_path / "shop.duckdb").why("SELECT sum(amount) FROM big").to_frame()
    assert frame[["table", "row", "shapley"]].values.tolist() == [["sales", 4, 16], ["sales", 3, 8]]


def test_names_may_differ_in_case_and_spaces():
    database = ax.Database({"Order Lines": pd.DataFrame({"Unit Price": [2, 3]})})
    assert database.why("SELECT sum(unit_price) FROM order_lines").to_frame().shapley.sum() == 5


def test_rules_compare_decimals_dates_and_big_integers():
    days = [datetime.date(2024, 1, 9), datetime.date(2024, 10, 1)]
    frame = pd.DataFrame(
        {"n": [3_000_000_000, 1], "price": [Decimal("9.50"), Decimal("10.25")], "day": days}
    )
    database = ax.Database({"t": frame})
    for test, row in ("N > 2147483648", 0), ("P > 9.75", 1), ('D < "2024-09-30"', 0):
        assert database.why(rules=f"answer :- t(N,P,D), {test}.").to_frame().row.tolist() == [row]


def test_users_text_stays_text():
    name = 'x"). #show. %'
    result = ax.Database({name: pd.DataFrame({"a'; --": ["'; DROP"]})}).why('FROM "x""). #show. %"')
    assert [atom.arguments[0].string for atom in result.program.cautious()] == [name]


@pytest.mark.parametrize("function", ["avg", "max", "min"])
def test_large_aggregates_of_one_table_are_exact(function):
    numbers = np.random.default_rng(0).integers(-500, 5000, size=4000) / 10
    result = ax.Database({"t": pd.DataFrame({"x": numbers})}).why(f"SELECT {function}(x) FROM t")
    assert result.status == "exact"
    assert result.to_frame().shapley.sum() == pytest.approx(
        {"avg": np.mean, "max": max, "min": min}[function](numbers)
    )


def test_a_maximum_over_a_join_is_exact():
    random = np.random.default_rng(0)
    orders = pd.DataFrame(
        {"customer": random.integers(60, size=400), "price": random.permutation(400)}
    )
    database = ax.Database({"orders": orders, "customers": pd.DataFrame({"id": range(60)})})
    result = database.why("SELECT max(price) FROM orders JOIN customers ON customer = id")
    assert result.status == "exact"
    assert result.to_frame().shapley.sum() == pytest.approx(399)


def test_twenty_rows_are_exact_whatever_the_expression():
    random = Random(0)
    frame = pd.DataFrame({name: [random.random() for _ in range(20)] for name in "xy"})
    result = ax.Database({"t": frame}).why("SELECT sqrt(sum(x)) / avg(y) FROM t")
    assert result.status == "exact"
    assert result.to_frame().shapley.sum() == pytest.approx(frame.x.sum() ** 0.5 / frame.y.mean())


def test_a_large_anti_join_is_exact():
    database = ax.Database(
        {"r": pd.DataFrame({"a": range(30_000)}), "s": pd.DataFrame({"a": range(0, 30_000, 2)})}
    )
    result = database.why("SELECT count(*) FROM r WHERE a NOT IN (SELECT a FROM s)")
    assert result.status == "exact"
    assert result.to_frame().shapley.round(9).value_counts().to_dict() == {
        1: 15_000,
        0.5: 15_000,
        -0.5: 15_000,
    }


def swap(document):
    first, *_, last = document["answers"][0]["rows"]
    first["shapley"], last["shapley"] = last["shapley"], first["shapley"]


@pytest.mark.parametrize(
    "plant",
    [
        swap,
        lambda document: document["answers"][0]["rows"][0].update(banzhaf=0.9),
        lambda document: document["answers"][0]["rows"][-1].update(contingency=[]),
        lambda document: document["answers"][0]["rows"][-1].update(responsibility_low=1),
        lambda document: document["answers"][0].update(answer=[2]),
        lambda document: document["answers"][0]["rows"].pop(),
        lambda document: document["answers"][0]["removal"].pop(),
    ],
)
def test_verify_catches_planted_faults(plant):
    rows = {"r": [(1, 1), (2, 2), (3, 1)], "s": [(1, 2), (2, 3)], "t": []}
    result = oracle.database(rows).why(JOIN, scores=oracle.SCORES)
    assert result.verify().trusted == ["the number of derivations, which rests on the lineage."]
    plant(document := copy.deepcopy(result.to_dict()))
    with pytest.raises(ax.VerificationError):
        result._audit(document, result._call.subject, Audit())


def test_an_answer_that_only_the_counting_reached_is_shown(monkeypatch):
    late = Causes.responsibility
    monkeypatch.setattr("asp_explain.formulas.counting.problem._LISTED_LATE", 1)
    monkeypatch.setattr(
        Causes, "responsibility", lambda self, exact, _: late(self, exact, Budget(deadline=0))
    )
    database = ax.Database({"t": pd.DataFrame({"k": [1, 1, 2, 2]})})
    result = database.why("SELECT k FROM t GROUP BY k HAVING count(*) > 1")
    frame = result.to_frame()
    assert frame.shapley.tolist() == pytest.approx([0.5] * 4)
    assert frame.responsibility_high.tolist() == [1] * 4
    assert "unknown" in str(result)
