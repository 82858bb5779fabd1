import json
import pickle

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.cli.app import app
from asp_explain.questions.document import digest
from asp_explain.questions.why.methods import METHODS
from asp_explain.runtime.methods import only
from asp_explain.verification import verify_file
from tests.questions.compare import oracle
from tests.seeds import seeds

QUERIES = [*oracle.MEASURES, *oracle.OTHERS]
PLAYERS = ["a", "b", "c", None]
SHOP = {
    "orders": pd.DataFrame({"buyer": [1, 2], "amount": [100, 60]}),
    "customers": pd.DataFrame({"buyer": [1, 2, 3], "kind": ["x", "y", "y"]}),
}
JOINED = "SELECT sum(amount) FROM orders JOIN customers USING (buyer)"


@pytest.mark.parametrize("seed", seeds(6))
def test_every_method_follows_the_definitions(seed):
    tables, sql = oracle.random_tables(seed), QUERIES[(3 * seed + 1) % len(QUERIES)]
    engine, everyone = oracle.Engine(tables), frozenset(PLAYERS)
    values = {one: engine.value(sql, oracle.among(one)) for one in oracle.subsets(PLAYERS)}
    for skipped in 0, 1 + seed % (len(METHODS) - 1):
        with only(METHODS, *(method.name for method in METHODS[skipped:])):
            result = ax.Database(tables).why(sql, players="t.g")
        frame = result.to_frame().set_index("segment")
        found = dict.fromkeys(PLAYERS, 0) | {g: value for (g,), value in frame.shapley.items()}
        assert found == pytest.approx(oracle.shapley(values, PLAYERS), abs=1e-9)
        assert list(frame.without) == pytest.approx(
            [values[everyone - {g}] for (g,) in frame.index]
        )


def test_a_join_does_not_halve_the_shares():
    result = ax.Database(SHOP).why(JOINED, players="customers.kind")
    frame = result.to_frame()
    assert list(frame)[:5] == ["answer", "segment", "rows", "without", "shapley"]
    assert frame.values[:, :5].tolist() == [[(), ("x",), 1, 60, 100], [(), ("y",), 1, 100, 60]]
    assert "is 160, from 2 segments by kind; x accounts for 62% of it." in str(result)
    copy = pickle.loads(pickle.dumps(result))
    assert (str(copy), str(copy.verify())) == (str(result), str(result.verify()))


@pytest.mark.parametrize("aggregate", ["avg(v)", "max(v)"])
def test_rows_are_counted_in_each_answer(aggregate):
    frame = pd.DataFrame({"shop": list("nnnss"), "hour": [1, 2, 7, 8, 30], "v": [1, 2, 6, 4, 9]})
    sql = f"SELECT shop, {aggregate} FROM t WHERE hour < 24 GROUP BY shop"
    result = ax.Database({"t": frame}).why(sql, players=["t: hour // 6", "shop"])
    lines = {line.segment: (line.answer, line.rows) for line in result.to_frame().itertuples()}
    assert lines == {(0, "n"): (("n",), 2), (1, "n"): (("n",), 1), (1, "s"): (("s",), 1)}
    assert list(result.to_frame().without) == [1.5 if "avg" in aggregate else 2, 6, 0]
    result.verify()


@pytest.mark.parametrize(
    "query",
    [{"sql": "SELECT DISTINCT 1 FROM t WHERE v > 0"}, {"rules": "answer :- t(G, V), V > 0."}],
)
def test_segments_are_causes_too(query):
    db = ax.Database({"t": pd.DataFrame({"g": list("aaabc"), "v": [1, 1, 0, 1, 0]})})
    result = db.why(
        **query, players="t.g", scores=["responsibility", "banzhaf"], weights=[0, 0.5, 0]
    )
    columns = ["segment", "rows", "without", "responsibility", "banzhaf", "semivalue"]
    assert result.to_frame()[columns].values.tolist() == [
        [("a",), 2, 1, 0.5, 0.5, 0.5],
        [("b",), 1, 1, 0.5, 0.5, 0.5],
    ]
    assert result.contingency("t", "a") == {("t", ("b",))}
    assert "Deleting 2 segments removes it (proved)." in str(result)
    assert len(result.program.cautious()) == 2
    result.verify()


def test_an_answer_that_is_only_possible():
    sql = "SELECT buyer FROM orders WHERE buyer NOT IN (SELECT buyer FROM customers)"
    result = ax.Database(SHOP).why(sql, players="customers.kind", possible=True)
    columns = ["answer", "segment", "without", "shapley"]
    assert result.to_frame()[columns].values.tolist() == [
        [(1,), ("x",), 1, -1],
        [(2,), ("y",), 1, -1],
    ]
    assert str(result).startswith("1 is only possible")
    result.verify()


def test_a_mean_over_thousands_of_segments_is_exact():
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"g": draw.integers(0, 2000, 20_000), "v": draw.normal(5, 3, 20_000)})
    result = ax.Database({"t": frame}).why("SELECT avg(v) FROM t", players="t.g")
    assert (result.status, result.methods[0]) == ("exact", "segment sums")
    assert result.to_frame().shapley.sum() == pytest.approx(frame.v.mean(), abs=1e-9)


def test_exogenous_rows_stay_when_their_segment_goes():
    db = ax.Database({"t": pd.DataFrame({"g": list("aab"), "v": [1, 2, 4], "old": [1, 0, 0]})})
    result = db.why("SELECT sum(v) FROM t", players="t.g", exogenous={"t": "old = 1"})
    assert result.to_frame()[["rows", "without", "shapley"]].values.tolist() == [
        [1, 3, 4],
        [1, 5, 2],
    ]
    result.verify()
    with pytest.raises(ax.UnsupportedError, match="`cells` is about single rows"):
        db.why("SELECT sum(v) FROM t", players="t.g", cells=True)


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"without": 61}, "without"), ({"shapley": 99}, "add up"), ({"segment": ["z"]}, "no segment")],
)
def test_a_saved_result_is_checked(tmp_path, edit, message):
    for name, frame in SHOP.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    document = ax.Database(tmp_path).why(JOINED, players="customers.kind").to_dict()
    document["answers"][0]["rows"][0] |= edit
    (tmp_path / "r.json").write_text(json.dumps(document | {"digest": digest(document)}))
    with pytest.raises(ax.VerificationError, match=message):
        verify_file(tmp_path / "r.json")


@pytest.mark.parametrize("further", [[], ["--witnesses"]])
def test_the_command_shows_and_saves_segments(tmp_path, further):
    for name, table in SHOP.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)

    def printed(format):
        asked = ["why", str(tmp_path), "--sql", JOINED, "--players", "customers.kind", *further]
        return CliRunner().invoke(app, [*asked, "--format", format], catch_exceptions=False).stdout

    header, first, _ = printed("csv").splitlines()
    assert header.startswith("answer,segment,rows,without,shapley,")
    assert first.startswith('[],"[""x""]",1,60.0,100.0,')
    shown = printed("table")
    assert "without" in shown
    assert ("1 minimal witness" in shown) == bool(further)
    (saved := tmp_path / "result.json").write_text(printed("json"))
    verify_file(saved)
