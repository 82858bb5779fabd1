"""What constraints demand of contingency sets (Bertossi and Salimi 2017)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.asp.program import render
from asp_explain.errors import InputError
from asp_explain.formulas.contingency.causes import Restrict
from asp_explain.formulas.contingency.programs import Restriction
from asp_explain.questions.repairs.methods import find_repairs
from asp_explain.questions.repairs.minimal_conflicts import violating_sets
from asp_explain.questions.repairs.problem import protect, reasons
from asp_explain.questions.repairs.question import RepairKind
from asp_explain.questions.repairs.reduction import at_risk
from asp_explain.relational.constraints.conflicts import DENIED, PROTECTED, Conflicts
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.violations import ground, require_safe_to_null
from asp_explain.relational.exogenous import Exogenous
from asp_explain.runtime.budget import Budget


def restriction_by(
    constraints: Constraints, players: Players, exogenous: Exogenous, budget: Budget
) -> Restrict | None:
    """None if no deletion can violate the constraints. The tables must satisfy them."""
    conflicts = ground(constraints, players, budget)
    if violation := _violation(at_risk(conflicts, budget), budget):
        index, involved = violation
        raise InputError(
            f"the tables violate `{constraints.stated[index].text}` already, at: "
            f"{'; '.join(players.labels(involved[:5]))}. Repair them, or leave it out.",
            constraints.stated[index].place,
        )
    if not len(conflicts) and not (players.width and constraints.null_sensitive):
        return None
    return _Restrictor(protect(conflicts, players, exogenous, budget), constraints, players)


def _violation(conflicts: Conflicts, budget: Budget) -> tuple[int, Rows] | None:
    """The index of a violated constraint, and players that violate it."""
    if len(denials := conflicts.constraint[conflicts.side >= DENIED]):
        index = denials[0]
        first = conflicts.group[conflicts.constraint == index][0]
        return index, np.array(next(violating_sets(conflicts[conflicts.group == first])))
    found = find_repairs(conflicts, RepairKind(smallest=False), 1, budget)
    blamed = found.impossible or reasons(conflicts, found.deletions[0])
    return (blamed.constraint[0], blamed.player[:1]) if len(blamed) else None


@dataclass(frozen=True)
class _Restrictor:
    """Writes, for the rows of one lineage, the part of the constraints that bears on them."""

    conflicts: Conflicts
    constraints: Constraints
    players: Players

    @cached_property
    def _components(self) -> Ints:
        return self.conflicts.components()

    def __call__(self, lineage: Rows) -> Restriction:
        """Only what the loss of the lineage's rows can bring down is worth deleting."""
        reached = self._components[np.isin(self.conflicts.player, lineage)]
        near = at_risk(self.conflicts[np.isin(self._components, reached)], Budget(), lineage)
        require_safe_to_null(np.append(lineage, near.player), self.constraints, self.players)
        fixed = near.weight == PROTECTED
        deletable, exogenous = np.unique(near.player[~fixed]), np.unique(near.player[fixed])
        text = render(
            "repairs/restriction", conflicts=near, deletable=deletable, exogenous=exogenous
        )
        return Restriction(text, deletable)
