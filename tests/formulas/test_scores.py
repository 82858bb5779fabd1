import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import asp_explain as ax
from asp_explain.formulas import decomposition
from asp_explain.formulas.contingency import methods as contingency
from asp_explain.formulas.contingency.causes import Causes
from asp_explain.formulas.counting import circuit_scores as scoring
from asp_explain.formulas.counting import methods as counting
from asp_explain.formulas.counting.estimates import sample_groups
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.formulas.dnf import to_formula
from asp_explain.formulas.formula import LOGARITHM, SUM, FormulaBuilder
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.questions.why import cancellation
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import only
from tests.questions.why import oracle
from tests.seeds import seeds

WITNESSES = st.lists(st.lists(st.integers(0, 7), min_size=1, max_size=4), min_size=1, max_size=9)
PLAYERS = [("", row) for row in range(8)]


def worlds_of(witnesses):
    masks = [sum(1 << row for row in set(witness)) for witness in witnesses]
    return [[()] if any(mask & world == mask for mask in masks) else [] for world in range(256)]


def tangle(rows=40, witnesses=45, seed=0):
    return np.random.default_rng(seed).integers(rows, size=(witnesses, 3))


@pytest.fixture
def too_wide():
    """The methods that are left for a core past the limits."""
    with only(counting.METHODS, "sampling"), only(contingency.METHODS, "clingo"):
        yield


@settings(max_examples=60)
@given(WITNESSES, st.booleans(), st.sampled_from(["auto", "auto", "clingo"]))
def test_scores_match_brute_force(witnesses, fractions, engine):
    result = ax.Lineage(witnesses).why(oracle.SCORES, fractions=fractions, engine=engine)
    oracle.assert_matches(result, worlds_of(witnesses), PLAYERS)


@settings(max_examples=20)
@given(WITNESSES)
def test_all_minimal_contingency_sets(witnesses):
    row, holds = witnesses[0][0], list(map(bool, worlds_of(witnesses)))
    sets = oracle.contingency_sets(holds, row)
    minimal = {
        one for one in sets if not any(other != one and other & one == other for other in sets)
    }
    found = ax.Lineage(witnesses).why("shapley").contingencies("", row)
    assert sorted(sum(1 << row for _, row in one) for one in found) == sorted(minimal)


@pytest.mark.parametrize("seed", range(4))
def test_elimination_agrees_with_clingo_and_needs_no_goatd(seed, monkeypatch):
    lineage = ax.Lineage(tangle(seed=seed))
    expected = lineage.why(engine="clingo").to_frame().set_index("row")
    monkeypatch.setattr(decomposition, "goatd", None)
    result = lineage.why()
    pd.testing.assert_frame_equal(result.to_frame().set_index("row"), expected, check_like=True)
    assert "replayed" in str(result.verify())


def test_panels_agree_with_one_rule(monkeypatch):
    witnesses = [[f"hub{k % 3}", f"a{k}", f"b{k // 2}"] for k in range(300)] + [list(range(400))]
    expected = ax.Lineage(witnesses).why("shapley").to_frame().set_index("row").shapley
    monkeypatch.setattr(scoring, "_PANELS_FROM", 10)
    found = ax.Lineage(witnesses).why("shapley").to_frame().set_index("row").shapley
    assert (found - expected).abs().max() < 1e-11


def test_past_the_width_limit(request):
    lineage = ax.Lineage(tangle())
    truth = lineage.why(oracle.SCORES).to_frame().set_index("row")
    request.getfixturevalue("too_wide")
    result = lineage.why(oracle.SCORES, samples=5000)
    frame = result.to_frame().set_index("row").loc[truth.index]
    assert (frame.responsibility == truth.responsibility).all()
    for name in "shapley", "banzhaf":
        assert set(frame[f"{name}_status"]) == {"sampled"}
        assert truth[name].between(frame[f"{name}_low"], frame[f"{name}_high"]).mean() > 0.85
    assert result.to_dict()["samples"] == {"shapley": 5000, "banzhaf": 5000}
    assert result.to_frame().equals(lineage.why(oracle.SCORES, samples=5000).to_frame())
    assert not result.to_frame().equals(lineage.why(oracle.SCORES, samples=5000, seed=1).to_frame())
    result.verify()


def test_a_relative_error(request):
    lineage = ax.Lineage([[1, 2], [2, 3], [3, 4], [4, 5]])
    truth = lineage.why("shapley").to_frame().set_index("row").shapley
    request.getfixturevalue("too_wide")
    result = lineage.why("shapley", epsilon=0.1, delta=0.01)
    assert result.samples_needed == result.to_dict()["samples"]["shapley"] == 31_790
    assert ((result.to_frame().set_index("row").shapley / truth - 1).abs() < 0.1).all()
    with pytest.raises(ax.LimitError, match="samples"):
        ax.Lineage(tangle()).why("shapley", epsilon=0.001)


@pytest.mark.parametrize("name", ["shapley", "banzhaf"])
def test_sampled_aggregates_cover_the_truth(name, request):
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 30, size=(16, 2)), columns=["x", "y"])
    database, sql = ax.Database({"t": frame}), "SELECT sum(x) / sum(y) FROM t"
    truth = database.why(sql, scores=name).to_frame().set_index("row")[name]
    request.getfixturevalue("too_wide")
    found = (
        database.why(sql, scores=name, samples=3000).to_frame().set_index("row").loc[truth.index]
    )
    assert truth.between(found[f"{name}_low"], found[f"{name}_high"]).mean() > 0.85
    assert (found[f"{name}_high"] - found[f"{name}_low"]).max() < truth.abs().max()


def test_no_time_gives_unknown_scores():
    result = ax.Lineage(tangle()).why(time_limit=0)
    frame = result.to_frame()
    assert (result.status, result.stopped) == ("unknown", True)
    assert frame.shapley.isna().all()
    assert (frame.responsibility_high == 1).all()
    assert "unknown" in str(result)


def test_answers_that_the_time_did_not_reach_are_not_called_zero(monkeypatch):
    def late(formula, roots, question, budget):
        return counting.count(formula, roots, question, budget.share(0))

    monkeypatch.setattr(cancellation, "count", late)
    result = ax.Database({"t": pd.DataFrame({"x": range(300)})}).why("FROM t")
    frame = result.to_frame()
    assert (result.status, result.stopped) == ("unknown", True)
    assert (frame.responsibility == 1).all()
    assert set(frame.shapley_status) == {"unknown"}
    assert "before 100 answers" in str(result)
    result.verify()


def test_results_do_not_depend_on_where_they_are_computed():
    rows = pd.DataFrame(np.random.default_rng(0).integers(1, 4, size=(90, 3)), columns=list("gxy"))
    database, sql = ax.Database({"t": rows}), "SELECT g, sum(x) / sum(y) FROM t GROUP BY g"
    options = {"scores": ["shapley", "responsibility"], "samples": 50}
    alone = database.why(sql, **options).to_frame()
    assert alone.equals(database.why(sql, jobs=2, **options).to_frame())
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert alone.equals(database.why(sql, executor=pool, **options).to_frame())


def test_real_lineages(reference_data):
    checked = 0
    for path in sorted((reference_data / "lineages").glob("*.json")):
        lineage = json.loads(path.read_text())
        if lineage.get("width", 99) > 14 or "expected" not in lineage:
            continue
        expected, result = lineage["expected"], ax.Lineage(lineage["witnesses"]).why(oracle.SCORES)
        frame = result.to_frame().sort_values("row")
        if sizes := expected.get("contingency_size"):
            expected["responsibility"] = [0 if size is None else 1 / (1 + size) for size in sizes]
        for name in set(oracle.SCORES) & set(expected):
            np.testing.assert_allclose(frame[name], expected[name], rtol=0, atol=1e-11)
        checked += result.status == "exact"
    assert checked > 55


@pytest.mark.parametrize("method", ["elimination", "decision diagram", "enumeration"])
@pytest.mark.parametrize("seed", seeds(3))
def test_each_counting_method_matches_brute_force(method, seed):
    witnesses = tangle(8, 7, seed).tolist()
    with only(counting.METHODS, method):
        result = ax.Lineage(witnesses).why(oracle.SCORES, fractions=True)
    oracle.assert_matches(result, worlds_of(witnesses), PLAYERS)


def test_a_tally_names_the_methods_behind_it():
    formula, roots = to_formula(Witnesses.of(tangle()))
    tally = counting.count(formula, roots, ScoreRequest(("shapley",)), Budget())
    causes = Causes(formula, roots, clingo_only=True).responsibility(False, Budget())
    assert (tally.methods, causes.methods) == (("elimination",), ("clingo",))


@pytest.mark.parametrize("seed", seeds(4))
def test_the_probability_of_an_answer(seed):
    witnesses, chances = tangle(8, 6, seed).tolist(), np.arange(1, 9) / 10
    formula, [root] = to_formula(Witnesses.of(witnesses))
    present = np.arange(256)[:, None] >> np.arange(8) & 1
    likelihood = np.where(present, chances, 1 - chances).prod(axis=1)
    expected = likelihood @ list(map(bool, worlds_of(witnesses)))
    [found] = counting.probability(formula.cone(root), chances, False, Budget()).value
    assert found == pytest.approx(expected, abs=1e-12)


def test_a_groups_interval_comes_from_the_sums_of_each_sample():
    """A group of all rows has the same sum in every order, however unsure its rows are."""
    builder = FormulaBuilder()
    total = builder.add(SUM, builder.rows(np.arange(40))[None], np.arange(40))
    [root] = builder.add(LOGARITHM, total[None])
    cone = builder.build().cone(root)
    whole = sample_groups(cone, np.zeros(40, dtype=int), 1000, Budget())
    assert whole.value == pytest.approx([np.log(780)])
    assert whole.high - whole.low < 0.1


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT n, count(*) FROM (SELECT count(x) n FROM t GROUP BY g) GROUP BY n",
        "SELECT g FROM t GROUP BY g HAVING count(*) = 3 OR sum(x) > 4",
        "SELECT sum(g) FROM t WHERE NOT EXISTS (FROM t u WHERE u.g = t.g AND u.x > t.x)",
    ],
)
@pytest.mark.parametrize("fractions", [False, True])
def test_terms_of_one_shape_share_their_scores(sql, fractions):
    groups = np.repeat(np.arange(24), [2, 3, 3] * 8)
    rows = pd.DataFrame({"g": groups, "x": np.tile([1, 4, 2, 2, 3, 1, 1, 2], 8)})
    frames = []
    for method in "repeated terms", "decision diagram":
        with only(counting.METHODS, method):
            result = ax.Database({"t": rows}).why(
                sql, scores=oracle.SCORES[1:], fractions=fractions
            )
        frames.append(result.to_frame().set_index(["answer", "row"])[oracle.SCORES[1:]])
    assert frames[0].sub(frames[1], fill_value=0).abs().max(axis=None) <= (
        0 if fractions else 1e-12
    )


@pytest.mark.parametrize("having", ["sum(x) > (SELECT sum(x) FROM t) / 9", "true"])
def test_answers_that_are_sampled_together_get_the_estimates_that_they_would_alone(having):
    rows = pd.DataFrame({"g": np.arange(1200) % 5, "x": np.arange(1200) % 97 + 0.5})
    above = "FROM t WHERE x > (SELECT avg(x) FROM t)"
    database, sql = ax.Database({"t": rows}), f"SELECT g, sum(x) {above} GROUP BY g HAVING {having}"
    with only(counting.METHODS, "sampling"):
        together = database.why(sql, samples=30).to_frame()
        alone = database.why(sql, answer=(1,), samples=30).to_frame()
    ours = together[together.answer == (1,)].set_index("row").filter(regex="shapley($|_low)")
    theirs = alone.set_index("row")[ours.columns]
    pd.testing.assert_frame_equal(ours, theirs, check_like=True, rtol=1e-6)
    assert ours.shapley.sum() == pytest.approx(
        rows.x[(rows.g == 1) & (rows.x > rows.x.mean())].sum()
    )
