import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

import asp_explain as ax
from asp_explain.circuits.diagrams import Diagrams
from asp_explain.circuits.gates import AND, CHOICE
from asp_explain.runtime.budget import Budget


def follow(gates, node, bits):
    while gates.kinds[gate := node - gates.variables] == CHOICE:
        test, then, otherwise = gates.inputs[gates.starts[gate] : gates.starts[gate + 1]]
        assert max(then, otherwise) < node
        node = then if bits[test] else otherwise
    return gates.kinds[gate] == AND


def check_a_threshold(seed):
    rng = random.Random(seed)
    diagrams = Diagrams(5, 10_000, Budget())
    scale = rng.choice([1, 1, 10**400])
    groups = [rng.sample(range(5), rng.randint(0, 2)) for _ in range(rng.randint(0, 7))]
    weights = [rng.randint(-6, 6) * scale for _ in groups]
    bound = rng.randint(-6, 6) * scale
    inputs = [diagrams.all_of(map(diagrams.variable, group)) for group in groups]
    gates = diagrams.gates([diagrams.at_least(weights, inputs, bound), ~diagrams.any_of(inputs)])
    for bits in product([0, 1], repeat=5):
        held = [all(bits[i] for i in group) for group in groups]
        total = sum(w for w, holds in zip(weights, held, strict=True) if holds)
        found = [follow(gates, root, bits) for root in gates.roots]
        assert found == [total >= bound, not any(held)]


def test_thresholds_match_their_sums_from_several_threads():
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check_a_threshold, range(300)))


def test_a_deep_diagram_fits_the_stack():
    diagrams = Diagrams(100_000, 2**22, Budget())
    variables = [diagrams.variable(i) for i in range(100_000)]
    both = diagrams.all_of([diagrams.all_of(variables[::2]), diagrams.all_of(variables[1::2])])
    assert len(diagrams.gates([both]).kinds) == 100_002


def test_limits():
    diagrams = Diagrams(40, 1000, Budget())
    pairs = [diagrams.all_of(map(diagrams.variable, (i, i + 20))) for i in range(20)]
    with pytest.raises(ax.LimitError, match="1,000 nodes"):
        diagrams.any_of(pairs)
    with pytest.raises(ax.LimitError, match="time ran out"):
        Diagrams(2, 1000, Budget.start(time_limit=0)).variable(0)
