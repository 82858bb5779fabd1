"""The type that another system gives to a number, which decides how it divides and rounds.

PostgreSQL's rules stand for all dialects but SQLite's, which has only integers and floats.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from sqlglot import exp


class Number(IntEnum):
    """Arithmetic on two types gives the later one."""

    UNKNOWN = 0  # Also whatever is no number.
    INTEGER = 1
    BIGINT = 2
    DECIMAL = 3
    FLOAT = 4


_STORED = {
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER"], Number.INTEGER),
    "BIGINT": Number.BIGINT,
    "DECIMAL": Number.DECIMAL,
    **dict.fromkeys(["FLOAT", "DOUBLE"], Number.FLOAT),
}
_COUNTS = (exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank)
_POSITIONS = (exp.Length, exp.StrPosition, exp.ArraySize, exp.Ntile)
_MEANS = (exp.Avg, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop)
_ROUNDINGS = (exp.Round, exp.Floor, exp.Ceil, exp.Trunc, exp.Sign)
_WRAPPERS = (
    *(exp.Alias, exp.Paren, exp.Neg, exp.Abs, exp.Nullif, exp.Filter, exp.Window, exp.Subquery),
    *(exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue),
)
_COMBINATIONS = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod),
    *(exp.Coalesce, exp.Greatest, exp.Least, exp.Min, exp.Max, exp.Distinct),
)


@dataclass(frozen=True)
class NumberTypes:
    dialect: str
    columns: Mapping[str, str]  # DuckDB's type of each column of the tables, by lower-case name.

    def of(self, node: exp.Expr | None, seen: frozenset[int] = frozenset()) -> Number:
        """`seen` holds the ids of the aliases that led here, as a recursion may meet them again."""
        match node:
            case exp.Literal() if node.is_number:
                return Number.INTEGER if node.is_int else Number.DECIMAL
            case exp.Column():
                return self._of_column(node, seen)
            case exp.Cast():
                is_affinity = self.dialect == "sqlite" and has_numeric_affinity(node.to)
                return self.of(node.this, seen) if is_affinity else _named(node.to)
            case exp.Case():
                results = [branch.args["true"] for branch in node.args["ifs"]]
                return self._widest([*results, node.args.get("default")], seen)
            case exp.If():
                return self._widest([node.args["true"], node.args.get("false")], seen)
            case exp.Select():
                return self.of(node.selects[0], seen)
            case exp.Sum():
                return self._of_sum(self.of(node.this, seen))
            case exp.Extract():
                return Number.DECIMAL if self.dialect == "postgres" else Number.BIGINT
        return Number.UNKNOWN if node is None else self._of_call(node, seen)

    def _of_call(self, node: exp.Expr, seen: frozenset[int]) -> Number:
        if isinstance(node, _COUNTS):
            return Number.BIGINT
        if isinstance(node, _POSITIONS):
            return Number.INTEGER
        if isinstance(node, _WRAPPERS):
            return self.of(node.this, seen)
        if isinstance(node, _COMBINATIONS):
            return self._widest(node.iter_expressions(), seen)
        if isinstance(node, _MEANS):
            given = self.of(node.this, seen)
            return given and max(given, Number.DECIMAL)
        if isinstance(node, _ROUNDINGS):
            given = self.of(node.this, seen)
            is_sqlite_round = self.dialect == "sqlite" and isinstance(node, exp.Round)
            widens = self.dialect == "postgres" or is_sqlite_round
            return max(given, Number.DECIMAL) if widens else given
        return Number.UNKNOWN

    def _widest(self, nodes: Iterable[exp.Expr | None], seen: frozenset[int]) -> Number:
        return max(self.of(node, seen) for node in nodes)

    def _of_sum(self, term: Number) -> Number:
        if self.dialect == "postgres" and term in (Number.INTEGER, Number.BIGINT):
            return Number(term + 1)
        return term

    def _of_column(self, column: exp.Column, seen: frozenset[int]) -> Number:
        """The type of what a subquery or CTE calls so, and else that of a table's column."""
        name = column.name.lower()
        if (shown := _definition(column.parent_select, name, column.table.lower())) is not None:
            return Number.UNKNOWN if id(shown) in seen else self.of(shown, seen | {id(shown)})
        kind = self.columns.get(name, "").partition("(")[0]
        return _STORED.get(kind, Number.UNKNOWN)


def has_numeric_affinity(kind: exp.DataType) -> bool:
    """Whether SQLite's cast to this type leaves a number as it is."""
    return kind.is_type("decimal", "boolean", *exp.DataType.TEMPORAL_TYPES)


def _named(kind: exp.DataType) -> Number:
    if kind.is_type("bigint"):
        return Number.BIGINT
    if kind.is_type(*exp.DataType.INTEGER_TYPES):
        return Number.INTEGER
    if kind.is_type("float", "double"):
        return Number.FLOAT
    return Number.DECIMAL if kind.is_type(*exp.DataType.REAL_TYPES) else Number.UNKNOWN


def _definition(select: exp.Expr | None, name: str, qualifier: str = "") -> exp.Expr | None:
    """The expression that a subquery or CTE in a SELECT's FROM gives as the column `name`."""
    if select is None:
        return None
    ctes = {cte.alias.lower(): cte for cte in select.root().find_all(exp.CTE)}
    for clause in filter(None, [select.args.get("from_"), *select.args.get("joins", ())]):
        source = clause.this
        if qualifier not in ("", source.alias_or_name.lower()):
            continue
        named = ctes.get(source.name.lower()) if isinstance(source, exp.Table) else source
        if named is None or not isinstance(query := named.this, exp.Query):
            continue
        if any(inner is select for inner in query.find_all(exp.Select)):
            continue  # A CTE that recurs, or that has the name of the table that it reads.
        renamed = source.alias_column_names or named.alias_column_names
        for position, shown in enumerate(query.selects):
            if shown.is_star:
                if (found := _definition(shown.parent_select, name)) is not None:
                    return found
                continue
            listed = renamed[position] if position < len(renamed) else shown.alias_or_name
            if listed.lower() == name:
                return shown
    return None
