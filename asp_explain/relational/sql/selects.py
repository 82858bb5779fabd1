"""Bind one SELECT, clause by clause in the order in which SQL evaluates them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlglot import exp

from asp_explain.relational.catalog import quote
from asp_explain.relational.sql.bound_calls import (
    GROUPING,
    AggregateCall,
    Order,
    Rewrite,
    WindowCall,
    rewritten_order,
)
from asp_explain.relational.sql.calls import window_with_ties
from asp_explain.relational.sql.context import Context, Relation, Subtotals
from asp_explain.relational.sql.expressions import Binder
from asp_explain.relational.sql.from_clause import bind_from
from asp_explain.relational.sql.functions import printed, returns_rows
from asp_explain.relational.sql.grouping import Grouping, bind_grouping, group_ties, grouped
from asp_explain.relational.sql.method_calls import has_method_call
from asp_explain.relational.sql.ordering import (
    Outputs,
    bind_item,
    bind_order,
    break_ties_in_order,
    first_of_each,
    limited,
    limited_by_values,
    require_no_rows_from_order,
    unselected_rows,
)
from asp_explain.relational.sql.plan import (
    Aggregate,
    Filter,
    Listed,
    Plan,
    Project,
    Window,
    column,
    names_in,
    written,
    written_as,
)
from asp_explain.relational.sql.positions import RowOrder, TieBreak, hide_positions
from asp_explain.relational.sql.scope import Scope, ScopeColumn


@dataclass(frozen=True)
class _Clauses:
    """The bound clauses that are evaluated after GROUP BY."""

    outputs: Outputs
    having: exp.Expr | None
    windows: dict[str, WindowCall]
    qualify: exp.Expr | None
    distinct_on: tuple[exp.Expr, ...]
    order: Order

    def rewritten(self, rewrite: Rewrite) -> "_Clauses":
        return _Clauses(
            [(shown, rewrite(value)) for shown, value in self.outputs],
            self.having and rewrite(self.having),
            {name: window.rewritten(rewrite) for name, window in self.windows.items()},
            self.qualify and rewrite(self.qualify),
            tuple(map(rewrite, self.distinct_on)),
            rewritten_order(self.order, rewrite),
        )


def bind_select(
    context: Context, node: exp.Select, outer: Scope | None, *, outermost: bool, cut: bool
) -> Relation:
    """With `cut`, its LIMIT and OFFSET are part of the plan."""
    plan, scope = _rows(context, node, outer)
    calls: dict[str, AggregateCall] = {}
    windows: dict[str, tuple[exp.Window, WindowCall]] = {}
    bind = Binder(context, scope, calls, windows)
    outputs = _outputs(bind, node)
    if where := node.args.get("where"):
        plan = Filter(plan, Binder(context, scope)(where.this))
    grouping = bind_grouping(Binder(context, scope), node, outputs, {*calls, *windows})
    having = _after_grouping(replace(bind, windows=None), node.args.get("having"), grouping)
    is_grouped = bool(calls or having or node.args.get("group"))
    qualify = _after_grouping(bind, node.args.get("qualify"), grouping if is_grouped else None)
    distinct = node.args.get("distinct")
    on = distinct.args["on"].expressions if distinct and distinct.args.get("on") else []
    distinct_on = tuple(bind_item(context, item, outputs, bind) for item in on)
    order = bind_order(context, node, outputs, bind)
    is_grouped = is_grouped or bool(calls)

    merges_rows = bool(distinct) and not distinct_on
    aggregates = _aggregate_names(calls, windows)
    shows_aggregate = not aggregates.isdisjoint(names_in(*(value for _, value in outputs)))
    if outermost and shows_aggregate:
        hidden = _hidden_keys(outputs, grouping)
        if not (merges_rows and hidden):
            # An answer is a group's key, so the query is made to show all of it.
            outputs = outputs + [(key.alias_or_name or _spelling(key), one) for one, key in hidden]
            node.select(*(key.copy() for _, key in hidden), copy=False)
            context.found.hidden_keys = len(hidden)
            merges_rows = merges_rows and len(grouping.sets) > 1
        if len(grouping.sets) > 1 and grouping.keys and not merges_rows:
            keys = [k for k, (_, one) in enumerate(outputs) if aggregates.isdisjoint(names_in(one))]
            context.found.subtotals = Subtotals(keys, grouping.call)

    ties, edits = TieBreak.of(scope.positions), context.found.edits
    if is_grouped:
        ties = group_ties(context, grouping, calls, ties)
    tied = {name: window_with_ties(edits, *window, ties) for name, window in windows.items()}
    clauses = _Clauses(outputs, having, tied, qualify, distinct_on, order)
    if is_grouped:
        plan, over_groups = grouped(context, plan, grouping, calls)
        clauses = clauses.rewritten(over_groups)
    if clauses.having:
        plan = Filter(plan, clauses.having)
    if clauses.windows:
        plan = Window(plan, clauses.windows)
    if clauses.qualify:
        plan = Filter(plan, clauses.qualify)
    if merges_rows or (context.breaks_ties and not (outermost or cut or distinct_on)):
        # No plan has these rows before DISTINCT, or hands their order to the query around it.
        require_no_rows_from_order(context, node, clauses.order, clauses.outputs)
    if merges_rows:
        return _distinct(context, node, plan, clauses, cut)
    return _selected(context, node, plan, clauses, ties, cut)


def _rows(context: Context, node: exp.Select, outer: Scope | None) -> tuple[Plan, Scope]:
    if (clause := node.args.get("from_")) is None:
        return Listed(exp.values([(1,)]), (context.fresh(),)), Scope((), outer)
    source = bind_from(context, clause.this, node.args.get("joins") or [], outer)
    return source.plan, Scope(source.entries, outer, positions=source.positions)


def _spelling(item: exp.Expr) -> str:
    """A method call keeps its form in a column's name."""
    typed = item.meta.get("typed") if has_method_call(item) else None
    return typed or printed(item)


def _heading(item: exp.Expr) -> str:
    """What an expression without an alias is called: its SQL in lower case, but for its strings."""
    parts = re.findall(r"""'[^']*'|"[^"]*"|[^'"]+""", _spelling(item))
    return "".join(part if part.startswith("'") else part.lower() for part in parts)


def _outputs(bind: Binder, node: exp.Select) -> Outputs:
    """The select list. Its aliases join the scope, as DuckDB lets later clauses use them."""
    outputs: Outputs = []
    only_tested = isinstance(node.parent, exp.Exists) and not any(
        node.args.get(clause) for clause in ("group", "order", "offset")
    )
    for item in node.expressions:
        if not item.is_star or isinstance(item, exp.Subquery):
            value = bind(item.unalias())
            named = isinstance(item, exp.Alias | exp.Column)
            outputs.append((item.alias_or_name if named else _heading(item), value))
            if item.alias:
                bind.scope.aliases.setdefault(item.alias.casefold(), value)
        elif only_tested and not item.find(exp.Alias):  # `EXISTS (SELECT * …)` reads no column.
            outputs.append(("1", item.replace(exp.Literal.number(1)).copy()))
        else:
            outputs += _star(bind, item)
    return outputs


def _star(bind: Binder, item: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    star, table = (item.this, item.table) if isinstance(item, exp.Column) else (item, "")
    if not (entries := bind.scope.visible(table)):
        bind.scope.resolve(table, "*", bind.context.parsed.place(item))  # It raises the error.
    if star.args.get("ilike"):
        raise bind.context.parsed.unsupported(item, "`*` with a pattern", "Name the columns.")
    positions = bind.scope.positions_of(table)
    hide_positions(bind.context.found.edits, star, positions)
    excluded = star.args.get("except_") or ()
    dropped = [bind(one) for one in excluded]
    if table:  # There a bare name means the table's own column, and not the one that USING merged.
        bare = {one.name.casefold() for one in excluded if not one.text("table")}
        dropped += [entry.value for entry in entries if entry.name.casefold() in bare]
    changed = {one.alias.casefold(): bind(one.this) for one in star.args.get("replace") or ()}
    renamed = {
        (one.this.text("table").casefold(), one.this.name.casefold()): one.alias
        for one in star.args.get("rename") or ()
    }
    _require_plain_modifiers(bind, star, entries)
    uses = Counter(entry.name.casefold() for entry in entries)
    for entry in entries:
        if entry.value not in dropped:
            bind.context.found.used.update(names_in(entry.value))
            key, spelt = entry.name.casefold(), quote(entry.name)
            if uses[key] > 1:
                spelt = f"{quote(entry.table)}.{spelt}"
            value = changed.get(key) or written_as(entry.value.copy(), spelt)
            name = renamed.get((entry.table.casefold(), key)) or renamed.get(("", key))
            yield name or entry.name, value


def _require_plain_modifiers(bind: Binder, star: exp.Expr, entries: list[ScopeColumn]) -> None:
    """DuckDB has rules of its own for a name that several columns share."""
    excluded = star.args.get("except_") or []
    merged = {entry.name.casefold(): entry.value for entry in entries if not entry.table}
    last = {entry.name.casefold(): entry.value for entry in bind.scope.entries if entry.merged}

    def changes_merged(one: exp.Expr) -> bool:
        """Naming the right side's column of a USING changes nothing."""
        if not one.text("table") or (key := one.name.casefold()) not in merged:
            return False
        return bind(one) == merged[key] or bind(one) != last.get(key)

    named = [*excluded, *(one.this for one in star.args.get("rename") or ())]
    uses = Counter(entry.name.casefold() for entry in entries)
    uses.subtract(one.name.casefold() for one in excluded)
    replaced = (one for one in star.args.get("replace") or () if uses[one.alias.casefold()] > 1)
    if unclear := [*filter(changes_merged, named), *replaced]:
        what = "`*` with a change to a column that two tables share"
        raise bind.context.parsed.unsupported(unclear[0], what, "Name the columns.")


def _after_grouping(
    bind: Binder, clause: exp.Expr | None, grouping: Grouping | None
) -> exp.Expr | None:
    """HAVING or QUALIFY. Outside aggregates, an alias hides a column that is not grouped by."""
    if clause is None:
        return None
    bound, scope = bind(clause.this), bind.scope
    if grouping is None:
        return bound
    meant = {
        entry.value: exp.paren(scope.aliases[entry.name.casefold()])
        for entry in scope.visible()
        if entry.name.casefold() in scope.aliases
    }

    def unhidden(part: exp.Expr) -> exp.Expr:
        if part in grouping.keys:
            return part.copy()  # A copy ends the descent, so the key's own columns stay.
        return meant[part].copy() if part in meant else part

    return bound.transform(unhidden)


def _aggregate_names(
    calls: dict[str, AggregateCall], windows: dict[str, tuple[exp.Window, WindowCall]]
) -> set[str]:
    """A SELECT's aggregates, and its windows that read one."""
    names = {name for name, call in calls.items() if call.function != GROUPING}
    return names | {
        name for name, (_, one) in windows.items() if not names.isdisjoint(names_in(*one.operands))
    }


def _hidden_keys(outputs: Outputs, grouping: Grouping) -> list[tuple[exp.Expr, exp.Expr]]:
    """The keys that the select list lacks, bound and as written."""
    shown = {value.unnest() for _, value in outputs}
    return [(key, node) for key, node in grouping.keys.items() if key not in shown]


def _named(context: Context, outputs: Outputs) -> tuple[dict[str, exp.Expr], list[tuple[str, str]]]:
    """The values by their names in the plan, and those names with the user's."""
    values = {context.fresh(): value for _, value in outputs}
    return values, [(shown, name) for (shown, _), name in zip(outputs, values, strict=True)]


def _distinct(
    context: Context, node: exp.Select, plan: Plan, clauses: _Clauses, cut: bool
) -> Relation:
    values, outputs = _named(context, clauses.outputs)
    names = {value.unnest(): name for name, value in values.items()}
    selected = [key for key in clauses.order if key.value.unnest() in names]
    if cut and len(selected) < len(clauses.order):
        what = "DISTINCT with a LIMIT, ordered by something that is not selected,"
        raise context.parsed.unsupported(node.args["order"], what, "Select it too.")
    order = tuple(key.on(column(names[key.value.unnest()])) for key in selected)
    relation = Relation(Aggregate(plan, values, {}), outputs, order=order)
    return limited_by_values(context, node, relation) if cut else relation


def _selected(
    context: Context, node: exp.Select, plan: Plan, clauses: _Clauses, ties: TieBreak, cut: bool
) -> Relation:
    """The select list, then DISTINCT ON and LIMIT, which need further columns to sort by."""
    values, outputs = _named(context, clauses.outputs)
    if not context.breaks_ties:
        values |= {context.fresh(): one for one in unselected_rows(clauses.order, clauses.outputs)}
        return Relation(Project(plan, values), outputs)

    def carried(value: exp.Expr) -> exp.Expr:
        values[name := context.fresh()] = value
        return written_as(column(name), written(value))

    order, positions = rewritten_order(clauses.order, carried), rewritten_order(ties.keys, carried)
    on = tuple(map(carried, clauses.distinct_on))
    plan = Project(plan, values)
    if on or cut:
        break_ties_in_order(context, node, len(outputs), ties)
    if on:
        plan = first_of_each(context, node, plan, on, order, positions)
    if cut:
        plan = limited(context, node, plan, order, positions)
    if not _can_be_repeated(context, clauses):
        by_output = {values[name]: column(name) for _, name in outputs}
        selected = (key.on(by_output[key.value]) for key in clauses.order if key.value in by_output)
        return Relation(plan, outputs, order=tuple(selected))
    spelt = tuple(key.on(exp.Var(this=written(key.value))) for key in order)
    return Relation(plan, outputs, RowOrder(order + positions, ((node, spelt + ties.written),)))


def _can_be_repeated(context: Context, clauses: _Clauses) -> bool:
    """Whether the ORDER BY can be written again inside a window, which numbers the rows by it."""
    if any(returns_rows(key.value) for key in clauses.order):
        return False
    read = names_in(*(key.value for key in clauses.order))
    return not any(name in clauses.windows or name in context.found.subqueries for name in read)
