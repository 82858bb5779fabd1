"""For `verify`: the user's knowledge, run by stock clingo on all the rows and one repair."""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from asp_explain.asp.stock import Costs, least_costs
from asp_explain.asp.syntax import Constant, Function, Literal, Signature, Term, walk
from asp_explain.asp.terms import LARGEST_INTEGER, Atom, Value, facts, term
from asp_explain.relational.catalog import ROW, Catalog
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.values import cell_values
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.policies.knowledge import RepairKnowledge
from asp_explain.relational.programs.bound_rules import DELETED
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class RepairAdmissibility:
    rules: str  # With the facts of the tables.
    given: Collection[Signature]
    as_written: bool  # False where NULL, dates or fractions need our translation of the rules.

    @classmethod
    def of(cls, knowledge: RepairKnowledge) -> Self:
        bound = knowledge.rules
        if not _means_the_same_to_clingo(knowledge):
            return cls(bound.text("knowledge_", Budget()), bound.given, as_written=False)
        nodes = list(
            walk(*(one for statement in knowledge.statements for one in statement.clauses))
        )
        words = {one.name for one in nodes if isinstance(one, Function) and _is_word(one)}
        lines = [f"#const {word}={term(word)}." for word in sorted(words)]  # A bare word is text.
        lines += (statement.text for statement in knowledge.statements)
        lines += _table_facts([one for one in nodes if isinstance(one, Literal)], bound.catalog)
        return cls("\n".join(lines), bound.given, as_written=True)

    def __call__(self, removed: Set[Name]) -> Costs | None:
        """The least costs of the weak constraints, or None if there is no answer set."""
        lines = [facts({name[:2] for name in removed}, DELETED[0])]
        lines += (facts(removed, name) for name, arity in self.given if arity == 3)
        [costs] = least_costs(self.rules, ["\n".join(lines)], Budget())
        return costs


def _is_word(node: Function) -> bool:
    return not node.arguments and node.name[:1].isalpha()


def _means_the_same_to_clingo(knowledge: RepairKnowledge) -> bool:
    """Whether all values are text or small whole numbers, and all names are spelt as they are."""
    bound = knowledge.rules
    for encoding in bound.encodings.values():
        if encoding.terms is not None or encoding.nullable:
            return False
        if any(_plain(written) != meant for written, meant in encoding.constants.items()):
            return False
    for atom in walk(*(one for statement in knowledge.statements for one in statement.clauses)):
        if isinstance(atom, Literal) and atom.signature in bound.given:
            table, _, *column = map(_plain, atom.arguments)
            if column or table not in (None, *bound.catalog.names):
                return False
    tests_for_null = any(set(view.filled) - set(view.columns) for view in bound.views)
    return not tests_for_null


def _plain(node: Term) -> object:
    if isinstance(node, Function):
        return node.name
    return node.value if isinstance(node, Constant) else None


def _table_facts(atoms: list[Literal], catalog: Catalog) -> Iterator[str]:
    """The facts of each table and each column of `cell/4`, by the names that the rules use."""
    schema = Schema((), catalog, Budget())
    readings = {}
    for atom in filter(schema.holds_data, atoms):
        reading = schema.read(atom)
        is_cell = reading.predicate != atom.predicate
        names = tuple(str(_plain(name)) for name in atom.arguments[::2]) if is_cell else ()
        readings[atom.predicate, names] = reading
    for (predicate, names), reading in readings.items():
        assert reading.table
        table, columns = reading.table.name, [name for name, _ in reading.terms if name != ROW]
        positions = range(catalog.load(table, Budget(), ()).size)
        rows = [list(map(_term, row)) for row in cell_values(catalog, table, positions, columns)]
        if names:
            rows = [[names[0], position, names[1], *row] for position, row in enumerate(rows)]
        yield facts(rows, predicate)


def _term(value: Any) -> Value:
    """Values that the rules compare are text or whole. Any other need only be some term."""
    if type(value) in (int, float, Decimal) and abs(value) <= LARGEST_INTEGER and not value % 1:
        return int(value)
    return Atom("null") if value is None else str(value).replace("\0", "")
