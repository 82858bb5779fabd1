"""The rows behind each violation of a denial with negation, recursion or aggregates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.solver import Solver
from asp_explain.asp.syntax import (
    ANONYMOUS,
    Clause,
    Constant,
    Element,
    Function,
    Kind,
    Literal,
    Located,
    Term,
    Variable,
    global_variables,
    transform,
    walk,
)
from asp_explain.formulas.formula import ROW
from asp_explain.formulas.walker import Walker
from asp_explain.relational.constraints.embedded import Embedded, embedded
from asp_explain.relational.constraints.general import violation_formula
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.runtime.budget import Budget

#: `involved(V,A)`: the atom A helps to make the violation V true.
_INVOLVED = "involved", 2
_VIOLATION = Variable("Violation'")


def rule_violations(constraints: Constraints, budget: Budget) -> list[Rows]:
    """For each violation, the ids of the rows that make it true. There may be none."""
    found = _traced(constraints, budget) if constraints.general else []
    if constraints.embedded:
        found += _grounded(embedded(constraints.embedded, constraints.catalog, budget), budget)
    return found


def _traced(constraints: Constraints, budget: Budget) -> list[Rows]:
    formula, roots, _ = violation_formula(constraints, budget)
    true = Walker(formula, present=formula.leaves).values > 0
    found = []
    for root in roots[true[roots]].tolist():
        budget.check("finding the violations")
        nodes = formula.below([root], through=true)
        found.append(formula.rows[nodes[formula.kinds[nodes] == ROW]])
    return found


def _grounded(rules: Embedded, budget: Budget) -> list[Rows]:
    """Where the rules leave choices, no single denial is at fault, so all their rows are."""
    with Solver(rules.text(""), budget) as solver:
        outcome = solver.models()
    budget.check("finding the violations")
    if outcome.models:
        return []
    bound = rules.rules
    if not all(not one.head or _derived(one) for one in bound.clauses):
        return [np.unique(rules.players)]
    watching = replace(bound, clauses=tuple(_watching(bound.clauses)), given=frozenset([_INVOLVED]))
    with Solver(replace(rules, rules=watching).text(""), budget) as solver:
        models = solver.models(limit=2).models
    budget.check("finding the violations")
    if len(models) != 1:  # Negation through a cycle is a choice too.
        return [np.unique(rules.players)]
    rows_of = defaultdict(list)
    for number, rows in enumerate(rules.rows):
        for row, *values in rows:
            rows_of[f"view{number}", tuple(values)].append(row)
    found: dict[object, list[object]] = defaultdict(list)
    for violation, atom in models[0].arguments(_INVOLVED[0]):
        found[violation] += rows_of[atom.name, atom.arguments]
    return [np.unique(np.array(rows, dtype=np.int64)) for rows in found.values()]


def _watching(clauses: Sequence[Clause]) -> Iterator[Clause]:
    """The helper rules, and in place of each denial, rules that follow its violations down."""
    yield Clause((), (), Kind.SHOW, "#show {}/{}.".format(*_INVOLVED))
    for number, clause in enumerate(map(_with_named_variables, clauses)):
        outer = global_variables(*clause.head, *clause.body)
        violation: Term = _VIOLATION
        if head := _derived(clause):
            yield clause
            body = (_involved(violation, head), *clause.body)
        else:
            names = sorted(outer, key=lambda variable: variable.name)
            violation, body = Function("", (Constant(number), *names)), clause.body
            yield Clause((_involved(violation, Literal("itself", ())),), body)
        for atom in _positive(clause.body):
            yield Clause((_involved(violation, atom),), body)
        for element in (node for node in walk(*clause.body) if isinstance(node, Element)):
            own = _outside_its_aggregate(element, outer)
            condition = (*own.condition, *filter(None, [own.literal]))
            for atom in _positive(condition):
                yield Clause((_involved(violation, atom),), (*body, *condition))


def _derived(clause: Clause) -> Literal | None:
    """The head of a normal rule."""
    match clause.head:
        case [Literal() as head]:
            return head
    return None


def _positive(parts: Sequence[Located]) -> list[Literal]:
    return [part for part in parts if isinstance(part, Literal) and part.positive]


def _involved(violation: Term, atom: Literal) -> Literal:
    name = atom.predicate
    label = name[1:] if name.startswith("#") else f"derived_{name.replace('-', 'minus_')}"
    return Literal(_INVOLVED[0], (violation, Function(label, atom.arguments)))


def _with_named_variables(clause: Clause) -> Clause:
    """A positive atom can stand in a head only once its `_` have names."""
    numbers = count()

    def name(node: Located) -> Located:
        return Variable(f"Any'{next(numbers)}") if node == ANONYMOUS else node

    def within(node: Located) -> Located:
        return transform(node, name) if isinstance(node, Literal) and node.positive else node

    return transform(clause, within)


def _outside_its_aggregate(element: Element, outer: set[Variable]) -> Element:
    """A copy whose own variables do not bind those of the original."""

    def rename(node: Located) -> Located:
        if isinstance(node, Variable) and node not in outer and node != ANONYMOUS:
            return Variable(f"{node.name}'Own")
        return node

    return transform(element, rename)
