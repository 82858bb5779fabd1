"""A problem as the facts of a program."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import render
from asp_explain.asp.terms import Value
from asp_explain.circuits import gates
from asp_explain.models.kinds import CircuitModel, NetworkModel
from asp_explain.models.knowledge.classifier import RuleModel
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.knowledge.vocabulary import spellings
from asp_explain.models.search.bounds import AdditiveBounds, Bounds, TreeBounds
from asp_explain.models.search.problem import SearchProblem, Side

#: What the label must do in each world of each program.
SIDES: dict[str, dict[int, Side]] = {
    "counterfactual": {1: "flips"},
    "contingency": {1: "keeps", 2: "flips"},
}
_SUM = 2**29  # Rounded weights add up to about this, well within clingo's integers.

TemplateContext = dict[str, Any]


def encode(problem: SearchProblem, template: str, costs: Array) -> str:
    case, axes = problem.case, problem.grid.axes
    names = case.knowledge.vocabulary.names
    return render(
        f"interventions/{template}",
        features=[
            {"name": name, "own": axis.own, "size": len(axis)}
            for name, axis in zip(names, axes, strict=True)
        ],
        original=case.original,
        values=_values(problem, case),
        costs=zip(names, costs.tolist(), strict=True),
        knowledge=case.knowledge.lines,
        **_model(problem, SIDES[template]),
    )


def encode_referee(problem: SearchProblem, settling: bool = False) -> str:
    """What a search adds to the program."""
    facts: TemplateContext = {"withheld": [], "undrawn": [], "above": [], "below": []}
    for name, axis in zip(problem.case.knowledge.vocabulary.names, problem.grid.axes, strict=True):
        facts["withheld"] += [(name, at) for at in np.flatnonzero(~axis.offered)]
        facts["undrawn"] += [(name, at) for at in np.flatnonzero(axis.weights == 0)]
        for at, step in enumerate(np.diff(axis.distance).tolist(), 1):
            facts["above" if at > axis.own else "below"] += [(name, at, abs(step))] * bool(step)
    return render("interventions/referee", settling=settling, **facts)


def _values(problem: SearchProblem, case: Case) -> Iterator[tuple[Value, int, Value]]:
    for index, name in enumerate(case.knowledge.vocabulary.names):
        for at, value in enumerate(case.spell(index, problem.grid.axes[index].codes)):
            if value is not None:
                yield name, at, value


def _model(problem: SearchProblem, sides: Mapping[int, Side]) -> TemplateContext:
    model, bounds = problem.model, problem.bounds
    if isinstance(bounds, TreeBounds):
        return _trees(problem, bounds, sides)
    if isinstance(bounds, AdditiveBounds):
        grid = problem.grid
        terms = np.repeat(np.arange(len(grid.axes)), grid.sizes)
        leaves = np.arange(len(terms)), terms, np.concatenate(bounds.terms)
        names = enumerate(problem.case.knowledge.vocabulary.names)
        listed = [(name, at, grid.offsets[at]) for at, name in names]
        return {"kind": "additive", "terms": listed, **_scores(problem, bounds, sides, leaves)}
    labels = {"own": _spelt(problem.label), "target": _spelt(problem.question.target)}
    if isinstance(model, RuleModel):
        rules = model.labels.case
        seen, respelt = _values(problem, rules), rules.knowledge.vocabulary.respelt
        labels = {side: list(map(respelt, ways)) for side, ways in labels.items()}
        return {"kind": "rules", "classifier": rules.knowledge.lines, "model_values": seen} | labels
    if isinstance(model, CircuitModel):
        circuit = {"clauses": list(_clauses(model.gates)), "root": int(model.gates.roots[0])}
        return {"kind": "circuit", "ones": _ones(problem), "worlds": sides} | circuit | labels
    if isinstance(model, NetworkModel):
        return {"kind": "network", "ones": _ones(problem)} | _network(model) | labels
    return {"kind": "opaque"}


def _spelt(label: Any) -> list[Value]:
    return spellings(label) if isinstance(label, str) else [] if label is None else [label]


def _trees(
    problem: SearchProblem, bounds: TreeBounds, sides: Mapping[int, Side]
) -> TemplateContext:
    """The parts of the trees that the grid can reach. Nodes with the same test share it."""
    trees, names = bounds.trees, problem.case.knowledge.vocabulary.names
    starts, turns = bounds.splits.starts.tolist(), bounds.splits.turns.tolist()
    nodes = bounds.nodes.tolist()

    def skip(node: int) -> int:
        while nodes[node][0] >= 0 and starts[node] == starts[node + 1]:
            node = nodes[node][1]
        return node

    roots = list(map(skip, trees.roots.tolist()))
    tests: dict[tuple[int, ...], int] = {}
    splits, leaves, pending = [], [], roots.copy()
    for node in pending:
        feature, first, second, start, stop = nodes[node]
        if feature < 0:
            leaves.append(node)
            continue
        test = tests.setdefault((feature, *turns[start:stop]), len(tests))
        splits.append((node, test, skip(second), skip(first)))
        pending += splits[-1][2:]
    spans = [
        (test, names[feature], *span)
        for (feature, *cuts), test in tests.items()
        for span in list(pairwise([*cuts, problem.grid.sizes[feature]]))[::2]
    ]
    terms = np.searchsorted(trees.roots, leaves, "right") - 1
    scores = _scores(problem, bounds, sides, (np.array(leaves), terms, trees.value[leaves]))
    return {"kind": "trees", "roots": roots, "splits": splits, "spans": spans} | scores


def _scores(
    problem: SearchProblem,
    bounds: Bounds,
    sides: Mapping[int, Side],
    leaves: tuple[Array, Array, Array],
) -> TemplateContext:
    """Each duel of two classes as a sum of whole, positive gains."""
    nodes, terms, values = leaves
    classes = problem.model.classes
    asked = [
        (world, winner)
        for world, side in sides.items()
        for winner in np.flatnonzero(problem.wanted(side, classes)).tolist()
    ]
    facts: TemplateContext = {"asked": asked, "duels": [], "levels": [], "gains": []}
    for duel in (
        (c, r) for c in sorted({c for _, c in asked}) for r in range(len(classes)) if r != c
    ):
        lead = values[:, duel[0]] - values[:, duel[1]]
        least, most = np.full(terms.max() + 1, np.inf), np.zeros(terms.max() + 1)
        np.minimum.at(least, terms, lead)
        np.maximum.at(most, terms, lead := lead - least[terms])
        scale = _SUM / max(most.sum(), bounds.tolerance)
        rounded = np.column_stack([terms, np.ceil(lead * scale).astype(np.int64)])
        steps, step = np.unique(rounded, axis=0, return_inverse=True)
        level = np.arange(len(steps)) - np.searchsorted(steps[:, 0], steps[:, 0])
        reached = np.column_stack([terms, nodes, level[step]])[level[step] > 0]
        gains = np.column_stack([steps[:, 0], level, np.diff(steps[:, 1], prepend=0)])[level > 0]
        facts["levels"] += [(*duel, *row) for row in reached.tolist()]
        facts["gains"] += [(*duel, *row) for row in gains.tolist()]
        need = problem.question.lead - least.sum() - bounds.base[duel[0]] + bounds.base[duel[1]]
        band = (need - bounds.tolerance) * scale, (need + bounds.tolerance) * scale + len(least) + 1
        facts["duels"].append((*duel, *(int(np.clip(one, 0, 2 * _SUM)) for one in band)))
    return facts


def _ones(problem: SearchProblem) -> list[tuple[Value, int, int]]:
    pairs = zip(problem.case.knowledge.vocabulary.names, problem.grid.axes, strict=True)
    return [
        (name, at, node)
        for node, (name, axis) in enumerate(pairs)
        for at in np.flatnonzero(axis.codes == 1).tolist()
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


def _network(model: NetworkModel) -> TemplateContext:
    """With x = 2a − 1 for a in {0, 1}, w·x + b ≥ 0 says that w·a ≥ (Σw − b)/2."""
    units: list[tuple[int, int, int]] = []
    weights, inputs = [], range(model.layers.inputs)
    for matrix, biases in model.layers.whole:
        layer = range(inputs.stop, inputs.stop + len(biases))
        for unit, column, bias in zip(layer, matrix.T.tolist(), biases, strict=True):
            divisor = math.ceil(sum(map(abs, column)) / _SUM) or 1
            bound = min(max(-((bias - sum(column)) // (2 * divisor)), -2 * _SUM), 2 * _SUM)
            units.append((unit, bound - (len(column) + 1) * (divisor > 1), bound))
            weights += [(n, unit, w // divisor) for n, w in zip(inputs, column, strict=True) if w]
        inputs = layer
    return {"units": units, "weights": weights, "root": inputs[0]}
