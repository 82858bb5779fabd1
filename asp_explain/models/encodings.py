"""Each kind of model as the facts of its template, `interventions/model_KIND.lp.j2`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from asp_explain.arrays import Floats, Ints, Nodes
from asp_explain.asp.terms import Value
from asp_explain.circuits import gates
from asp_explain.circuits.layers import Layers
from asp_explain.models.space import Space
from asp_explain.models.splits import Splits
from asp_explain.models.trees import Trees

WEIGHT_SUM = 2**29  # Rounded weights add up to about this, well within clingo's integers.


class ScoredLeaves(NamedTuple):
    """A model's scores are a sum of terms, in each of which an entity reaches one leaf."""

    nodes: Nodes
    terms: Ints
    scores: Floats  # By (leaf, class).


@dataclass(frozen=True, eq=False)
class Encoding:
    kind: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    leaves: ScoredLeaves | None = None  # None if the template derives the label itself.
    respelt: Callable[[Value], Value] | None = None  # How it writes a label, if not as it is.


def encode_trees(
    trees: Trees, space: Space, axes: Sequence[Floats], names: Sequence[Value]
) -> Encoding:
    """The parts of the trees that the axes can reach. Nodes with the same test share it."""
    splits = Splits.of(trees, space, axes)
    features, first, second = trees.feature.tolist(), splits.first.tolist(), splits.second.tolist()
    starts, turns = splits.starts.tolist(), splits.turns.tolist()

    def next_real_test(node: int) -> int:
        while features[node] >= 0 and starts[node] == starts[node + 1]:
            node = first[node]
        return node

    roots = list(map(next_real_test, trees.roots.tolist()))
    tests: dict[tuple[int, ...], int] = {}
    inner, leaves, pending = [], [], roots.copy()
    for node in pending:
        if features[node] < 0:
            leaves.append(node)
            continue
        test = (features[node], *turns[starts[node] : starts[node + 1]])
        children = next_real_test(second[node]), next_real_test(first[node])
        inner.append((node, tests.setdefault(test, len(tests)), *children))
        pending += children
    spans = [
        (number, names[feature], *span)
        for (feature, *cuts), number in tests.items()
        for span in list(pairwise([*cuts, len(axes[feature])]))[::2]
    ]
    terms = np.searchsorted(trees.roots, leaves, "right") - 1
    scored = ScoredLeaves(np.array(leaves), terms, trees.value[leaves])
    return Encoding("trees", {"roots": roots, "splits": inner, "spans": spans}, scored)


def encode_terms(tables: Sequence[Floats], names: Sequence[Value]) -> Encoding:
    """Each feature is a term, whose leaves are its positions."""
    sizes = np.array([len(table) for table in tables])
    terms = np.repeat(np.arange(len(tables)), sizes)
    listed = list(zip(names, range(len(names)), np.cumsum(sizes) - sizes, strict=True))
    scored = ScoredLeaves(np.arange(len(terms)), terms, np.concatenate(tables))
    return Encoding("additive", {"terms": listed}, scored)


def encode_circuit(
    circuit: gates.Gates, axes: Sequence[Floats], names: Sequence[Value]
) -> Encoding:
    facts = {"clauses": list(_clauses(circuit)), "root": int(circuit.roots[0])}
    return Encoding("circuit", facts | {"ones": _ones(axes, names)})


def encode_network(layers: Layers, axes: Sequence[Floats], names: Sequence[Value]) -> Encoding:
    """With x = 2a − 1 for a in {0, 1}, w·x + b ≥ 0 says that w·a ≥ (Σw − b)/2."""
    units: list[tuple[int, int, int]] = []
    weights, inputs = [], range(layers.inputs)
    for matrix, biases in layers.whole:
        layer = range(inputs.stop, inputs.stop + len(biases))
        for unit, column, bias in zip(layer, matrix.T.tolist(), biases, strict=True):
            divisor = math.ceil(sum(map(abs, column)) / WEIGHT_SUM) or 1
            bound = -((bias - sum(column)) // (2 * divisor))
            bound = min(max(bound, -2 * WEIGHT_SUM), 2 * WEIGHT_SUM)
            lost_by_rounding = len(column) + 1 if divisor > 1 else 0
            units.append((unit, bound - lost_by_rounding, bound))
            weights += [(n, unit, w // divisor) for n, w in zip(inputs, column, strict=True) if w]
        inputs = layer
    facts = {"units": units, "weights": weights, "root": inputs[0], "ones": _ones(axes, names)}
    return Encoding("network", facts)


def _ones(axes: Sequence[Floats], names: Sequence[Value]) -> list[tuple[Value, int, int]]:
    """(feature, position, input), wherever a feature is 1."""
    return [
        (name, position, node)
        for node, (name, codes) in enumerate(zip(names, axes, strict=True))
        for position in np.flatnonzero(codes == 1).tolist()
    ]


def _clauses(circuit: gates.Gates) -> Iterator[tuple[int, list[int], list[int]]]:
    """(gate, inputs that are true, inputs that are false), for each way a gate can be true."""
    for index, (start, stop) in enumerate(pairwise(circuit.starts.tolist())):
        gate, inputs = circuit.variables + index, circuit.inputs[start:stop].tolist()
        match circuit.kinds[index]:
            case gates.AND:
                yield gate, inputs, []
            case gates.NOT:
                yield gate, [], inputs
            case gates.CHOICE:
                yield gate, inputs[:2], []
                yield gate, inputs[2:], inputs[:1]
            case _:
                yield from ((gate, [node], []) for node in inputs)
