"""WITH RECURSIVE, round by round."""

from collections.abc import Callable
from dataclasses import replace
from math import isinf

from asp_explain.errors import LimitError, UnsupportedError, notify
from asp_explain.formulas.formula import TRUE
from asp_explain.relational.datalog.evaluation import ROUND_LIMIT, ROW_LIMIT
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.joins import fixpoint, union_all

#: A step that reads an aggregate keeps its rows for every value that the aggregate might take. So
#: the recursion may go on here long after it has ended on each subset.
_ROUNDS_WITH_AGGREGATE = 200


def recurse(
    space: Workspace,
    start: Frame,
    step: Callable[[Frame], Frame],
    as_sets: bool,
    check: Callable[[Frame], None],
    reads_aggregate: bool,
) -> Frame:
    """The rows of `start`, and of `step` applied until it finds no more.

    Under UNION ALL each row has one derivation. Under UNION the rounds only find the tuples that
    are possible; their lineage is then one cyclic formula, and no path is listed. `check` is
    shown all the rows that UNION makes distinct.
    """
    types = dict(zip(start.columns, space.types(start, start.columns), strict=True))

    def typed(frame: Frame) -> Frame:
        cast = step(frame).computing({name: f"{name}::{kind}" for name, kind in types.items()})
        return cast.keeping(start.columns)

    columns, gate = ", ".join(start.columns), space.name()
    found = space.store(
        f"SELECT *, 0::BIGINT AS {gate} FROM ({start.select(start.columns)}) LIMIT 0"
    )
    newest, total = start, 0
    for _ in range(_ROUNDS_WITH_AGGREGATE if reads_aggregate else ROUND_LIMIT):
        if as_sets:
            unseen = f"{newest.select(start.columns)} EXCEPT SELECT {columns} FROM {found}"
            select = f"SELECT *, {TRUE} FROM ({unseen})"
        else:
            rows = space.listing(newest).frame
            select = rows.select(start.columns + rows.gates)
        space.catalog.run(f"INSERT INTO {found} {select}", space.budget)
        newest = Frame((f"(FROM {found} WHERE rowid >= {total})",), start.columns, (gate,))
        before = total
        [[total]] = space.fetch(f"SELECT count(*) FROM {found}")
        if total == before or total > ROW_LIMIT:
            break
        newest = typed(newest)
    if total != before and reads_aggregate:
        if isinf(space.budget.remaining):
            notify("this recursion may never end on some subset of the rows. Give a time limit.")
        raise UnsupportedError(
            "this recursion reads an aggregate in each round, and grows too far to be traced. "
            "Bound it by a constant, or write it with `range`."
        )
    if total != before:
        raise LimitError(
            f"the recursion still grows at the limit of {ROW_LIMIT:,} rows or {ROUND_LIMIT:,} "
            "rounds. Bound it, or write UNION for UNION ALL if the data have cycles."
        )
    every = Frame((found,), start.columns, (gate,))
    if not as_sets:
        return every
    tuples = space.listing(replace(every, gates=(), sources=(f"(FROM {found} ORDER BY ALL)",)))

    def derive(frames: dict[str, Frame]) -> dict[str, Frame]:
        derived = union_all(space, [start, typed(frames[""].keeping(start.columns))])
        check(derived)
        return {"": derived}

    return fixpoint(space, {"": tuples}, derive)[""].keeping(start.columns)
