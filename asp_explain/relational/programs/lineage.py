"""A stratified ground program as a formula over its inputs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.asp.ground_program import GroundProgram, GroundRule
from asp_explain.formulas.formula import ABOVE, FALSE, SUM, TRUE, FormulaBuilder, Groups


def lineage_of(
    program: GroundProgram, leaves: Mapping[int, int], goals: Sequence[int], builder: FormulaBuilder
) -> Nodes:
    """For each goal, the node that says: there is an answer set, and it has the goal."""
    translation = _Translation(builder, dict(leaves))
    for atoms, recursive in _levels(program):
        translation.define(atoms, program.rules_of(atoms), recursive)
    violations = translation.bodies(program.denials)
    violated = builder.some_in(Groups(np.zeros(len(violations), dtype=np.int64), 1), violations)
    return builder.all_of(translation.literals(goals), builder.negation(violated))


def _levels(program: GroundProgram) -> list[tuple[list[int], bool]]:
    """Atoms that can get their nodes at once, and whether they recur, in the order of need."""
    depth: dict[int, int] = {}
    levels: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for atoms in program.components:
        read = (atom for rule in program.rules_of(atoms) for atom in rule.reads)
        own = 1 + max((depth.get(atom, 0) for atom in read), default=0)
        depth |= dict.fromkeys(atoms, own)
        levels[own, program.is_recursive(atoms)] += sorted(atoms)
    return [(atoms, recursive) for (_, recursive), atoms in sorted(levels.items())]


class _Translation:
    def __init__(self, builder: FormulaBuilder, nodes: dict[int, int]) -> None:
        self._builder, self._nodes = builder, nodes

    def define(self, atoms: list[int], rules: list[GroundRule], recursive: bool) -> None:
        """An atom holds if the body of one of its rules does."""
        place = {atom: at for at, atom in enumerate(atoms)}
        groups = Groups(np.array([place[rule.head[0]] for rule in rules]), len(atoms))
        if not recursive:
            nodes = self._builder.some_in(groups, self.bodies(rules))
            self._nodes.update(zip(atoms, nodes.tolist(), strict=True))
            return
        # Negations and sums are of earlier atoms, and must stand before the recursive nodes.
        self.literals([literal for rule in rules for literal in rule.body if literal < 0])
        sums = {rule: self._at_least(rule) for rule in rules if rule.weights is not None}
        nodes = self._builder.reserve(len(atoms))
        self._nodes.update(zip(atoms, nodes.tolist(), strict=True))
        self._builder.define(nodes, groups, self.bodies(rules, sums))

    def literals(self, literals: Sequence[int]) -> Nodes:
        """An atom that no rule derives is false."""
        new = sorted({one for one in literals if one < 0 and one not in self._nodes})
        negated = self._builder.negation(self._known([-one for one in new]))
        self._nodes.update(zip(new, negated.tolist(), strict=True))
        return self._known(literals)

    def bodies(
        self, rules: Sequence[GroundRule], sums: Mapping[GroundRule, int] | None = None
    ) -> Nodes:
        nodes = np.full(len(rules), TRUE)
        by_length = defaultdict(list)
        for at, rule in enumerate(rules):
            if rule.weights is not None:
                nodes[at] = sums[rule] if sums else self._at_least(rule)
            elif rule.body:
                by_length[len(rule.body)].append(at)
        for length, own in by_length.items():
            inputs = self.literals([literal for at in own for literal in rules[at].body])
            nodes[own] = self._builder.all_of(*inputs.reshape(-1, length).T)
        return nodes

    def _at_least(self, rule: GroundRule) -> int:
        """The weights are whole numbers, so their sum reaches the bound if it exceeds one less."""
        assert rule.weights is not None
        [total] = self._builder.add(SUM, self.literals(rule.body)[None], rule.weights)
        [short] = self._builder.add(SUM, np.array([[TRUE]]), rule.bound - 1)
        return int(self._builder.add(ABOVE, np.array([[total, short]]))[0])

    def _known(self, literals: Sequence[int]) -> Nodes:
        return np.array([self._nodes.get(one, FALSE) for one in literals], dtype=np.int64)
