"""Follow a formula's value while rows come and go, touching only the nodes that change."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes, Numbers, Rows
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import (
    ABOVE,
    DIVIDE,
    FALSE,
    FIRST,
    LOGARITHM,
    NTH,
    POWER,
    SUM,
    TIMES,
    Cone,
    Formula,
)
from asp_explain.formulas.propagation import edges_by_input, propagate
from asp_explain.formulas.ragged import gather, owners_of
from asp_explain.formulas.rationals import (
    FLOAT_NOISE,
    MOST_DIGITS,
    as_fractions,
    decimal_places,
    has_long,
)
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_STRETCH = 20_000  # Nodes that Python computes between two looks at the clock; compiled, 500 times.
_TIE = 1e-12  # Numbers that are no short decimals count as equal within this relative distance.


class Walker:
    """Starts with the `present` leaves, by default none. `clear` goes back there.

    In floats, a node that is known to hold a decimal of a few digits is rounded to them at every
    step, so that 0.1 + 0.2 equals 0.3 whatever came and went before.
    """

    def __init__(self, formula: Formula, exact: bool = False, present: Nodes | None = None) -> None:
        if exact and not formula.is_rational:
            raise UnsupportedError("a power or logarithm has no exact fraction. Ask for floats.")
        self._exact, self._size = exact, len(formula) + len(formula.inputs)
        self._formula, readers = formula, owners_of(formula.starts)
        weights = _exact_weights(formula) if exact else formula.weights.copy()
        # Each input of a FIRST implies the next, so the node is a sum of the weights' differences.
        has_next = np.diff(readers, append=-1) == 0
        chained = np.flatnonzero((formula.kinds[readers] == FIRST) & has_next)
        weights[chained] -= weights[chained + 1]
        units = np.zeros(len(formula)) if exact else _units(formula)
        self._nodes = formula.kinds, formula.starts, formula.inputs, formula.recursive, units
        self._readers = *edges_by_input(formula, exact), weights
        self._state = np.zeros((3, len(formula)), dtype=weights.dtype)
        self.work = 0
        self.jump(formula.inputs[:0] if present is None else present)
        self._start = self._state.copy()

    @property
    def values(self) -> Numbers:
        """Every node's value now."""
        return np.asarray(self._state[0])

    def clear(self) -> None:
        self._state[:] = self._start
        self.work += self._size // 50

    def jump(self, present: Nodes) -> None:
        """To the world of just these leaves."""
        self._state[:] = 0
        self._state[0, present] = 1
        self.walk(np.array([-1]), 0)

    def move_to(self, world: Bools) -> Numbers:
        """Toggle the leaves in which this world differs from the last; every node's value then."""
        leaves = self._formula.leaves
        self.walk(leaves[world != (self.values[leaves] != 0)], FALSE)
        return self.values

    def walk(self, toggles: Nodes, root: int, budget: Budget | None = None) -> Numbers:
        """Add or remove each leaf in turn; the root's value after each step."""
        return self.trace(toggles, np.array([root]), budget)[:, 0]

    def trace(self, toggles: Nodes, roots: Nodes, budget: Budget | None = None) -> Numbers:
        """As `walk`, with a column for each root."""
        trace = np.zeros((len(toggles), len(roots)), dtype=self._state.dtype)
        for _ in self._stretches(toggles, roots, trace, np.zeros(0, dtype=np.int64), budget):
            pass
        return trace

    def changes(self, toggles: Nodes, roots: Nodes, budget: Budget) -> tuple[Ints, Ints, Floats]:
        """As `walk`, for distinct roots: each change's step, its root's position, and its size."""
        watched = np.full(len(self.values), -1)
        watched[roots] = np.arange(len(roots))
        logs = self._stretches(toggles, roots[:0], np.zeros((len(toggles), 0)), watched, budget)
        steps, positions, sizes = np.concatenate([np.zeros((0, 3)), *logs]).T
        return steps.astype(np.int64), positions.astype(np.int64), sizes

    def _stretches(
        self, toggles: Nodes, roots: Nodes, trace: Numbers, watched: Ints, budget: Budget | None
    ) -> Iterator[Floats]:
        """Walk, with a look at the clock after each stretch. Yields its log of watched changes."""
        numbers = (Fraction(1), 0) if self._exact else (1.0, _TIE)
        log = np.empty((2 * len(watched) + 1, 3))
        done, work = 0, self._size + 4 * len(toggles)  # A guess, until a stretch has been walked.
        while done < len(toggles):
            if budget:
                budget.check("evaluating the lineage")
            run = propagate.plain if self._exact else propagate.sized(10 * work)
            stretch = _STRETCH if run is propagate.plain else 500 * _STRETCH
            route = toggles[done:], roots.astype(np.int64), stretch
            record = trace[done:], watched, log
            with np.errstate(all="ignore"):
                steps, work, logged = run(
                    self._nodes, self._readers, self._state, route, record, numbers
                )
            yield log[:logged] + np.array([done, 0, 0])
            done, self.work = done + steps, self.work + work

    def values_along(self, toggles: Nodes, root: int, budget: Budget | None = None) -> Numbers:
        """As `walk`, with the root's value before the first step in front."""
        return np.concatenate([self.values[[root]], self.walk(toggles, root, budget)])


def _exact_weights(formula: Formula) -> Numbers:
    """Whole numbers are kept as integers, which add far faster than fractions."""
    weights = as_fractions(formula.weights)
    return np.array([int(one) if one.denominator == 1 else one for one in weights], dtype=object)


def root_values(cone: Cone, toggles: Nodes, exact: bool, budget: Budget | None = None) -> Numbers:
    """On no rows, and after each toggle. A test of a logarithm is exactly 0 or 1 in floats too."""
    if exact and cone.is_boolean and not cone.formula.is_rational:
        return root_values(cone, toggles, False, budget).astype(int).astype(object)
    if exact and cone.formula.is_rational and _compares_long_floats(cone.formula):
        return as_fractions(root_values(cone, toggles, False, budget), FLOAT_NOISE)
    return Walker(cone.formula, exact).values_along(toggles, cone.root, budget)


def _compares_long_floats(formula: Formula) -> bool:
    """Fractions would take their last digits at face value, and so break ties."""
    comparisons = np.flatnonzero(formula.kinds == ABOVE)
    return has_long(formula.weights[gather(formula.starts, formula.below(comparisons))[1]])


def tabulate(cone: Cone, exact: bool, budget: Budget) -> TruthTable:
    """The root's value on every subset of the leaves."""
    toggles, order = _gray_code(cone.formula.leaves)
    values = root_values(cone, toggles, exact, budget)[order]
    return TruthTable(values.reshape((2,) * len(cone.rows)))


def on_all_worlds(formula: Formula, roots: Nodes, budget: Budget | None = None) -> Floats:
    """A column for each root, and a line for each subset in the order of `all_worlds`."""
    (toggles, order), walker = _gray_code(formula.leaves), Walker(formula)
    return np.vstack([walker.values[roots], walker.trace(toggles, roots, budget)])[order]


def values_on(formula: Formula, roots: Nodes, worlds: Sequence[Rows]) -> Floats:
    """A column for each root, and a line for each world, which lists the rows that are present."""
    walker, rows = Walker(formula), formula.rows[formula.leaves]
    values = np.zeros((len(worlds), len(roots)))
    for line, world in enumerate(worlds):
        values[line] = walker.move_to(np.isin(rows, world))[roots]
    return values


def _gray_code(leaves: Nodes) -> tuple[Nodes, Ints]:
    """Toggles that visit every subset, and for each subset the step that reaches it."""
    steps = np.arange(2 ** len(leaves))
    order = np.empty_like(steps)
    order[steps ^ (steps >> 1)] = steps
    return leaves[::-1][np.log2(steps[1:] & -steps[1:]).astype(np.int64)], order


def _units(formula: Formula) -> Floats:
    """For each node, the power of ten that makes its value whole; 0 where none is known."""
    if formula.is_boolean().all():
        return np.ones(len(formula))
    digits = np.zeros(len(formula))
    run = _count_digits.sized(len(formula) + 3 * len(formula.inputs))
    run(formula.kinds, formula.starts, formula.inputs, decimal_places(formula.weights), digits)
    return np.where(digits <= MOST_DIGITS, 10 ** np.minimum(digits, MOST_DIGITS), 0)


@Kernel
def _count_digits(kinds: Ints, starts: Ints, inputs: Nodes, own: Floats, digits: Floats) -> None:
    """The decimal places of each node's value, from the `own` ones of the weights."""
    for node in range(len(kinds)):
        kind = kinds[node]
        if kind in (DIVIDE, POWER, LOGARITHM):
            digits[node] = np.inf
        elif kind in (SUM, FIRST, NTH, TIMES):
            for edge in range(starts[node], starts[node + 1]):
                if kind == TIMES:
                    digits[node] += digits[inputs[edge]]
                else:
                    theirs = 0 if kind == NTH else digits[inputs[edge]]
                    digits[node] = max(digits[node], theirs + own[edge])
