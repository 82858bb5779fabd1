"""Smallest contingency sets of one answer. `METHODS` narrow their bounds in turn, until they meet.

The generated program is the specification, and clingo can take any lineage that it can state.
The other methods are shortcuts, which constraints and `engine="clingo"` rule out.
"""

import numpy as np

from asp_explain.errors import UnsupportedError
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.exchanges import Exchanges
from asp_explain.formulas.contingency.min_sum import eliminate
from asp_explain.formulas.contingency.programs import Task
from asp_explain.formulas.contingency.search import ClingoSearch, Patience
from asp_explain.formulas.contingency.shortest_paths import Pivots
from asp_explain.formulas.counting.symmetry import values_by_size
from asp_explain.formulas.decision_diagram import compile_diagram
from asp_explain.formulas.decomposition import plan_elimination
from asp_explain.formulas.formula import ABOVE, Formula
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.walker import tabulate
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method, Solution, for_engine, solve

ENUMERATED_ROWS = 20
DIAGRAM_ROWS = 5_000  # Their sets take quadratic space.
DIAGRAM_EFFORT = 500_000
DIAGRAM_SHARE = 0.5  # Of the time left.
REPEATED_TERMS = 50_000  # In the sums that are in more than `FEW_COMPARISONS`.
FEW_COMPARISONS = 8
PATIENCE = Patience(
    conflicts=20_000, failures=3, effort=1_000_000, few_runs=5, leading=25, reach=20_000_000
)


def _by_factoring(task: Task, found: Contingencies, _: Budget) -> Contingencies:
    """Factoring leaves no core of a read-once lineage."""
    if task.witnesses is None or len(task.rows):
        raise Declined("the lineage is not read-once")
    found.settle(None)
    return found


def _by_elimination(task: Task, _: Contingencies, budget: Budget) -> Contingencies:
    if task.witnesses is None or task.costs is None or not len(task.rows):
        raise Declined("the lineage has no monotone core")
    budget.check("finding causes")
    return eliminate(plan_elimination(task.witnesses), task.costs, budget)


def _by_symmetry(task: Task, found: Contingencies, budget: Budget) -> Contingencies:
    """Where only the number of rows counts, any rows will do as the set."""
    _require_unit_costs(task, budget)
    holds = values_by_size(task.cone)
    if not holds[-1]:
        raise Declined("the answer is not there with all rows")
    if holds.all():
        found.settle(None)
        return found
    removal = found.rows[: int(np.argmin(holds[::-1]))]
    found.offer(removal, removal, np.full(len(removal), len(removal) - 1))
    found.offer(found.rows, removal[:-1], np.full(len(found.rows), len(removal) - 1))
    found.settle(removal)
    return found


def _by_diagram_if_comparing(task: Task, found: Contingencies, budget: Budget) -> Contingencies:
    """Comparisons of aggregates suit diagrams better than they suit a solver."""
    if not task.formula.compares:
        raise Declined("the lineage compares no aggregates")
    return _by_diagram(task, found, budget)


def _by_single_deletions(task: Task, found: Contingencies, budget: Budget) -> Contingencies:
    budget.check("finding causes")
    Exchanges(task, found, budget).offer_counterfactuals()
    return found


def _by_clingo(task: Task, found: Contingencies, budget: Budget) -> Contingencies:
    budget.check("finding causes")
    if task.allows_shortcuts and _repeated_terms(task.formula) > REPEATED_TERMS:
        raise Declined("long sums are compared with many others")
    try:
        ClingoSearch(task, found, None if task.clingo_only else PATIENCE, budget).run()
    except UnsupportedError as reason:
        if not task.allows_shortcuts:
            raise
        raise Declined(reason) from None
    return found


def _by_diagram_otherwise(task: Task, found: Contingencies, budget: Budget) -> Contingencies:
    if task.formula.compares:
        raise Declined("it was tried before")
    return _by_diagram(task, found, budget)


def _by_enumeration(task: Task, found: Contingencies, budget: Budget) -> Contingencies:
    _require_unit_costs(task, budget)
    if len(found.rows) > ENUMERATED_ROWS:
        raise Declined(f"the lineage has more than {ENUMERATED_ROWS} rows")
    return Contingencies.of_table(tabulate(task.cone, False, budget), found.rows)


READ_ONCE = Method("read-once", _by_factoring)  # `Causes` runs it on many answers at once.

METHODS: tuple[Method[Task, Contingencies], ...] = (
    READ_ONCE,
    Method("elimination", _by_elimination),
    Method("closed form", _by_symmetry),
    Method("decision diagram", _by_diagram_if_comparing),
    Method("single deletions", _by_single_deletions),
    Method("clingo", _by_clingo, uses_clingo=True),
    Method("decision diagram", _by_diagram_otherwise),
    Method("enumeration", _by_enumeration),
)


def smallest_sets(task: Task, budget: Budget) -> Solution[Contingencies]:
    methods = for_engine(METHODS, "auto" if task.allows_shortcuts else "clingo")
    return solve(methods, task, Contingencies.unknown(task.rows), budget)


def _repeated_terms(formula: Formula) -> int:
    """A program states a sum anew in each comparison, as when it is ranked among many others."""
    sides = formula.inputs[formula.kinds[owners_of(formula.starts)] == ABOVE]
    sums, uses = np.unique(sides, return_counts=True)
    return int((uses * np.diff(formula.starts)[sums])[uses > FEW_COMPARISONS].sum())


def _require_unit_costs(task: Task, budget: Budget) -> None:
    if task.costs is not None:
        raise Declined("the lineage is a core, whose variables have different costs")
    budget.check("finding causes")


def _by_diagram(task: Task, found: Contingencies, budget: Budget) -> Contingencies:
    """Settle all rows at once, if the lineage compiles."""
    _require_unit_costs(task, budget)
    if len(found.rows) > DIAGRAM_ROWS:
        raise Declined(f"the lineage has more than {DIAGRAM_ROWS:,} rows")
    share = budget.share(DIAGRAM_SHARE)
    diagram, rows = compile_diagram(task.formula, [[task.root]], DIAGRAM_EFFORT, share)
    pivots = Pivots(diagram, share)
    for variable in range(len(rows)):
        budget.check("finding causes")
        if (deleted := pivots.contingency(variable)) is not None:
            found.offer(rows[[variable]], rows[deleted], np.array([len(deleted)]))
    removal = pivots.removal()
    found.settle(None if removal is None else rows[removal])
    return found
