import json
from fractions import Fraction as F
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.circuits import compilation, truth_table
from asp_explain.network import read_model
from tests.circuits.oracles import cube


def label(weights, biases, bits):
    signs = [2 * bit - 1 for bit in bits]
    for matrix, bias in zip(weights, biases, strict=True):
        sums = [
            sum(F(w) * x for w, x in zip(unit, signs, strict=True)) + F(b)
            for unit, b in zip(matrix.T.tolist(), bias.tolist(), strict=True)
        ]
        signs = [1 if total >= 0 else -1 for total in sums]
    return int(signs == [1])


def random_arrays(seed):
    rng = np.random.default_rng(seed)
    draw = [
        lambda shape: rng.choice([-1, 0, 1], shape),
        lambda shape: rng.normal(size=shape),
        lambda shape: rng.choice([-0.3, -0.1, 0.1, 0.2], shape),  # Sums that round to either side.
        lambda shape: rng.choice([-1e300, -1.0, 1e-300, 1e300], shape),
    ][seed % 4]
    widths = [*rng.integers(1, 6, rng.integers(1, 4)), 1]
    return [draw(shape) for shape in pairwise(widths)], [draw(width) for width in widths[1:]]


@pytest.mark.parametrize("seed", range(40))
def test_labels_and_circuits_follow_the_exact_signs(seed, monkeypatch):
    weights, biases = random_arrays(seed)
    entities = cube(len(weights[0]))
    expected = [label(weights, biases, bits) for bits in entities]
    network = ax.BinaryNetwork(weights, biases)
    assert network.predict(entities).tolist() == expected
    assert network.compile().predict(entities).tolist() == expected
    monkeypatch.setattr(compilation.Compilation, "in_this_process", lambda *_: None)
    assert ax.BinaryNetwork(weights, biases).compile().predict(entities).tolist() == expected


def test_all_three_ways_to_compile_give_the_same_diagram(monkeypatch):
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(14, 5)), rng.normal(size=5)], [rng.normal(size=5), 0.1]
    entities = np.array(cube(14))
    hidden = np.where((2 * entities - 1) @ arrays[0][0] + arrays[1][0] >= 0, 1, -1)
    circuits = [ax.BinaryNetwork(*arrays).compile()]
    monkeypatch.setattr(compilation, "_QUICK_NODES", 20)
    circuits.append(ax.BinaryNetwork(*arrays).compile())
    monkeypatch.setattr(truth_table, "TABLE_VARIABLES", 0)
    circuits.append(ax.BinaryNetwork(*arrays).compile())
    for circuit in circuits:
        assert circuit.size == circuits[0].size
        assert np.array_equal(circuit.predict(entities), hidden @ arrays[0][1] + 0.1 >= 0)


def test_a_perceptron_and_its_ties():
    assert ax.BinaryNetwork([np.ones(101)], [0]).compile().count() == 2**100
    assert ax.BinaryNetwork([[1, 1]], [0]).predict(cube(2)).tolist() == [0, 1, 1, 1]


def test_compiling_stops_at_its_limits(monkeypatch):
    rng = np.random.default_rng(0)
    arrays = [rng.choice([-1, 1], (60, 20)), np.ones(20)], [np.zeros(20), 0]
    with pytest.raises(ax.LimitError, match="time ran out"):
        ax.BinaryNetwork(*arrays).compile(time_limit=0.7)
    monkeypatch.setattr(compilation, "NODE_LIMIT", 5000)
    with pytest.raises(ax.LimitError, match=r"5,000 nodes\..*sample"):
        ax.BinaryNetwork(*arrays).compile()


@pytest.mark.parametrize("name", ["net.json", "net.npz"])
def test_files(tmp_path, name):
    weights, biases = random_arrays(5)
    features = [f"größe {i}" for i in range(len(weights[0]))]
    ax.BinaryNetwork(weights, biases, features).save(tmp_path / name)
    network, entities = read_model(tmp_path / name), cube(len(features))
    assert network.features == network.compile().features == tuple(features)
    assert network.predict(entities).tolist() == [label(weights, biases, x) for x in entities]


def test_a_boosters_json_is_no_network(tmp_path):
    (tmp_path / "model.json").write_text('{"learner": {"weights": [], "names": ["W1"]}}')
    assert read_model(tmp_path / "model.json") is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"W1": [[1, 1], [1]], "b1": 0}, "W1 must hold numbers"),
        ({"W1": [1, None], "b1": 0}, "W1 must be .* finite"),
        ({"W1": [1, 1]}, "weights for 1 layer and biases for 0"),
        ({"W1": [1], "b1": 0, "W3": [1], "b2": 0}, "`W2` is missing"),
        ({"weights": [[[1, 1]], [1]], "biases": [[0, 0], 0]}, r"W2 has the shape \(1, 1\)"),
        ({"W1": [[1, 1]], "b1": [0, 0]}, "last layer has 2 units"),
        ({"W1": [1, 1], "b1": 0, "features": ["a"]}, "2 inputs but 1 name"),
        ({"W1": [1, 1], "b1": 0, "features": ["a", "a"]}, "several features are called `a`"),
        ({"W1": [1], "b1": 0, "format": 2}, "Upgrade"),
        ([1], "no network"),
    ],
)
def test_bad_networks(tmp_path, fields, message):
    (tmp_path / "net.json").write_text(json.dumps(fields))
    with pytest.raises(ax.Error, match=rf"net\.json: .*{message}"):
        ax.BinaryNetwork.load(tmp_path / "net.json")


def test_an_archive_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "net.npz", W1=np.array([1, 1], dtype=object), b1=0)
    with pytest.raises(ax.InputError, match="plain arrays"):
        ax.BinaryNetwork.load(tmp_path / "net.npz")


def test_a_format_that_was_saved_as_a_float_is_read(tmp_path):
    (tmp_path / "n.json").write_text('{"format": 1.0, "W1": [1.0], "b1": 0.0}')
    assert ax.BinaryNetwork.load(tmp_path / "n.json").predict([[0], [1]]).tolist() == [0, 1]


def test_labelled_weights_are_matched_by_name():
    weights = pd.Series({"a": 3, "b": -1})
    assert ax.BinaryNetwork([weights], [0], ["b", "a"]).predict([[0, 1], [1, 0]]).tolist() == [1, 0]
    assert ax.BinaryNetwork([weights], [0], ["p", "q"]).predict([[0, 1], [1, 0]]).tolist() == [0, 1]
    with pytest.raises(ax.InputError, match="index of W1"):
        ax.BinaryNetwork([weights], [0], ["b", "c"])
    first = pd.DataFrame({"g": [3, -1], "h": [0, 0]}, index=["a", "b"])
    last, biases = pd.Series({"h": 1, "g": 2}), pd.Series({"h": 9, "g": 0})
    network = ax.BinaryNetwork([first, last], [biases, 0], ["b", "a"])
    assert network.compile().predict([[0, 1], [1, 0]]).tolist() == [1, 0]
