from random import Random

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import OutOfTime
from asp_explain.formulas import acyclic as untangling
from asp_explain.formulas import walker as walking
from asp_explain.formulas.dnf import Extent
from asp_explain.formulas.formula import FormulaBuilder, Groups
from asp_explain.runtime.budget import Budget


def reachability(edges, size):
    """The formula, and for each place the node that says that it is reached from place 0."""
    builder, (sources, targets) = FormulaBuilder(), np.array(edges).T
    rows, reached = builder.rows(np.arange(len(edges))), builder.reserve(size)
    steps = builder.all_of(rows, np.where(sources == 0, 1, reached[sources]))
    builder.define(reached, Groups(targets, size), steps)
    missed = builder.negation(reached)
    return builder.build(), np.stack([reached, missed])


def reached_by(edges):
    reached = set()
    while new := {b for a, b in edges if a == 0 or a in reached} - reached:
        reached |= new
    return reached


@pytest.mark.parametrize("seed", range(40))
def test_walking_an_untangled_graph_follows_reachability(seed, monkeypatch):
    monkeypatch.setattr(walking, "_STRETCH", 0)
    monkeypatch.setattr(untangling, "_MOST_PATHS", 1 + seed % 4)
    random, size = Random(seed), 9
    edges = [sorted(random.sample(range(size), 2), reverse=k < seed % 3) for k in range(18)]
    formula, roots = untangling.untangle(*reachability(edges, size))
    toggles, place = random.choices(range(len(edges)), k=150), random.randrange(size)
    present, expected = set(), []
    for edge in toggles:
        present ^= {edge}
        expected.append(place not in reached_by([edges[one] for one in present]))
    trace = walking.Walker(formula).walk(formula.leaves[toggles], roots[1, place])
    assert trace.tolist() == expected


def test_a_tree_has_lists_of_witnesses_and_a_cycle_has_none():
    formula, roots = untangling.untangle(*reachability([(2, 1), (0, 2), (1, 3), (3, 4), (4, 3)], 5))
    assert Extent.of(formula).listable(roots[0, 1:]).tolist() == [True, True, False, False]


def test_a_long_walk_stops_when_the_time_is_up():
    class Ending(Budget):
        def check(self, doing):
            if walker.work > 100_000:
                raise OutOfTime(doing)

    formula, roots = reachability([(k, (k + 1) % 1000) for k in range(1000)], 1000)
    walker = walking.Walker(formula)
    walker.jump(formula.leaves)
    with pytest.raises(OutOfTime):
        walker.walk(np.tile(np.repeat(formula.leaves, 2), 50), roots[0, -1], Ending())
    assert walker.work < 11_000_000


def test_each_link_of_a_chain_of_command_gets_an_equal_share():
    bosses = pd.DataFrame({"boss": np.arange(1, 200) // 2, "clerk": np.arange(1, 200)})
    rules = "answer(Y) :- e(0,Y). answer(Y) :- answer(X), e(X,Y)."
    scores = ax.Database({"e": bosses}).why(rules=rules).to_frame()
    assert len(scores) == sum(clerk.bit_length() for clerk in range(1, 200))
    assert (scores.responsibility == 1).all()
    assert np.allclose(scores.shapley, [1 / clerk.bit_length() for (clerk,) in scores.answer])


def test_a_cycle_waits_for_the_recursion_that_it_negates():
    """0 and 1 are apart unless each reaches the other, which takes the whole ring."""
    ring = pd.DataFrame({"a": [0, 3, 2, 1], "b": [3, 2, 1, 0]})
    rules = """
        reaches(X,Y) :- e(X,Y).  reaches(X,Z) :- reaches(X,Y), e(Y,Z).
        answer(X,Y) :- u(X), u(Y), not reaches(X,Y).  answer(X,Y) :- answer(Y,X).
    """
    database = ax.Database({"e": ring, "u": pd.DataFrame({"a": [0, 1]})})
    result = database.why(rules=rules, answer=(0, 1), possible=True, exogenous="u")
    assert np.allclose(result.to_frame().shapley, [-1 / 4] * 4)
