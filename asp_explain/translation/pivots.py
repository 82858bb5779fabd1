"""PIVOT and UNPIVOT of Snowflake and BigQuery, as the groups and unions that they stand for."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

from sqlglot import exp

from asp_explain.translation.parser import require_only, unknown

#: What the parser notes of the names that a dialect gives.
_NAMING = (
    *("columns", "identify_pivot_strings", "prefixed_pivot_columns", "pivot_column_naming"),
    "value_columns_first",
)


def spelled_out(pivot: exp.Pivot, rows: exp.Expr, names: Sequence[str], dialect: str) -> exp.Query:
    """A query in the same dialect. `rows` is the item of FROM, and `names` are its columns."""
    fields = pivot.args["fields"]
    if len(fields) != 1 or not fields[0].expressions or dialect not in ("snowflake", "bigquery"):
        raise unknown(pivot)
    read = {one.name.lower() for one in pivot.find_all(exp.Column)}
    kept = [exp.column(name, quoted=True) for name in names if name.lower() not in read]
    if pivot.args.get("unpivot"):
        return _union(pivot, rows, kept, dialect)
    return _groups(pivot, rows, kept)


def _groups(pivot: exp.Pivot, rows: exp.Expr, kept: list[exp.Column]) -> exp.Query:
    require_only(pivot, "expressions", "fields", "alias", *_NAMING)
    [field], cells = pivot.args["fields"], []
    labels = [one.this if isinstance(one, exp.PivotAlias) else one for one in field.expressions]
    if not all(isinstance(one, exp.Literal | exp.Boolean | exp.Cast) for one in labels):
        raise unknown(field)
    pairs = product(labels, pivot.expressions)
    for name, (label, aggregate) in zip(pivot.args["columns"], pairs, strict=True):
        if not isinstance(aggregate.unalias(), exp.Anonymous):
            raise unknown(aggregate)
        where = exp.Where(this=field.this.eq(label))
        cell = exp.Filter(this=aggregate.unalias().copy(), expression=where)
        cells.append(exp.Alias(this=cell, alias=name.copy()))
    select = exp.select(*kept, *cells).from_(rows)
    return select.group_by(*(one.copy() for one in kept))


def _union(pivot: exp.Pivot, rows: exp.Expr, kept: list[exp.Column], dialect: str) -> exp.Query:
    require_only(pivot, "expressions", "fields", "alias", "unpivot", "include_nulls", *_NAMING)
    [field], [value, *others] = pivot.args["fields"], pivot.expressions
    if others or not isinstance(value, exp.Identifier):
        raise unknown(pivot)
    sides: list[exp.Query] = []
    for column in field.expressions:
        if not isinstance(column, exp.Column):
            raise unknown(column)
        is_folded = dialect == "snowflake" and not column.this.args.get("quoted")
        label = exp.Literal.string(column.name.upper() if is_folded else column.name)
        pair = [label.as_(field.this), column.as_(value)]
        side = exp.select(*kept, *(pair if dialect == "snowflake" else pair[::-1])).from_(rows)
        if not pivot.args.get("include_nulls"):
            side = side.where(column.is_(exp.null()).not_())
        sides.append(side.copy())
    return reduce(lambda left, right: left.union(right, distinct=False), sides)
