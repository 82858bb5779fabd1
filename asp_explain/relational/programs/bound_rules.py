"""Users' rules bound to the tables, ready to stand inside a generated program.

Each atom of a table becomes an atom of a *view*, which has only the arguments that matter, so that
the other columns never reach clingo. `emp(_,D,S)` with a lone `S` becomes `view0(D)`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from asp_explain.asp.ground_terms import as_term
from asp_explain.asp.program import render
from asp_explain.asp.syntax import (
    ANONYMOUS,
    AggregateAtom,
    Clause,
    Constant,
    Function,
    Literal,
    Located,
    Signature,
    Statement,
    Variable,
    require_clingo_numbers,
    transform,
    walk,
)
from asp_explain.asp.terms import Value
from asp_explain.asp.vocabulary import (
    advice,
    clauses_of,
    contradictions,
    joined_text,
    require_defined,
    undefined,
)
from asp_explain.errors import InputError, LimitError
from asp_explain.relational.catalog import ROW, Catalog, Table, quote
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.programs.column_names import column_names, note_listed_names, tag_names
from asp_explain.relational.programs.derivations import without_tests
from asp_explain.relational.programs.encoding import ColumnEncoding, Encoder
from asp_explain.relational.programs.fact_catalog import FactCatalog, without_own_facts
from asp_explain.relational.programs.null_flow import note_unmatched_nulls
from asp_explain.relational.programs.nulls import NullTests
from asp_explain.relational.programs.sorts import Column, Sort, Sorts
from asp_explain.runtime.budget import Budget

ROW_LIMIT = 500_000  # For each view.
DELETED = ("deleted", 2)


@dataclass(frozen=True)
class TableView:
    table: Table
    columns: tuple[str, ...]
    filled: tuple[str, ...] = ()  # A row that has a NULL in one of these is left out.


@dataclass(frozen=True)
class BoundRules:
    """The k-th view's predicate is `view<k>`, after the prefix."""

    catalog: Catalog
    clauses: tuple[Clause, ...]
    given: frozenset[Signature]
    views: tuple[TableView, ...]
    encodings: Mapping[Column, ColumnEncoding]
    #: The encoding of each argument of the derived predicates.
    arguments: Mapping[Signature, Sequence[ColumnEncoding]]
    respelt: bool = False  # Whether a table or a column has another name than was written.
    table_lists: tuple[Column, ...] = ()  # The columns whose values stand for tables.

    def rules(self, prefix: str) -> str:
        names = {_placeholder(number): name for number, name in enumerate(self.view_names(prefix))}

        def name_view(node: Located) -> Located:
            if isinstance(node, Literal) and node.predicate in names:
                return replace(node, predicate=names[node.predicate])
            return node

        views = zip(names.values(), self.views, strict=True)
        given = self.given | {(name, len(view.columns)) for name, view in views}
        return joined_text((transform(one, name_view) for one in self.clauses), prefix, given)

    def view_of(self, atom: Literal) -> TableView | None:
        """The view that an atom of `clauses` reads, if it reads one."""
        views = {_placeholder(number): view for number, view in enumerate(self.views)}
        return views.get(atom.predicate)

    def view_names(self, prefix: str) -> list[str]:
        return [f"{prefix}view{number}" for number in range(len(self.views))]

    def rows(self, view: TableView, budget: Budget, where: str = "true") -> list[list[Value]]:
        """The id and then the values of each row of a view for which an SQL condition holds."""
        table = view.table.name
        stored = self.catalog.load(table, budget, {*view.columns, *view.filled} - {ROW})
        encodings = [self.encodings[table, column] for column in view.columns]
        fetched = [one.sql(quote(name)) for one, name in zip(encodings, view.columns, strict=True)]
        tests = [f"({where})", *(f"{quote(column)} IS NOT NULL" for column in view.filled)]
        select = (
            f"SELECT {', '.join([f'{ROW} + {stored.offset}', *fetched])} FROM {stored.sql} "
            f"WHERE {' AND '.join(tests)} ORDER BY {ROW} LIMIT {ROW_LIMIT + 1}"
        )
        rows = self.catalog.run(select, budget).fetchall()
        if len(rows) > ROW_LIMIT:
            raise LimitError(
                f"rules with aggregates or choices read at most {ROW_LIMIT:,} rows, and "
                f"`{table}` has more. Write them as plain rules, or narrow the table."
            )
        return [[row, *map(ColumnEncoding.term, encodings, cells)] for row, *cells in rows]

    def text(
        self, prefix: str, budget: Budget, where: Callable[[TableView], str] = lambda _: "true"
    ) -> str:
        """The rules, with the facts that they read of the original tables."""
        views = [
            (name, view, [cells for _, *cells in self.rows(view, budget, where(view))])
            for name, view in zip(self.view_names(prefix), self.views, strict=True)
        ]
        return render("knowledge/tables", views=views, rules=self.rules(prefix))


def bind(
    statements: Sequence[Statement],
    catalog: Catalog,
    budget: Budget,
    given: Collection[Signature] = (),
    on_undefined: Callable[[str], None] | None = None,
) -> BoundRules:
    """Check the statements' names and types against the tables, and rewrite them for clingo.

    The `given` predicates belong to the program that the rules join. If they have several
    arguments, those are a table, a row and perhaps a column. An atom that nothing defines is
    refused, unless `on_undefined` takes the complaint.
    """
    if isinstance(catalog, FactCatalog) and not given:
        return _bind_as_written(statements, catalog, on_undefined)
    schema = Schema((), catalog, budget)
    _check_names(statements, schema, given, on_undefined)
    schema.note_null_cells(statements)
    denials = contradictions(statements, {*given, *_negated_tables(statements, schema)})
    clauses = clauses_of([*statements, *denials], given)
    return _RuleBinder(clauses, catalog, schema, frozenset(given), budget).bound()


def _negated_tables(statements: Sequence[Statement], schema: Schema) -> set[Signature]:
    """The tables `t` for which a rule derives `-t`."""
    heads = (head for one in statements for head in one.head if head.predicate.startswith("-"))
    opposites = (replace(head, predicate=head.predicate.removeprefix("-")) for head in heads)
    return {atom.signature for atom in opposites if schema.is_table(atom)}


def _check_names(
    statements: Sequence[Statement],
    schema: Schema,
    given: Collection[Signature],
    on_undefined: Callable[[str], None] | None,
) -> None:
    data = set()
    for statement in statements:
        for head in statement.head:
            if head.signature not in given:
                schema.require_derivable(head)
        for atom in walk(*statement.clauses):
            if not isinstance(atom, Literal) or atom.signature in given:
                continue
            schema.require_no_hidden_facts(atom)
            if schema.holds_data(atom):
                schema.read(atom).require_plain_values()
                data.add(atom.signature)
    unknown = undefined(statements, {*given, *data})
    for atom in unknown:
        _complain(
            schema.misspelt_table(atom) or advice(atom, statements, given), atom, on_undefined
        )
    require_defined(statements, given, possible=data | {atom.signature for atom in unknown})


def _complain(message: str, atom: Literal, listener: Callable[[str], None] | None) -> None:
    if listener is None:
        raise InputError(message, atom.place)
    listener(f"{atom.place}: {message}")


def _bind_as_written(
    statements: Sequence[Statement],
    catalog: FactCatalog,
    on_undefined: Callable[[str], None] | None,
) -> BoundRules:
    """Each of a program's own facts holds if its row is in a view. No other rule changes."""
    rules = without_own_facts(statements, catalog)
    stated = {facts[0].signature for facts in catalog.facts.values()}
    for atom in undefined(rules, stated):
        _complain(advice(atom, rules, stated), atom, on_undefined)
    for rule in rules:
        require_clingo_numbers(rule)
    clauses = clauses_of(rules, ()) + [
        Clause((fact,), (Literal(_placeholder(view), (Constant(row),)),))
        for view, facts in enumerate(catalog.facts.values())
        for row, fact in enumerate(facts)
    ]
    return BoundRules(
        catalog,
        tuple(clauses),
        given=frozenset(),
        views=tuple(TableView(catalog.table(name), (ROW,)) for name in catalog.facts),
        encodings={(name, ROW): ColumnEncoding("BIGINT") for name in catalog.facts},
        arguments=_arguments(clauses, Sorts(clauses, None, ()), ColumnEncoding.as_written),
    )


def _arguments(
    clauses: Sequence[Clause], sorts: Sorts, encode: Callable[[Sort], ColumnEncoding]
) -> dict[Signature, list[ColumnEncoding]]:
    heads = (node for clause in clauses for node in walk(*clause.head))
    derived = {atom.signature for atom in heads if isinstance(atom, Literal)}
    return {
        (name, arity): [encode(sorts.of_argument((name, arity), at)) for at in range(arity)]
        for name, arity in derived
    }


def _placeholder(view: int) -> str:
    """A view's predicate until the prefix is known. No user can write it."""
    return f"#view{view}"


class _RuleBinder:
    def __init__(
        self,
        clauses: list[Clause],
        catalog: Catalog,
        schema: Schema,
        given: frozenset[Signature],
        budget: Budget,
    ) -> None:
        self._clauses, self._catalog, self._schema, self._given = clauses, catalog, schema, given
        self._sorts = Sorts(clauses, schema, given)
        self._encoder = Encoder(catalog, schema, self._sorts, budget)
        self._names = tag_names(self._sorts, given, catalog, budget)
        self._names |= column_names(clauses, self._sorts, given, catalog, budget)
        note_listed_names(self._sorts, given, catalog, budget)
        self._respelt = False
        self._encodings: dict[Sort, ColumnEncoding] = {}
        self._views: dict[tuple[object, ...], TableView] = {}

    def bound(self) -> BoundRules:
        nulls = NullTests(self._sorts, self._has_null, self._holds_data)
        clauses = [self._rewritten(nulls.added_to(clause)) for clause in self._clauses]
        nulls.require_testable()
        if self._given:
            self._note_unmatched_nulls(clauses)
        for operands, place in self._sorts.divisions:
            self._encoder.require_whole_division(operands, place)
        views = tuple(self._views.values())
        columns = {(view.table.name, column) for view in views for column in view.columns}
        return BoundRules(
            self._catalog,
            (*clauses, *nulls.helpers),
            self._given,
            views,
            {column: self._encoding(self._sorts.of_column(column)) for column in columns},
            self._argument_encodings(),
            self._respelt,
            tuple(sorted(one for one in columns if self._sorts.of_column(one).names_tables)),
        )

    def _note_unmatched_nulls(self, clauses: Sequence[Clause]) -> None:
        read = {
            ((_placeholder(number), len(view.columns)), at): {(view.table.name, column)}
            for number, view in enumerate(self._views.values())
            for at, column in enumerate(view.columns)
        }
        note_unmatched_nulls(clauses, read, self._encoder.has_null)

    def _argument_encodings(self) -> dict[Signature, list[ColumnEncoding]]:
        sources = Sorts(without_tests(self._clauses), self._schema, self._given)
        return {
            signature: [
                self._encoder.narrowed(one, sources.of_argument(signature, at))
                for at, one in enumerate(encodings)
            ]
            for signature, encodings in _arguments(self._clauses, self._sorts, self._shown).items()
        }

    def _shown(self, sort: Sort) -> ColumnEncoding:
        """With the texts of the values inside its compound terms."""
        texts = {
            term: text for one in sort.parts() for term, text in self._encoding(one).texts.items()
        }
        return replace(self._encoding(sort), texts=texts)

    def _encoding(self, sort: Sort) -> ColumnEncoding:
        if sort not in self._encodings:
            self._encodings[sort] = self._encoder.encode(sort)
            if isinstance(self._catalog, FactCatalog) and not sort.names_tables:
                self._catalog.require_faithful_cells(sort)
        return self._encodings[sort]

    def _has_null(self, sort: Sort) -> bool:
        return bool(sort.columns and self._encoding(sort).nullable)

    def _holds_data(self, atom: Literal) -> bool:
        return atom.signature not in self._given and self._schema.holds_data(atom)

    def _rewritten(self, clause: Clause) -> Clause:
        lone = _lone_variables(clause)

        def rewrite(node: Located) -> Located:
            if not isinstance(node, Literal):
                return self._encoded(node)
            return self._view_atom(node, lone) if self._holds_data(node) else node

        return transform(clause, rewrite)

    def _encoded(self, node: Located) -> Located:
        sort = self._sorts.of_term(node)
        if sort is None or not isinstance(node, Constant | Function):
            return node
        value = self._names.get(id(node), self._encoding(sort).constants.get(node))
        if value is not None and (sort.names_tables or id(node) in self._names):
            self._respelt |= value != (node.value if isinstance(node, Constant) else node.name)
        return node if value is None else as_term(value, node.place)

    def _view_atom(self, atom: Literal, lone: set[int]) -> Literal:
        reading = self._schema.read(atom)
        assert reading.table
        kept = [(column, term) for column, term in reading.terms if id(term) not in lone]
        columns = tuple(column for column, _ in kept)
        filled = (*columns, *reading.valued) if atom.negated else ()
        key = reading.table.name, columns, filled
        self._views.setdefault(key, TableView(reading.table, columns, filled))
        predicate = _placeholder(list(self._views).index(key))
        return replace(atom, predicate=predicate, arguments=tuple(term for _, term in kept))


def _lone_variables(clause: Clause) -> set[int]:
    """The `id` of each variable whose value is never used. Plain braces count whole atoms."""
    nodes = list(walk(clause))
    braces = (node for node in nodes if isinstance(node, AggregateAtom) and not node.function)
    counted = [element.literal for node in braces for element in node.elements if element.literal]
    occurrences = [node for node in nodes if isinstance(node, Variable)]
    counts = Counter(occurrences)
    lone = (one for one in occurrences if one == ANONYMOUS or counts[one] == 1)
    negated = (one for one in counted if isinstance(one, Literal) and one.negated)
    projected = {id(one) for one in walk(*negated) if one == ANONYMOUS}
    return set(map(id, lone)) - (set(map(id, walk(*counted))) - projected)
