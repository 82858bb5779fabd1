"""Circuits for lineages with negation, recursion or comparisons of aggregates."""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import partial

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.circuits.diagrams import Diagram, Diagrams
from asp_explain.circuits.gates import Gates
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.formulas.formula import ABOVE, AND, NOT, OR, ROW, Formula
from asp_explain.formulas.polynomials import Nonlinear, Polynomial, Threshold, threshold
from asp_explain.formulas.tree_circuits import are_trees, tree_gates
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined
from asp_explain.runtime.worker import Hosted

_QUICK_NODES = 2**16


def compile_terms(
    formula: Formula, groups: Polynomial, effort: int, budget: Budget
) -> tuple[Gates, Rows]:
    """A circuit with one root per term, and the row of each of its variables.

    Raises `Declined` if that takes more than about `effort` operations on decision diagrams.
    """
    if not any(group.guards for group in groups):
        roots = np.concatenate([np.zeros(0, dtype=np.int64), *(group.nodes for group in groups)])
        if are_trees(formula, roots, budget):
            return tree_gates(formula, roots), formula.rows[formula.leaves]
    terms = [[*group.guards, node] for group in groups for node in group.nodes.tolist()]
    return compile_diagram(formula, terms, effort, budget)


def compile_diagram(
    formula: Formula, terms: list[list[int]], effort: int, budget: Budget
) -> tuple[Gates, Rows]:
    """The same for conjunctions of nodes. The circuit is always a decision diagram."""
    orders = (_depth_first, _breadth_first) if formula.recursive.any() else (_depth_first,)
    for order in orders:
        try:
            return _in_time(_Compiler(formula, order, terms, effort, budget), 2 * effort, budget)
        except (OutOfTime, Nonlinear):
            raise
        except (Declined, LimitError):
            continue
    raise Declined("the diagram is too large")


def _in_time(compiler: "_Compiler", node_limit: int, budget: Budget) -> tuple[Gates, Rows]:
    """One operation on large diagrams can take minutes, and only a worker can be stopped in it."""
    if math.isinf(budget.deadline) or node_limit <= _QUICK_NODES:
        return compiler.compile(node_limit, budget)
    with suppress(LimitError):
        return copy(compiler).compile(_QUICK_NODES, budget)
    budget.check("compiling")
    with Hosted(partial(copy, compiler)) as worker:
        arguments = node_limit, budget.alone()
        found: tuple[Gates, Rows] = worker.call(
            "compile", *arguments, budget=budget, doing="compiling"
        )
        return found


def _depth_first(formula: Formula, roots: list[int]) -> Iterator[int]:
    """Keeps together the rows of a subformula."""
    seen, pending = set(), roots[::-1]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            pending += formula.inputs_of(node)[::-1].tolist()


def _breadth_first(formula: Formula, roots: list[int]) -> Iterator[int]:
    """Sweeps over a graph, which keeps the frontier of a reachability query small."""
    nodes = list(dict.fromkeys(roots))
    seen = set(nodes)
    for node in nodes:
        yield node
        new = sorted(set(formula.inputs_of(node).tolist()) - seen)
        seen.update(new)
        nodes += new


class _Compiler:
    def __init__(
        self,
        formula: Formula,
        order: Callable[[Formula, list[int]], Iterator[int]],
        terms: list[list[int]],
        effort: int,
        budget: Budget,
    ) -> None:
        self._formula, self._terms, self._effort = formula, terms, effort
        self._spend(len(formula.inputs) + len(terms))
        nodes = np.array(list(order(formula, [node for term in terms for node in term])), np.int64)
        # Rows met later go on top, where adding one to a diagram takes constant time.
        self._leaves = nodes[formula.kinds[nodes] == ROW][::-1]
        self._inner = np.sort(nodes[np.isin(formula.kinds[nodes], (AND, OR, NOT, ABOVE))]).tolist()
        self._thresholds: dict[int, Threshold] = {}
        for node in self._inner:
            if formula.kinds[node] == ABOVE:
                budget.check("compiling")
                self._thresholds[node] = found = threshold(formula, node)
                self._spend(10 * len(found.terms) + _states(found))

    def compile(self, node_limit: int, budget: Budget) -> tuple[Gates, Rows]:
        self._diagrams = Diagrams(len(self._leaves), node_limit, budget)
        self._of = dict.fromkeys(self._inner, self._diagrams.false)
        for variable, leaf in enumerate(self._leaves.tolist()):
            self._of[leaf] = self._diagrams.variable(variable)
        self._reach_fixpoint()
        roots = [self._diagrams.all_of(map(self._of.__getitem__, term)) for term in self._terms]
        return self._diagrams.gates(roots), self._formula.rows[self._leaves]

    def _spend(self, operations: int) -> None:
        self._effort -= operations
        if self._effort < 0:
            raise Declined

    def _reach_fixpoint(self) -> None:
        """Evaluate in rounds. The nodes of a recursion all settle before any later node is read.

        One recursion may lie next to another that it negates, or around it. A cycle would keep
        what an early value of the negation put into it, so that waits for all nodes before it.
        """
        formula, recursive = self._formula, self._formula.recursive
        readers: dict[int, list[int]] = {}
        for node in filter(recursive.__getitem__, self._inner):
            for child in formula.inputs_of(node).tolist():
                readers.setdefault(child, []).append(node)
        continues_recursion = recursive & np.append(False, recursive[:-1])
        strata = np.cumsum(~continues_recursion | np.isin(formula.kinds, (NOT, ABOVE))).tolist()
        queue = [(strata[node], 0, node) for node in self._inner]
        waiting = set(self._inner)
        while queue:
            stratum, turn, node = heapq.heappop(queue)
            waiting.remove(node)
            if turn:  # The first evaluation of each node is paid for already.
                self._spend(len(formula.inputs_of(node)))
            if (diagram := self._evaluate(node)) != self._of[node]:
                self._of[node] = diagram
                for reader in set(readers.get(node, ())) - waiting:
                    waiting.add(reader)
                    heapq.heappush(queue, (stratum, turn + (reader <= node), reader))

    def _evaluate(self, node: int) -> Diagram:
        diagrams, kind = self._diagrams, self._formula.kinds[node]
        if kind == ABOVE:
            terms, bound = self._thresholds[node].terms, self._thresholds[node].bound
            inputs = [diagrams.all_of(map(self._of.__getitem__, term)) for term in terms]
            return diagrams.at_least(terms.values(), inputs, bound)
        inputs = [self._of[child] for child in self._formula.inputs_of(node).tolist()]
        if kind == NOT:
            return ~inputs[0]
        return diagrams.all_of(inputs) if kind == AND else diagrams.any_of(inputs)


def _states(found: Threshold) -> int:
    """A bound on the partial sums that a threshold's diagram must tell apart."""
    lowest = sum(weight for weight in found.terms.values() if weight < 0)
    highest = sum(weight for weight in found.terms.values() if weight > 0)
    span = max(0, min(found.bound - lowest, highest - found.bound + 1))
    return len(found.terms) * min(span, 2 ** min(len(found.terms) // 2, 40)) // 2
