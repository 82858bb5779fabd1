"""Bind one join."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlglot import exp

from asp_explain.relational.catalog import quote
from asp_explain.relational.sql.context import Context
from asp_explain.relational.sql.expressions import Binder
from asp_explain.relational.sql.functions import printed
from asp_explain.relational.sql.plan import (
    AsOfJoin,
    Filter,
    Join,
    Plan,
    Subquery,
    column,
    conjuncts,
    names_in,
    written,
    written_as,
)
from asp_explain.relational.sql.positions import PositionColumn, TieBreak, wrap_item
from asp_explain.relational.sql.scope import Scope, ScopeColumn

_MIRRORED: dict[type[exp.Expr], type[exp.Binary]] = {
    exp.EQ: exp.EQ,
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
}


@dataclass(frozen=True)
class BoundSource:
    """A FROM clause, or a part of one."""

    plan: Plan
    entries: tuple[ScopeColumn, ...]
    positions: tuple[PositionColumn, ...] = ()


def bind_join(
    context: Context, join: exp.Join, left: BoundSource, right: BoundSource, around: Scope
) -> BoundSource:
    if join.method == "POSITIONAL" or join.args.get("nearest"):
        what = f"{join.method or 'NEAREST'} JOIN"
        raise context.parsed.unsupported(join, what, "Join on a condition.")
    names = [one.name for one in join.args.get("using") or ()]
    if join.method == "NATURAL":
        names = _shared_names(context, join, left, right)
    condition, entries = _using(context, join, names, left.entries, right.entries)
    if on := join.args.get("on"):
        condition = Binder(context, Scope(entries, around))(on)
    plan: Plan
    if join.method == "ASOF":
        plan = _as_of(context, join, (left, right), condition)
    elif join.kind in ("SEMI", "ANTI"):
        name = context.fresh()
        context.found.subqueries[name] = Subquery(Filter(right.plan, condition))
        context.found.spellings[name] = join
        test = exp.not_(column(name)) if join.kind == "ANTI" else column(name)
        return replace(left, plan=Filter(left.plan, written_as(test, printed(join))))
    elif join.side == "RIGHT":
        plan = Join(right.plan, left.plan, "left", condition)
    elif join.side:
        plan = Join(left.plan, right.plan, "left" if join.side == "LEFT" else "full", condition)
    else:
        plan = Join(left.plan, right.plan, "inner", condition)
    return BoundSource(plan, entries, left.positions + right.positions)


def _shared_names(
    context: Context, join: exp.Join, left: BoundSource, right: BoundSource
) -> list[str]:
    """The columns of a NATURAL join. A CTE that meets itself must not join on its positions."""
    theirs = {entry.name.casefold() for entry in Scope(right.entries).visible()}
    names = [one.name for one in Scope(left.entries).visible() if one.name.casefold() in theirs]

    def spell_out() -> None:
        join.set("method", None)
        join.set("using", [exp.to_identifier(name, quoted=True) for name in names])

    if context.breaks_ties and names:
        context.found.edits.add(join, "using", spell_out)
    return names


def _as_of(
    context: Context, join: exp.Join, sides: tuple[BoundSource, BoundSource], condition: exp.Expr
) -> AsOfJoin:
    left, right = sides
    theirs = set(names_in(*(entry.value for entry in right.entries)))
    tests = [_left_first(test, theirs) for test in conjuncts(condition)]
    keys = [(test.left, test.right) for test in tests if isinstance(test, exp.EQ)]
    by_size = [test for test in tests if test and not isinstance(test, exp.EQ)]
    if join.args.get("using"):  # Its last column is the one that may differ.
        ours, other = keys.pop()
        by_size = [exp.GTE(this=ours, expression=other)]
    is_plain = join.side in ("", "LEFT") and join.kind not in ("SEMI", "ANTI")
    if not is_plain or None in tests or len(by_size) != 1:
        remedy = "Use an inner or LEFT one, on equalities and one comparison."
        raise context.parsed.unsupported(join, "this ASOF JOIN", remedy)
    ties = TieBreak.of(right.positions)
    rivals = [*(other for _, other in keys), by_size[0].right]
    context.found.edits.add(join, "ties", lambda: _keep_first_of(join.this, rivals, ties))
    kind: Literal["inner", "left"] = "left" if join.side else "inner"
    return AsOfJoin(left.plan, right.plan, kind, tuple(keys), by_size[0], ties.keys)


def _left_first(test: exp.Expr, theirs: set[str]) -> exp.Binary | None:
    """A comparison of a left row's value with a right row's, in that order; else None."""
    if not isinstance(test, exp.Binary) or type(test) not in _MIRRORED:
        return None
    one, other = set(names_in(test.left)), set(names_in(test.right))
    if other <= theirs and not one & theirs:
        return test
    if one <= theirs and not other & theirs:
        return _MIRRORED[type(test)](this=test.right.copy(), expression=test.left.copy())
    return None


def _keep_first_of(item: exp.Expr, rivals: list[exp.Expr], ties: TieBreak) -> None:
    """Of the rows that are equally near to everything, leave DuckDB only the first to choose."""
    partition = ", ".join(map(written, rivals))
    order = ", ".join(key.sql() for key in ties.written)
    is_first = exp.Var(this=f"row_number() OVER (PARTITION BY {partition} ORDER BY {order}) = 1")
    wrap_item(item, exp.Select(expressions=[exp.Star()], qualify=exp.Qualify(this=is_first)))


def _using(
    context: Context,
    join: exp.Join,
    names: list[str],
    left: tuple[ScopeColumn, ...],
    right: tuple[ScopeColumn, ...],
) -> tuple[exp.Expr, tuple[ScopeColumn, ...]]:
    """The condition of USING, and the columns with each named pair merged into one."""
    entries, tests = list(left + right), []
    for position, name in enumerate(names):
        node = join.args["using"][position] if join.args.get("using") else join
        place = context.parsed.place(node)
        one, other = Scope(left).resolve("", name, place), Scope(right).resolve("", name, place)
        if node is not join:
            node.replace(exp.to_identifier(one.name, quoted=True))
        context.found.used.update(names_in(one.value, other.value))
        ours = written_as(one.value.copy(), quote(other.name))
        test = ours.eq(written_as(other.value.copy(), quote(other.name)))
        tests.append(written_as(test, f"USING ({one.name})"))
        either = exp.Coalesce(this=one.value.copy(), expressions=[other.value.copy()])
        value = {"RIGHT": other.value, "FULL": either}.get(join.side, one.value)
        entries[entries.index(other)] = replace(other, merged=True)
        first = entries.index(one)
        entries[first : first + 1] = ScopeColumn("", one.name, value), replace(one, merged=True)
    return exp.and_(*tests) if tests else exp.true(), tuple(entries)
