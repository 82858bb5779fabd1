"""Each method of `compare` against a plain DuckDB, on random tables."""

import pytest

import asp_explain as ax
from asp_explain.questions.compare.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.compare import oracle
from tests.seeds import seeds

QUERIES = [*oracle.MEASURES, *oracle.OTHERS]
PLAYERS = ["a", "b", "c", None]
# Period 2 is on neither side; with the second pair of conditions it is on both.
PERIODS = [("period = 0", "period = 1"), ("period <> 1", "period > 0")]


@pytest.mark.parametrize("seed", seeds(7))
def test_every_method_follows_the_definitions(seed):
    tables, sql = oracle.random_tables(seed), QUERIES[3 * seed % len(QUERIES)]
    engine, (before, after) = oracle.Engine(tables), PERIODS[seed // 2 % 2]
    values = {
        moved: engine.value(sql, f"CASE WHEN {oracle.among(moved)} THEN {after} ELSE {before} END")
        for moved in oracle.subsets(PLAYERS)
    }
    start, end, share = values[frozenset()], values[frozenset(PLAYERS)], [0.5, 0.9, 1][seed % 3]
    for skipped in 0, 1 + seed % 2:
        with only(METHODS, *(method.name for method in METHODS[skipped:])):
            try:
                result = ax.Database(tables).compare(
                    sql, before={"t": before}, after={"t": after}, by="t.g", share=share
                )
            except ax.InputError:
                assert not engine.rows(sql, before) and not engine.rows(sql, after)
                return
        frame = result.to_frame()
        found = dict.fromkeys(PLAYERS, 0) | {
            g: v for (g,), v in zip(frame.segment, frame.shapley, strict=True)
        }
        assert (result.status, result.change) == ("exact", pytest.approx(end - start))
        assert found == pytest.approx(oracle.shapley(values, PLAYERS), abs=1e-9)
    for line in frame.itertuples():
        own = [
            engine.value(sql, f"{oracle.among(line.segment)} AND {one}") for one in (before, after)
        ]
        assert [line.before, line.after] == pytest.approx(own)
    if end != start:
        undone = {moved: (end - value) / (end - start) for moved, value in values.items()}
        enough = [set(PLAYERS) - moved for moved in undone if undone[moved] >= share - 1e-9]
        assert {g for (g,) in result.reversal} in enough
        assert len(result.reversal) == min(map(len, enough))


@pytest.mark.parametrize("seed", seeds(4))
def test_the_shortcuts_agree_with_replay_and_with_clingo(seed):
    db, sql = ax.Database(oracle.random_tables(1000 + seed)), QUERIES[(5 * seed + 2) % len(QUERIES)]
    by = ["t.g", "t: k + 10 * (period > 0)::INT", ["t: k > 1", "t: y > 0"]][seed % 3]
    asked = {"before": {"t": "period < 1"}, "after": {"t": "period >= 1"}, "by": by}
    result = db.compare(sql, **asked)
    result.verify()
    assert len(result.reversal) == len(db.compare(sql, **asked, engine="clingo").reversal)
    if sql in oracle.MEASURES and "FILTER" not in sql:
        assert "segment sums" in result.methods
