"""Bind a whole query: its CTEs and recursion, and the SQL that runs on our copies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, product
from typing import Any, Self

from sqlglot import exp

from asp_explain.errors import InputError, LimitError
from asp_explain.relational.catalog import ROW, Catalog, Stored, quote
from asp_explain.relational.sql.context import Context, Gathered, Relation
from asp_explain.relational.sql.enums import require_unranked
from asp_explain.relational.sql.from_clause import bind_listed
from asp_explain.relational.sql.functions import as_typed, parse_statements, printed
from asp_explain.relational.sql.ordering import has_open_order, is_limited
from asp_explain.relational.sql.parser import Parsed, parse_query
from asp_explain.relational.sql.pivots import rewrite_pivots
from asp_explain.relational.sql.plan import (
    Aggregate,
    Feedback,
    Filter,
    Join,
    Plan,
    Project,
    Recursion,
    SetOperation,
    walk,
)
from asp_explain.relational.sql.scope import Scope
from asp_explain.relational.sql.selects import bind_select
from asp_explain.relational.sql.set_operations import bind_set_operation, combined, sorted_and_cut
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import types_mentioned
from asp_explain.text import Text

_MARK = "\0"  # Around the number of each use of a table in a query's text. No query holds one.


@dataclass(frozen=True)
class _TableUse:
    table: str
    position: str | None  # The hidden column in which it shows its rows' positions.


@dataclass(frozen=True)
class BoundQuery:
    parsed: Parsed
    relation: Relation
    found: Gathered
    tables: Mapping[str, Stored]
    _columns: Mapping[str, list[str]]
    _uses: list[_TableUse]
    ranked: bool  # Whether the outermost LIMIT is part of the plan.
    #: Whether `sql` settles what the text leaves open: ties, or a subtotal's key.
    restated: bool
    text: Text  # As it was given, but with the values of each PIVOT listed.
    #: What tracing found that the user should know.
    notes: list[str] = field(default_factory=list)
    #: How tracing found that DuckDB's floats may differ from the lineage's exact arithmetic.
    doubts: list[str] = field(default_factory=list)
    gained_grouping: bool = False  # Whether `grouping` was added, after the selected outputs.

    @property
    def selected(self) -> int:
        """How many of the outputs, from the first, the text itself selects."""
        return len(self.relation.outputs) - self.found.hidden_keys - self.gained_grouping

    def sql(
        self, rows_of: Callable[[Stored], str] = lambda stored: stored.sql, whole: bool = False
    ) -> str:
        """The query on some rows of each table. If `whole`, only the plan's LIMITs are left."""
        tree = self.parsed.tree.copy()
        if whole and not self.ranked:
            for node in _outermost(tree):
                node.set("limit", None)
                node.set("offset", None)
        parts = printed(tree).split(_MARK)
        parts[1::2] = [self._rows(self._uses[int(number)], rows_of) for number in parts[1::2]]
        return "".join(parts)

    def as_typed(self) -> Self:
        """The same, but `sql` has the user's own text for each expression that needed no edit."""
        return replace(self, parsed=replace(self.parsed, tree=as_typed(self.parsed.tree)))

    def _rows(self, use: _TableUse, rows_of: Callable[[Stored], str]) -> str:
        columns = list(map(quote, self._columns[use.table]))
        if use.position:
            columns.append(f"{ROW} AS {use.position}")
        return f"(SELECT {', '.join(columns) or 1} FROM {rows_of(self.tables[use.table])})"

    def types(self, message: str) -> str:
        """A sentence on the columns whose types a message of DuckDB's mentions, if any."""
        read = ((self.tables[name].table, columns) for name, columns in self._columns.items())
        return types_mentioned(message, read)


def bind_query(text: Text, catalog: Catalog, budget: Budget, ranked: bool = False) -> BoundQuery:
    """Resolve every name, and load the columns that the query reads.

    With `ranked`, the outermost ORDER BY and LIMIT are part of the plan.
    """
    bound = _bind_parsed(parse_query(text), catalog, budget, ranked)
    subtotals = bound.found.subtotals
    if subtotals is None or not _have_repeats(bound, subtotals.keys, catalog, budget):
        return bound
    # A subtotal's NULL is also a value of its key, so the answers must show which is meant.
    parsed = parse_query(text)
    [grouping] = parse_statements(subtotals.grouping)
    _outermost(parsed.tree)[-1].append("expressions", exp.alias_(grouping, "grouping", quoted=True))
    bound = _bind_parsed(parsed, catalog, budget, ranked)
    return replace(bound, restated=True, gained_grouping=True)


def _have_repeats(bound: BoundQuery, places: list[int], catalog: Catalog, budget: Budget) -> bool:
    """Whether two of a query's groups agree in some of its outputs.

    Deletions may bring in a group that a later clause drops, or one that an outer join pads.
    So those clauses are left out, and each use of a table is also emptied in turn. The sides of an
    outer join may be one use, through a CTE, so each ON of such a join is also made false.
    """
    tree = bound.parsed.tree.copy()
    for node, clause in product(_outermost(tree), ("having", "qualify", "limit", "offset")):
        node.set(clause, None)
    groups = replace(bound, parsed=replace(bound.parsed, tree=tree))
    keys = ", ".join(f"#{place + 1}" for place in places)

    def repeats(emptied: int | None = None) -> bool:
        uses = count()
        rows = groups.sql(
            lambda one: f"(FROM {one.sql} LIMIT 0)" if next(uses) == emptied else one.sql
        )
        select = f"SELECT 1 FROM ({rows}) GROUP BY {keys} HAVING count(*) > 1 LIMIT 1"
        try:
            return bool(catalog.run(select, budget).fetchall())
        except InputError:  # Reading the text as it was written will say what is wrong with it.
            return False

    def repeats_unmatched(join: exp.Join) -> bool:
        condition = join.args["on"]
        join.set("on", exp.false())
        found = repeats()
        join.set("on", condition)
        return found

    uses = printed(tree).count(_MARK) // 2
    joins = [one for one in tree.find_all(exp.Join) if one.side and one.args.get("on")]
    if any(one.recursive for one in tree.find_all(exp.With)):
        joins = [one for one in joins if not one.find_ancestor(exp.CTE)]  # It may be what ends it.
    emptied = [None, *range(uses)] if uses > 1 else [None]
    return any(map(repeats, emptied)) or any(map(repeats_unmatched, joins))


def _bind_parsed(parsed: Parsed, catalog: Catalog, budget: Budget, ranked: bool) -> BoundQuery:
    text = rewrite_pivots(parsed, partial(_rows_of, catalog, budget, parsed.text))
    return replace(_bind_tree(parsed, catalog, budget, ranked), text=text)


def _rows_of(
    catalog: Catalog, budget: Budget, text: Text, select: exp.Select
) -> tuple[list[str], list[tuple[Any, ...]]]:
    bound = _bind_tree(Parsed(text, select), catalog, budget, ranked=False)
    names = [shown for shown, _ in bound.relation.outputs]
    return names, catalog.run(bound.sql(), budget).fetchall()


def _bind_tree(parsed: Parsed, catalog: Catalog, budget: Budget, ranked: bool) -> BoundQuery:
    outermost = _outermost(parsed.tree)
    breaks_ties = has_open_order(parsed.tree, ignored=() if ranked else outermost)
    bind, rows_of = partial(_bind, outermost, ranked), partial(_rows_of, catalog, budget)
    context = Context(parsed, catalog, budget, bind, rows_of, breaks_ties=breaks_ties)
    try:
        relation = context.query(parsed.tree, None)
    except RecursionError:
        message = "the query is too deep, or a view reads itself. Flatten it."
        raise LimitError(message, parsed.text.name) from None
    found = context.found
    require_unranked(relation.plan, found.subqueries, parsed.text.name)
    read = _columns_read(found)
    tables = {name: catalog.load(name, budget, columns) for name, columns in read.items()}
    ordered = {name: [one for one in tables[name].columns if one in read[name]] for name in read}
    uses = _point_at_copies(found)
    restated = found.edits.apply()
    _drop_unused_ctes(parsed.tree)
    return BoundQuery(parsed, relation, found, tables, ordered, uses, ranked, restated, parsed.text)


def _columns_read(found: Gathered) -> dict[str, set[str]]:
    read: dict[str, set[str]] = {}
    for _, scan in found.scans:
        used = {own for name, own in scan.columns.items() if name in found.used}
        read.setdefault(scan.table.name, set()).update(used - {ROW})
    return read


def _point_at_copies(found: Gathered) -> list[_TableUse]:
    """Put a mark in the place of each table, and its definition in the place of each view."""
    uses = []
    for number, (node, scan) in enumerate(found.scans):
        has_position = ROW in scan.columns.values()
        position = found.edits.position_name(node) if has_position else None
        uses.append(_TableUse(scan.table.name, position))
        _point(node, exp.Var(this=f"{_MARK}{number}{_MARK}"))
    for node, definition in reversed(found.views):  # The edits are those of the last binding.
        _point(node, exp.Subquery(this=definition))
    return uses


def _point(node: exp.Table, target: exp.Expr) -> None:
    if isinstance(node.this, exp.Identifier):  # A CTE that is used twice is bound twice.
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
        node.set("this", target)
        node.set("db", None)
        node.set("catalog", None)


def _drop_unused_ctes(tree: exp.Expr) -> None:
    for cte in list(tree.find_all(exp.CTE)):
        if (clause := cte.parent) and not cte.meta.get("used"):
            is_last = len(clause.expressions) == 1
            (clause if is_last else cte).pop()


def has_outer_ranking(tree: exp.Expr) -> bool:
    """Whether an outermost ORDER BY and LIMIT pick the query's rows."""
    outermost = _outermost(tree)
    return any(map(is_limited, outermost)) and any(one.args.get("order") for one in outermost)


def _outermost(tree: exp.Expr) -> tuple[exp.Expr, ...]:
    """The query, and what stands in its parentheses if it has nothing else."""
    return (tree, *_outermost(tree.this)) if isinstance(tree, exp.Subquery) else (tree,)


def _bind(
    outermost: tuple[exp.Expr, ...],
    ranked: bool,
    context: Context,
    node: exp.Expr,
    outer: Scope | None,
) -> Relation:
    is_outermost = any(node is one for one in outermost)
    cut = is_limited(node) and (ranked or not is_outermost)
    if clause := node.args.get("with_"):
        for cte in clause.expressions:
            relation = partial(_cte, context, cte, outer, bool(clause.recursive))
            context = context.with_cte(cte.alias, relation)
    if isinstance(node, exp.Select):
        return bind_select(context, node, outer, outermost=is_outermost, cut=cut)
    if isinstance(node, exp.Subquery):
        return sorted_and_cut(context, node, context.query(node.this, outer), cut)
    if isinstance(node, exp.SetOperation):
        return sorted_and_cut(context, node, bind_set_operation(context, node, outer), cut)
    return bind_listed(context, node, outer)


def _cte(context: Context, cte: exp.CTE, outer: Scope | None, recursive: bool) -> Relation:
    cte.meta["used"] = True

    def renamed(relation: Relation) -> Relation:
        given = dict(enumerate(cte.alias_column_names))
        outputs = [(given.get(k, shown), name) for k, (shown, name) in enumerate(relation.outputs)]
        return replace(relation, outputs=outputs)

    body = cte.this.unnest()
    if not recursive or not isinstance(body, exp.Union) or not _reads_itself(cte):
        return renamed(context.query(cte.this, outer))
    start = renamed(context.query(body.this, outer))
    feedback = Feedback(tuple(context.fresh() for _ in start.outputs))
    so_far = Relation(feedback, start.outputs_as(feedback.columns))
    # A step that numbered the rows found so far would not be linear.
    stepping = replace(context, breaks_ties=has_open_order(body.expression))
    step = stepping.with_cte(cte.alias, lambda: so_far).query(body.expression, outer)
    union = combined(context, body, start, step)
    uses = sum(one is feedback for one in walk(step.plan, context.found.subqueries))
    if is_limited(body):
        raise context.parsed.unsupported(body, "a LIMIT on a recursion", "Bound it with WHERE.")
    if not uses:
        return union
    if uses > 1 or not _is_linear(step.plan, feedback) or cte.args.get("key_expressions"):
        what = f"a recursion that negates, aggregates or twice reads `{cte.alias}`"
        raise context.parsed.unsupported(body.expression, what, "Read it once, in a plain join.")
    assert isinstance(union.plan, SetOperation)
    return Relation(Recursion(union.plan, feedback), union.outputs)


def _reads_itself(cte: exp.CTE) -> bool:
    return any(table.name.casefold() == cte.alias.casefold() for table in cte.find_all(exp.Table))


def _is_linear(plan: Plan, feedback: Feedback) -> bool:
    """Whether each row of the feedback leads to rows by itself."""
    match plan:
        case Filter() | Project():
            return _is_linear(plan.input, feedback)
        case Aggregate() if not plan.calls:
            return _is_linear(plan.input, feedback)
        case Join(kind="inner"):
            return _is_linear(plan.left, feedback) or _is_linear(plan.right, feedback)
        case Join(kind="left"):
            return _is_linear(plan.left, feedback)
    return plan is feedback
