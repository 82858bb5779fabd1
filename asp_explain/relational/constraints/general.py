"""Constraints that a deletion can violate: denials with negation or recursion, and other rules."""

from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Ints, Nodes
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.syntax import Constant, Literal, Rules
from asp_explain.errors import InputError
from asp_explain.formulas.contingency.programs import Encoded
from asp_explain.formulas.formula import FALSE, OR, ROW, TRUE, Formula
from asp_explain.formulas.partitions import connect, dense
from asp_explain.formulas.ragged import distinct, gather, owners_of
from asp_explain.formulas.walker import Walker
from asp_explain.relational.answers import trace_candidates
from asp_explain.relational.constraints.conflicts import BROKEN, RULED, Conflicts
from asp_explain.relational.constraints.embedded import Embedded, embedded
from asp_explain.relational.constraints.kinds import Constraints, Stated, require_tables
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import RuleQuery
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

_VIOLATED = "#violated"  # No user can write this predicate.
_EMBEDDED = 0  # The group of all the rules that clingo grounds.


@dataclass(frozen=True)
class _ViolationNodes:
    """Each of `roots` is the node of a violation, in one of `groups`."""

    formula: Formula
    roots: Nodes
    groups: Ints

    def text(self, groups: Ints, world: str) -> str:
        lineage, roots = encode(self.formula, self.roots[np.isin(self.groups, groups)], Budget())
        # Node n is written as -1 - n, to keep clear of the nodes of a query in the same program.
        facts = {name: (-1 - np.array(rows)).tolist() for name, rows in lineage.facts.items()}
        facts["row"] = [(-1 - node, row) for node, row in lineage.facts["row"]]
        return render("repairs/violations", lineage=Encoded(facts), roots=-1 - roots, world=world)


@dataclass(frozen=True)
class _ClingoRules:
    violations: _ViolationNodes | None = None
    embedded: Embedded | None = None

    def text(self, groups: Ints, world: str) -> str:
        parts = [self.violations.text(groups, world)] if self.violations else []
        if self.embedded and _EMBEDDED in groups:
            parts.append(self.embedded.text(world and f"{world}_"))
        return "\n".join(parts)


def ground_general(constraints: Constraints, budget: Budget) -> Conflicts:
    lines: Ints = np.zeros((4, 0), dtype=np.int64)  # Players, sides, groups and constraints.
    rules = _ClingoRules()
    if constraints.general:
        rules, lines = _traced(constraints, budget)
    if constraints.embedded:
        own = embedded(constraints.embedded, constraints.catalog, budget)
        require_tables((view.table.name for view in own.rules.views), constraints.catalog)
        rules = replace(rules, embedded=own)
        named = (Stated.of(rule) for rule in reversed(constraints.embedded))
        stated = next(one for one in named if one in constraints.stated)
        if not len(players := distinct(own.players)):
            _require_satisfiable(own, stated, budget)
        line = np.broadcast_arrays(players, BROKEN, _EMBEDDED, constraints.stated.index(stated))
        lines = np.hstack([lines, line])
    player, side, group, constraint = lines
    claim = np.arange(len(player))
    return Conflicts(player, claim, side, group, constraint, np.ones_like(claim), rules)


def _require_satisfiable(rules: Embedded, stated: Stated, budget: Budget) -> None:
    with Solver(rules.text(""), budget) as solver:
        if solver.models().impossible:
            raise beyond_repair(stated, "deleting rows")


def beyond_repair(stated: Stated, means: str, otherwise: str = "") -> InputError:
    message = f"this is violated, and {means} cannot change that. Leave this constraint out"
    return InputError(f"{message}{otherwise}.", stated.place)


def _traced(constraints: Constraints, budget: Budget) -> tuple[_ClingoRules, Ints]:
    """Every violation that some sub-instance has. Those that share a node form a group."""
    formula, roots, index = violation_formula(constraints, budget)
    for always in index[roots == TRUE]:
        raise beyond_repair(constraints.stated[always], "deleting rows")
    roots, index = roots[roots != FALSE], index[roots != FALSE]
    leaves, labels = link(formula, roots)
    root_groups, leaf_groups = np.split(_EMBEDDED + 1 + dense(labels), [len(roots)])
    walker = Walker(formula, present=formula.leaves)
    violated = walker.values[roots] != 0
    sides = np.where(np.isin(leaf_groups, root_groups[violated]), BROKEN, RULED)
    # A group is named after one of its constraints, if possible after one that is violated now.
    order = np.lexsort((~violated, root_groups))
    named = index[order][np.searchsorted(root_groups[order], leaf_groups)]
    lines = np.array([formula.rows[leaves], sides, leaf_groups, named], dtype=np.int64)
    return _ClingoRules(_ViolationNodes(formula, roots, root_groups)), lines


def violation_formula(constraints: Constraints, budget: Budget) -> tuple[Formula, Nodes, Ints]:
    """A formula, the node of each single violation, and the index of its constraint."""
    rules = []
    for denial in constraints.general:
        index, place = constraints.stated.index(denial.stated), denial.rule.place
        head = Literal(_VIOLATED, (Constant(index, place=place),), place=place)
        rules.append(replace(denial.rule, head=(head,)))
    helpers = [rule for one in constraints.datalog.under(rules).strata for rule in one.rules]
    text, catalog = Text("", "constraints"), constraints.catalog
    datalog = Datalog(Rules(text, (*helpers, *rules)), catalog, budget)
    query = RuleQuery(text, datalog, budget, _VIOLATED)
    traced = trace_candidates(query, catalog, Exogenous(), budget)
    formula, roots = traced.formula, traced.presence
    indices = np.array([key for (key,) in traced.keys], dtype=np.int64)
    # A constraint is violated if any of its instances is, and each of those is one violation.
    either = (formula.kinds[roots] == OR) & ~formula.recursive[roots]
    starts, edges = gather(formula.starts, roots[either])
    singles = np.append(roots[~either], formula.inputs[edges])
    return formula, singles, np.append(indices[~either], indices[either][owners_of(starts)])


def encode(formula: Formula, roots: Nodes, budget: Budget) -> tuple[Encoded, Nodes]:
    """The facts of the part under the roots, and the roots' numbers in it."""
    part, numbers = formula.part(roots)
    return Encoded.of(part, budget), numbers


def link(formula: Formula, roots: Nodes) -> tuple[Nodes, Ints]:
    """The leaves under the roots; and for the roots, then the leaves, their connected parts."""
    nodes = formula.below(roots)
    starts, edges = gather(formula.starts, nodes)
    readers, inputs = nodes[owners_of(starts)], formula.inputs[edges]
    readers, inputs = readers[inputs > TRUE], inputs[inputs > TRUE]
    leaves = nodes[formula.kinds[nodes] == ROW]
    ends = np.append(roots, leaves)
    labels = connect(
        np.concatenate([ends, readers, inputs]), np.concatenate([ends, readers, readers])
    )
    return leaves, labels[: len(ends)]
