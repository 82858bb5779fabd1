"""Games as black boxes: truth tables, sampling, and the numbers that floats stand for."""

from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest

from asp_explain.circuits.semivalues import Semivalue
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.counting.games import PlayedGame, sampled_scores, table_scores
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.formulas.rationals import as_fractions
from asp_explain.formulas.sampling import Samples
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.runtime.budget import Budget
from tests.seeds import seeds


def by_orders(play, players):
    orders, values = list(permutations(range(players))), [Fraction(0)] * players
    for order in orders:
        present = np.zeros(players, dtype=bool)
        for player in order:
            before, present[player] = play(present), True
            values[player] += Fraction(int(play(present) - before), len(orders))
    return values


@pytest.mark.parametrize("seed", seeds(6))
def test_interchangeable_players_share_an_axis(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(1, 3, size=3)
    values, axes = random.integers(-9, 9, size=counts + 1), np.repeat(range(3), counts)

    def play(present):
        return int(values[tuple(np.bincount(axes[present], minlength=3))])

    expected = by_orders(play, len(axes))
    assert list(TruthTable.of(play, len(axes), Budget(), True).shapley(Budget())) == expected
    assert list(TruthTable(values.astype(object)).shapley(Budget())[axes]) == expected
    assert TruthTable(values).shapley(Budget())[axes] == pytest.approx(expected, abs=1e-12)


def test_banzhaf_values_are_effects_at_even_chances():
    table = TruthTable(np.random.default_rng(0).integers(9, size=(2,) * 4).astype(object))
    effects = table.effects(np.full(4, Fraction(1, 2)), Budget())
    assert list(table.semivalues(Semivalue.banzhaf(6), Budget())) == list(effects)
    assert effects[2] == Fraction(np.diff(table.values, axis=2).sum(), 8)
    assert table.expectation(np.array([1, 0, 0, 1])) == table.values[1, 0, 0, 1]


def test_a_game_without_players():
    table = TruthTable.of(lambda _: 1, 0, Budget())
    assert len(table.shapley(Budget())) == 0
    assert table.removal() is None


@pytest.mark.parametrize("seed", seeds(6))
def test_contingency_sets_are_smallest(seed):
    values = np.random.default_rng(seed).random((2,) * 4) < 0.7
    found = Contingencies.of_table(TruthTable(values), np.arange(4))
    for row in range(4):
        sizes = [
            world.count(0)
            for world in product((0, 1), repeat=4)
            if world[row] and values[world] and not values[(*world[:row], 0, *world[row + 1 :])]
        ]
        assert found.least[row] == found.most[row] == min(sizes, default=np.inf)
    assert found.resilience[0] == min(4 - sum(world) for world in np.argwhere(~values))


def test_estimates_cover_the_exact_scores():
    def play(present):
        return float(present @ [3, 1, 4, 1, 5]) ** 0.5

    rows, request = np.arange(5), ScoreRequest(("shapley", "banzhaf"))
    exact = table_scores(TruthTable.of(play, 5, Budget()), rows, request, Budget())
    found, cut_short = sampled_scores(PlayedGame(play), rows, request, 300, False, Budget())
    assert not cut_short
    for name, scores in found.items():
        assert ((scores.low < exact[name].value) & (exact[name].value < scores.high)).all()
        assert (scores.high - scores.low).max() < 0.25


def test_summaries_add_up_without_cancelling():
    draws = 1e9 + np.random.default_rng(0).random((50, 2))
    whole = Samples.none(2) + Samples.of(draws[:7]) + Samples.of(draws[7:])
    assert whole.scatter == pytest.approx(50 * draws.var(axis=0), rel=1e-5)


def test_floats_are_read_as_the_numbers_that_were_meant():
    meant = [Fraction(1, 10), Fraction(1, 3), Fraction(1, 300007), Fraction(10**15)]
    assert list(as_fractions(np.array(meant, dtype=float))) == meant
    assert as_fractions(np.array([0.1 + 0.2]))[0] > Fraction(3, 10)
    assert as_fractions(np.array([1 - 1 / 3]), tolerance=1e-15)[0] == Fraction(2, 3)
