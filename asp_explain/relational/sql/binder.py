"""Bind a whole query: CTEs, recursion, set operations, and the SQL that runs on our copies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from asp_explain.errors import InputError, LimitError
from asp_explain.relational.catalog import Catalog, Stored, quote
from asp_explain.relational.sql.context import Context, Findings, Relation
from asp_explain.relational.sql.enums import require_unranked
from asp_explain.relational.sql.from_clause import bind_listed
from asp_explain.relational.sql.parser import Parsed, parse_query
from asp_explain.relational.sql.plan import (
    Aggregate,
    Feedback,
    Filter,
    Join,
    Plan,
    Project,
    Recursion,
    SetOperation,
    column,
    walk,
)
from asp_explain.relational.sql.scope import Scope
from asp_explain.relational.sql.selects import bind_select
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

_MARK = "\0"  # Around each table in a query's text. No query holds one.


@dataclass(frozen=True)
class BoundQuery:
    parsed: Parsed
    relation: Relation
    found: Findings
    tables: Mapping[str, Stored]
    _columns: Mapping[str, list[str]]

    def sql(
        self, rows_of: Callable[[Stored], str] = lambda stored: stored.sql, whole: bool = False
    ) -> str:
        """The query as it was written, on some rows of each table; if `whole`, without LIMIT."""
        tree = self.parsed.tree.copy()
        for node in _outermost(tree) if whole else ():
            for clause in "limit", "offset":
                node.set(clause, None)
        parts = tree.sql("duckdb", comments=False).split(_MARK)
        for position, name in enumerate(parts):
            if position % 2:
                columns = ", ".join(map(quote, self._columns[name])) or "1"
                parts[position] = f"(SELECT {columns} FROM {rows_of(self.tables[name])})"
        return "".join(parts)

    def types(self, message: str) -> str:
        """A sentence on the columns whose types a message of DuckDB's mentions, if any."""
        named = [
            f"`{name}.{own}` as {kind}"
            for name, columns in self._columns.items()
            for own in columns
            if (kind := self.tables[name].table.columns[own]) in message
        ]
        return f"\nThe query reads {', '.join(named)}." if named else ""


def bind_query(text: Text, catalog: Catalog, budget: Budget) -> BoundQuery:
    """Resolve every name, and load the columns that the query reads."""
    parsed = parse_query(text)
    outermost = _outermost(parsed.tree)
    context = Context(parsed, catalog, budget, partial(_bind, outermost))
    try:
        relation = context.query(parsed.tree, None)
    except RecursionError:
        raise LimitError(
            "the query is too deep, or a view reads itself. Flatten it.", text.name
        ) from None
    found, read = context.found, dict[str, set[str]]()
    require_unranked(relation.plan, found.subqueries, text.name)
    for _, scan in found.scans:
        own = {own for name, own in scan.columns.items() if name in found.used}
        read[scan.table.name] = own | read.get(scan.table.name, set())
    tables = {name: catalog.load(name, budget, columns) for name, columns in read.items()}
    ordered = {name: [one for one in tables[name].columns if one in read[name]] for name in read}
    for node, scan in found.scans:
        _point(node, exp.Var(this=f"{_MARK}{scan.table.name}{_MARK}"))
    for node, definition in found.views.values():
        _point(node, exp.Subquery(this=definition))
    _drop_unused_ctes(parsed.tree)
    return BoundQuery(parsed, relation, found, tables, ordered)


def _point(node: exp.Table, target: exp.Expr) -> None:
    if isinstance(node.this, exp.Identifier):  # A CTE that is used twice is bound twice.
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
        for key, value in {"this": target, "db": None, "catalog": None}.items():
            node.set(key, value)


def _drop_unused_ctes(tree: exp.Expr) -> None:
    for cte in list(tree.find_all(exp.CTE)):
        if (clause := cte.parent) and not cte.meta.get("used"):
            (cte if len(clause.expressions) > 1 else clause).pop()


def _outermost(tree: exp.Expr) -> list[exp.Expr]:
    return [tree, *_outermost(tree.this)] if isinstance(tree, exp.Subquery) else [tree]


def _bind(
    outermost: list[exp.Expr], context: Context, node: exp.Expr, outer: Scope | None
) -> Relation:
    is_outermost = any(node is one for one in outermost)
    cut = node.args.get("limit") or node.args.get("offset")
    if cut and not is_outermost and not _is_harmless(node):
        remedy = "Move it to the outermost query, or compare with a MIN or MAX."
        raise context.parsed.unsupported(cut, "LIMIT or OFFSET inside a query", remedy)
    if clause := node.args.get("with_"):
        for cte in clause.expressions:
            relation = partial(_cte, context, cte, outer, bool(clause.recursive))
            context = context.with_cte(cte.alias, relation)
    if isinstance(node, exp.Select):
        return bind_select(context, node, outer, is_outermost)
    if isinstance(node, exp.Subquery):
        return context.query(node.this, outer)
    if isinstance(node, exp.SetOperation):
        return _set_operation(context, node, outer)
    return bind_listed(context, node, outer)


def _is_harmless(node: exp.Expr) -> bool:
    """`EXISTS (… LIMIT 1)`."""
    count = node.args["limit"].expression if node.args.get("limit") else None
    if not isinstance(node.parent, exp.Exists) or node.args.get("offset") or count is None:
        return False
    return bool(count.is_int and count.to_py() > 0)


def _set_operation(context: Context, node: exp.SetOperation, outer: Scope | None) -> Relation:
    if type(node.this) in (exp.Union, exp.Except) and isinstance(node, exp.Intersect):
        node = _intersect_first(node)
    sides = [context.query(side, outer) for side in (node.this, node.expression)]
    if node.args.get("by_name"):
        sides = _aligned(context, sides)
    return _combined(context, node, *sides)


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
    shown = {name.casefold(): name for side in reversed(sides) for name, _ in side.outputs}
    order = dict.fromkeys(name.casefold() for side in sides for name, _ in side.outputs)
    aligned = []
    for side in sides:
        own = {name.casefold(): column(inner) for name, inner in side.outputs}
        outputs = {context.fresh(): own.get(key, exp.null()) for key in order}
        names = zip(map(shown.__getitem__, order), outputs, strict=True)
        aligned.append(Relation(Project(side.plan, outputs), list(names)))
    return aligned


def _combined(
    context: Context, node: exp.SetOperation, left: Relation, right: Relation
) -> Relation:
    if len(left.outputs) != len(right.outputs):
        widths = f"{len(left.outputs)} and {len(right.outputs)} columns"
        message = f"the sides of {node.key.upper()} have {widths}. Select the same number."
        raise InputError(message, context.parsed.place(node.expression))
    names = tuple(context.fresh() for _ in left.outputs)
    sides = left.projected(names), right.projected(names)
    plan = SetOperation(node.key, bool(node.args.get("distinct")), *sides, names)
    return Relation(
        plan, [(shown, name) for (shown, _), name in zip(left.outputs, names, strict=True)]
    )


def _cte(context: Context, cte: exp.CTE, outer: Scope | None, recursive: bool) -> Relation:
    cte.meta["used"] = True

    def renamed(relation: Relation) -> Relation:
        given = dict(enumerate(cte.alias_column_names))
        outputs = [(given.get(k, shown), name) for k, (shown, name) in enumerate(relation.outputs)]
        return Relation(relation.plan, outputs)

    body = cte.this.unnest()
    if not recursive or not isinstance(body, exp.Union):
        return renamed(context.query(cte.this, outer))
    start = renamed(context.query(body.this, outer))
    feedback = Feedback(tuple(context.fresh() for _ in start.outputs))
    so_far = Relation(
        feedback,
        [(shown, name) for (shown, _), name in zip(start.outputs, feedback.columns, strict=True)],
    )
    step = context.with_cte(cte.alias, lambda: so_far).query(body.expression, outer)
    union = _combined(context, body, start, step)
    uses = sum(one is feedback for one in walk(step.plan, context.found.subqueries))
    if not uses:
        return union
    if uses > 1 or not _is_linear(step.plan, feedback) or cte.args.get("key_expressions"):
        what = f"a recursion that negates, aggregates or twice reads `{cte.alias}`"
        raise context.parsed.unsupported(body.expression, what, "Read it once, in a plain join.")
    assert isinstance(union.plan, SetOperation)
    return Relation(Recursion(union.plan, feedback), union.outputs)


def _is_linear(plan: Plan, feedback: Feedback) -> bool:
    """Whether each row of the feedback leads to rows by itself."""
    match plan:
        case Filter() | Project() | Aggregate() if not getattr(plan, "calls", None):
            return _is_linear(plan.input, feedback)
        case Join(kind="inner"):
            return _is_linear(plan.left, feedback) or _is_linear(plan.right, feedback)
        case Join(kind="left"):
            return _is_linear(plan.left, feedback)
    return plan is feedback
