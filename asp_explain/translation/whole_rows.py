"""PostgreSQL's `count(o.*)`, which counts the rows of `o` that no outer join has made up."""

from sqlglot import exp


def mark_counted_rows(select: exp.Select) -> None:
    """Give each such `o.*` what is `counted` in its place: a value that only padding lacks."""
    for call in select.find_all(exp.Anonymous):
        match call.expressions:
            case [exp.Column(this=exp.Star()) as row] if call.name.lower() == "count":
                if call.parent_select is select and (witness := _witness(select, row.table)):
                    row.meta["counted"] = witness


def _leftmost(item: exp.Expr) -> tuple[exp.Expr, list[exp.Join]]:
    """The first table and the joins after it, which a stored view has in parentheses."""
    joins = list(item.args.get("joins") or ())
    is_in_parentheses = isinstance(item, exp.Subquery) and not item.alias
    if is_in_parentheses and isinstance(item.this, exp.Table | exp.Subquery):
        first, inner = _leftmost(item.this)
        return first, inner + joins
    return item, joins


def _is_function(item: exp.Expr) -> bool:
    return isinstance(item, exp.Unnest) or isinstance(item.this, exp.Unnest | exp.Anonymous)


def _witness(select: exp.Select, alias: str) -> exp.Expr | None:
    if (clause := select.args.get("from_")) is None:
        return None
    first, joins = _leftmost(clause.this)
    joins += select.args.get("joins") or []
    items = [first, *(join.this for join in joins)]
    names = [one.alias_or_name.lower() for one in items]
    if names.count(alias.lower()) != 1 or any(one.args.get("joins") for one in items[1:]):
        return None
    place = names.index(alias.lower())
    if _is_function(items[place]):  # Its row is its one value, which is not counted if NULL.
        name = next(iter(items[place].alias_column_names), alias)
        has_ordinality = any(one.args.get("offset") for one in items[place].find_all(exp.Unnest))
        return None if has_ordinality else exp.column(name, table=alias)
    own, later = [clause, *joins][place], joins[place:]
    side = own.text("side").upper()
    if side not in ("LEFT", "FULL") and not any(one.side in ("RIGHT", "FULL") for one in later):
        return exp.Star()
    if side in ("RIGHT", "FULL"):  # Its rows need no partner, so their keys may be NULL.
        return None
    if using := own.args.get("using"):
        return exp.column(using[0].copy(), table=alias)
    on = own.args["on"].unnest() if own.args.get("on") else exp.true()
    for test in on.flatten() if isinstance(on, exp.And) else [on]:
        if isinstance(test, exp.EQ) and isinstance(test.right, exp.Column | exp.Literal):
            for column in test.left, test.right:
                if isinstance(column, exp.Column) and column.table.lower() == alias.lower():
                    return column.copy()
    return None
