"""DuckDB's own syntax tree of a query, as `json_serialize_sql` gives it."""

import json
from collections.abc import Iterator
from typing import Any

from asp_explain.errors import UnsupportedError
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.sql.functions import CHANGING_FUNCTIONS
from asp_explain.relational.sql.parser import not_a_query, not_a_table
from asp_explain.text import Text

Node = dict[str, Any]

#: The table functions whose rows come from their arguments alone.
_ROW_MAKERS = frozenset(
    {"range", "generate_series", "unnest", "json_each", "json_tree", "repeat", "repeat_row"}
)
_READING_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")


def parse(text: Text, catalog: Catalog) -> Node | None:
    """The tree of the one SELECT that the text is; None if it is anything else."""
    statement = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"
    statements = json.loads(_ask(catalog, statement, text.content)).get("statements", ())
    return statements[0]["node"] if len(statements) == 1 else None


def to_sql(tree: Node, catalog: Catalog) -> str:
    """A tree as DuckDB prints it, with every literal as it was typed."""
    document = json.dumps({"error": False, "statements": [{"node": tree}]})
    return _ask(catalog, "SELECT json_deserialize_sql(?)", document)


def walk(tree: Any, into_subqueries: bool = True) -> Iterator[Node]:
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, dict):
            yield item
            if into_subqueries or item.get("class") != "SUBQUERY":
                pending += reversed(item.values())


def of_type(tree: Any, kind: str) -> list[Node]:
    return [node for node in walk(tree) if node.get("type") == kind]


def table_references(tree: Any, ctes: frozenset[str] = frozenset()) -> Iterator[Node]:
    """The names in FROM clauses that mean a stored table or view, and no CTE in scope."""
    if isinstance(tree, list):
        for item in tree:
            yield from table_references(item, ctes)
    elif isinstance(tree, dict) and tree.get("type") == "BASE_TABLE":
        if "schema_name" in tree or tree["table_name"].lower() not in ctes:
            yield tree
    elif isinstance(tree, dict):
        for cte in tree.get("cte_map", {}).get("map", ()):
            yield from table_references(cte["value"], ctes)
            ctes |= {cte["key"].lower()}
        if "cte_name" in tree:  # A recursive CTE sees itself.
            ctes |= {tree["cte_name"].lower()}
        yield from table_references([tree[key] for key in tree if key != "cte_map"], ctes)


def place(node: Node, text: Text) -> str:
    """Where a node, or the first located part of it, starts. DuckDB counts bytes."""
    content = text.content.encode()
    starts = [one.get("query_location", len(content)) for one in walk(node)]
    if min(starts) >= len(content):
        return text.name
    return text.place(len(content[: min(starts)].decode(errors="ignore")))


def require_repeatable(tree: Node, text: Text) -> None:
    """Refuse what writes, reads anything but the user's tables, or changes from run to run."""
    for node in walk(tree):
        kind, function = str(node.get("type")), node.get("function_name", "").lower()
        if kind == "SHOW_REF" or (kind.endswith("_NODE") and kind not in _READING_NODES):
            raise not_a_query(text)
        if (
            kind == "TABLE_FUNCTION"
            and (name := node["function"]["function_name"]) not in _ROW_MAKERS
        ):
            raise not_a_table(name, place(node, text))
        if function in CHANGING_FUNCTIONS:
            raise UnsupportedError(
                f"`{function}`, which changes from run to run, cannot be explained. "
                "Store its values in a column.",
                place(node, text),
            )
        if "sample" in node:
            raise UnsupportedError(
                "sampling cannot be explained. Filter on a column, so that every run sees the "
                "same rows.",
                place(node, text),
            )


def _ask(catalog: Catalog, statement: str, argument: str) -> str:
    with catalog.lock:
        [(reply,)] = catalog.connection.execute(statement, [argument]).fetchall()
    return str(reply)
