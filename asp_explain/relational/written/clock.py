"""Stop the clock for a query that reads it, so that all its runs, `verify`'s too, see one time."""

from asp_explain.relational.catalog import Catalog, literal
from asp_explain.relational.written import syntax
from asp_explain.relational.written.syntax import Node
from asp_explain.tables.table import find
from asp_explain.text import Text

#: The type of each reading of the clock, which is a call or a keyword. The time zone is UTC.
_READINGS = {
    **dict.fromkeys(("now", "current_timestamp", "get_current_timestamp"), "TIMESTAMPTZ"),
    **dict.fromkeys(("localtimestamp", "current_localtimestamp"), "TIMESTAMP"),
    **dict.fromkeys(("today", "current_date"), "DATE"),
    "transaction_timestamp": "TIMESTAMPTZ",
}


def at_time(text: Text, now: str, catalog: Catalog) -> Text:
    """The text with a literal in the place of each reading of the clock."""
    lowered = text.content.lower()
    if not any(name in lowered for name in _READINGS) or not (tree := syntax.parse(text, catalog)):
        return text
    tables = (find(one["table_name"], catalog.names) for one in syntax.table_references(tree))
    taken = {column.lower() for name in tables if name for column in catalog.table(name).columns}
    taken |= {node["alias"].lower() for node in syntax.walk(tree) if "alias" in node}
    content = text.content.encode()  # DuckDB's locations count bytes.
    spans = {
        (node["query_location"], node["query_location_length"], kind)
        for node in syntax.walk(tree)
        if (kind := _reading(node, taken)) and node["query_location_length"]
    }
    for start, length, kind in sorted(spans, reverse=True):
        fixed = f"CAST(TIMESTAMP {literal(now)} AS {kind})".encode()
        content = content[:start] + fixed + content[start + length :]
    return Text(content.decode(), text.name, text.path)


def _reading(node: Node, taken: set[str]) -> str | None:
    """A keyword such as `current_date` is parsed as a column, and yields to one of that name."""
    if node.get("class") == "FUNCTION" and "arguments" not in node:
        return _READINGS.get(node["function_name"])
    if node.get("class") == "COLUMN_REF":
        name = ".".join(node["column_names"]).lower()
        return None if name in taken or name in ("now", "today") else _READINGS.get(name)
    return None
