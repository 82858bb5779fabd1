"""One rule as one SELECT."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from asp_explain.asp.syntax import (
    ANONYMOUS,
    Comparison,
    Constant,
    Function,
    Literal,
    Operation,
    Statement,
    Term,
    Variable,
    subterms,
)
from asp_explain.errors import UnsupportedError
from asp_explain.relational.catalog import ROW, Table, quote
from asp_explain.relational.datalog.schema import (
    AtomRelation,
    Schema,
    compound_term,
    derived_columns,
)
from asp_explain.relational.datalog.values import (
    NeedsClingo,
    SqlValue,
    arithmetic,
    compare,
    constant,
    widest,
    width,
)

#: The SQL relation for a predicate, given also the index of its literal in the body.
RelationOf = Callable[[str, int], str]


@dataclass(frozen=True)
class BodyRelation:
    """A relation that a rule reads under an alias."""

    alias: str
    predicate: str
    index: int  # Of its first literal in the body.
    table: Table | None  # None for a derived relation.
    match: str = "true"  # For a negated atom: which of its rows refute the rule.

    def sql(self, relation_of: RelationOf) -> str:
        return f"{relation_of(self.predicate, self.index)} AS {self.alias}"


@dataclass
class RuleJoin:
    """A rule's head and body, in SQL."""

    head: list[SqlValue] = field(default_factory=list)
    positive: list[BodyRelation] = field(default_factory=list)
    negated: list[BodyRelation] = field(default_factory=list)
    series: list[str] = field(default_factory=list)  # The FROM items of intervals and pools.
    series_terms: list[Term] = field(default_factory=list)  # What each of those stands for.
    conditions: list[str] = field(default_factory=list)
    #: For each condition: its operator and sides, and the place of what asks for it.
    tests: list[tuple[str, SqlValue, SqlValue]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    read: set[tuple[str, str]] = field(default_factory=set)  # Each (alias, column) in the SQL.
    #: The type of each value that gives way to an equal one of a wider type, and that type.
    casts: list[tuple[str, str]] = field(default_factory=list)
    looked_up: list[SqlValue] = field(default_factory=list)  # The arguments of negated atoms.

    @property
    def only_negated(self) -> list[tuple[str, str]]:
        """Each (table, column) that only `not` reads, so that a NULL in it satisfies the body."""
        tested = {side.column for _, *sides in self.tests for side in sides}
        tested.update(one.column for one in self.head)
        tables = {one.alias: one.table.name for one in self.positive if one.table}
        columns = (one.column for one in self.looked_up if one.column and one.column not in tested)
        return [(tables[alias], column) for alias, column in columns if column != ROW]

    def sql(self, relation_of: RelationOf, extra: Sequence[str] = (), negation: bool = True) -> str:
        """Selects c1…cn and then `extra`; with neither, the one column `holds`."""
        names = derived_columns(len(self.head))
        columns = [f"{one.sql} AS {name}" for one, name in zip(self.head, names, strict=True)]
        sources = [source.sql(relation_of) for source in self.positive] + self.series
        absent = [
            f"NOT EXISTS (FROM {source.sql(relation_of)} WHERE {source.match})"
            for source in (self.negated if negation else ())
        ]
        return (
            f"SELECT {', '.join([*columns, *extra]) or 'true AS holds'} "
            f"FROM {', '.join(sources) or '(VALUES (1))'} "
            f"WHERE {' AND '.join(self.conditions + absent) or 'true'}"
        )


def translate(
    rule: Statement, schema: Schema, derived: Mapping[str, Sequence[SqlValue]]
) -> RuleJoin:
    """`derived` holds the type and the name of each column of the predicates in the body."""
    return _Translator(schema, derived).translate(rule)


class _Translator:
    def __init__(self, schema: Schema, derived: Mapping[str, Sequence[SqlValue]]) -> None:
        self._schema, self._derived = schema, derived
        self._join = RuleJoin()
        self._bound: dict[str, SqlValue] = {}
        self._rows: dict[tuple[str, str], BodyRelation] = {}

    def translate(self, rule: Statement) -> RuleJoin:
        atoms = [(i, part) for i, part in enumerate(rule.body) if isinstance(part, Literal)]
        matches = [pair for i, atom in atoms if not atom.negated for pair in self._scan(i, atom)]
        matches = self._bind(matches)
        comparisons = self._assign([part for part in rule.body if isinstance(part, Comparison)])
        for column, term in matches:
            self._require("=", column, self._value(term), term.place)
        for comparison in comparisons:
            left, right = map(self._value, comparison.arguments)
            self._require(comparison.operator, left, right, comparison.place)
        self._join.negated = [self._negate(index, atom) for index, atom in atoms if atom.negated]
        self._join.head = [self._value(term) for head in rule.head for term in head.arguments]
        return self._join

    def _scan(self, index: int, atom: Literal) -> Iterator[tuple[SqlValue, Term]]:
        """Read an atom's relation, and yield its columns with the terms that they must match."""
        reading = self._schema.read(atom)
        source = BodyRelation(f"a{index}", reading.predicate, index, reading.table)
        match reading.terms:  # The `cell` atoms of one row read the table once, under one alias.
            case [(column, Variable(name)), value] if column == ROW and name != "_":
                source = self._rows.setdefault((reading.predicate, name), source)
                if source.index != index:
                    reading = replace(reading, terms=(value,))
        if source.index == index:
            self._join.positive.append(source)
        yield from self._columns(source.alias, reading)

    def _bind(self, matches: list[tuple[SqlValue, Term]]) -> list[tuple[SqlValue, Term]]:
        """Give each variable the widest of its values, and return the matches left to test.

        So the order of the atoms does not decide whether `X/2` keeps its fraction.
        """
        for value, term in sorted(matches, key=lambda match: -width(match[0])):
            if isinstance(term, Variable):
                held = self._bound.setdefault(term.name, value)
                if width(value) < width(held):
                    self._join.casts.append((value.type, held.type))
        return [
            (value, term)
            for value, term in matches
            if not (isinstance(term, Variable) and self._bound[term.name] is value)
        ]

    def _assign(self, comparisons: list[Comparison]) -> list[Comparison]:
        """Bind variables through `=`, and return the comparisons that remain as tests."""
        assigned: list[tuple[SqlValue, Term]] = []
        rest = []
        for comparison in comparisons:
            for target, term in (comparison.arguments, comparison.arguments[::-1]):
                is_open = isinstance(target, Variable) and target.name not in self._bound
                known = all(one.name in self._bound for one in _variables(term))
                if comparison.operator == "=" and is_open and known:
                    assigned.append((self._defined(self._value(term)), target))
                    break
            else:
                rest.append(comparison)
        for value, target in self._bind(assigned):
            self._require("=", self._value(target), value, target.place)
        return self._assign(rest) if assigned else rest

    def _negate(self, index: int, atom: Literal) -> BodyRelation:
        reading, alias = self._schema.read(atom), f"n{index}"
        tests = []
        for column, term in self._columns(alias, reading):
            self._join.looked_up.append(value := self._value(term))
            tests.append(compare("=", column, value, term.place))
        for name in reading.valued:
            self._join.read.add((alias, name))
            tests.append(f"{alias}.{quote(name)} IS NOT NULL")
        match = " AND ".join(tests) or "true"
        return BodyRelation(alias, reading.predicate, index, reading.table, match)

    def _columns(self, alias: str, reading: AtomRelation) -> Iterator[tuple[SqlValue, Term]]:
        for position, (column, term) in enumerate(reading.terms):
            if term == ANONYMOUS:
                continue
            self._join.read.add((alias, column))
            sql = f"{alias}.{quote(column)}"
            if (table := reading.table) is None:
                yield replace(self._derived[reading.predicate][position], sql=sql), term
            else:
                value = self._schema.value(table, column, sql)
                yield replace(value, column=(alias, column)), term

    def _require(self, operator: str, left: SqlValue, right: SqlValue, place: str) -> None:
        self._join.conditions.append(compare(operator, left, right, place))
        self._join.tests.append((operator, left, right))
        self._join.places.append(place)

    def _defined(self, value: SqlValue) -> SqlValue:
        self._join.conditions.append(f"{value.sql} IS NOT NULL")
        self._join.tests.append(("=", value, value))
        self._join.places.append("")
        return value

    def _value(self, term: Term) -> SqlValue:
        match term:
            case Variable(name) if name in self._bound:
                return self._bound[name]
            case Variable(name):
                message = f"`{name}` would have to be solved for. Write `{name} = …` instead."
                raise NeedsClingo(message, term.place)
            case Constant(value):
                return constant(value, term.place)
            case Function(name, ()) if name[:1] not in "#(":
                return constant(name, term.place)
            case Operation("lower", [argument]):  # Of our own making, to ignore case.
                text = self._value(argument)
                folded = f"replace(lower({text.sql}), chr(962), chr(963))"  # The final sigma.
                return replace(text, sql=folded) if text.kind == "text" else text
            case Operation(".." | ";"):
                return self._series(term)
            case Operation(operator, arguments):
                operands = [self._defined(self._value(argument)) for argument in arguments]
                return self._defined(arithmetic(operator, operands, term.place))
        raise compound_term(term)

    def _series(self, term: Operation) -> SqlValue:
        values = [self._defined(self._value(argument)) for argument in term.arguments]
        item = values[0]
        for value in values:
            item = widest(item, value, term.place)
        if term.operator == ";":
            series = f"unnest([{', '.join(f'{one.sql}::{item.type}' for one in values)}])"
        elif item.kind == "whole number":
            series = f"generate_series({', '.join(f'{one.sql}::BIGINT' for one in values)})"
        else:
            raise UnsupportedError("an interval takes whole numbers. Use `<=`.", term.place)
        alias = f"s{len(self._join.series)}"
        self._join.series.append(f"{series} AS {alias}(v)")
        self._join.series_terms.append(term)
        return SqlValue(f"{alias}.v", item.type, item.name, texts=item.texts)


def _variables(term: Term) -> Iterator[Variable]:
    return (part for part in subterms(term) if isinstance(part, Variable))
