"""Constraints, sorted by how their violations are found."""

from dataclasses import dataclass
from typing import Self

from asp_explain.asp.syntax import Statement
from asp_explain.relational.catalog import ROW, Catalog, Stored, Table
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.datalog.schema import predicate_of
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text


@dataclass(frozen=True)
class Stated:
    """A constraint as messages and results name it."""

    text: str
    place: str

    @classmethod
    def of(cls, rule: Statement) -> Self:
        """clingo prints `:- p, q.` as `#false :- p; q.`"""
        text = rule.text.removeprefix("#false ")
        return cls(text.replace("; ", ", ") if rule.plain and '"' not in text else text, rule.place)

    def __str__(self) -> str:
        return f"`{self.text}` ({self.place})"


@dataclass(frozen=True)
class Dependency:
    """Rows that agree on `left` do not differ on `right`, which is `ROW` for a key."""

    stated: Stated
    table: Table
    left: tuple[str, ...]
    right: str


@dataclass(frozen=True)
class Inclusion:
    """A child row's `columns`, unless one is NULL, are some parent row's `targets`."""

    stated: Stated
    child: Table
    columns: tuple[str, ...]
    parent: Table
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Denial:
    """A rule without a head: its body must not hold."""

    stated: Stated
    rule: Statement


@dataclass(frozen=True)
class Constraints:
    catalog: Catalog
    texts: tuple[Text, ...]
    stated: tuple[Stated, ...]
    dependencies: tuple[Dependency, ...]
    inclusions: tuple[Inclusion, ...]
    datalog: Datalog  # The plain helper rules, for the next two.
    denials: tuple[Denial, ...]  # Each is one join of tables, so a deletion never violates it.
    general: tuple[Denial, ...]  # With negation or recursion.
    embedded: tuple[Statement, ...]  # With aggregates or choices, which only clingo can ground.

    @property
    def arguments(self) -> dict[str, list[str]]:
        """As a result records them."""
        return {"constraints": [text.content for text in self.texts]}

    @property
    def columns(self) -> dict[str, set[str]]:
        """What the constraints read in SQL, by table."""
        pairs = [(one.table.name, {*one.left, one.right} - {ROW}) for one in self.dependencies]
        pairs += ((one.child.name, set(one.columns)) for one in self.inclusions)
        pairs += ((one.parent.name, set(one.targets)) for one in self.inclusions)
        columns: dict[str, set[str]] = {}
        for table, read in (*pairs, *self.datalog.needed.items()):
            columns.setdefault(table, set()).update(read)
        return columns

    def load(self, budget: Budget) -> dict[str, Stored]:
        """The copies of those tables, by predicate."""
        wanted = self.columns.items()
        return {predicate_of(name): self.catalog.load(name, budget, read) for name, read in wanted}

    def brief(self, stated: Stated) -> str:
        """A constraint as `t: a -> b` if it is one dependency in a longer notation."""
        parts: list[Dependency | Denial] = [*self.dependencies, *self.denials]
        match [one for one in parts if one.stated == stated]:
            case [Dependency(_, table, left, right)] if right != ROW:
                return f"{table.name}: {', '.join(left)} -> {right}"
        return stated.text

    @property
    def beyond_denials(self) -> list[Stated]:
        """The constraints that are neither functional dependencies nor plain denials."""
        simple = {one.stated for one in self.dependencies} | {one.stated for one in self.denials}
        return [stated for stated in self.stated if stated not in simple]
