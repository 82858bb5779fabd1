"""Which outputs of a syntax tree show an aggregate, for a query that the binder has no plan of.

The rules are those of `aggregated_columns`, which reads a plan.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Self

from asp_explain.relational.catalog import Stored
from asp_explain.relational.written.outputs import (
    column_name,
    is_aggregate,
    is_distinct,
    may_widen,
)
from asp_explain.relational.written.select import WrittenSelect
from asp_explain.relational.written.syntax import Node, of_type, walk


@dataclass(frozen=True)
class _Column:
    """One column or, with `among`, any number, as of `COLUMNS(…)`. Those may pass some of it on."""

    name: str = ""
    aggregated: bool = False
    among: "Sequence[_Column] | None" = None
    table: str = ""

    def as_key(self) -> Self:
        return replace(self, aggregated=False, among=self.among and _as_keys(self.among))


def aggregated_outputs(
    written: WrittenSelect, tables: Mapping[str, Stored], names: Sequence[str]
) -> list[bool]:
    """Whether each output shows an aggregate that is not then grouped by or made distinct."""
    return _flags(_Scope(written, tables).query(written.tree), [name.lower() for name in names])


@dataclass(frozen=True)
class _Scope:
    written: WrittenSelect
    tables: Mapping[str, Stored]
    ctes: Mapping[str, list[_Column]] = field(default_factory=dict)
    columns: Sequence[_Column] = ()  # What a name may mean, the nearest first.

    def query(self, node: Node) -> list[_Column]:
        scope = self
        for cte in node.get("cte_map", {}).get("map", ()):
            columns = scope.query(cte["value"]["query_node"])
            columns = _renamed(columns, cte["value"].get("aliases", ()))
            scope = replace(scope, ctes={**scope.ctes, cte["key"].lower(): columns})
        if node["type"] == "SELECT_NODE":
            columns = scope._select(node)
            return _as_keys(columns) if is_distinct(node) else columns
        if node["type"] != "SET_OPERATION_NODE":
            return [_Column(among=())]
        columns, *others = map(scope.query, node["children"])
        for other in others:
            columns = _united(columns, other, by_name=node["setop_type"] == "UNION_BY_NAME")
        keeps_rows = node["setop_type"].startswith("UNION") and node["setop_all"]
        return columns if keeps_rows else _as_keys(columns)

    def _select(self, node: Node) -> list[_Column]:
        read, outputs = self._from(node["from_table"]), list[_Column]()
        if "group_expressions" in node or node["aggregate_handling"] == "FORCE_AGGREGATES":
            read = _as_keys(read)
        for item in node["select_list"]:
            scope = replace(self, columns=[*read, *outputs, *self.columns])
            if item["class"] == "STAR" and not item["columns"]:
                outputs += scope._star(item, read)
            elif may_widen(item):
                outputs.append(_Column(aggregated=scope._shows(item), among=read))
            else:
                name = item.get("alias", "").lower() or column_name(item) or ""
                outputs.append(_Column(name, scope._shows(item)))
        return outputs

    def _star(self, star: Node, read: list[_Column]) -> list[_Column]:
        if table := star.get("relation_name", "").lower():
            read = [one for one in read if one.table == table] or [_Column(among=())]  # A struct's.
        if "qualified_exclude_list" in star:
            return [_Column(among=read)]
        excluded = set(map(str.lower, star.get("exclude_list", ())))
        values = {one["key"].lower(): one["value"] for one in star.get("replace_list", ())}
        names = {one["key"]["column"].lower(): one["value"] for one in star.get("rename_list", ())}
        return [
            _Column(
                names.get(one.name, one.name).lower(),
                self._shows(values[one.name]) if one.name in values else one.aggregated,
                one.among,
            )
            for one in read
            if one.name not in excluded
        ]

    def _from(self, item: Node) -> list[_Column]:
        columns = [_Column(among=())]
        match item["type"]:
            case "EMPTY":
                return []
            case "BASE_TABLE":
                columns = self._table(item["table_name"].lower())
            case "SUBQUERY":
                columns = self.query(item["subquery"]["node"])
            case "PIVOT":
                columns = _pivoted(item, self._from(item["source"]))
            case "JOIN":
                left = self._from(item["left"])
                right = replace(self, columns=[*left, *self.columns])._from(item["right"])
                columns = _joined(item, left, right)
        if name := (item.get("alias") or item.get("table_name", "")).lower():
            columns = _renamed(columns, item.get("column_name_alias", ()))
            columns = [replace(one, table=name) for one in columns]
        return columns

    def _table(self, name: str) -> list[_Column]:
        if name in self.ctes:
            return self.ctes[name]
        if isinstance(source := self.written.sources[name], WrittenSelect):
            return _Scope(source, self.tables).query(source.tree)
        return [_Column(column.lower()) for column in self.tables[source].columns]

    def _shows(self, value: Node) -> bool:
        return any(map(self._is_aggregate, walk(value, into_subqueries=False)))

    def _is_aggregate(self, node: Node) -> bool:
        if node.get("subquery_type") == "SCALAR":
            return self.query(node["subquery"]["node"])[0].aggregated
        if column_name(node) is None:
            return is_aggregate(node) or node.get("type") == "WINDOW_AGGREGATE"
        path = [part.lower() for part in node["column_names"]]
        own = [one for one in self.columns if path[1:] and one.table == path[0]]
        return _is_aggregated(path[1], own) if own else _is_aggregated(path[0], self.columns)


def _as_keys(columns: Sequence[_Column]) -> list[_Column]:
    return [one.as_key() for one in columns]


def _leading(columns: Sequence[_Column]) -> list[_Column]:
    """Those whose positions are known."""
    return list(takewhile(lambda one: one.among is None, columns))


def _renamed(columns: list[_Column], names: Sequence[str]) -> list[_Column]:
    known = zip(_leading(columns), names, strict=False)
    renamed = [replace(one, name=name.lower()) for one, name in known]
    return renamed + columns[len(renamed) :]


def _find(name: str, columns: Sequence[_Column]) -> _Column | None:
    for one in columns:
        if one.among is None:
            if one.name == name:
                return one
        elif found := _find(name, one.among):
            return one if one.aggregated else found
    return None


def _is_aggregated(name: str, columns: Sequence[_Column]) -> bool:
    """A name that no column is known to have is one of those of unknown number."""
    if found := _find(name, columns):
        return found.aggregated
    return any(one.aggregated for one in columns if one.among is not None)


def _flags(columns: list[_Column], names: Sequence[str]) -> list[bool]:
    """Positions tell the columns at both ends, and names those between."""
    first = _leading(columns)[: len(names)]
    rest = columns[len(first) :]
    last = _leading(rest[::-1])[: len(names) - len(first)][::-1]
    between, unplaced = rest[: len(rest) - len(last)], names[len(first) : len(names) - len(last)]
    flags = [_is_aggregated(name, between) for name in unplaced]
    return [one.aggregated for one in first] + flags + [one.aggregated for one in last]


def _united(left: list[_Column], right: list[_Column], by_name: bool) -> list[_Column]:
    names = [one.name for one in left]
    if by_name:
        flags = [_is_aggregated(name, right) for name in names]
        added = [one for one in right if one.among is not None or one.name not in names]
    elif _leading(left) == left:
        flags, added = _flags(right, names), []
    else:
        return left
    pairs = zip(left, flags, strict=True)
    return [replace(one, aggregated=one.aggregated or flag) for one, flag in pairs] + added


def _joined(join: Node, left: list[_Column], right: list[_Column]) -> list[_Column]:
    if join["join_type"] in ("SEMI", "ANTI"):
        return left
    merged = set(map(str.lower, join.get("using_columns", ())))
    if join["ref_type"] == "NATURAL":
        merged = {one.name for one in right if _find(one.name, left)}
    # A bare `*` shows a merged column once.
    return left + [
        _Column(among=[one], table=one.table) if one.name in merged else one for one in right
    ]


def _pivoted(pivot: Node, source: list[_Column]) -> list[_Column]:
    used = [pivot["pivots"], pivot.get("aggregates")]
    read = set(map(column_name, of_type(used, "COLUMN_REF")))
    if "unpivot_names" not in pivot:
        groups = [_Column(name.lower()) for name in pivot.get("groups", ())]
        keys = groups or _as_keys([one for one in source if one.name not in read])
        return [*keys, _Column(aggregated=True, among=())]
    has_star = bool(of_type(used, "STAR"))
    aggregated = any(one.aggregated for one in source if has_star or one.name in read)
    labels = [name.lower() for one in pivot["pivots"] for name in one.get("unpivot_names", ())]
    values = [_Column(name.lower(), aggregated) for name in pivot["unpivot_names"]]
    return [_Column(among=source), *map(_Column, labels), *values]
