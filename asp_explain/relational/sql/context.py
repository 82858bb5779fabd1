"""What binding one query carries along."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from asp_explain.errors import LimitError
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.sql.parser import Parsed
from asp_explain.relational.sql.plan import Plan, Project, Scan, Subquery, column
from asp_explain.relational.sql.scope import Scope, ScopeColumn
from asp_explain.runtime.budget import Budget

TABLE_LIMIT = 1000  # Uses of tables, with every CTE and view written out.


@dataclass(frozen=True)
class Relation:
    """A plan, with the user's name and the plan's name of each output."""

    plan: Plan
    outputs: list[tuple[str, str]]

    @property
    def columns(self) -> list[str]:
        return [name for _, name in self.outputs]

    def entries(self, table: str) -> tuple[ScopeColumn, ...]:
        return tuple(ScopeColumn(table, shown, column(name)) for shown, name in self.outputs)

    def projected(self, names: list[str] | tuple[str, ...]) -> Plan:
        return Project(self.plan, dict(zip(names, map(column, self.columns), strict=True)))


@dataclass
class Findings:
    """What the whole query needs, gathered as it is bound."""

    scans: list[tuple[exp.Table, Scan]] = field(default_factory=list)
    views: dict[int, tuple[exp.Table, exp.Expr]] = field(default_factory=dict)
    subqueries: dict[str, Subquery] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    #: The user's own text for each name, for messages about a plan.
    spellings: dict[str, exp.Expr] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=itertools.count)


@dataclass(frozen=True)
class Context:
    parsed: Parsed
    catalog: Catalog
    budget: Budget
    #: Binds a query in an outer scope. Expressions and FROM clauses call back through it.
    bind: Callable[["Context", exp.Expr, Scope | None], Relation]
    found: Findings = field(default_factory=Findings)
    ctes: Mapping[str, Callable[[], Relation]] = field(default_factory=dict)

    def fresh(self) -> str:
        return f"c{next(self.found.numbers)}_"

    def query(self, node: exp.Expr, outer: Scope | None) -> Relation:
        self.budget.check("reading the query")
        if len(self.found.scans) > TABLE_LIMIT:
            message = f"the query uses tables more than {TABLE_LIMIT:,} times. Simplify it."
            raise LimitError(message, self.parsed.text.name)
        return self.bind(self, node, outer)

    def with_cte(self, name: str, relation: Callable[[], Relation]) -> "Context":
        return replace(self, ctes={**self.ctes, name.casefold(): relation})
