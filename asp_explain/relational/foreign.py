"""A query in the catalog's dialect: its translation, and its comparison with the source."""

from collections.abc import Mapping

from sqlglot import exp

from asp_explain.errors import UnsupportedError, notify
from asp_explain.relational.catalog import Catalog, Stored
from asp_explain.relational.sql.dialects import parse_foreign, refuse_templates, translated
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

_TEXT_TESTS = (exp.EQ, exp.NEQ, exp.In, exp.Like, exp.Group, exp.Distinct)
#: What runs as DuckDB's own, though the other systems' differ on some values.
_EDGES = {
    "the case of letters beyond ASCII": (exp.Upper, exp.Lower, exp.Initcap),
    "the text of a float or a boolean": (exp.DPipe, exp.Concat, exp.Cast),
    "formatting NULL": (exp.Format, exp.Hex),
    "the names of types": (exp.Typeof,),
    "an empty list or a negative index": (exp.StringToArray, exp.Bracket),
}


def in_duckdb(text: Text, catalog: Catalog, budget: Budget) -> Text:
    """The text that DuckDB and the binder get."""
    refuse_templates(text)
    if catalog.dialect == "duckdb":
        return text
    tree = parse_foreign(text, catalog.dialect)
    types = catalog.column_types(tree, budget)
    reads_text = "VARCHAR" in types.values()
    if catalog.dialect == "mysql" and reads_text and tree.find(*_TEXT_TESTS):
        notify("MySQL ignores case in text by default, but here it counts. Compare with lower().")
    return translated(tree, text, catalog.dialect, types)


def _note_edges(text: Text, dialect: str) -> None:
    """For a translation that no database of its dialect confirms."""
    if dialect == "duckdb":
        return
    tree = parse_foreign(text, dialect)
    kinds = {_kind(node) for node in tree.walk()}
    edges = [edge for edge, touching in _EDGES.items() if kinds.intersection(touching)]
    if dialect == "sqlite" and exp.Div in kinds and _may_choose_a_float(tree):
        edges.append("dividing a value that is whole in some rows and a float in others")
    if edges:
        notify(f"the query runs in DuckDB, which can differ from {dialect} in {'; '.join(edges)}.")


def _may_choose_a_float(tree: exp.Query) -> bool:
    """As `coalesce(qty, 0.0)` does. SQLite gives each value its own type, and DuckDB one to all."""
    numbers = (one for one in tree.find_all(exp.Literal) if one.is_number and not one.is_int)
    return any(one.find_ancestor(exp.Coalesce, exp.Case, exp.If, exp.Union) for one in numbers)


def _kind(node: exp.Expr) -> type | None:
    if isinstance(node, exp.Cast) and not node.to.is_type(*exp.DataType.TEXT_TYPES):
        return None
    is_printf = isinstance(node, exp.Anonymous) and node.name.lower() == "printf"
    return exp.Format if is_printf else type(node)


def require_same_rows(
    text: Text,
    limited: str,
    whole: str,
    tables: Mapping[str, Stored],
    catalog: Catalog,
    budget: Budget,
) -> None:
    """If the tables come from a database of the text's own dialect, let that judge the translation.

    Without such a judge, say where it may differ. `limited` and `whole` are our SELECT with and
    without its outermost LIMIT.
    """
    origins = {stored.table.origin for stored in tables.values()}
    origin = origins.pop() if len(origins) == 1 else None
    if origin is None or origin.dialect != catalog.dialect:
        _note_edges(text, catalog.dialect)
        return
    tree = parse_foreign(text, origin.dialect)

    def difference(theirs: str, ours: str) -> str | None:
        if not tree.is_star:  # Ours may also show group keys that the text does not select.
            columns = ", ".join(f"#{position + 1}" for position in range(len(tree.selects)))
            ours = f"SELECT {columns} FROM ({ours})"
        return origin.differs(theirs, ours, budget)

    if (found := difference(text.content, limited)) is None:
        return
    if limited != whole:
        # A LIMIT may keep any of the rows that tie. All the rest must still be the same.
        tree.set("limit", None)
        tree.set("offset", None)
        if difference(tree.sql(origin.dialect), whole) is None:
            notify(
                f"{origin.product} ranks or picks the rows otherwise, so its LIMIT keeps others."
            )
            return
    raise UnsupportedError(
        f"{origin.product} and the translation give different rows: {found}. Write that part so "
        "that both read it alike, or give the query in DuckDB's SQL.",
        text.name,
    )
