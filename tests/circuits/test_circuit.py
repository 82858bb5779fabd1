import random
import re
from collections import Counter
from fractions import Fraction as F
from math import comb

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import asp_explain as ax
from asp_explain.circuits import compilation
from tests.circuits import oracles
from tests.circuits.oracles import EXAMPLE, cube


def table_of(circuit):
    entities = cube(len(circuit.features))
    return dict(zip(entities, circuit.predict(np.array(entities)).tolist(), strict=True))


def test_the_worked_example():
    circuit = ax.Circuit.from_formula(EXAMPLE)
    assert circuit.count() == 4
    assert circuit.count_by_distance([1, 1, 1]) == [1, 2, 0, 1]
    assert circuit.probability([0.25, 2 / 3, 0.9], fractions=True) == F(77, 120)
    assert circuit.probability({"x2": 1}) == 0.75
    assert repr(circuit.condition({"x2": 0})).endswith("on 2 features>")


@pytest.mark.parametrize("seed", range(60))
def test_every_operation_matches_the_truth_table(seed, tmp_path):
    rng = random.Random(seed)
    n = rng.randint(1, 6)
    gates = (oracles.any_circuit if seed % 3 == 0 else oracles.random_circuit)(rng, n)
    table = oracles.truth_table(gates, n)
    circuit = ax.Circuit.from_gates(gates, n, compile=seed % 3 == 0)
    assert table_of(circuit) == table
    assert circuit.count() == sum(table.values())

    entity = rng.choice(cube(n))
    distances = Counter(np.not_equal(bits, entity).sum() for bits in table if table[bits])
    assert circuit.count_by_distance(entity) == [distances[k] for k in range(n + 1)]
    chances = [F(rng.randint(0, 7), 7) for _ in range(n)]
    assert circuit.probability(chances, fractions=True) == oracles.expectation(table, chances)

    fixed = rng.sample(range(n), rng.randint(0, n))
    rest = circuit.condition({f"x{i + 1}": entity[i] for i in fixed})
    kept = [value for bits, value in table.items() if all(bits[i] == entity[i] for i in fixed)]
    assert list(table_of(rest).values()) == kept
    for saved in (circuit, rest):
        saved.save(tmp_path / "f.nnf")
        again = ax.Circuit.load(tmp_path / "f.nnf")
        assert (again.features, table_of(again)) == (saved.features, table_of(saved))


def faults_of(gates, n):
    """The faulty gates among those that the output reaches."""
    reached, reads = {[*gates][-1]}, {f"x{i + 1}": {i} for i in range(n)}
    for name in reversed(gates):
        reached.update(gates[name][1:] if name in reached else ())
    for name, (kind, *inputs) in gates.items():
        reads[name] = set().union(*(reads[child] for child in inputs))
        if name in reached and kind == "and":
            if len(reads[name]) < sum(len(reads[child]) for child in inputs):
                yield name, "decomposable"
        elif name in reached:
            for bits in cube(n):
                if sum(oracles.values(gates, bits)[child] for child in inputs) > 1:
                    yield name, "deterministic"


def test_validation_refuses_exactly_the_faulty_circuits():
    verdicts = Counter()
    for seed in range(300):
        gates = oracles.any_circuit(random.Random(seed), 3)
        faults = set(faults_of(gates, 3))
        try:
            circuit = ax.Circuit.from_gates(gates, 3)
        except ax.InputError as error:
            named = re.match(r"gate `(\w+)` is not (\w+).*compile=True", str(error)).groups()
            assert named in faults
            verdicts[named[1]] += 1
        else:
            assert not faults
            assert table_of(circuit) == oracles.truth_table(gates, 3)
            verdicts["valid"] += 1
    assert len(verdicts) == 3


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ({"a": ("not", "b"), "b": ("and", "a", "x1")}, "gate `[ab]` is on a cycle"),
        ({"a": ("not", "a"), "b": ("not", "x1")}, "gate `a` is on a cycle"),
        ({"a": ("and", "x1", "x22")}, "gate `a` reads `x22`.*Did you mean `x2`"),
        ({"a": ("nand", "x1", "x2")}, "gate `a` is .*Give"),
        ({"a": ("not", "x1", "x2")}, "gate `a` is .*Give"),
        ({"x1": ("not", "x2")}, "both a gate and a feature"),
        ({}, "no gates"),
    ],
)
def test_bad_gates_are_named(gates, message):
    with pytest.raises(ax.InputError, match=message):
        ax.Circuit.from_gates(gates, 2)


@pytest.mark.parametrize(
    ("formula", "meaning"),
    [
        ("a | b & ~c", lambda a, b, c: a or (b and not c)),
        ("NOT a and b OR c", lambda a, b, c: (not a and b) or c),
        ("a -> b -> c", lambda a, b, c: not (a and b) or c),
        ("a ^ b && c", lambda a, b, c: a != (b and c)),
        ("a || b <-> !c", lambda a, b, c: (a or b) != c),
        ("¬(a ∧ b) ∨ c → false", lambda a, b, c: a and b and not c),
        ('(a | 1) & ("b" | c & 0)', lambda a, b, c: b),
    ],
)
def test_operators_and_their_precedence(formula, meaning):
    assert table_of(ax.Circuit.from_formula(formula)) == {x: bool(meaning(*x)) for x in cube(3)}


@pytest.mark.parametrize(
    ("formula", "features"),
    [
        ("x3 & x1", ("x1", "x2", "x3")),
        ("x2 & x0", ("x0", "x1", "x2")),
        ('order & "near bay" | notes & x1', ("order", "near bay", "notes", "x1")),
        ("true", ()),
    ],
)
def test_a_formula_names_its_features(formula, features):
    assert ax.Circuit.from_formula(formula).features == features


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a &", "1:4: expected a feature.*the formula ends"),
        ("a &\n (b | a", r"2:2: this `\(` is never closed"),
        ("a)", "1:2: this .* closes nothing"),
        ("a b", "1:3: expected `&`.*found `b`"),
        ("a + b", r"1:3: .*found `\+`"),
        ("a & bb", "1:5: no feature is called `bb`. Did you mean `b`"),
        ("", "1:1: expected a feature"),
    ],
)
def test_a_bad_formula_is_located(formula, message):
    with pytest.raises(ax.InputError, match=f"formula:{message}"):
        ax.Circuit.from_formula(formula, ["a", "b"])


def test_trees():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(cube(6), columns=list("abcdef"))
    tree = DecisionTreeClassifier(max_depth=4).fit(frame, rng.choice(["no", "yes"], 64))
    found = ax.Circuit.from_tree(tree).predict(frame[list("fedcba")])
    assert found.tolist() == (tree.predict(frame) == "yes").tolist()
    with pytest.raises(ax.UnsupportedError, match=r"splits `\w` at 1\.5"):
        ax.Circuit.from_tree(tree.fit(frame * 3, frame.a))

    retesting = ax.Circuit.from_tree(("a", ("b", 0, ("a", 1, 0)), ("a", 1, False)))
    assert table_of(retesting) == {(0, 0): 0, (0, 1): 1, (1, 0): 0, (1, 1): 0}
    with pytest.raises(ax.InputError, match="here is 2"):
        ax.Circuit.from_tree(("a", 0, 2))


@pytest.mark.parametrize("n", [52, 53, 54, 200])
def test_counts_are_exact_past_a_float(n):
    circuit = ax.Circuit.from_formula(" | ".join(f"x{i + 1}" for i in range(n)), n + 3)
    assert circuit.count() == 8 * (2**n - 1)
    expected = [comb(n + 3, k) - comb(3, k) for k in range(n + 4)]
    assert circuit.count_by_distance([0] * (n + 3)) == expected


def test_depth_does_not_overflow_the_stack(tmp_path):
    depth = 3000
    formula = "(" * depth + "x1" + "".join(f" {'&|'[i % 2]} x{i + 2})" for i in range(depth))
    models = 1
    for i in range(depth):
        models += i % 2 * 2 ** (i + 1)
    ax.Circuit.from_formula("~" * 20_000 + formula).save(tmp_path / "deep.nnf")
    assert ax.Circuit.load(tmp_path / "deep.nnf").count() == models


def test_the_order_of_the_names_does_not_decide_the_size():
    pairs = " | ".join(f"x{i} & x{i + 40}" for i in range(1, 41))
    assert ax.Circuit.from_formula(pairs).size < 100


def hard_formula():
    rng = random.Random(0)
    clauses = ("|".join(f"x{v}" for v in rng.sample(range(1, 201), 3)) for _ in range(600))
    return "&".join(f"({clause})" for clause in clauses)


def test_compiling_stops_at_its_limits(monkeypatch):
    with pytest.raises(ax.LimitError, match="time ran out while compiling"):
        ax.Circuit.from_formula(hard_formula(), time_limit=1)
    monkeypatch.setattr(compilation, "NODE_LIMIT", 5000)
    with pytest.raises(ax.LimitError, match=r"limit of 5,000 nodes\. Compile it with d4"):
        ax.Circuit.from_formula(hard_formula())
    with pytest.raises(ax.LimitError, match="200,000 features"):
        ax.Circuit.from_formula("x999999999")


def test_a_worker_compiles_what_is_not_quick(monkeypatch):
    monkeypatch.setattr(compilation, "_QUICK_NODES", 2)
    assert ax.Circuit.from_formula(EXAMPLE).count_by_distance([1, 1, 1]) == [1, 2, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.predict([[0, 1, -1]]), "`x3` is -1, but features are 0 or 1"),
        (lambda c: c.predict({"x1": 1, "x2": pd.NA, "x3": 0}), "`x2` is .*0 or 1"),
        (lambda c: c.predict([0, 1]), "2 columns"),
        (lambda c: c.condition({"x4": 1}), "no feature is called `x4`"),
        (lambda c: c.condition({"x1": "yes"}), "`x1` is 'yes'"),
        (lambda c: c.probability(1.5), "from 0 to 1"),
        (lambda c: c.probability([0.5]), "3 features but 1 chance"),
        (lambda c: c.count_by_distance(cube(3)), "one entity"),
        (lambda c: c.save("f.png"), "end the name in `.nnf`"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ax.InputError, match=message):
        call(ax.Circuit.from_formula(EXAMPLE))
