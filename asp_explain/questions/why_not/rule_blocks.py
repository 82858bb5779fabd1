"""Each rule of a query as a block: its atoms are joins, and the rest of its body filters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from asp_explain.asp.printer import to_text
from asp_explain.asp.syntax import Comparison, Literal, Statement, Variable
from asp_explain.questions.why_not.blocks import JoinBlock, JoinInput, RowTest
from asp_explain.questions.why_not.findings import Stop, StopSet
from asp_explain.questions.why_not.follower import Follower, has_value, no_such_value, value_words
from asp_explain.relational.catalog import ROW, Stored
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.relational.datalog.join import BodyRelation
from asp_explain.relational.datalog.program import Datalog

#: For some of a predicate's arguments, by position, the user's name for it and its wanted value.
WantedArguments = Mapping[int, tuple[str, Any]]


@dataclass(kw_only=True)
class _RuleBlock(JoinBlock):
    head: list[str]  # SQL for each of its arguments.
    aliases: dict[str, JoinInput] = field(default_factory=dict)
    atoms: dict[JoinInput, Literal] = field(default_factory=dict)

    def demand(self, at: int, name: str, value: Any) -> RowTest:
        own = self.head[at]
        return RowTest(value_words(name, value), has_value(own, value), self.sources_of(own))

    def sources_of(self, sql: str) -> frozenset[JoinInput]:
        return frozenset(source for alias, source in self.aliases.items() if f"{alias}." in sql)

    def add_series(self, series: str, alias: str, text: str) -> None:
        """An interval whose ends are variables is lateral, and follows the sources of these."""
        read = {one for source in self.sources_of(series) for one in (*source.needs, source)}
        needs, marker = tuple(one for one in self.sources if one in read), f"marker_{alias}"
        rows = f"(SELECT v, 0 AS {marker} FROM {series}) AS {alias}"
        source = JoinInput(
            text, rows, marker, words=text, needs=needs, builds_on=needs, alias=alias
        )
        self.aliases[alias] = source
        position = self.sources.index(needs[-1]) + 1 if needs else len(self.sources)
        self.sources.insert(position, source)


@dataclass(frozen=True)
class RuleFollower:
    follower: Follower
    datalog: Datalog
    tables: Mapping[str, Stored]  # By predicate, as are the `relations`.
    relations: Mapping[str, str]

    @classmethod
    def of(cls, follower: Follower, datalog: Datalog) -> "RuleFollower":
        tables = datalog.load(follower.budget)
        plain = {predicate: stored.sql for predicate, stored in tables.items()}
        return cls(
            follower, datalog, tables, evaluate(datalog, plain, follower.scratch, follower.budget)
        )

    def drops(self) -> list[Stop]:
        """What each atom and comparison drops, in the rules that read anything."""
        rules = (rule for stratum in self.datalog.strata for rule in stratum.rules if rule.body)
        return [stop for rule in rules for stop in self.follower.drops(self._block(rule))]

    def reasons(
        self, predicate: str, wanted: WantedArguments, above: tuple[str, ...] = ()
    ) -> list[StopSet]:
        """For each rule of a predicate, the minimal sets of parts of its body that fail."""
        rules = (rule for stratum in self.datalog.strata for rule in stratum.rules)
        return [
            reason
            for rule in rules
            if rule.head[0].predicate == predicate
            for reason in self._of_rule(rule, wanted, (*above, predicate))
        ]

    def _of_rule(
        self, rule: Statement, wanted: WantedArguments, above: tuple[str, ...]
    ) -> list[StopSet]:
        block = self._block(rule)
        demands = [block.demand(at, name, value) for at, (name, value) in wanted.items()]
        if (reasons := self.follower.reasons(block, demands)) is not None:
            return reasons
        first = block.start(demands)
        atom, deeper = block.atoms.get(first), []
        if atom and not first.stored and atom.predicate not in above:
            terms = {rule.head[0].arguments[at]: one for at, one in wanted.items()}
            own = {
                at: terms[term]
                for at, term in enumerate(atom.arguments)
                if isinstance(term, Variable) and term in terms
            }
            deeper = self.reasons(atom.predicate, own, above)
        return deeper or [no_such_value(first, demands)]

    def _block(self, rule: Statement) -> _RuleBlock:
        join = self.datalog.join(rule)
        block = _RuleBlock(head=[f"({value.sql})" for value in join.head])
        for relation in join.positive:
            atom = rule.body[relation.index]
            assert isinstance(atom, Literal)
            source = self._source(relation, to_text(atom))
            block.aliases[relation.alias], block.atoms[source] = source, atom
        block.sources = list(block.aliases.values())
        for number, series in enumerate(join.series):
            block.add_series(series, f"s{number}", to_text(join.series_terms[number]))
        if not join.positive:
            block.sources.insert(0, JoinInput("the rule", "(SELECT 0 AS marker)", "marker"))
        block.tests = list(self._tests(rule, block))
        return block

    def _source(self, relation: BodyRelation, words: str) -> JoinInput:
        stored, marker = self.tables.get(relation.predicate), f"marker_{relation.alias}"
        number = ROW if stored else "row_number() OVER ()"
        rows = f"(SELECT *, {number} AS {marker} FROM {self.relations[relation.predicate]})"
        name = stored.table.name if stored else relation.predicate
        return JoinInput(
            name, f"{rows} AS {relation.alias}", marker, stored, bool(stored), None, words
        )

    def _tests(self, rule: Statement, block: _RuleBlock) -> Iterator[RowTest]:
        join = self.datalog.join(rule)
        comparisons = {part.place: part for part in rule.body if isinstance(part, Comparison)}
        for sql, (operator, left, right), place in zip(
            join.conditions, join.tests, join.places, strict=True
        ):
            reads = block.sources_of(f"{left.sql} {right.sql}")
            if place in comparisons:
                text = to_text(comparisons[place])
            elif left is right:  # Arithmetic needs a value.
                text = f"{left.name} is defined"
            else:  # An argument of an atom must match a constant, or a variable that is bound.
                [own] = block.sources_of(left.sql)
                text = own.words
            yield RowTest(text, sql, reads, operator == "=")
        for relation in join.negated:
            rows = f"{self.relations[relation.predicate]} AS {relation.alias}"
            sql = f"NOT EXISTS (FROM {rows} WHERE {relation.match})"
            yield RowTest(to_text(rule.body[relation.index]), sql, block.sources_of(relation.match))
