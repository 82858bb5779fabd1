"""A query in SQL or in rules: how to run it as it is, and how to trace it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, ClassVar, cast, get_args

from asp_explain.asp.grounder import Reasoning
from asp_explain.asp.parser import Constants, parse_rules
from asp_explain.asp.syntax import Rules, Variable
from asp_explain.asp.vocabulary import has_two_arities, idle_rules
from asp_explain.errors import InputError, UnsupportedError, notify, require_choice
from asp_explain.relational.catalog import Catalog, Stored
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.datalog.schema import Schema, derived_columns
from asp_explain.relational.foreign import in_duckdb, require_same_rows
from asp_explain.relational.hierarchy import rule_is_hierarchical, sql_is_hierarchical
from asp_explain.relational.programs.fact_catalog import FactCatalog
from asp_explain.relational.programs.table_program import TableProgram, answer_head
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.places import TIES_NOTE
from asp_explain.relational.provenance.rules import trace_rules
from asp_explain.relational.provenance.selects import (
    aggregated_columns,
    divides,
    has_aggregates,
    reorders,
    trace_select,
)
from asp_explain.relational.readings import read_select
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.written import syntax
from asp_explain.relational.written.aggregated import aggregated_outputs
from asp_explain.relational.written.clock import at_time
from asp_explain.relational.written.outputs import UNROUNDED, show_unrounded
from asp_explain.relational.written.select import RowsOf, WrittenSelect, all_rows
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text, TextSource


@dataclass(frozen=True)
class Output:
    name: str  # As the user knows it.
    column: str  # In a traced frame.
    aggregated: bool = False


class Query(ABC):
    language: ClassVar[str]  # The argument that holds such a query.
    text: Text
    tables: Mapping[str, Stored]
    outputs: list[Output]
    ordered: bool = False
    has_aggregates: bool = False
    divides: bool = False  # DuckDB does that in floats, also for decimals.
    reorders: bool = True  # Whether DuckDB's plan decides the order in which it adds floats up.
    #: What one run on next to no rows takes, roughly in milliseconds, judged without a clock.
    planning_cost: float = 1

    @property
    def arguments(self) -> dict[str, Any]:
        """The query as a result's JSON records it, and as `reread_query` reads it."""
        return {self.language: self.text.content}

    @property
    def row_count(self) -> int:
        """Of all the tables that it reads."""
        return sum(stored.size for stored in self.tables.values())

    @property
    def limited(self) -> bool:
        """Whether an outermost LIMIT, which is no part of the game, picks the answers."""
        return False

    @property
    def breaks_ties(self) -> bool:
        """Whether `plain` lets the rows' positions decide an order that the text leaves open."""
        return False

    @property
    def notes(self) -> list[str]:
        """What a reader must know of how the query was understood."""
        return []

    @property
    def doubts(self) -> list[str]:
        """Once it is traced, how DuckDB's floats may differ from the lineage's exact arithmetic."""
        return []

    def unrounded(self, output: Output, budget: Budget) -> "tuple[Query, Output] | None":
        """If an output is a rounded value, a query that also shows it in full, and that output."""
        return None

    @abstractmethod
    def plain(
        self,
        scratch: Callable[[], str],
        budget: Budget,
        rows_of: RowsOf = all_rows,
        whole: bool = False,
    ) -> str:
        """A SELECT of the outputs, with no lineage, on all rows or on those that `rows_of` gives.

        If `whole`, the outermost LIMIT is left out.
        """

    @property
    @abstractmethod
    def hierarchical(self) -> bool | None:
        """None unless this is a conjunctive query without self-joins."""

    @abstractmethod
    def trace(self, space: Workspace, keys: list[str], value: str | None) -> Frame:
        """Every row that some sub-instance returns, with fixed `keys` and perhaps a `value`."""


def read_query(
    catalog: Catalog,
    sql: TextSource | None,
    rules: TextSource | None,
    constants: Constants | None,
    budget: Budget,
    ranked: bool = False,
    reasoning: str | None = None,
) -> Query:
    if reasoning is not None:
        require_choice("reasoning", reasoning, get_args(Reasoning))
    if sql is not None and rules is None:
        return SqlQuery(Text.of(sql, "sql"), catalog, budget, ranked)
    if rules is not None and sql is None:
        if ranked:
            raise InputError(
                "`ranked` is about ORDER BY and LIMIT, which rules lack. Leave it out."
            )
        parsed = parse_rules(Text.of(rules, "rules"), constants)
        if plain := _as_datalog(parsed, catalog, reasoning is not None, budget):
            return plain
        mode = cast(Reasoning, reasoning or "cautious")
        return ProgramQuery(TableProgram(parsed, mode, catalog, budget))
    raise InputError("give the query either as sql or as rules.")


def reread_query(catalog: Catalog, arguments: Mapping[str, Any], budget: Budget) -> Query:
    """The query that a result's JSON records. Its text names no file, however it ends."""
    sql, rules = (arguments.get(key) and arguments[key] + "\n" for key in ("sql", "rules"))
    ranked, reasoning = arguments.get("ranked", False), arguments.get("reasoning")
    if sql and "now" in arguments:
        return SqlQuery(Text(sql, "sql"), catalog, budget, ranked, arguments["now"])
    return read_query(catalog, sql, rules, arguments.get("constants"), budget, ranked, reasoning)


def _as_datalog(rules: Rules, catalog: Catalog, lenient: bool, budget: Budget) -> Query | None:
    """Plain stratified rules run in DuckDB, and None leaves the others to clingo.

    Datalog takes an undefined predicate for a mistake. If `lenient`, clingo may accept it.
    It also accepts a name that only `#defined` declares, and one of two arities.
    """
    if isinstance(catalog, FactCatalog) or any(one.is_denial for one in rules.statements):
        return None
    try:
        datalog = Datalog(rules, catalog, budget)
    except UnsupportedError:
        return None
    except InputError:
        idle = idle_rules(rules.statements)
        is_declared = not all(Schema((), catalog, budget).holds_data(one.head[0]) for one in idle)
        if lenient or is_declared or has_two_arities(rules.statements):
            return None
        raise
    predicate, arity = answer_head(rules).signature
    is_derived = datalog.schema.arities.get(predicate) == arity
    return RuleQuery(rules.source, datalog, budget, predicate) if is_derived else None


class SqlQuery(Query):
    language = "sql"

    def __init__(
        self,
        text: Text,
        catalog: Catalog,
        budget: Budget,
        ranked: bool = False,
        now: str | None = None,
        rewritten: Text | None = None,
    ) -> None:
        """If `ranked`, the outermost LIMIT is part of Q.

        `now` is the time that the query sees, and a `rewritten` text is run in place of `text`.
        """
        self.text, self.ranked, self._catalog = text, ranked, catalog
        translated = rewritten or in_duckdb(text, catalog, budget)
        now = now or f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
        self._source = at_time(translated, now, catalog)
        self._clock = {} if self._source == translated else {"now": now}
        self._readings = read_select(self._source, catalog, budget, ranked)
        self.tables = self._readings.tables
        if rewritten is None:
            self._check_translation(budget)
        if bound := self._readings.bound:
            aggregated, outputs = aggregated_columns(bound), bound.relation.outputs
            self.outputs = [Output(shown, name, name in aggregated) for shown, name in outputs]
            self.ordered = bool(bound.parsed.tree.args.get("order"))
            self.has_aggregates, self.divides = has_aggregates(bound), divides(bound)
            self.reorders = reorders(bound)
        elif isinstance(written := self._readings.reference, WrittenSelect):
            names = self._readings.names
            flags = aggregated_outputs(written, self.tables, names)
            self.outputs = [Output(name, f"c{k}_", flags[k]) for k, name in enumerate(names)]
            self.ordered = written.ordered
        self.planning_cost = 0.5 + len(self._sql(all_rows, whole=True)) / 250

    def _check_translation(self, budget: Budget) -> None:
        self._catalog.note_dialect(self.tables)
        if self._readings.note:
            notify(self._readings.note)
        limited, whole = self._sql(all_rows, whole=False), self._sql(all_rows, whole=True)
        try:
            require_same_rows(self.text, limited, whole, self.tables, self._catalog, budget)
        except UnsupportedError as difference:
            if not self._clock:
                raise
            notify(f"{difference} The call goes on, as each reads its own clock.")

    @property
    def arguments(self) -> dict[str, Any]:
        return {**super().arguments, "ranked": self.ranked, **self._clock}

    @property
    def breaks_ties(self) -> bool:
        return self._readings.bound is not None and self._readings.bound.restated

    @property
    def notes(self) -> list[str]:
        bound, picking = self._readings.bound, self._readings.picking
        notes = list(bound.notes) if bound else []
        return [*notes, TIES_NOTE] if picking and picking.restated else notes

    @property
    def doubts(self) -> list[str]:
        return self._readings.bound.doubts if self._readings.bound else []

    def unrounded(self, output: Output, budget: Budget) -> tuple[Query, Output] | None:
        tree = syntax.parse(self._source, self._catalog)
        if tree is None or not show_unrounded(tree, output.name, self.outputs.index(output)):
            return None
        rewritten = replace(self._source, content=syntax.to_sql(tree, self._catalog))
        query = SqlQuery(self.text, self._catalog, budget, self.ranked, rewritten=rewritten)
        [value] = [one for one in query.outputs if one.name == UNROUNDED]
        return (query, value) if value.aggregated else None

    @property
    def bound(self) -> BoundQuery:
        """The binder's plan. Raises `UnsupportedError` if there is none."""
        if self._readings.bound is None:
            raise UnsupportedError(self._readings.obstacle)
        return self._readings.bound

    @property
    def limited(self) -> bool:
        return self._sql(all_rows, whole=True) != self._sql(all_rows, whole=False)

    def plain(
        self,
        scratch: Callable[[], str],
        budget: Budget,
        rows_of: RowsOf = all_rows,
        whole: bool = False,
    ) -> str:
        return self._sql(rows_of, whole)

    def _sql(self, rows_of: RowsOf, whole: bool) -> str:
        return self._readings.sql(rows_of, whole and not self.ranked)

    def trace(self, space: Workspace, keys: list[str], value: str | None) -> Frame:
        return trace_select(self.bound, space, keys, value)

    @property
    def hierarchical(self) -> bool | None:
        if (bound := self._readings.bound) is None:
            return None
        return sql_is_hierarchical(bound.relation.plan, bound.relation.columns)


def bound_of(query: Query) -> BoundQuery | None:
    """The binder's plan of a query in SQL; None for any query that has none."""
    with suppress(UnsupportedError):
        return query.bound if isinstance(query, SqlQuery) else None
    return None


class RuleQuery(Query):
    language = "rules"

    def __init__(
        self, text: Text, datalog: Datalog, budget: Budget, predicate: str = "answer"
    ) -> None:
        rules = [
            one for s in datalog.strata for one in s.rules if one.head[0].predicate == predicate
        ]
        self.text, self.rules, self.predicate = text, rules, predicate
        self.datalog = datalog
        self._stored = datalog.load(budget)
        self.tables = {stored.table.name: stored for stored in self._stored.values()}
        self.planning_cost = 4 * sum(len(stratum.rules) for stratum in datalog.strata)
        terms = rules[0].head[0].arguments
        self.outputs = [
            Output(term.name if isinstance(term, Variable) else name, name)
            for term, name in zip(terms, derived_columns(len(terms)), strict=True)
        ]

    def plain(
        self,
        scratch: Callable[[], str],
        budget: Budget,
        rows_of: RowsOf = all_rows,
        whole: bool = False,
    ) -> str:
        tables = {name: rows_of(one) for name, one in self._stored.items()}
        return (
            f"FROM {evaluate(self.datalog, tables, scratch, budget)[self.predicate]} ORDER BY ALL"
        )

    def trace(self, space: Workspace, keys: list[str], value: str | None) -> Frame:
        return trace_rules(space, self.datalog)[self.predicate]

    @property
    def hierarchical(self) -> bool | None:
        return rule_is_hierarchical(self.datalog, self.rules)


class ProgramQuery(Query):
    """Rules beyond Datalog, which clingo grounds and solves."""

    language = "rules"
    planning_cost = 12

    def __init__(self, program: TableProgram) -> None:
        self.program, self.text, self.tables = program, program.text, program.tables
        self.outputs = list(map(Output, program.names, program.columns))

    @property
    def arguments(self) -> dict[str, Any]:
        return {**super().arguments, "reasoning": self.program.reasoning}

    def plain(
        self,
        scratch: Callable[[], str],
        budget: Budget,
        rows_of: RowsOf = all_rows,
        whole: bool = False,
    ) -> str:
        return self.program.consequences(rows_of, scratch(), budget)

    def trace(self, space: Workspace, keys: list[str], value: str | None) -> Frame:
        return self.program.trace(space)

    @property
    def hierarchical(self) -> None:
        return None
