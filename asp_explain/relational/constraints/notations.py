"""The one-line notations: `t: a, b -> c`, `t: key(a, b)` and `child[a] <= parent[b]`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from asp_explain.errors import InputError
from asp_explain.relational.catalog import ROW, Catalog, Table
from asp_explain.relational.constraints.kinds import Dependency, Inclusion, Stated
from asp_explain.relational.datalog.schema import type_of
from asp_explain.relational.datalog.values import SqlValue, compare
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find
from asp_explain.text import Text

QUOTED = r'"[^"\n]*"'
NAME = rf'(?:{QUOTED}|[^":,\[\]%])'
TABLE_PREFIX = rf"(?:(?P<table>{NAME}+?):(?![-~]))?"

NAMES = rf"(?:{NAME}|,)*?"
_DEPENDENCY = re.compile(rf"{TABLE_PREFIX}(?P<left>{NAMES})(?:->|→)(?P<right>{NAMES})")
_KEY = re.compile(rf"(?P<table>{NAME}+):\s*(?i:key)\s*\((?P<left>{NAMES})\)")
_INCLUSION = re.compile(
    rf"(?P<child>{NAME}+)\[(?P<columns>{NAMES})\]\s*(?:<=|⊆)"
    rf"(?P<parent>{NAME}+)\[(?P<targets>{NAMES})\]"
)
_MEANT = re.compile(r"->|→|⊆|^[\w\s]*\w\s*\[[^\]]*\]?\s*[<=>]")


@dataclass(frozen=True)
class NotationLine:
    """One line of a text, without its comment, against the tables that it speaks of."""

    content: str
    text: Text
    offset: int
    catalog: Catalog
    budget: Budget

    @property
    def stated(self) -> Stated:
        return Stated(self.content, self.place())

    def place(self, column: int = 0) -> str:
        return self.text.place(self.offset + column)

    def names(self, found: re.Match[str], part: str) -> list[tuple[str, str]]:
        """The names between commas, each with its place."""
        pieces = re.compile(rf'(?:{QUOTED}|[^",\s])(?:{QUOTED}|[^",])*')
        return [
            (piece[0].strip().strip('"'), self.place(piece.start()))
            for piece in pieces.finditer(self.content, *found.span(part))
        ]

    def columns(self, table: Table, found: re.Match[str], part: str) -> tuple[str, ...]:
        names = self.names(found, part)
        for name, place in names:
            if re.search(r"\s(#|--|//)", name) and not find(name, table.columns):
                message = f"`{table.name}` has no column `{name}`. Start a comment here with `%`."
                raise InputError(message, place)
        return tuple(table.column(*name) for name in names)

    def table(self, found: re.Match[str], part: str, columns: Iterable[str] = ()) -> Table:
        """The table that is named, or else the one that has the columns."""
        if found[part] and (named := self.names(found, part)):
            return self.catalog.table(*named[0], self.budget)
        wanted = set(columns)
        tables = [self.catalog.table(name, budget=self.budget) for name in self.catalog.names]
        fit = [sum(find(name, table.columns) is not None for name in wanted) for table in tables]
        best = [table for table, count in zip(tables, fit, strict=True) if count == max(fit)]
        if len(best) > 1:
            raise InputError(
                f"this could be about `{best[0].name}` or `{best[1].name}`. "
                f"Start the line with the table, as in `{best[0].name}: {self.content}`.",
                self.place(),
            )
        return best[0]


def read_line(line: NotationLine) -> list[Dependency] | list[Inclusion] | None:
    """The constraints on a line, or None if it is in none of these notations."""
    if found := _KEY.fullmatch(line.content):
        table = line.table(found, "table")
        return [Dependency(line.stated, table, line.columns(table, found, "left"), ROW)]
    if not _MEANT.search(re.sub(QUOTED, "q", line.content)):
        return None
    if found := _INCLUSION.fullmatch(line.content):
        return [_inclusion(line, found)]
    if (found := _DEPENDENCY.fullmatch(line.content)) and found["right"].strip(" ,"):
        return _dependencies(line, found)
    raise InputError(
        "write a dependency as `table: a, b -> c` or `child[a, b] <= parent[c, d]`, one a line.",
        line.place(),
    )


def _dependencies(line: NotationLine, found: re.Match[str]) -> list[Dependency]:
    """One for each column on the right, since a NULL in one does not excuse the others."""
    named = line.names(found, "left") + line.names(found, "right")
    table = line.table(found, "table", (name for name, _ in named))
    left = line.columns(table, found, "left")
    right = table.columns if found["right"].strip() == "*" else line.columns(table, found, "right")
    return [Dependency(line.stated, table, left, one) for one in right if one not in left]


def _inclusion(line: NotationLine, found: re.Match[str]) -> Inclusion:
    child, parent = line.table(found, "child"), line.table(found, "parent")
    columns, targets = line.columns(child, found, "columns"), line.columns(parent, found, "targets")
    if not columns or len(columns) != len(targets):
        raise InputError("name as many columns on both sides, one or more.", line.place())
    return type_checked(line, Inclusion(line.stated, child, columns, parent, targets))


def type_checked(line: NotationLine, inclusion: Inclusion) -> Inclusion:
    """Refuse an inclusion between columns whose values can never be equal."""
    child, parent = inclusion.child, inclusion.parent
    for column, target in zip(inclusion.columns, inclusion.targets, strict=True):
        compare("=", _typed(line, child, column), _typed(line, parent, target), line.place())
    return inclusion


def _typed(line: NotationLine, table: Table, column: str) -> SqlValue:
    return SqlValue(
        column, type_of(table, column, line.catalog, line.budget), f"`{table.name}.{column}`"
    )
