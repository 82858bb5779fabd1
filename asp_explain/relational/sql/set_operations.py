"""Bind UNION, EXCEPT and INTERSECT."""

from dataclasses import replace

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.sql.bound_calls import Order, SortKey
from asp_explain.relational.sql.context import Context, Relation
from asp_explain.relational.sql.functions import printed, returns_rows
from asp_explain.relational.sql.ordering import bind_order, limited_by_values
from asp_explain.relational.sql.plan import Project, SetOperation, column
from asp_explain.relational.sql.positions import RowOrder, order_items
from asp_explain.relational.sql.scope import Scope


def bind_set_operation(context: Context, node: exp.SetOperation, outer: Scope | None) -> Relation:
    if type(node.this) in (exp.Union, exp.Except) and isinstance(node, exp.Intersect):
        node = _intersect_first(node)
    sides = [context.query(side, outer) for side in (node.this, node.expression)]
    if node.args.get("by_name"):
        sides = _aligned(context, sides)
    left, right = sides
    return _with_positions(context, combined(context, node, left, right), left, right)


def _intersect_first(node: exp.SetOperation) -> exp.SetOperation:
    """INTERSECT binds tighter than UNION and EXCEPT, but sqlglot reads from left to right."""
    earlier = node.this
    tight = exp.Intersect(distinct=node.args.get("distinct"))
    regrouped: exp.SetOperation = type(earlier)(distinct=earlier.args.get("distinct"))
    # Not `set`: the parts stay children of the tree that is written out.
    tight.args.update(this=earlier.expression, expression=node.expression)
    regrouped.args.update(this=earlier.this, expression=tight)
    return regrouped


def _aligned(context: Context, sides: list[Relation]) -> list[Relation]:
    """For UNION BY NAME: both sides with all the columns, and NULL in those that they lack."""
    shown = {name.casefold(): name for side in reversed(sides) for name, _ in side.outputs}
    order = dict.fromkeys(name.casefold() for side in sides for name, _ in side.outputs)
    aligned = []
    for side in sides:
        own = {name.casefold(): column(inner) for name, inner in side.outputs}
        outputs = {context.fresh(): own.get(key, exp.null()) for key in order}
        names = [(shown[key], name) for key, name in zip(order, outputs, strict=True)]
        aligned.append(Relation(Project(side.plan, outputs), names))
    return aligned


def combined(context: Context, node: exp.SetOperation, left: Relation, right: Relation) -> Relation:
    if len(left.outputs) != len(right.outputs):
        widths = f"{len(left.outputs)} and {len(right.outputs)} columns"
        message = f"the sides of {node.key.upper()} have {widths}. Select the same number."
        raise InputError(message, context.parsed.place(node.expression))
    names = tuple(context.fresh() for _ in left.outputs)
    sides = left.projected(names), right.projected(names)
    plan = SetOperation(node.key, bool(node.args.get("distinct")), *sides, names)
    return Relation(plan, left.outputs_as(names))


def _with_positions(context: Context, union: Relation, left: Relation, right: Relation) -> Relation:
    """In a UNION ALL, the left side's rows come first, and each side keeps its order."""
    plan, ours, theirs = union.plan, left.positions, right.positions
    assert isinstance(plan, SetOperation)
    if not (plan.is_union_all and ours and ours.branches and theirs and theirs.branches):
        return union
    side = context.fresh()
    left_keys = {context.fresh(): key for key in ours.keys}
    right_keys = {context.fresh(): key for key in theirs.keys}
    keys = left_keys | right_keys

    def extended(number: int, relation: Relation, own: dict[str, SortKey]) -> Project:
        values = relation.projected(plan.columns).outputs | {side: exp.Literal.number(number)}
        values |= {name: own[name].value if name in own else exp.null() for name in keys}
        return Project(relation.plan, values)

    sides = extended(0, left, left_keys), extended(1, right, right_keys)
    wider = SetOperation("union", False, *sides, (*plan.columns, side, *keys))
    order: Order = (SortKey(column(side)), *(key.on(column(name)) for name, key in keys.items()))
    return Relation(wider, union.outputs, RowOrder(order, ours.branches + theirs.branches))


def sorted_and_cut(context: Context, node: exp.Query, relation: Relation, cut: bool) -> Relation:
    """The ORDER BY, and with `cut` the LIMIT, after a set operation or a query in parentheses."""
    makes_rows = any(map(returns_rows, order_items(node)))
    if not (context.breaks_ties or makes_rows) or not (cut or node.args.get("order")):
        return relation
    if isinstance(node, exp.Subquery) and not node.args.get("order"):
        raise context.parsed.unsupported(node, "a LIMIT right after another", "Keep one.")
    outputs = [(shown, column(name)) for shown, name in relation.outputs]

    def selected(item: exp.Expr) -> exp.Expr:
        spelling = (item.name if isinstance(item, exp.Column) else printed(item)).casefold()
        for shown, value in outputs:
            if shown.casefold() == spelling:
                return value
        what = "an ORDER BY of a set operation on something that is not selected"
        raise context.parsed.unsupported(item, what, "Give the column's name or number.")

    ordered = replace(relation, positions=None, order=bind_order(context, node, outputs, selected))
    return limited_by_values(context, node, ordered) if cut else ordered
