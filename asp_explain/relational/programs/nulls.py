"""SQL's NULL in rules that clingo grounds.

As in plain rules, a NULL can pass into a head, but it satisfies no join and no comparison, and a
negated atom finds no match for it. clingo takes `null` for a value like any other, so the rules
get tests that say so. No test can look inside a variable's compound term, so that is refused.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from asp_explain.asp.syntax import (
    AggregateAtom,
    Clause,
    Comparison,
    ComparisonChain,
    Constant,
    Element,
    Function,
    Guard,
    Literal,
    Located,
    Operation,
    Part,
    Term,
    Variable,
    global_variables,
    transform,
    variables,
    walk,
)
from asp_explain.asp.terms import COMPARISONS
from asp_explain.errors import UnsupportedError, notify
from asp_explain.relational.programs.encoding import NULL
from asp_explain.relational.programs.sorts import Sort, Sorts


@dataclass(frozen=True)
class NullTests:
    sorts: Sorts
    has_null: Callable[[Sort], bool]  # Whether one of its columns does.
    holds_data: Callable[[Literal], bool]  # A negated atom of a table never sees a NULL anyway.
    #: Rules for the atoms of a predicate that have no NULL at some positions.
    helpers: dict[Clause, None] = field(default_factory=dict)
    #: The occurrences of variables that must not be NULL.
    _tested: list[Variable] = field(default_factory=list)
    #: The sorts in which a head puts a NULL inside a compound term, with the variable that has it.
    _enclosing: dict[Sort, Variable] = field(default_factory=dict)

    def added_to(self, clause: Clause) -> Clause:
        derived = {id(node.literal) for node in walk(*clause.head) if isinstance(node, Element)}

        outer = global_variables(*clause.head, *clause.body)

        def negate(node: Located) -> Located:
            return self._negation(node) if isinstance(node, Literal) and node.negated else node

        def restrict(node: Located) -> Located:
            if not isinstance(node, Element):
                return node
            literals = [node.literal] if node.literal else []
            if id(node.literal) in derived:
                return self._restricted(node, outer, results=literals)
            return self._restricted(node, outer, counted=literals)

        body: list[Part] = []
        for part in clause.body:
            if isinstance(part, Element):
                body += self._conditional(part, outer)
            else:
                body.append(transform(part, restrict))
        head = tuple(transform(part, restrict) for part in clause.head)
        guards = [node for node in walk(clause) if isinstance(node, Guard)]
        own = [part for part in clause.head if not isinstance(part, Element | AggregateAtom)]
        tests = self._tests(clause.body, used=[*guards, *_arithmetic(*own)])
        tests += self._groups(clause, outer, tests)
        rewritten = transform(replace(clause, head=head, body=(*body, *tests)), negate)
        for node in rewritten.head:
            self._note_enclosed(node, tests)
        return rewritten

    def _groups(
        self, clause: Clause, outer: set[Variable], tests: Sequence[Comparison]
    ) -> list[Comparison]:
        """The variables that an aggregate shares with its rule name a group. NULL makes none."""
        shared: list[Variable] = []
        for node in (one for one in walk(clause) if isinstance(one, AggregateAtom)):
            is_head = any(node is part for part in clause.head)
            read = [part for one in node.elements for part in one.condition]
            if not is_head:
                read += filter(None, (one.literal for one in node.elements))
            for variable in dict.fromkeys(self._nullable(*read)):
                if variable not in outer or is_not_null(variable) in tests:
                    continue
                shared.append(variable)
                if not _is_idle_on_null(node, variable, is_head):
                    notify(
                        f"{node.place}: this rule does not apply where `{variable.name}` is NULL, "
                        "since NULL makes no group. To cover those rows, add a rule with `not`; "
                        f"to leave them out, write `{variable.name} = {variable.name}`."
                    )
        return self._tests([], used=shared)

    def _restricted(
        self,
        element: Element,
        outer: set[Variable],
        counted: Sequence[Located] = (),
        results: Sequence[Located] = (),
    ) -> Element:
        """As in a subquery of SQL, an aggregate skips NULL, and one from outside joins nothing."""
        parts = [*element.condition, *counted]
        shared = [one for one in self._nullable(*_matched(parts)) if one in outer]
        computed = _arithmetic(*element.terms, *results)
        tests = self._tests(parts, used=[*element.terms[:1], *shared, *computed])
        return replace(element, condition=(*element.condition, *tests))

    def _conditional(self, element: Element, outer: set[Variable]) -> list[Element]:
        """`p(X) : q(X)` fails of a NULL in `q`, as `not p(X)` then holds."""
        restricted, literal = self._restricted(element, outer), element.literal
        if literal is None or (isinstance(literal, Literal) and literal.negated):
            return [restricted]
        bound = outer | variables(*element.condition)
        tests = self._tests([], used=[one for one in self._nullable(literal) if one in bound])
        needed = (test for test in tests if test not in restricted.condition)
        return [restricted, *(replace(restricted, literal=test) for test in needed)]

    def require_testable(self) -> None:
        """Call this when all clauses have their tests."""
        for variable in self._tested:
            for sort in self._parts(variable):
                if inner := self._enclosing.get(sort):
                    raise UnsupportedError(
                        f"`{inner.name}` can be NULL inside this term, which `{variable.name}` "
                        f"joins, compares or counts as a whole at {variable.place}. Give each part "
                        f"an argument, or leave NULL out here with `{inner.name} = {inner.name}`.",
                        inner.place,
                    )

    def _note_enclosed(self, node: Located, tests: Sequence[Located]) -> None:
        if isinstance(node, AggregateAtom):
            for element in node.elements:
                self._note_enclosed(element, tests)
        elif isinstance(node, Element) and node.literal:
            self._note_enclosed(node.literal, [*tests, *node.condition])
        elif isinstance(node, Literal):
            for term in (one for one in walk(node) if isinstance(one, Function)):
                for variable in self._nullable(term):
                    outer, own = self.sorts.of_term(term), self.sorts.of_term(variable)
                    if outer and own and self.has_null(own) and is_not_null(variable) not in tests:
                        self._enclosing.setdefault(outer, variable)

    def _tests(self, parts: Sequence[Located], used: Iterable[Located]) -> list[Comparison]:
        """`X != null` for each variable that a conjunction joins or compares, or that is `used`."""
        atoms = _matched(parts)
        comparisons = [part for part in parts if isinstance(part, Comparison | ComparisonChain)]
        joined = [one for one, count in Counter(self._nullable(*atoms)).items() if count > 1]
        computed = _arithmetic(*(part for part in parts if isinstance(part, Literal)))
        tested = dict.fromkeys([*joined, *self._nullable(*comparisons, *computed, *used)])
        self._tested.extend(tested)
        return [is_not_null(variable) for variable in tested]

    def _negation(self, atom: Literal) -> Literal:
        if not self._nullable(atom) or self.holds_data(atom):
            return atom
        self._tested.extend(self._nullable(atom))
        positions: list[str] = []
        arguments = tuple(self._patterns(atom.arguments, "", positions))
        name = f"{atom.predicate.replace('-', 'minus_')}'known_{'_'.join(positions)}"
        tests = (is_not_null(Variable(f"X{at}")) for at in positions)
        original, known = Literal(atom.predicate, arguments), Literal(name, arguments)
        self.helpers[Clause((known,), (original, *tests))] = None
        return replace(atom, predicate=name)

    def _patterns(self, terms: Sequence[Term], path: str, positions: list[str]) -> Iterator[Term]:
        """Terms that match these, with a variable at each of the `positions` that can be NULL."""
        for at, term in enumerate(terms):
            if isinstance(term, Function) and self._nullable(term):
                inner = self._patterns(term.arguments, f"{path}{at}x", positions)
                yield Function(term.name, tuple(inner))
                continue
            if self._nullable(term):
                positions.append(f"{path}{at}")
            yield Variable(f"X{path}{at}")

    def _parts(self, variable: Variable) -> list[Sort]:
        sort = self.sorts.of_term(variable)
        return sort.parts() if sort else []

    def _nullable(self, *nodes: Located) -> list[Variable]:
        named = variables(*nodes)
        occurrences = (node for node in walk(*nodes) if isinstance(node, Variable))
        return [
            one for one in occurrences if one in named and any(map(self.has_null, self._parts(one)))
        ]


def _is_idle_on_null(node: AggregateAtom, variable: Variable, is_head: bool) -> bool:
    """Whether the rule would do nothing anyway, if NULL made a group that no row is in."""
    if not all(variable in variables(*_matched(one.condition)) for one in node.elements):
        return False
    empty = {"#min": math.inf, "#max": -math.inf}.get(node.function, 0)
    verdicts = []
    for guard in node.guards:
        bound = guard.term.value if isinstance(guard.term, Constant) else None
        if empty and guard.operator not in ("=", "!="):  # Any value lies between the extremes.
            bound = 0
        if bound is None or isinstance(bound, str):
            return False
        sides = (bound, empty) if guard is node.left else (empty, bound)
        verdicts.append(COMPARISONS[guard.operator](*sides))
    return all(verdicts) == (is_head or node.negations == 1)


def _matched(parts: Sequence[Located]) -> list[Literal]:
    return [part for part in parts if isinstance(part, Literal) and not part.negated]


def _arithmetic(*nodes: Located) -> list[Operation]:
    """It is undefined on a NULL, though clingo would take `-null` for a term."""
    return [one for one in walk(*nodes) if isinstance(one, Operation) and one.operator != ";"]


def is_not_null(variable: Variable) -> Comparison:
    return Comparison("!=", (Variable(variable.name), Function(NULL.name)))
