"""What the outermost SELECT of a syntax tree shows: group keys and rounding."""

from typing import Any

from asp_explain.relational.sql.functions import is_over_sets
from asp_explain.relational.written.syntax import Node, of_type, walk
from asp_explain.translation.refusals import GUARD

UNROUNDED = "__unrounded"
_SPELLING = ("alias", "query_location", "query_location_length")


def hidden_keys(tree: Node) -> list[Node]:
    """The GROUP BY keys that a query with aggregates does not select."""
    items, keys = tree.get("select_list", ()), tree.get("group_expressions", ())
    if not keys or is_distinct(tree) or not any(_calls_aggregate(item) for item in items):
        return []
    if any(item["class"] == "STAR" for item in items):
        return []
    aliases = {item["alias"].lower() for item in items if "alias" in item and not _shadows(item)}
    return [
        key
        for key in keys
        if key["class"] != "CONSTANT"
        and column_name(key) not in aliases
        and not any(_same(key, item) for item in items)
    ]


def _shadows(item: Node) -> bool:
    """Whether GROUP BY takes an item's alias for a column, as it does that of `lower(g) AS g`."""
    parts = walk(item, into_subqueries=False)
    bare = {column_name(one) for one in parts if len(one.get("column_names", ())) == 1}
    return item["alias"].lower() in bare or _calls_aggregate(item)


def show_unrounded(tree: Node, name: str, position: int) -> bool:
    """Add an output called `UNROUNDED` with what another one rounds; False if that rounds nothing.

    Where a subquery rounds a value that the query only passes on, it stops rounding instead.
    """
    items = tree.get("select_list")
    if items is None or is_distinct(tree):
        return False
    shown = _selected_item(items, name, position)
    if not _rounded(shown):
        source = _sole_definition(tree, column_name(shown))
        if source is None or not _rounded(source) or _is_tested(tree, source):
            return False
        bare = {**_bare(source), "alias": source["alias"]}
        source.clear()
        source.update(bare)
    items.append({**_bare(shown), "alias": UNROUNDED})
    return True


def _selected_item(items: list[Node], name: str, position: int) -> Node:
    """What gives an output. From a `*` on, positions are of no use, so its name must do."""
    if not any(map(may_widen, items[: position + 1])):
        return items[position]
    named = (item for item in items if item.get("alias", "").lower() == name.lower())
    return next(named, {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [name]})


def _sole_definition(tree: Node, alias: str | None) -> Node | None:
    """The item of a select list that defines an alias, if just one does. `x AS x` does not."""
    definitions = [
        item
        for select in of_type(tree, "SELECT_NODE")
        for item in select["select_list"]
        if alias and item.get("alias", "").lower() == alias and column_name(item) != alias
    ]
    return definitions[0] if len(definitions) == 1 else None


def _bare(item: Node) -> Node:
    while inner := _rounded(item):
        item = inner
    return item


def _rounded(item: Node) -> Node | None:
    """The argument of a `round`, or of a cast to DECIMAL."""
    if item["class"] == "FUNCTION" and item["function_name"] in ("round", "round_even"):
        digits = item["arguments"][1:]
        if not of_type(digits, "COLUMN_REF") and not _calls_aggregate(digits):
            return dict(item["arguments"][0]["expression"])
    if item["class"] == "CASE" and f"'{GUARD}" in str(item["case_checks"]):  # A translation's own.
        return _rounded(item["else_expr"])
    if item["class"] == "CAST":
        kind = item.get("type_expr", {}).get("type_name", "")
        return dict(item["child"]) if kind.upper() in ("DECIMAL", "NUMERIC") else None
    return None


def _is_tested(tree: Node, item: Node) -> bool:
    """Whether the query does more with an item's alias than select it or sort its output by it."""
    passed_on = [one for select in of_type(tree, "SELECT_NODE") for one in select["select_list"]]
    passed_on += walk(tree.get("modifiers"))
    harmless = set(map(id, [*passed_on, *walk(item)]))
    alias = item.get("alias", "").lower()
    uses = [one for one in of_type(tree, "COLUMN_REF") if column_name(one) == alias]
    return any(id(use) not in harmless for use in uses)


def may_widen(item: Node) -> bool:
    """Whether an item of a select list may give several columns, as `unnest` of a struct does."""
    parts = walk(item, into_subqueries=False)
    return item.get("function_name") == "unnest" or any(one.get("class") == "STAR" for one in parts)


def _calls_aggregate(expression: Any) -> bool:
    return any(map(is_aggregate, walk(expression, into_subqueries=False)))


def is_aggregate(node: Node) -> bool:
    if node.get("class") != "FUNCTION":
        return False
    return is_over_sets(node["function_name"])


def is_distinct(select: Node) -> bool:
    return any(
        modifier["type"] == "DISTINCT_MODIFIER" and "distinct_on_targets" not in modifier
        for modifier in select.get("modifiers", ())
    )


def column_name(node: Node) -> str | None:
    return node["column_names"][-1].lower() if node.get("class") == "COLUMN_REF" else None


def _same(one: Any, other: Any) -> bool:
    """Whether two expressions differ in spelling at most: `t.a` is `a`, but not `u.a`."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if not isinstance(one, dict) or not isinstance(other, dict):
        return bool(one == other)
    if column_name(one) and column_name(other):
        parts = zip(reversed(one["column_names"]), reversed(other["column_names"]), strict=False)
        return all(a.lower() == b.lower() for a, b in parts)
    keys = (one.keys() | other.keys()).difference(_SPELLING)
    return all(_same(one.get(key), other.get(key)) for key in keys)
