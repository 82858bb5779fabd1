"""What the predicates in rules stand for: tables, cells of tables, or derived relations."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from asp_explain.asp.syntax import (
    ANONYMOUS,
    Constant,
    Function,
    Literal,
    Statement,
    Term,
    Variable,
    walk,
)
from asp_explain.errors import InputError, UnsupportedError, notify, suggest
from asp_explain.relational.catalog import ROW, Catalog, Stored, Table, quote
from asp_explain.relational.datalog.values import SqlValue
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import VACANT, without_nan
from asp_explain.text import counted


@dataclass(frozen=True)
class AtomRelation:
    """An atom as the relation that it reads, and its terms by column."""

    predicate: str
    table: Table | None  # None for a derived relation, whose columns are c1…cn.
    terms: tuple[tuple[str, Term], ...]
    #: Columns that must hold a value, though no term reads it. `not cell(t,R,c,_)` finds NULL.
    valued: tuple[str, ...] = ()

    def require_plain_values(self) -> None:
        for _, term in self.terms:
            if isinstance(term, Function) and term.arguments:
                raise compound_term(term)


def compound_term(term: Term) -> UnsupportedError:
    message = "tables hold plain values, not terms with parts. Give each part an argument."
    return UnsupportedError(message, term.place)


@dataclass(frozen=True)
class Stratum:
    """Predicates that depend on each other, and otherwise only on earlier strata."""

    predicates: tuple[str, ...]
    rules: tuple[Statement, ...]
    recursive: bool


class Schema:
    """Checks every name and arity in the statements."""

    def __init__(self, statements: Sequence[Statement], catalog: Catalog, budget: Budget) -> None:
        self._catalog, self._budget = catalog, budget
        # `sales_eu` is the table of that name, also beside one that is called `sales-eu`.
        names = sorted(catalog.names, key=lambda name: predicate_of(name) == name.lower())
        self._tables = {predicate_of(name): name for name in names}
        self._types: dict[tuple[str, str], str] = {}
        self.arities: dict[str, int] = {}
        for head in (head for statement in statements for head in statement.head):
            self.require_derivable(head)
            self.arities.setdefault(head.predicate, len(head.arguments))
        for statement in statements:
            for literal in (*statement.head, *statement.literals):
                self.read(literal)

    def holds_data(self, literal: Literal) -> bool:
        return literal.predicate in self._tables or self._is_cell(literal)

    def is_table(self, literal: Literal) -> bool:
        """Whether it has the name of a table, and an argument for each column."""
        if literal.predicate not in self._tables:
            return False
        table = self._catalog.table(self._tables[literal.predicate], literal.place, self._budget)
        return len(table.columns) == len(literal.arguments)

    def require_derivable(self, head: Literal) -> None:
        if self.holds_data(head):
            message = f"`{head.predicate}` holds data, so no rule may add to it."
            raise InputError(f"{message} Choose another name.", head.place)
        self.require_no_hidden_facts(head)
        if self._has_facts(opposite := f"-{head.predicate}", head):
            notify(
                f"{head.place}: the data's facts of `{opposite}` do not reach the rules, so they "
                f"do not exclude `{head.predicate}`. Put the facts and the rules in one file."
            )

    def require_no_hidden_facts(self, atom: Literal) -> None:
        """In clingo, `isA` and `-p` would meet the data's facts, whose tables go by other names."""
        name = atom.predicate
        if name == predicate_of(name) or not self._has_facts(name, atom):
            return
        remedy = "Put the facts and the rules in one file, and give it as both"
        if not name.startswith("-"):
            remedy += f", or read them as `{predicate_of(name)}`"
        raise InputError(f"the data's facts of `{name}` do not reach this. {remedy}.", atom.place)

    def _has_facts(self, name: str, like: Literal) -> bool:
        if not self._catalog.is_of_facts(name):
            return False
        table = self._catalog.table(name, like.place, self._budget)
        return len(table.columns) == len(like.arguments)

    def misspelt_table(self, literal: Literal) -> str | None:
        """The complaint about an unknown predicate, if it resembles a table."""
        if close := difflib.get_close_matches(literal.predicate, [*self._tables, "cell"], n=1):
            return f"no table or rule is called `{literal.predicate}`. Did you mean `{close[0]}`?"
        return None

    def note_null_cells(self, statements: Sequence[Statement]) -> None:
        """`cell(t,R,c,_)` reads like a test for a value, and yet it holds of a NULL."""
        for atom in walk(*(clause for one in statements for clause in one.clauses)):
            if not (isinstance(atom, Literal) and self._is_cell(atom)) or atom.negated:
                continue
            reading = self._cell(atom)
            _, (column, value) = reading.terms
            if value != ANONYMOUS or reading.table is None:
                continue
            if self._has_null(reading.table, column):
                notify(
                    f"{atom.place}: this `cell` with `_` holds of every row, also where "
                    f"`{reading.table.name}.{column}` is NULL and `not cell(…,_)` holds too. "
                    "To ask for a value, write `cell(…,V), V = V`."
                )

    def _has_null(self, table: Table, column: str) -> bool:
        """The column is not loaded, since no result depends on its values."""
        with self._catalog.scratch() as scratch:
            rows = without_nan(table, [column], table.read([column], scratch(), self._budget))
            some = f"SELECT 1 FROM ({rows}) WHERE {quote(column)} IS NULL LIMIT 1"
            return bool(self._catalog.run(some, self._budget).fetchall())

    def value(self, table: Table, column: str, sql: str) -> SqlValue:
        """A table's column, which this SQL reads."""
        if column == ROW:
            return SqlValue(sql, "BIGINT", "a row's position")
        if (key := (table.name, column)) not in self._types:
            kind = type_of(table, column, self._catalog, self._budget)
            self._types[key] = self._collated(table, column) if kind == "VARCHAR" else kind
        name = f"`{table.name}.{column}`"
        return SqlValue(sql, self._types[key], name, ranked=column in table.ranked)

    def _collated(self, table: Table, column: str) -> str:
        """The type of a text column with its collation."""
        if table.origin or not (table.declared or table.view):  # It is of no DuckDB file.
            return "VARCHAR"
        catalog, budget = self._catalog, self._budget
        with catalog.scratch() as scratch:
            rows = table.read([column], scratch(), budget)
            collated = catalog.collated_type(f"({rows}) own(text)", "text", budget)
        return collated if collated.startswith("VARCHAR COLLATE") else "VARCHAR"

    def read(self, literal: Literal) -> AtomRelation:
        if self._is_cell(literal):
            return self._cell(literal)
        name, given = literal.predicate, len(literal.arguments)
        table = None
        if name in self._tables:
            table = self._catalog.table(self._tables[name], literal.place, self._budget)
            if table.clash:
                raise InputError(table.clash, literal.place)
            columns = list(table.columns)
            remedy = (
                f"Give one for each of {', '.join(columns)}, "
                f"or read one column with cell({name}, Row, column, Value)."
            )
        elif name in self.arities:
            columns = derived_columns(self.arities[name])
            remedy = "Use the same number everywhere."
        else:
            advice = suggest(name, [*self._tables, *self.arities, "cell"])
            raise InputError(f"no table or rule is called `{name}`. {advice}", literal.place)
        if given != len(columns):
            message = f"`{name}` takes {counted(len(columns), 'argument')}, not {given}. {remedy}"
            raise InputError(message, literal.place)
        return AtomRelation(name, table, tuple(zip(columns, literal.arguments, strict=True)))

    def _is_cell(self, literal: Literal) -> bool:
        return literal.predicate == "cell" and "cell" not in self._tables

    def _cell(self, literal: Literal) -> AtomRelation:
        if len(literal.arguments) != 4:
            raise InputError("write cell(table, Row, column, Value).", literal.place)
        table_name, row, column_name, value = literal.arguments
        table = self._catalog.table(_name(table_name), table_name.place, self._budget)
        column = table.column(_name(column_name), column_name.place)
        valued = (column,) if literal.negated and value == ANONYMOUS else ()
        return AtomRelation(predicate_of(table.name), table, ((ROW, row), (column, value)), valued)


def _name(term: Term) -> str:
    match term:
        case Constant(str() as name) | Function(name, ()):
            return name
        case Variable() if term == ANONYMOUS:
            message = "`cell` reads one column of one table. Name it, or several as in `(a;b)`."
            raise InputError(message, term.place)
        case Variable(name):
            message = f'`{name}` is a variable, where a name must stand. Write "{name}".'
            raise InputError(message, term.place)
    raise InputError("the name of a table or a column must stand here.", term.place)


def type_of(table: Table, column: str, catalog: Catalog, budget: Budget) -> str:
    """A source may declare a column without values as text; it can meet numbers all the same."""
    if table.columns[column] != "VARCHAR" or table.key is not None:
        return table.columns[column]
    with catalog.scratch() as scratch:
        rows = table.read([column], scratch(), budget)
        some = f"SELECT 1 FROM ({rows}) WHERE {quote(column)} IS NOT NULL LIMIT 1"
        return "VARCHAR" if catalog.run(some, budget).fetchall() else VACANT


def predicate_of(table: str) -> str:
    """A table's name in rules: `Order Items` is `order_items`."""
    return re.sub(r"\W", "_", table.lower())


def load_by_predicate(
    columns: Mapping[str, Iterable[str]], catalog: Catalog, budget: Budget
) -> dict[str, Stored]:
    """The copies of some tables, with at least these columns."""
    names: dict[str, str] = {}
    for name in columns:
        if (other := names.setdefault(predicate_of(name), name)) != name:
            raise InputError(
                f"both `{other}` and `{name}` are `{predicate_of(name)}` in constraints and rules. "
                "Name them apart."
            )
    return {key: catalog.load(name, budget, columns[name]) for key, name in names.items()}


def derived_columns(arity: int) -> list[str]:
    return [f"c{position}" for position in range(1, arity + 1)]


def dependencies(rules: Iterable[Statement]) -> dict[str, set[str]]:
    """For each derived predicate, all that it reads, at any depth."""
    direct: dict[str, set[str]] = {}
    for rule in rules:
        for head in rule.head:
            direct.setdefault(head.predicate, set()).update(one.predicate for one in rule.literals)
    reached: dict[str, set[str]] = {}
    for predicate, frontier in direct.items():
        seen = reached[predicate] = set()
        while frontier := frontier - seen:
            seen |= frontier
            frontier = set().union(*(direct.get(name, ()) for name in frontier))
    return reached


def stratify(rules: Sequence[Statement]) -> tuple[Stratum, ...]:
    """The strata of rules that have heads, in the order of evaluation."""
    reads = dependencies(rules)
    strata: dict[tuple[str, ...], Stratum] = {}
    # A predicate reads all that its dependencies read, so counting orders them.
    for name in sorted(reads, key=lambda name: len(reads[name] | {name})):
        group = tuple(sorted({name} | {one for one in reads[name] if name in reads.get(one, ())}))
        if group not in strata:
            own = tuple(rule for rule in rules if rule.head[0].predicate in group)
            strata[group] = Stratum(group, own, name in reads[name])
    for stratum in strata.values():
        for literal in (literal for rule in stratum.rules for literal in rule.literals):
            if literal.negated and literal.predicate in stratum.predicates:
                raise UnsupportedError(
                    f"`{literal.predicate}` depends on its own negation, so it has no single "
                    "meaning. Derive it in full before a rule negates it.",
                    literal.place,
                )
    return tuple(strata.values())
