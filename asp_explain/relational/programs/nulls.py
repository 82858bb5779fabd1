"""SQL's NULL in rules that clingo grounds.

As in plain rules, a NULL can pass into a head, but it satisfies no join and no comparison, and a
negated atom finds no match for it. clingo takes `null` for a value like any other, so the rules
get tests that say so.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from asp_explain.asp.syntax import (
    Clause,
    Comparison,
    ComparisonChain,
    Element,
    Function,
    Guard,
    Literal,
    Located,
    Variable,
    global_variables,
    transform,
    variables,
    walk,
)
from asp_explain.relational.programs.encoding import NULL


@dataclass(frozen=True)
class NullTests:
    is_nullable: Callable[[Variable], bool]  # Of one occurrence of a variable.
    holds_data: Callable[[Literal], bool]  # A negated atom of a table never sees a NULL anyway.
    #: Rules for the atoms of a predicate that have no NULL at some positions.
    helpers: dict[Clause, None] = field(default_factory=dict)

    def added_to(self, clause: Clause) -> Clause:
        derived = {id(node.literal) for node in walk(*clause.head) if isinstance(node, Element)}

        def tested(element: Element) -> list[Located]:
            if element.literal is None or id(element.literal) in derived:
                return list(element.condition)
            return [*element.condition, element.literal]

        def within(node: Located) -> Located:
            if isinstance(node, Element):  # Like SQL's aggregates, a count or a minimum skips NULL.
                tests = self._tests(tested(node), used=node.terms[:1])
                return replace(node, condition=(*node.condition, *tests))
            return self._negation(node) if isinstance(node, Literal) and node.negated else node

        # A variable that an element shares with its rule is joined too: NULL makes no group.
        outer = global_variables(*clause.head, *clause.body)
        inner = [part for one in walk(clause) if isinstance(one, Element) for part in tested(one)]
        shared = [variable for variable in self._nullable(*inner) if variable in outer]
        guards = [node for node in walk(clause) if isinstance(node, Guard)]
        rewritten = transform(clause, within)
        tests = self._tests(clause.body, used=[*shared, *guards])
        return replace(rewritten, body=(*rewritten.body, *tests))

    def _tests(self, parts: Sequence[Located], used: Iterable[Located]) -> list[Comparison]:
        """`X != null` for each variable that a conjunction joins or compares, or that is `used`."""
        atoms = [part for part in parts if isinstance(part, Literal) and not part.negated]
        comparisons = [part for part in parts if isinstance(part, Comparison | ComparisonChain)]
        joined = [one for one, count in Counter(self._nullable(*atoms)).items() if count > 1]
        tested = dict.fromkeys([*joined, *self._nullable(*comparisons, *used)])
        return [_is_not_null(variable) for variable in tested]

    def _negation(self, atom: Literal) -> Literal:
        positions = [at for at, term in enumerate(atom.arguments) if self._nullable(term)]
        if not positions or self.holds_data(atom):
            return atom
        name = f"{atom.predicate.replace('-', 'minus_')}'known_{'_'.join(map(str, positions))}"
        arguments = tuple(Variable(f"X{at}") for at in range(len(atom.arguments)))
        tests = (_is_not_null(arguments[at]) for at in positions)
        original, known = Literal(atom.predicate, arguments), Literal(name, arguments)
        self.helpers[Clause((known,), (original, *tests))] = None
        return replace(atom, predicate=name)

    def _nullable(self, *nodes: Located) -> list[Variable]:
        named = variables(*nodes)
        occurrences = (node for node in walk(*nodes) if isinstance(node, Variable))
        return [one for one in occurrences if one in named and self.is_nullable(one)]


def _is_not_null(variable: Variable) -> Comparison:
    return Comparison("!=", (Variable(variable.name), Function(NULL.name)))
