"""What binding one query carries along."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from asp_explain.errors import LimitError
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.sql.bound_calls import Order
from asp_explain.relational.sql.parser import Parsed
from asp_explain.relational.sql.plan import Plan, Project, Scan, Subquery, column
from asp_explain.relational.sql.positions import Edits, RowOrder
from asp_explain.relational.sql.scope import Scope, ScopeColumn
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

TABLE_LIMIT = 1000  # Uses of tables, with every CTE and view written out.


@dataclass(frozen=True)
class Relation:
    """A plan, with the user's name and the plan's name of each output."""

    plan: Plan
    outputs: list[tuple[str, str]]
    positions: RowOrder | None = None  # None if its rows have none, or no tie must be broken.
    order: Order = ()  # Its ORDER BY, over the outputs, if it has no positions.

    @property
    def columns(self) -> list[str]:
        return [name for _, name in self.outputs]

    def entries(self, table: str) -> tuple[ScopeColumn, ...]:
        return tuple(ScopeColumn(table, shown, column(name)) for shown, name in self.outputs)

    def projected(self, names: tuple[str, ...]) -> Project:
        return Project(self.plan, dict(zip(names, map(column, self.columns), strict=True)))

    def outputs_as(self, names: tuple[str, ...]) -> list[tuple[str, str]]:
        """The same outputs, with other names in the plan."""
        return [(shown, name) for (shown, _), name in zip(self.outputs, names, strict=True)]


@dataclass(frozen=True)
class Subtotals:
    """Of an outermost SELECT with several grouping sets."""

    keys: list[int]  # The places of the outputs that show no aggregate.
    grouping: str  # The call that tells its sets apart.


@dataclass
class Gathered:
    """What the whole query needs, gathered as it is bound."""

    scans: list[tuple[exp.Table, Scan]] = field(default_factory=list)
    views: list[tuple[exp.Table, exp.Expr]] = field(default_factory=list)
    subqueries: dict[str, Subquery] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    #: The user's own text for each name, for messages about a plan.
    spellings: dict[str, exp.Expr] = field(default_factory=dict)
    edits: Edits = field(default_factory=Edits)
    subtotals: Subtotals | None = None
    hidden_keys: int = 0  # So many outputs, at the end, are GROUP BY keys that were not selected.
    names_made: int = 0


@dataclass(frozen=True)
class Context:
    parsed: Parsed
    catalog: Catalog
    budget: Budget
    #: Binds a query in an outer scope. Expressions and FROM clauses call back through it.
    bind: Callable[["Context", exp.Expr, Scope | None], Relation]
    #: Runs a SELECT from a text on the whole database, for the columns of a PIVOT.
    rows_of: Callable[[Text, exp.Select], tuple[list[str], list[tuple[Any, ...]]]]
    found: Gathered = field(default_factory=Gathered)
    ctes: Mapping[str, Callable[[], Relation]] = field(default_factory=dict)
    #: Whether rows carry their positions along, because the query has ties to break.
    breaks_ties: bool = False

    def fresh(self) -> str:
        self.found.names_made += 1
        return f"c{self.found.names_made}_"

    def query(self, node: exp.Expr, outer: Scope | None) -> Relation:
        self.budget.check("reading the query")
        if len(self.found.scans) > TABLE_LIMIT:
            message = f"the query uses tables more than {TABLE_LIMIT:,} times. Simplify it."
            raise LimitError(message, self.parsed.text.name)
        return self.bind(self, node, outer)

    def with_cte(self, name: str, relation: Callable[[], Relation]) -> "Context":
        return replace(self, ctes={**self.ctes, name.casefold(): relation})
