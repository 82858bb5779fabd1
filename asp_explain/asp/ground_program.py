"""A ground program as plain data, and which part of it bears on an atom.

Atoms are positive numbers, and a negative number is the atom under `not`, as in clingo.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from asp_explain.asp.components import strong_components
from asp_explain.asp.terms import Atom


class GroundRule(NamedTuple):
    head: tuple[int, ...]  # A disjunction or a choice; empty for a denial.
    body: tuple[int, ...]
    choice: bool = False
    #: With weights, the body holds if those of its true literals add up to the bound.
    weights: tuple[int, ...] | None = None
    bound: int = 0
    edge: tuple[int, int] | None = None  # For `#edge`: an arc that is there if the body holds.

    @property
    def reads(self) -> set[int]:
        return set(map(abs, self.body))


class WeightedLiteral(NamedTuple):
    priority: int
    literal: int
    weight: int


@dataclass(frozen=True, eq=False)
class GroundProgram:
    rules: Sequence[GroundRule]
    costs: Sequence[WeightedLiteral]
    inputs: Mapping[int, Atom]  # The external atoms, which a caller sets as facts or leaves out.
    outputs: Mapping[Atom, int]

    @cached_property
    def definitions(self) -> Mapping[int, list[GroundRule]]:
        found = defaultdict(list)
        for rule in self.rules:
            for atom in rule.head:
                found[atom].append(rule)
        return dict(found)

    @cached_property
    def denials(self) -> list[GroundRule]:
        return [rule for rule in self.rules if not rule.head and not rule.choice]

    @cached_property
    def components(self) -> list[set[int]]:
        """The sets of derived atoms that depend on each other, each after those that it reads."""
        found = strong_components(self.definitions, self._neighbours)
        return [atoms for atoms in found if min(atoms) in self.definitions]

    def rules_of(self, atoms: Iterable[int]) -> list[GroundRule]:
        rules = (rule for atom in sorted(atoms) for rule in self.definitions.get(atom, ()))
        return list(dict.fromkeys(rules))

    def is_recursive(self, component: set[int]) -> bool:
        return any(not rule.reads.isdisjoint(component) for rule in self.rules_of(component))

    @cached_property
    def is_stratified(self) -> bool:
        """Whether nothing is guessed, and only plain positive rules recur.

        Then each set of inputs has one answer set, unless a denial forbids it.
        """
        if any(rule.choice or len(rule.head) > 1 or rule.edge for rule in self.rules):
            return False
        return not any(
            abs(literal) in atoms and (literal < 0 or rule.weights is not None)
            for atoms in self.components
            for rule in self.rules_of(atoms)
            for literal in rule.body
        )

    def bearing_on(self, goals: Collection[int]) -> Self:
        """The part that decides whether the goals hold in some, or in all, optimal answer sets.

        What is left out lies above a splitting set (Lifschitz and Turner 1994) and has an answer
        set whatever holds below, so it can neither remove an answer set nor change the goals.
        """
        atoms = self._below(goals) | self._can_fail
        costs = self._costs_linked_to(goals, atoms)
        atoms |= self._below(abs(cost.literal) for cost in costs)
        return replace(
            self,
            rules=[*self.rules_of(atoms), *self.denials],
            costs=costs,
            inputs={atom: self.inputs[atom] for atom in sorted(atoms) if atom in self.inputs},
            outputs={},
        )

    def _neighbours(self, atom: int) -> Iterator[int]:
        """What an atom is derived from, and its alternatives in a disjunction."""
        for rule in self.definitions.get(atom, ()):
            yield from rule.reads
            if not rule.choice:
                yield from rule.head

    def _below(self, atoms: Iterable[int]) -> set[int]:
        return _reached(atoms, self._neighbours)

    @cached_property
    def _can_fail(self) -> set[int]:
        """The atoms behind the denials and the odd loops, which can leave no answer set."""
        denied = (atom for rule in self.denials for atom in rule.reads)
        loops = (atom for atoms in self.components if self._has_odd_loop(atoms) for atom in atoms)
        return self._below([*denied, *loops])

    def _has_odd_loop(self, component: set[int]) -> bool:
        """Whether a cycle may pass an odd number of negations. If none does, it is consistent."""
        rules = self.rules_of(component)
        links = defaultdict(list)
        for rule in rules:
            for literal in (one for one in rule.body if abs(one) in component):
                for atom in component.intersection(rule.head):
                    links[atom].append(literal)
        if all(literal > 0 for literals in links.values() for literal in literals):
            return False
        if any(len(rule.head) > 1 and not rule.choice for rule in rules):
            return True

        def step(signed: int) -> Iterator[int]:
            return (literal if signed > 0 else -literal for literal in links[abs(signed)])

        start = min(component)
        return -start in _reached([start], step)

    def _costs_linked_to(self, goals: Collection[int], kept: set[int]) -> list[WeightedLiteral]:
        """The other costs are minimised on their own, whatever becomes of the goals."""
        if not self.costs:
            return []
        atoms = kept | self._below(abs(cost.literal) for cost in self.costs)
        groups = [rule.reads.union(rule.head) for rule in (*self.rules_of(atoms), *self.denials)]
        groups.append({atom for rule in self.denials if rule.edge for atom in rule.reads})
        # A graph of the derived atoms and, under negative numbers, the groups that they are in.
        links: dict[int, list[int]] = defaultdict(list)
        for number, group in enumerate(groups, 1):
            for atom in filter(self.definitions.__contains__, group):
                links[atom].append(-number)
                links[-number].append(atom)
        linked = _reached(goals, links.__getitem__)
        return [cost for cost in self.costs if abs(cost.literal) in linked]


def _reached(starts: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found
