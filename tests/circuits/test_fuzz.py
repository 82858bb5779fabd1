"""Any input gives an `ax.Error`, or a circuit whose count is that of its truth table."""

import json
import random
import re
from collections import Counter

import pytest

import asp_explain as ax
from asp_explain.network import read_model
from tests.circuits.oracles import EXAMPLE, cube
from tests.circuits.samples import FILES, VTREE

ROUNDS = 250
ODD = [
    "",
    "\n",
    " ",
    "-",
    "0",
    "1",
    "2",
    "-1",
    "7",
    "9" * 30,
    "9" * 5000,
    "1e3",
    "²",
    "\0",
    '"',
    "(",
]
NETWORK = {"format": 1, "features": ["a", "b"], "W1": [[1, -1], [2, 0]], "b1": [0, 1]}
SEEDS = FILES | {
    "f.vtree": VTREE,
    "named.nnf": FILES["c2d.nnf"] + 'c asp-explain 1 features ["a", "b", "c"]\n',
    "f.json": json.dumps(NETWORK | {"W2": [1, 1], "b2": 0}),
    "f.txt": EXAMPLE + ' -> not "a" ^ (true <-> b)',
}


def mutated(text, rng):
    pieces = re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(pieces) + 1)
        new = rng.choice([[rng.choice(ODD)], rng.sample(pieces, 1), pieces[start : start + 9] * 2])
        pieces[start : start + rng.choice([0, 1, 1, 1, 6])] = new
    return "".join(pieces)


def opened(path):
    if path.suffix == ".txt":
        return ax.Circuit.from_formula(path)
    if path.suffix in (".json", ".npz"):
        return ax.BinaryNetwork.load(path).compile()
    return read_model(path.with_suffix(".sdd") if path.suffix == ".vtree" else path)


def outcomes(path, contents):
    for content in contents:
        path.write_bytes(content)
        try:
            circuit = opened(path)
        except ax.Error:
            yield "refused"
            continue
        if 0 < len(circuit.features) < 9:
            labels = circuit.predict(cube(len(circuit.features))).tolist()
            assert set(labels) <= {0, 1}, content
            assert circuit.count() == sum(labels), content
        yield "read"


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_text(tmp_path, name):
    rng = random.Random(name)
    (tmp_path / "f.vtree").write_text(VTREE)
    (tmp_path / "f.sdd").write_text(FILES["f.sdd"])
    contents = (mutated(SEEDS[name], rng).encode() for _ in range(ROUNDS))
    assert len(Counter(outcomes(tmp_path / name, contents))) == 2


def test_damaged_archives(tmp_path):
    rng, path = random.Random(0), tmp_path / "f.npz"
    ax.BinaryNetwork([[1, 2]], [0]).save(path)
    whole = path.read_bytes()
    places = rng.sample(range(len(whole)), 100)
    contents = (whole[:at] + rng.randbytes(1) + whole[at + 1 :] for at in places)
    assert len(Counter(outcomes(path, contents))) == 2
