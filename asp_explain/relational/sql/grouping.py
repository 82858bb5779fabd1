"""Bind GROUP BY. ROLLUP, CUBE and GROUPING SETS become a UNION ALL of plain groupings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.sql.bound_calls import (
    GROUPING,
    POSITION,
    AggregateCall,
    Rewrite,
    SortKey,
)
from asp_explain.relational.sql.context import Context
from asp_explain.relational.sql.expressions import Binder
from asp_explain.relational.sql.functions import SetFunction, printed, returns_rows
from asp_explain.relational.sql.ordering import Outputs
from asp_explain.relational.sql.plan import (
    Aggregate,
    Plan,
    Project,
    SetOperation,
    column,
    free_names,
    names_in,
    written,
    written_as,
)
from asp_explain.relational.sql.positions import TieBreak

SET_LIMIT = 256

_KeySet = frozenset[exp.Expr]


@dataclass(frozen=True)
class Grouping:
    keys: dict[exp.Expr, exp.Expr]  # Each bound key, and how it was written.
    sets: list[_KeySet]

    @property
    def call(self) -> str:
        """SQL for the number of a group's set."""
        return f"{GROUPING}({', '.join(map(written, self.keys))})"


def bind_grouping(bind: Binder, node: exp.Select, outputs: Outputs, calls: set[str]) -> Grouping:
    """`calls` are the names of the select list's aggregates and windows."""
    group = node.args.get("group")
    if group is None:
        return Grouping({}, [frozenset()])
    if group.args.get("all"):
        return _by_all(bind.context, group, outputs, calls)
    keys: dict[exp.Expr, exp.Expr] = {}

    def bind_key(item: exp.Expr) -> exp.Expr:
        if not item.is_int:
            key = bind(item).unnest()
        elif 1 <= item.to_py() <= len(outputs):
            key = outputs[item.to_py() - 1][1].unnest()
        else:
            message = f"there is no column {printed(item)} to group by. Count from 1."
            raise InputError(message, bind.context.parsed.place(item))
        keys.setdefault(key, item)
        return key

    sets: list[_KeySet] = [frozenset()]
    for item in group.expressions:
        sets = [one | other for one, other in product(sets, _sets_of(item, bind_key))]
        if len(sets) > SET_LIMIT:
            what = f"more than {SET_LIMIT} grouping sets"
            raise bind.context.parsed.unsupported(item, what, "Ask for fewer at a time.")
    if any(returns_rows(key) and not all(key in one for one in sets) for key in keys):
        what = "a subtotal over a function that returns rows"
        raise bind.context.parsed.unsupported(group, what, "Call it in a subquery.")
    return Grouping(keys, sets)


def _by_all(context: Context, group: exp.Group, outputs: Outputs, calls: set[str]) -> Grouping:
    """Beside an aggregate, DuckDB groups only by the items that read a column."""
    subqueries = context.found.subqueries

    def is_key(value: exp.Expr) -> bool:
        names = names_in(value)
        reads_a_column = any(
            name not in subqueries or free_names(subqueries[name].plan, subqueries)
            for name in names
        )
        return calls.isdisjoint(names) and (reads_a_column or not calls)

    numbered = {k: value.unnest() for k, (_, value) in enumerate(outputs, 1) if is_key(value)}

    def spell_out() -> None:
        """ALL would take in a hidden column too."""
        group.set("all", None)
        group.set("expressions", list(map(exp.Literal.number, numbered)) or [exp.Tuple()])

    if context.breaks_ties:
        context.found.edits.add(group, "keys", spell_out)
    return Grouping({key: key for key in numbered.values()}, [frozenset(numbered.values())])


def _sets_of(item: exp.Expr, bind_key: Rewrite) -> list[_KeySet]:
    def together(one: exp.Expr) -> _KeySet:
        return frozenset(map(bind_key, one.expressions if isinstance(one, exp.Tuple) else [one]))

    if isinstance(item, exp.GroupingSets):
        return [keys for one in item.expressions for keys in _sets_of(one, bind_key)]
    if not isinstance(item, exp.Rollup | exp.Cube):
        return [together(item)]
    parts = list(map(together, item.expressions))
    sizes = range(len(parts), -1, -1)
    chosen: Iterable[Sequence[_KeySet]]
    if isinstance(item, exp.Rollup):
        chosen = [parts[:size] for size in sizes]
    else:
        chosen = (subset for size in sizes for subset in combinations(parts, size))
    return [frozenset().union(*subset) for subset in islice(chosen, SET_LIMIT + 1)]


def group_ties(
    context: Context, grouping: Grouping, calls: dict[str, AggregateCall], rows: TieBreak
) -> TieBreak:
    """Groups go by their first rows, then by their grouping sets. This adds to the `calls`."""
    if not grouping.keys or not rows.keys:
        return TieBreak()
    first, one = context.fresh(), exp.Literal.number(1)
    calls[first] = AggregateCall(POSITION, one, False, context.parsed.text.name, ties=rows.keys)
    position = exp.Anonymous(this="row", expressions=[key.value.copy() for key in rows.written])
    names = [first]
    texts: list[exp.Expr] = [SetFunction(this="min", expressions=[position])]
    if len(grouping.sets) > 1:
        names.append(context.fresh())
        key, *others = grouping.keys
        calls[names[-1]] = AggregateCall(GROUPING, key, False, calls[first].place, tuple(others))
        texts.append(exp.Var(this=grouping.call))
    return TieBreak(tuple(SortKey(column(name)) for name in names), tuple(map(SortKey, texts)))


def grouped(
    context: Context, plan: Plan, grouping: Grouping, calls: dict[str, AggregateCall]
) -> tuple[Plan, Rewrite]:
    """The groups, and what turns an expression over the rows into one over the groups."""
    names = {key: _name_of(context, key) for key in grouping.keys}
    aggregates = {name: call for name, call in calls.items() if call.function != GROUPING}
    groupings = {name: call for name, call in calls.items() if call.function == GROUPING}

    def by_set(keys: _KeySet) -> Plan:
        own = {name: key for key, name in names.items() if key in keys}
        groups = Aggregate(plan, own, aggregates)
        if len(grouping.sets) == 1 and not groupings:
            return groups
        outputs = {name: column(name) if name in own else exp.null() for name in names.values()}
        outputs |= {name: column(name) for name in aggregates}
        outputs |= {name: _left_out(call, keys) for name, call in groupings.items()}
        return Project(groups, outputs)

    def over_groups(value: exp.Expr) -> exp.Expr:
        return value.transform(
            lambda one: written_as(column(names[one]), written(one)) if one in names else one
        )

    return _united(grouping.sets, by_set, (*names.values(), *calls)), over_groups


def _name_of(context: Context, key: exp.Expr) -> str:
    """A key that is a column keeps its name, for the subqueries that read it."""
    is_column = isinstance(key, exp.Column) and key.name not in context.found.subqueries
    return key.name if is_column else context.fresh()


def _left_out(call: AggregateCall, keys: _KeySet) -> exp.Expr:
    """The value of `grouping(…)`: a bit for each argument, which is 1 unless it is grouped by."""
    bits = "".join("0" if one.unnest() in keys else "1" for one in call.operands)
    return exp.cast(exp.Literal.number(int(bits, 2)), "BIGINT")


def _united(
    sets: list[_KeySet], by_set: Callable[[_KeySet], Plan], columns: tuple[str, ...]
) -> Plan:
    if len(sets) == 1:
        return by_set(sets[0])
    half = len(sets) // 2
    left, right = _united(sets[:half], by_set, columns), _united(sets[half:], by_set, columns)
    return SetOperation("union", False, left, right, columns)
