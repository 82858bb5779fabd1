"""Which columns and constants can meet in a program: the *sorts* of its terms.

clingo has no types. To it "5" is not 5, and a date is no different from a name. So the terms that
joins, comparisons and helper predicates bring together are unified into sorts, and the values of
each sort are then written in one way.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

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
from asp_explain.relational.datalog.schema import Schema

Column = tuple[str, str]  # A table's name, and that of one of its columns.
Scope = dict[Variable, "Sort"]


@dataclass(eq=False)
class Sort:
    columns: dict[Column, str] = field(default_factory=dict)  # With a place that reads each.
    constants: list[Constant | Function] = field(default_factory=list)  # Also the bare words.
    #: The sorts of the arguments of the compound terms in it.
    fields: dict[Signature, list["Sort"]] = field(default_factory=dict)
    computed: str | None = None  # A place where it takes part in arithmetic, a count or a sum.
    ordered: str | None = None  # A place where its values are compared by size.
    operands: list["Sort"] = field(default_factory=list)  # Of what its values are computed from.
    names_tables: bool = False
    merged_into: "Sort | None" = None

    @property
    def has_only_numbers(self) -> bool:
        """As far as its constants and compound terms tell."""
        values = (one.value if isinstance(one, Constant) else one.name for one in self.constants)
        return not self.fields and not any(isinstance(value, str) for value in values)

    @property
    def root(self) -> "Sort":
        sort = self
        while sort.merged_into:
            sort = sort.merged_into
        return sort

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
        self._clauses = list(clauses)
        for clause in self._clauses:
            self._clause(clause)
        #: The constants that some rule derives.
        self.derived = {
            node
            for clause in self._clauses
            for atom in walk(*clause.head)
            if isinstance(atom, Literal)
            for node in walk(*atom.arguments)
        }

    def of_term(self, occurrence: Located) -> Sort | None:
        """None for a term that only names a table or a column."""
        sort = self._occurrences.get(id(occurrence))
        return sort and sort.root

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
            for name, term in reading.terms:
                if term != ANONYMOUS:
                    column = reading.table.name, name
                    sort = self._columns.setdefault(column, Sort({column: term.place}))
                    unify(sort, self._term(term, scope))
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
        added = weights if node.function.startswith("#sum") else []
        for sort in (*added, *guards):
            unify(sort, Sort(computed=node.place))
        for sort in guards:
            sort.root.operands += added

    def _operand(self, term: Term, scope: Scope) -> Sort:
        return unify(self._term(term, scope), Sort(computed=term.place, ordered=term.place))

    def _term(self, term: Term, scope: Scope) -> Sort:
        sort = Sort()
        match term:
            case Variable() if term != ANONYMOUS:
                sort = scope.setdefault(term, sort)
            case Constant():
                sort.constants.append(term)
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


def _is_natural(term: Term) -> bool:
    return isinstance(term, Constant) and isinstance(term.value, int) and term.value >= 0
