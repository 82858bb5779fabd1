"""Rules in which each row is a whole atom, so that it can stand as a term: `deleted(p(X,Y))`."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from asp_explain.asp.printer import to_text
from asp_explain.asp.syntax import (
    ANONYMOUS,
    Clause,
    Comparison,
    Constant,
    Function,
    Literal,
    Located,
    Operation,
    Part,
    Statement,
    Term,
    Variable,
    fits_clingo,
    transform,
    variables,
    walk,
)
from asp_explain.errors import UnsupportedError
from asp_explain.relational.catalog import ROW, Table
from asp_explain.relational.datalog.schema import Schema, predicate_of

_WORD = re.compile(r"(?!not$)[a-z]\w*", re.ASCII)


def not_covered(what: str, place: str | None = None) -> UnsupportedError:
    return UnsupportedError(
        f"a program without data cannot express {what}. The ground `program` (--emit-lp) can.",
        place,
    )


def is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def as_term(atom: Literal) -> Function:
    return Function(atom.predicate, atom.arguments)


def fixed_tables(exogenous: Mapping[str, str]) -> set[str]:
    """The predicates whose rows are never deleted, from the condition on each table."""
    if any(text.strip("() ").lower() != "true" for text in exogenous.values()):
        raise not_covered("an SQL condition on the exogenous rows")
    return set(map(predicate_of, exogenous))


class Names:
    """Variables for the columns that a rule leaves open, named after them."""

    def __init__(self, taken: Iterable[Variable] = ()) -> None:
        self._taken = set(taken)

    def fresh(self, column: str) -> Variable:
        stem = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", column))
        stem = stem if stem[:1].isalpha() else f"V{stem}"
        options = (Variable(stem + "'" * primes) for primes in itertools.count())
        variable = next(one for one in options if one not in self._taken)
        self._taken.add(variable)
        return variable

    def row_of(self, table: Table, known: dict[str, Term] | None = None) -> Literal:
        predicate = predicate_of(table.name)
        if not is_word(predicate):
            raise not_covered(f"the table `{table.name}`, whose name is no predicate")
        terms = ((known or {}).get(column) or self.fresh(column) for column in table.columns)
        return Literal(predicate, tuple(terms))


def with_whole_rows(rule: Statement, schema: Schema) -> Clause:
    """The rule without `cell/4`, and without `_` in the positive atoms of tables."""
    names = Names(variables(*rule.head, *rule.body))
    clause = _with_plain_names(rule, names)
    cells: dict[tuple[str, Term], tuple[Table, dict[str, Term]]] = {}
    body: list[Literal | Comparison] = []
    for part in clause.body:
        assert isinstance(part, Literal | Comparison)
        reading = (
            schema.read(part) if isinstance(part, Literal) and schema.holds_data(part) else None
        )
        if not isinstance(part, Literal) or reading is None or reading.table is None:
            body.append(part)
            continue
        terms = {column: term for column, term in reading.terms if term != ANONYMOUS}
        for column, term in terms.items():
            if not part.negated and _has_several_values(term):
                terms[column] = names.fresh(column)
                body.append(Comparison("=", (terms[column], term)))
        is_cell = reading.terms[0][0] == ROW
        if part.negated and is_cell:
            raise not_covered("a negated `cell`", part.place)
        if not is_cell:
            body.append(part if part.negated else names.row_of(reading.table, terms))
            continue
        row = terms.pop(ROW, None) or names.fresh("row")
        _, known = cells.setdefault((reading.table.name, row), (reading.table, {}))
        for column, term in terms.items():
            if known.setdefault(column, term) != term:
                body.append(Comparison("=", (known[column], term)))
    rows = [(row, names.row_of(table, known)) for (_, row), (table, known) in cells.items()]
    return _rows_for_positions(replace(clause, body=tuple(body)), rows)


def _has_several_values(term: Term) -> bool:
    """A copy of a pool or an interval in the head would range over its values on its own."""
    return any(isinstance(one, Operation) and one.operator in (";", "..") for one in walk(term))


def _with_plain_names(rule: Statement, names: Names) -> Clause:
    """Unfolding marks variables with `#`, which clingo does not read."""
    renamed: dict[Variable, Variable] = {}

    def rename(node: Located) -> Located:
        if isinstance(node, Constant) and not fits_clingo(node.value):
            raise not_covered(f"the number {node.value}", node.place)
        if isinstance(node, Operation) and node.operator == "lower":
            raise not_covered("a comparison that ignores case", node.place)
        if not isinstance(node, Variable) or re.fullmatch(r"_|_*[A-Z][\w']*", node.name, re.ASCII):
            return node
        if node not in renamed:
            renamed[node] = names.fresh(node.name.partition("#")[0])
        return renamed[node]

    return transform(Clause(rule.head, rule.body, place=rule.place), rename)


def _rows_for_positions(clause: Clause, rows: Sequence[tuple[Term, Literal]]) -> Clause:
    """A fact has no position. Two positions can still differ, where the facts do."""
    by_position = {position: as_term(atom) for position, atom in rows}
    body: list[Part] = []
    for part in clause.body:
        match part:
            case Comparison("=" | "!=", (left, right)) if {left, right} <= by_position.keys():
                body.append(replace(part, arguments=(by_position[left], by_position[right])))
            case _:
                body.append(part)
    rewritten = replace(clause, body=(*(atom for _, atom in rows), *body))
    named_twice = len(by_position) < len(rows)
    is_used = not by_position.keys().isdisjoint(walk(rewritten))
    if named_twice or is_used or not all(isinstance(one, Variable) for one in by_position):
        raise not_covered("the position of a row", clause.place)
    return rewritten


def one_must_go(clause: Clause, predicate: str, schema: Schema, fixed: Collection[str]) -> str:
    """The disjunctive rule that puts one of the body's rows into a predicate."""
    rows = (one for one in table_atoms([clause], schema) if one.predicate not in fixed)
    head = tuple(Literal(predicate, (as_term(row),)) for row in dict.fromkeys(rows))
    return to_text(replace(clause, head=head))


def table_atoms(clauses: Iterable[Clause], schema: Schema) -> Iterator[Literal]:
    parts = (part for clause in clauses for part in clause.body)
    return (part for part in parts if isinstance(part, Literal) and schema.holds_data(part))


def signatures(clauses: Sequence[Clause], schema: Schema) -> list[str]:
    return sorted({"{}/{}".format(*atom.signature) for atom in table_atoms(clauses, schema)})


def require_apart(clauses: Iterable[Clause], ours: Collection[str]) -> None:
    """The user's predicates keep their names here, so none may have one of the program's."""
    for atom in walk(*clauses):
        if isinstance(atom, Literal) and atom.predicate in ours:
            raise not_covered(f"`{atom.predicate}`, as it has a predicate of that name", atom.place)
