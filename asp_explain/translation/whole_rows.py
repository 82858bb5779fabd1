"""PostgreSQL's `count(o.*)`, which counts the rows of `o` that no outer join has made up."""

from sqlglot import exp


def mark_counted_rows(select: exp.Select) -> None:
    """Give each such `o.*` what is `counted` in its place: a value that only padding lacks."""
    for call in select.find_all(exp.Anonymous):
        match call.expressions:
            case [exp.Column(this=exp.Star()) as row] if call.name.lower() == "count":
                if call.parent_select is select and (witness := _witness(select, row.table)):
                    row.meta["counted"] = witness


def _witness(select: exp.Select, alias: str) -> exp.Expr | None:
    joins, first = select.args.get("joins") or [], select.args.get("from_")
    items = [first, *joins] if first else []
    names = [one.this.alias_or_name.lower() for one in items]
    if names.count(alias.lower()) != 1 or any(one.this.args.get("joins") for one in items):
        return None
    place = names.index(alias.lower())
    own, later = items[place], joins[place:]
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
