"""Run a SELECT as it was written, on some of each table's rows.

The text is put inside a WITH clause that defines each table's name as the rows that are present.
DuckDB itself prints the text anew only to leave out the outermost LIMIT, to show group keys that
are not selected, to resolve a name with a schema, to respell a column's name, or where the text
holds a semicolon that cannot simply be cut off.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import Catalog, Stored, Table, quote
from asp_explain.relational.written import syntax
from asp_explain.relational.written.outputs import hidden_keys
from asp_explain.relational.written.syntax import Node, of_type, walk
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import column_list
from asp_explain.tables.table import find
from asp_explain.text import Text
from asp_explain.translation.namesakes import namesakes

#: For a table's copy, a relation with those of its rows that are present.
RowsOf = Callable[[Stored], str]


def all_rows(stored: Stored) -> str:
    return stored.sql


@dataclass(frozen=True)
class WrittenSelect:
    tree: Node
    limited: str  # The text to run.
    whole: str  # The same without the outermost LIMIT.
    #: What each name in a FROM clause stands for: a table's name, or a view's own query.
    sources: Mapping[str, "str | WrittenSelect"]
    hidden_keys: int  # So many outputs, at the end, are GROUP BY keys that were not selected.

    @property
    def ordered(self) -> bool:
        return any(one["type"] == "ORDER_MODIFIER" for one in self.tree.get("modifiers", ()))

    def sql(self, tables: Mapping[str, Stored], rows_of: RowsOf, whole: bool = False) -> str:
        definitions = []
        for name, source in self.sources.items():
            if isinstance(source, WrittenSelect):
                rows = source.sql(tables, rows_of)
            else:
                columns = column_list(tables[source].columns) or "1"
                rows = f"SELECT {columns} FROM {rows_of(tables[source])}"
            definitions.append(f"{quote(name)} AS NOT MATERIALIZED ({rows})")
        clause = f"WITH {', '.join(definitions)} " if definitions else ""
        return f"{clause}FROM (\n{self.whole if whole else self.limited}\n)"


@dataclass
class SelectReader:
    """Reads a query and the views in it, and notes which columns of which tables they may read."""

    catalog: Catalog
    budget: Budget
    named: dict[str, set[str]] = field(default_factory=dict)
    starred: set[str] = field(default_factory=set)  # Tables of which any column may be read.

    def read(self, text: Text, outermost: bool = True) -> WrittenSelect:
        if (tree := syntax.parse(text, self.catalog)) is None:
            raise InputError("this is not one SELECT statement.", text.name)
        syntax.require_repeatable(tree, text)
        references = [(one, self._table(one, text)) for one in syntax.table_references(tree)]
        _require_no_macros(tree, [table for _, table in references], text)
        _require_no_namesakes(tree, text)
        edited = _respell_columns(tree, [table for _, table in references])
        self._note_columns(tree, references)
        sources: dict[str, str | WrittenSelect] = {}
        for reference, table in references:
            if "schema_name" in reference:
                _unqualify(tree, reference, f"__stored {table.name}")
                edited = True
            if (name := reference["table_name"].lower()) not in sources:
                sources[name] = self._source(table)
        if keys := hidden_keys(tree) if outermost else []:
            tree["select_list"] += keys
            edited = True

        limited = text.content.rstrip("; \t\r\n")
        if edited or ";" in limited:  # A comment may follow the closing semicolon.
            limited = syntax.to_sql(tree, self.catalog)
        kept = [one for one in tree.get("modifiers", ()) if "LIMIT" not in one["type"]]
        whole = limited
        if len(kept) < len(tree.get("modifiers", ())):
            whole = syntax.to_sql({**tree, "modifiers": kept}, self.catalog)
        return WrittenSelect(tree, limited, whole, sources, len(keys))

    def load(self, known: Mapping[str, Stored]) -> dict[str, Stored]:
        """The tables' copies. `known` ones already have what a `*` reads, which may be little."""
        tables = {}
        for name, columns in self.named.items():
            table = self.catalog.table(name)
            if name not in known:
                wanted = None if name in self.starred else columns
                tables[name] = self.catalog.load(name, self.budget, wanted)
            elif more := columns.difference(known[name].columns, table.doubts):
                tables[name] = self.catalog.load(name, self.budget, more)
            else:
                tables[name] = known[name]
        return tables

    def _table(self, reference: Node, text: Text) -> Table:
        own = self.catalog.name_in(reference.get("schema_name", ""), reference["table_name"])
        return self.catalog.table(own, syntax.place(reference, text), self.budget)

    def _source(self, table: Table) -> str | WrittenSelect:
        if (definition := self.catalog.view(table.name, self.budget)) is None:
            return table.name
        return self.read(Text(definition, f"view {table.name}"), outermost=False)

    def _note_columns(self, tree: Node, references: list[tuple[Node, Table]]) -> None:
        """A name counts for each table that has such a column, unless it names another table."""
        paths = _column_paths(tree)
        aliases = {node["alias"].lower() for node in walk(tree) if "alias" in node}
        aliases |= {node["table_name"].lower() for node in of_type(tree, "BASE_TABLE")}
        any_column = any(map(_reads_unnamed_columns, walk(tree)))
        for reference, table in references:
            if self.catalog.view(table.name, self.budget) is not None:
                continue
            own = (reference.get("alias") or reference["table_name"]).lower()
            ours = [path for path in paths if own in path or not _starts_with_table(path, aliases)]
            names = {part for path in ours for part in path}
            columns = {column for column in table.columns if column.lower() in names}
            self.named.setdefault(table.name, set()).update(columns)
            is_read_as_a_struct = [own] in paths
            if any_column or "column_name_alias" in reference or is_read_as_a_struct:
                self.starred.add(table.name)


def _require_no_macros(tree: Node, tables: list[Table], text: Text) -> None:
    """In its own file, a macro even takes the place of a built-in function of the same name."""
    for node in walk(tree):
        name = node.get("function_name", "").lower()
        if name and any(name in table.macros() for table in tables):
            raise UnsupportedError(
                f"`{name}` is a macro of the database, which is not read. Write its body out.",
                syntax.place(node, text),
            )


def _require_no_namesakes(tree: Node, text: Text) -> None:
    """`_unqualify` takes the schemas out of the columns' names."""
    tables = {_qualified_name(one) for one in of_type(tree, "BASE_TABLE")}
    qualified = {(schema, name) for schema, name in tables if schema}
    for select in of_type(tree, "SELECT_NODE") if qualified else ():
        prefixes = {tuple(path[k : k + 2]) for path in _column_paths(select) for k in (0, 1)}
        for item in _from_items(select.get("from_table", {})):
            own = _qualified_name(item)
            if any(one != own and one[1] == own[1] and one in prefixes for one in qualified):
                raise namesakes(own[1], syntax.place(item, text))


def _from_items(clause: Node) -> list[Node]:
    if clause.get("type") == "JOIN":
        return _from_items(clause["left"]) + _from_items(clause["right"])
    return [clause]


def _qualified_name(item: Node) -> tuple[str, str]:
    """The schema and the name by which columns can refer to an item of a FROM clause."""
    if "alias" in item:
        return "", item["alias"].lower()
    return item.get("schema_name", "").lower(), item.get("table_name", "").lower()


def _column_paths(tree: Node) -> list[list[str]]:
    """Each name that may mean a column, as its lower-case parts."""
    paths = [node["column_names"] for node in of_type(tree, "COLUMN_REF")]
    for node in walk(tree):
        paths += ([name] for name in node.get("using_columns", ()))
        if "function_name" in node and "schema" in node:  # `x.upper()`
            paths.append(node["qualified_name"]["path"][:-1])
    return [[part.lower() for part in path] for path in paths]


def _starts_with_table(path: list[str], aliases: set[str]) -> bool:
    return len(path) > 1 and path[0] in aliases


def _reads_unnamed_columns(node: Node) -> bool:
    return (
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE") or node.get("ref_type") == "NATURAL"
    )


def _respell_columns(tree: Node, tables: list[Table]) -> bool:
    """Let `unit_price` mean `Unit Price`, where nothing has that very name. True if any did."""
    columns = {column for table in tables for column in table.columns}
    known = {column.lower() for column in columns}
    for node in walk(tree):
        given = [
            node.get("alias", ""),
            *node.get("aliases", ()),
            *node.get("column_name_alias", ()),
        ]
        known.update(map(str.lower, given))
    edited = False
    for node in of_type(tree, "COLUMN_REF"):
        path = node["column_names"]
        if path[-1].lower() not in known and (own := find(path[-1], columns)):
            path[-1], edited = own, True
    return edited


def _unqualify(tree: Node, reference: Node, name: str) -> None:
    """A CTE cannot stand in for `schema.table`, so that becomes `name AS table`."""
    written = [reference["schema_name"].lower(), reference["table_name"].lower()]
    for node in of_type(tree, "COLUMN_REF"):
        path = node["column_names"]
        for start in 0, 1:  # A catalog's name may come first.
            if path[start + 2 :] and [part.lower() for part in path[start : start + 2]] == written:
                node["column_names"] = path[start + 1 :]
    reference.setdefault("alias", reference["table_name"])
    reference.pop("catalog_name", None)
    del reference["schema_name"]
    reference.update(table_name=name, qualified_name={"path": [name]})
