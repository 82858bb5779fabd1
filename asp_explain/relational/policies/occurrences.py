"""Where knowledge reads a table or a deletion, and what must hold for that to matter.

Each denial and weak constraint is followed down through its helper rules, as in the magic-set
rewriting. An atom is *harmful* if making it true can only break a denial or add to a cost. No
repair deletes a row for the sake of the knowledge if all its `deleted` atoms are harmful.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import count

from asp_explain.asp.syntax import (
    ANONYMOUS,
    AggregateAtom,
    Clause,
    Comparison,
    Constant,
    Element,
    Kind,
    Literal,
    Located,
    Signature,
    Variable,
    transform,
    walk,
)
from asp_explain.relational.policies.signs import Signs
from asp_explain.relational.programs.bound_rules import BoundRules, TableView
from asp_explain.runtime.budget import Budget


class Effect(IntEnum):
    """Of making an atom true. Multiplying two effects chains them."""

    HELPS = -1
    EITHER = 0
    HARMS = 1


@dataclass(frozen=True)
class Occurrence:
    atom: Literal
    view: TableView | None  # None if the atom is about the repair.
    context: tuple[Literal, ...]  # Atoms of both kinds that hold wherever this one matters.
    may_demand: bool  # Whether it is about the repair, and a deletion may help.
    is_named: bool = False  # Whether a fact or an equation beside it names its table.


def occurrences(rules: BoundRules, budget: Budget) -> Iterator[Occurrence]:
    return _Descent(rules, budget).from_the_top()


class _Descent:
    def __init__(self, rules: BoundRules, budget: Budget) -> None:
        self._rules, self._copies = rules, count()
        self._definitions = _definitions(rules.clauses)
        self._signs = Signs(rules, budget)
        heads = walk(*(head for one in rules.clauses if one.body for head in one.head))
        derived = {atom.signature for atom in heads if isinstance(atom, Literal)}
        self._listings = self._definitions.keys() - derived  # Only facts define them.

    def from_the_top(self) -> Iterator[Occurrence]:
        helpers = {clause for clauses in self._definitions.values() for clause in clauses}
        for clause in self._rules.clauses:
            if clause.kind == Kind.WEAK:
                yield from self._weak(clause)
            elif not clause.head:
                yield from self._conjunction(clause.body, (), Effect.HARMS)
            elif clause not in helpers:  # A choice or a cycle constrains by itself.
                yield from self._conjunction((*clause.body, *clause.head), (), Effect.EITHER)

    def _weak(self, clause: Clause) -> Iterator[Occurrence]:
        weight, priority = clause.head[:2]
        if isinstance(priority, Constant) and str(priority.value).startswith("-"):
            # It only breaks ties, and a needless deletion is never among the cheapest.
            for one in self._conjunction(clause.body, (), Effect.HARMS):
                yield Occurrence(one.atom, one.view, one.context, may_demand=False)
        else:
            yield from self._conjunction(clause.body, (), self._signs.of(weight, clause.body))

    def _conjunction(
        self, parts: Sequence[Located], context: tuple[Literal, ...], effect: int
    ) -> Iterator[Occurrence]:
        context += tuple(self._narrowing(parts, effect))
        named = set(self._named(parts))
        for part in parts:
            match part:
                case Literal():
                    for one in self._atom(part, context, -effect if part.negated else effect):
                        is_named = not one.view and one.atom.arguments[0] in named
                        yield replace(one, is_named=True) if is_named else one
                case Element(_, literal, condition):  # For all of the condition, the literal holds.
                    yield from self._conjunction(condition, context, -effect)
                    wider = (*context, *self._narrowing(condition, Effect.EITHER))
                    yield from self._conjunction([literal] if literal else [], wider, effect)
                case AggregateAtom():
                    inner = effect * self._direction(part)
                    for element in part.elements:
                        own = (*element.condition, *filter(None, [element.literal]))
                        yield from self._conjunction(own, context, inner)

    def _named(self, parts: Sequence[Located]) -> Iterator[Located]:
        """The terms that can only take values which the rules spell out."""
        for part in parts:
            match part:
                case Comparison("=", sides) if any(isinstance(one, Constant) for one in sides):
                    yield from sides
                case Literal() if part.positive and part.signature in self._listings:
                    yield from part.arguments

    def _narrowing(self, parts: Sequence[Located], effect: int) -> Iterator[Literal]:
        """A deletion narrows only where it harms: one that helps may be of any row."""
        for part in parts:
            if isinstance(part, Literal) and part.positive:
                is_deletion = part.signature in self._rules.given
                if self._rules.view_of(part) or (is_deletion and effect == Effect.HARMS):
                    yield part

    def _atom(
        self, atom: Literal, context: tuple[Literal, ...], effect: int
    ) -> Iterator[Occurrence]:
        if view := self._rules.view_of(atom):
            yield Occurrence(atom, view, context, may_demand=False)
        elif atom.signature in self._rules.given:
            yield Occurrence(atom, None, context, may_demand=effect != Effect.HARMS)
        for rule in self._definitions.get(atom.signature, ()):
            yield from self._conjunction(self._called_as(atom, rule).body, context, effect)

    def _called_as(self, atom: Literal, rule: Clause) -> Clause:
        """A copy of a rule that shares with its caller just the variables that it is passed."""
        [head], copy = rule.head, next(self._copies)
        assert isinstance(head, Literal)
        passed = {
            inner: outer
            for inner, outer in zip(head.arguments, atom.arguments, strict=True)
            if isinstance(outer, Variable | Constant) and outer != ANONYMOUS
        }

        def rename(node: Located) -> Located:
            if not isinstance(node, Variable) or node == ANONYMOUS:
                return node
            return passed.get(node, Variable(f"{node.name}#{copy}"))

        return transform(rule, rename)

    def _direction(self, aggregate: AggregateAtom) -> int:
        """1 if more true elements can only make it true, −1 if only false, and else 0."""
        grows = -1 if aggregate.function == "#min" else 1
        if aggregate.function == "#sum":
            signs = {self._signs.of(one.terms[0], one.condition) for one in aggregate.elements}
            grows = signs.pop() if len(signs) == 1 else 0
        above = {">": 1, ">=": 1, "<": -1, "<=": -1}
        sides = {-above.get(aggregate.left.operator, 0)} if aggregate.left else set()
        if aggregate.right:
            sides.add(above.get(aggregate.right.operator, 0))
        bound = sides.pop() if len(sides) == 1 else 0
        return grows * bound * (-1 if aggregate.negations == 1 else 1)


def _definitions(clauses: Sequence[Clause]) -> dict[Signature, list[Clause]]:
    """The normal rules that only define: they are on no cycle, and clash with no `-p`."""
    reads: dict[Signature, set[Signature]] = defaultdict(set)
    for clause in clauses:
        atoms = {one.signature for one in walk(*clause.body) if isinstance(one, Literal)}
        for head in (one for one in walk(*clause.head) if isinstance(one, Literal)):
            reads[head.signature] |= atoms
    opposed = {(name.lstrip("-"), arity) for name, arity in reads if name.startswith("-")}
    found = defaultdict(list)
    for clause in clauses:
        match clause.head:
            case [Literal(name, arguments) as head] if clause.kind == Kind.RULE:
                is_opposed = (name.lstrip("-"), len(arguments)) in opposed
                if not is_opposed and not _reaches_itself(head.signature, reads):
                    found[head.signature].append(clause)
    return found


def _reaches_itself(start: Signature, reads: dict[Signature, set[Signature]]) -> bool:
    seen: set[Signature] = set()
    frontier = reads[start]
    while frontier := frontier - seen:
        seen |= frontier
        frontier = {other for one in frontier for other in reads.get(one, ())}
    return start in seen
