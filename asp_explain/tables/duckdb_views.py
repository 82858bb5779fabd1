"""A DuckDB view's query, read and printed by DuckDB alone, so that it keeps its meaning."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from asp_explain.errors import UnsupportedError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import Store, column_list, quote
from asp_explain.tables.views import TableNames, ctes_in_reach, require_no_capture
from asp_explain.translation.values import Tables


@dataclass(frozen=True, eq=False)
class DuckDBView:
    """A `CREATE VIEW` statement. A bare name means a table of its `schema`, if there is one."""

    store: Store
    name: str
    schema: str
    definition: str
    columns: Sequence[str]
    names: TableNames

    def __call__(self, _tables: Tables) -> str:
        """Its query, over the names that we give to tables."""
        import sqlglot
        from sqlglot import exp

        in_lower_case = {
            (one.lower(), table.lower()): own for (one, table), own in self.names.items()
        }

        def renamed(node: dict[str, Any]) -> dict[str, Any]:
            if node.get("type") != "BASE_TABLE":
                return node
            table = node["table_name"]
            own = in_lower_case.get(
                ((node["schema_name"] or self.schema).lower(), table.lower()), table
            )
            if own == table and not node["schema_name"]:
                return node
            ctes = in_reach[node["schema_name"].lower(), table.lower()]
            require_no_capture(own if node["schema_name"] else table, ctes)
            bare = {"catalog_name": "", "schema_name": "", "qualified_name": {"path": [own]}}
            return {**node, **bare, "table_name": own, "alias": node["alias"] or table}

        try:
            tokens = sqlglot.tokenize(self.definition, "duckdb")
            keyword = next(one for one in tokens if one.token_type == sqlglot.TokenType.ALIAS)
            head, body = self.definition[: keyword.start], self.definition[keyword.end + 1 :]
            written = sqlglot.parse_one(body, dialect="duckdb")
            in_reach = defaultdict[tuple[str, str], set[str]](set)
            for one in written.find_all(exp.Table):
                in_reach[one.db.lower(), one.name.lower()] |= ctes_in_reach(one, "duckdb")
            tree = json.loads(_ask(self.store, "json_serialize_sql", body), object_hook=renamed)
            query = _ask(self.store, "json_deserialize_sql", json.dumps(tree))
            sqlglot.parse_one(query, dialect="duckdb")  # That is how its tables will be found.
        except sqlglot.errors.SqlglotError as error:
            raise UnsupportedError(str(error).splitlines()[0]) from None
        if head.rstrip().endswith(")"):  # The statement names the view's columns.
            return f"SELECT * FROM ({query}) AS {quote(self.name)}({column_list(self.columns)})"
        return query


def _ask(store: Store, function: str, argument: str) -> str:
    [(reply,)] = store.run(f"SELECT {function}(?)", Budget(), [argument]).fetchall()
    return str(reply)
