"""Plain rules, checked and typed against the catalog."""

import copy
from collections.abc import Iterable
from typing import Self

from asp_explain.asp.pools import unpooled
from asp_explain.asp.syntax import Kind, Rules, Statement
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import ROW, Catalog, Stored
from asp_explain.relational.datalog.join import RelationOf, RuleJoin, translate
from asp_explain.relational.datalog.schema import Schema, Stratum, load_by_predicate, stratify
from asp_explain.relational.datalog.values import SqlValue, widened, widest
from asp_explain.runtime.budget import Budget


class Datalog:
    """Stratified rules and denials over a catalog's tables.

    NULL satisfies no join or comparison, and a bare word stands for the string of the same text.
    """

    def __init__(self, rules: Rules, catalog: Catalog, budget: Budget) -> None:
        self.catalog = catalog
        stated = (one for one in rules.statements if not is_directive(one))
        statements = [one for whole in stated for one in unpooled(whole, keep_order=False)]
        for statement in statements:
            if not statement.plain:
                raise UnsupportedError(
                    "only facts and rules of atoms, `not` and comparisons can stand here. "
                    "Write aggregates in SQL, and alternatives as separate rules.",
                    statement.place,
                )
        self.schema = Schema(statements, catalog, budget)
        self.strata = stratify([one for one in statements if one.head])
        self.denials = tuple(one for one in statements if not one.head)
        self._derived: dict[str, list[SqlValue]] = {}
        for stratum in self.strata:
            self._infer_types(stratum)
        #: The SQL type of each column of each derived predicate.
        self.types = {name: [one.type for one in row] for name, row in self._derived.items()}
        #: The columns that the rules read, by table.
        self.needed: dict[str, set[str]] = {}
        for join in map(self.join, statements):
            for source in join.positive + join.negated:
                if source.table is not None:
                    read = {column for alias, column in join.read if alias == source.alias}
                    self.needed.setdefault(source.table.name, set()).update(read - {ROW})
        self.schema.note_null_cells(statements)

    def load(self, budget: Budget) -> dict[str, Stored]:
        """The copies of the tables that the rules read, by predicate."""
        return load_by_predicate(self.needed, self.catalog, budget)

    def under(self, rules: Iterable[Statement]) -> Self:
        """The same, with only the strata that these rules read."""
        wanted = {literal.predicate for rule in rules for literal in rule.literals}
        part = copy.copy(self)
        part.strata = ()
        for stratum in reversed(self.strata):
            if not wanted.isdisjoint(stratum.predicates):
                wanted.update(one.predicate for rule in stratum.rules for one in rule.literals)
                part.strata = (stratum, *part.strata)
        return part

    def join(self, rule: Statement) -> RuleJoin:
        """A rule in parts. Its head has the predicate's types, so that rules can be united."""
        join = translate(rule, self.schema, self._derived)
        if rule.head and (types := self.types.get(rule.head[0].predicate)):
            pairs = zip(join.head, types, strict=True)
            join.head = [widened(value, to) for value, to in pairs]
        return join

    def casts(self, rule: Statement) -> list[tuple[str, str]]:
        """Each type of a rule's head that is not its predicate's, with the one that is."""
        own = (value.type for value in translate(rule, self.schema, self._derived).head)
        pairs = zip(own, self.types[rule.head[0].predicate], strict=True)
        return [(before, after) for before, after in pairs if before != after]

    def select(self, rule: Statement, relation_of: RelationOf) -> str:
        return self.join(rule).sql(relation_of)

    def _infer_types(self, stratum: Stratum) -> None:
        before = None
        while before != self._derived:
            before = dict(self._derived)
            for rule in stratum.rules:
                waiting = set(stratum.predicates) - set(self._derived)
                if not any(literal.predicate in waiting for literal in rule.literals):
                    self._widen(rule)
        for rule in stratum.rules:
            if (name := rule.head[0].predicate) not in self._derived:
                message = f"every rule for `{name}` needs `{name}` first, so it never holds."
                raise InputError(f"{message} Add a rule that starts from a table.", rule.place)

    def _widen(self, rule: Statement) -> None:
        head = translate(rule, self.schema, self._derived).head
        columns = [
            SqlValue("", one.type, one.name, ranked=one.ranked, texts=one.texts) for one in head
        ]
        pairs = zip(self._derived.get(rule.head[0].predicate, columns), columns, strict=True)
        self._derived[rule.head[0].predicate] = [widest(*pair, rule.place) for pair in pairs]


def is_directive(statement: Statement) -> bool:
    """Whether a statement only tells clingo what to print."""
    return statement.kind in (Kind.SHOW, Kind.DEFINED)
