"""The columns that a name in a query can mean."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sqlglot import exp

from asp_explain.errors import InputError, suggest
from asp_explain.relational.sql.positions import PositionColumn
from asp_explain.tables.table import find


@dataclass(frozen=True)
class ScopeColumn:
    table: str
    name: str
    value: exp.Expr
    merged: bool = False  # By USING, so that only `table.name` reaches it.


@dataclass(frozen=True)
class Scope:
    entries: tuple[ScopeColumn, ...] = ()
    outer: "Scope | None" = None
    aliases: dict[str, exp.Expr] = field(default_factory=dict)  # Of the select list.
    positions: tuple[PositionColumn, ...] = ()  # Of the FROM clause, if ties must be broken.

    def beside(self, entries: tuple[ScopeColumn, ...]) -> "Scope":
        return replace(self, entries=self.entries + entries)

    def visible(self, table: str = "") -> list[ScopeColumn]:
        if not table:
            return [entry for entry in self.entries if not entry.merged]
        return [entry for entry in self.entries if entry.table.casefold() == table.casefold()]

    def positions_of(self, table: str = "") -> list[PositionColumn]:
        return [one for one in self.positions if table.casefold() in ("", one.table.casefold())]

    def resolve(self, table: str, name: str, place: str) -> ScopeColumn:
        """As SQL does it; failing that, a name that differs only in spaces or underscores."""
        for forgiving in False, True:
            for scope in self._outward():
                matches = scope._matching(table, name, forgiving)
                if len({one.table for one in matches}) > 1:
                    options = " or ".join(f"`{one.table}.{one.name}`" for one in matches)
                    raise InputError(f"`{name}` is ambiguous. Write {options}.", place)
                if matches:
                    return matches[0]
                if not table and name.casefold() in scope.aliases:
                    return ScopeColumn("", name, scope.aliases[name.casefold()])
        raise self._unknown(table, name, place)

    def _matching(self, table: str, name: str, forgiving: bool) -> list[ScopeColumn]:
        entries = self.visible(table)
        own = find(name, {entry.name for entry in entries}) if forgiving else name
        if own is None:
            return []
        return [entry for entry in entries if entry.name.casefold() == own.casefold()]

    def _outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def _unknown(self, table: str, name: str, place: str) -> InputError:
        names = [entry.name for scope in self._outward() for entry in scope.visible(table)]
        if not table:
            return InputError(f"no column is called `{name}`. {suggest(name, names)}", place)
        if names:
            return InputError(f"`{table}` has no column `{name}`. {suggest(name, names)}", place)
        tables = {
            one.table: None for scope in self._outward() for one in scope.entries if one.table
        }
        return InputError(f"no table here is called `{table}`. {suggest(table, tables)}", place)
