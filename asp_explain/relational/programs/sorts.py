"""Which columns and constants can meet in a program: the *sorts* of its terms.

clingo has no types. To it "5" is not 5, and a date is no different from a name. So the terms that
joins, comparisons and helper predicates bring together are unified into sorts, and the values of
each sort are then written in one way.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations, pairwise

from asp_explain.asp.syntax import (
    ANONYMOUS,
    AggregateAtom,
    Clause,
    Comparison,
    ComparisonChain,
    Constant,
    Element,
    Function,
    Kind,
    Literal,
    Located,
    Operation,
    Signature,
    Term,
    Variable,
    global_variables,
    walk,
)
from asp_explain.errors import InputError
from asp_explain.relational.catalog import Table
from asp_explain.relational.datalog import values
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.datalog.values import SqlValue
from asp_explain.tables.table import VACANT

Column = tuple[str, str]  # A table's name, and that of one of its columns.
Scope = dict[Variable, "Sort"]

NUMBER = SqlValue("NULL::BIGINT", "BIGINT", "a count or a computed number")

_EXTREMES = ("#inf", "#sup")  # The `#max` and `#min` of no values, of any type.


@dataclass(eq=False)
class Sort:
    columns: dict[Column, str] = field(default_factory=dict)  # With a place that reads each.
    constants: list[Constant | Function] = field(default_factory=list)  # Also the bare words.
    #: The sorts of the arguments of the compound terms in it.
    fields: dict[Signature, list["Sort"]] = field(default_factory=dict)
    #: Its constants and compound terms that can be values, unlike those that only test one.
    yielded: list[Constant | Function] = field(default_factory=list)
    computed: str | None = None  # A place where it takes part in arithmetic, a count or a sum.
    ordered: str | None = None  # A place where its values are compared by size.
    operands: list["Sort"] = field(default_factory=list)  # Of what its values are computed from.
    names_tables: bool = False
    merged_into: "Sort | None" = None

    @property
    def has_only_numbers(self) -> bool:
        """As far as its constants and compound terms tell."""
        return not any(isinstance(_value(one), str) for one in self.yielded)

    @property
    def root(self) -> "Sort":
        sort = self
        while sort.merged_into:
            sort = sort.merged_into
        return sort

    def parts(self) -> list["Sort"]:
        """This sort, and those of the arguments of its compound terms, at any depth."""
        found = [self.root]
        for sort in found:
            inner = (one.root for fields in sort.fields.values() for one in fields)
            found += dict.fromkeys(one for one in inner if one not in found)
        return found

    def sources(self) -> list["Sort"]:
        """This sort, and those that its values are computed from, at any depth."""
        found = [self.root]
        for sort in found:
            found += dict.fromkeys(one.root for one in sort.operands if one.root not in found)
        return found


def unify(first: Sort, *others: Sort) -> Sort:
    for other in others:
        kept, gone = first.root, other.root
        if kept is gone:
            continue
        gone.merged_into = kept
        kept.columns = gone.columns | kept.columns
        kept.constants += gone.constants
        kept.operands += gone.operands
        kept.computed = kept.computed or gone.computed
        kept.ordered = kept.ordered or gone.ordered
        kept.names_tables |= gone.names_tables
        for name, fields in gone.fields.items():
            for own, theirs in zip(kept.root.fields.setdefault(name, fields), fields, strict=True):
                unify(own, theirs)
    return first.root


class Sorts:
    """The sort of each occurrence of a term in some clauses, and of each column that they read.

    Of the `given` predicates, those with several arguments start with a table's name and a row.
    Without a `schema`, no atom is a table's.
    """

    def __init__(
        self, clauses: Iterable[Clause], schema: Schema | None, given: Collection[Signature]
    ) -> None:
        self._schema, self._given = schema, given
        self._occurrences: dict[int, Sort] = {}  # By `id`: equal terms can differ in sort.
        self._arguments: dict[tuple[Signature, int], Sort] = {}
        self._columns: dict[Column, Sort] = {}
        #: The sort and the place of each result that may be a fraction, if an operand can be one.
        self.divisions: list[tuple[Sort, str]] = []
        self._tables: dict[str, Table] = {}
        self._clauses = list(clauses)
        #: By `id`, the terms in a table's atom, and those compared with one of its variables.
        self.beside_columns: set[int] = set()
        self._apart: list[Term] = []  # Those that are compared by size, and not with a column.
        #: Each aggregate has a set of tuples, and all weak constraints share one.
        self.tuple_sets: list[Sequence[Sequence[Located]]] = [
            [clause.head for clause in self._clauses if clause.kind == Kind.WEAK]
        ]
        for clause in self._clauses:
            self._clause(clause)
        if schema:
            self._unify_tuples()
        #: The constants that some rule derives.
        self.derived = {
            node
            for clause in self._clauses
            for atom in walk(*clause.head)
            if isinstance(atom, Literal)
            for node in walk(*atom.arguments)
        }
        self._find_yielded()
        for sort in dict.fromkeys(one.root for one in self._occurrences.values()):
            for part in sort.parts():  # Compound terms are ordered by their arguments.
                part.ordered = part.ordered or sort.ordered

    def of_term(self, occurrence: Located) -> Sort | None:
        """None for a term that only names a table or a column."""
        sort = self._occurrences.get(id(occurrence))
        return sort and sort.root

    def orders_constants(self, sort: Sort) -> bool:
        """Whether two of a sort's constants may be compared by size."""
        return any(sort in self._occurrences[id(term)].parts() for term in self._apart)

    @property
    def columns(self) -> set[Column]:
        return set(self._columns)

    def of_column(self, column: Column) -> Sort:
        """One that only `_` reads meets no other."""
        return self._columns.get(column, Sort({column: ""})).root

    def of_argument(self, signature: Signature, position: int) -> Sort:
        """The atoms of `p` and `-p` meet, since no answer set holds both."""
        name, arity = signature
        return self._arguments.setdefault(((name.removeprefix("-"), arity), position), Sort()).root

    def _clause(self, clause: Clause) -> None:
        scope = {variable: Sort() for variable in global_variables(*clause.head, *clause.body)}
        for part in clause.body:
            self._part(part, scope)
        self._find_neighbours(clause)
        for position, node in enumerate(clause.head):
            if not isinstance(node, Term):
                self._part(node, scope)
            elif clause.kind == Kind.WEAK and position < 2:  # The weight and the priority.
                self._operand(node, scope)
            elif clause.kind == Kind.SHOW and isinstance(node, Function):
                for argument in node.arguments:  # Its name is shown as it is.
                    self._term(argument, scope)
            else:
                self._term(node, scope)

    def _find_neighbours(self, clause: Clause) -> None:
        read = {one for one in walk(clause) if id(one) in self.beside_columns}
        for node in walk(*clause.body):
            if isinstance(node, AggregateAtom) and node.function in ("#min", "#max"):
                self._apart += (term for one in node.elements for term in one.terms[:1])
            elif isinstance(node, Comparison | ComparisonChain):
                for pair in pairwise(node.arguments):
                    if any(isinstance(one, Variable) and one in read for one in pair):
                        self.beside_columns.update(map(id, pair))
                    elif isinstance(node, ComparisonChain) or node.operator not in ("=", "!="):
                        self._apart += pair

    def _part(self, part: Located, scope: Scope) -> None:
        match part:
            case Literal():
                self._atom(part, scope)
            case Comparison(operator, terms):
                self._compare([operator], [self._term(one, scope) for one in terms], part.place)
            case ComparisonChain(operators, terms):
                self._compare(operators, [self._term(one, scope) for one in terms], part.place)
            case Element():
                self._element(part, scope)
            case AggregateAtom():
                self._aggregate(part, scope)

    def _atom(self, atom: Literal, scope: Scope) -> None:
        if self._schema and atom.signature not in self._given and self._schema.holds_data(atom):
            reading = self._schema.read(atom)
            assert reading.table
            self._tables[reading.table.name] = reading.table
            for name, term in reading.terms:
                if term != ANONYMOUS:
                    column = reading.table.name, name
                    sort = self._columns.setdefault(column, Sort({column: term.place}))
                    unify(sort, self._term(term, scope))
                    self.beside_columns.add(id(term))
            return
        sorts = [
            unify(self.of_argument(atom.signature, position), self._term(term, scope))
            for position, term in enumerate(atom.arguments)
        ]
        if atom.signature in self._given and len(sorts) > 1:
            sorts[0].root.names_tables = True
            unify(sorts[1], Sort(computed=atom.place))

    def _compare(self, operators: Iterable[str], sides: list[Sort], place: str) -> None:
        by_size = not set(operators) <= {"=", "!="}
        unify(Sort(ordered=place if by_size else None), *sides)

    def _element(self, element: Element, outer: Scope) -> list[Sort]:
        """The sorts of its tuple. Its other variables are its own."""
        scope = dict(outer)
        for part in (*element.condition, *filter(None, [element.literal])):
            self._part(part, scope)
        return [self._term(term, scope) for term in element.terms]

    def _aggregate(self, node: AggregateAtom, scope: Scope) -> None:
        weights = [one for element in node.elements for one in self._element(element, scope)[:1]]
        guards = [self._term(guard.term, scope) for guard in node.guards]
        if node.function in ("#min", "#max"):
            unify(Sort(ordered=node.place), *weights, *guards)
            return
        self.tuple_sets.append([element.terms for element in node.elements])
        added = weights if node.function.startswith("#sum") else []
        for sort in (*added, *guards):
            unify(sort, Sort(computed=node.place))
        for sort in guards:
            sort.root.operands += added

    def _find_yielded(self) -> None:
        """An answer shows `#inf` or `#sup` as NULL, so they count only where heads have both."""
        extremes: dict[Sort, set[Function]] = {}
        for clause in self._clauses:
            body = walk(*clause.body)
            tests = (one for one in body if isinstance(one, Literal) or _is_inequality(one))
            testing = set(map(id, walk(*tests)))
            for term in walk(clause):
                sort = None if id(term) in testing else self.of_term(term)
                if sort and isinstance(term, Function) and term.name in _EXTREMES:
                    if any(term is one for one in walk(*clause.head)):
                        extremes.setdefault(sort, set()).add(term)
                elif sort and isinstance(term, Constant | Function):
                    sort.yielded.append(term)
        for sort, terms in extremes.items():
            if len(terms) == len(_EXTREMES):
                sort.yielded += terms
        self._yield_negated()

    def _yield_negated(self) -> None:
        """`-X` need not be a number: clingo also puts a sign before a word or a compound term."""
        flows = [flow for clause in self._clauses for flow in _through_signs(clause)]
        for _ in flows:  # A term passes through each sign at most once.
            for source, target in (map(self.of_term, flow) for flow in flows):
                if source and target:
                    terms = (one for one in source.yielded if isinstance(one, Function))
                    target.yielded += [one for one in terms if one not in target.yielded]

    def _unify_tuples(self) -> None:
        """A tuple that two elements yield counts once, so both must write it alike."""
        for tuples in self.tuple_sets:
            for first, second in combinations(tuples, 2):
                if len(first) == len(second) and not any(map(_differ, first, second)):
                    for terms in zip(first, second, strict=True):
                        left, right = (self._occurrences[id(term)] for term in terms)
                        self._unify_if_alike(left.root, right.root, set())

    def _unify_if_alike(self, first: Sort, second: Sort, seen: set[tuple[Sort, Sort]]) -> None:
        """Unlike the sides of a comparison, these may be of unrelated types, and then differ."""
        if first is second or (first, second) in seen or first.names_tables or second.names_tables:
            return
        seen.add((first, second))
        if self._can_equal(first, second) or self._can_equal(second, first):
            unify(first, second)
            return
        for name in [name for name in first.fields if name in second.fields]:
            for own, theirs in zip(first.fields[name], second.fields[name], strict=True):
                self._unify_if_alike(own.root, theirs.root, seen)

    def _can_equal(self, typed: Sort, other: Sort) -> bool:
        """Whether a sort has a type, which suits the other's type or else one of its constants."""
        own, theirs = self._type(typed), self._type(other)
        if own is None or (typed.computed and other.computed):  # These are written as they are.
            return False
        if theirs:
            return _is_comparable(own, theirs)
        written = (values.constant(_value(one), one.place) for one in other.constants)
        return any(_is_comparable(own, value) for value in written)

    def _type(self, sort: Sort) -> SqlValue | None:
        assert self._schema
        columns = (self._schema.value(self._tables[of], name, "") for of, name in sort.columns)
        typed = (column for column in columns if column.type != VACANT)
        return next(typed, NUMBER if sort.computed else None)

    def _operand(self, term: Term, scope: Scope) -> Sort:
        return unify(self._term(term, scope), Sort(computed=term.place, ordered=term.place))

    def _term(self, term: Term, scope: Scope) -> Sort:
        sort = Sort()
        match term:
            case Variable() if term != ANONYMOUS:
                sort = scope.setdefault(term, sort)
            case Constant():
                sort.constants.append(term)
            case Function(name) if name in _EXTREMES:
                pass
            case Function(name, ()) if name[:1].isalpha() or name[:1] == "_":
                sort.constants.append(term)
            case Function(name, arguments):
                sort.fields[name, len(arguments)] = [self._term(one, scope) for one in arguments]
            case Operation(";", alternatives):
                sort = unify(sort, *(self._term(one, scope) for one in alternatives))
            case Operation(operator, operands):
                sort.operands = [self._operand(operand, scope) for operand in operands]
                sort.computed = term.place
                if operator == "/" or (operator == "**" and not _is_natural(operands[1])):
                    self.divisions.append((Sort(operands=list(sort.operands)), term.place))
        self._occurrences[id(term)] = sort
        return sort


def _value(constant: Constant | Function) -> str | int | Decimal:
    return constant.value if isinstance(constant, Constant) else constant.name


def _through_signs(clause: Clause) -> Iterator[tuple[Term, Term]]:
    """From `X` to `-X`, and back where matching `-X` is all that gives `X` its value."""
    atoms = (one for one in walk(*clause.body) if isinstance(one, Literal) and one.positive)
    matched = {term for atom in atoms for term in atom.arguments}
    for node in walk(clause):
        match node:
            case Operation("-", (operand,)):
                yield operand, node
                if node in matched and operand not in matched:
                    yield node, operand


def _differ(first: Located, second: Located) -> bool:
    """Whether two terms differ whatever their variables hold, as the tags of two tuples do."""
    match first, second:
        case Function(name, own), Function(other, theirs):
            return name != other or len(own) != len(theirs) or any(map(_differ, own, theirs))
        case Constant() | Function(), Constant() | Function():
            return _value(first) != _value(second)
    return False


def _is_inequality(node: Located) -> bool:
    return isinstance(node, Comparison) and node.operator != "="


def _is_comparable(first: SqlValue, second: SqlValue) -> bool:
    try:
        values.compare("=", first, second, "")
    except InputError:
        return False
    return True


def _is_natural(term: Term) -> bool:
    return isinstance(term, Constant) and isinstance(term.value, int) and term.value >= 0
