"""Joins and set operations on frames."""

from collections.abc import Callable, Sequence

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.formulas.formula import SUM, TRUE, Groups
from asp_explain.formulas.ragged import starts_of
from asp_explain.relational.provenance.algebra import Algebra, Number
from asp_explain.relational.provenance.frames import Frame, Listing, Workspace


def union_all(space: Workspace, frames: Sequence[Frame]) -> Frame:
    """Columns are matched by name, and those that a frame lacks are NULL."""
    gates = tuple(space.name() for _ in range(max(len(frame.gates) for frame in frames)))
    selects = []
    for frame in frames:
        own = [*frame.gates, *[str(TRUE)] * len(gates)]
        named = (f"({gate})::BIGINT AS {name}" for gate, name in zip(own, gates, strict=False))
        selects.append(frame.select([*frame.columns, *named] or ["1 AS one"]))
    columns = tuple(dict.fromkeys(name for frame in frames for name in frame.columns))
    symbolic = {name: kind for frame in frames for name, kind in frame.symbolic.items()}
    return Frame((f"({' UNION ALL BY NAME '.join(selects)})",), columns, gates, (), symbolic)


def matched(space: Workspace, rows: Listing, matches: Frame) -> Nodes:
    """For each listed row, whether one of the matches that carry its number holds."""
    found = space.listing(matches.keeping([rows.number]))
    [lines] = space.values(found, [rows.number])
    return space.builder.some_in(Groups(lines, len(rows)), found.gates)


def unmatched(space: Workspace, rows: Listing, matches: Frame) -> Frame:
    """The rows that an outer join pads. `matches` leaves out the rows' own gates."""
    alone = space.builder.negation(matched(space, rows, matches))
    return space.gated(rows, space.builder.all_of(rows.gates, alone))


def distinct(space: Workspace, frame: Frame) -> Frame:
    rows = space.listing(frame)
    groups, heads = space.group(rows, frame.columns)
    return space.gated(heads, space.builder.some_in(groups, rows.gates)).keeping(frame.columns)


def difference(
    space: Workspace, left: Frame, right: Frame, intersect: bool, as_sets: bool
) -> Frame:
    """EXCEPT or INTERSECT. With ALL, a row's k-th copy is there if the counts leave k or more."""
    builder, side = space.builder, space.name()
    sides = left.computing({side: "true"}), right.computing({side: "false"})
    rows = space.listing(union_all(space, sides))
    groups, heads = space.group(rows, left.columns)
    [is_left] = space.values(rows, [side])
    ours, theirs = groups[is_left], groups[~is_left]
    our_gates, their_gates = rows.gates[is_left], rows.gates[~is_left]
    if as_sets:
        in_left, in_right = builder.some_in(ours, our_gates), builder.some_in(theirs, their_gates)
        gates = builder.all_of(in_left, in_right if intersect else builder.negation(in_right))
        return space.gated(heads, gates).keeping(left.columns)
    algebra, lines = Algebra(builder), np.sort(ours.of)
    earlier_copies = algebra.constant(np.arange(len(lines)) - starts_of(ours.sizes)[lines])
    mine = Number(earlier_copies.known, builder.grouped(SUM, ours, our_gates)[lines])
    others = Number(earlier_copies.known, builder.grouped(SUM, theirs, their_gates)[lines])
    if intersect:
        holds = algebra.both(
            algebra.above(mine, earlier_copies), algebra.above(others, earlier_copies)
        )
    else:
        holds = algebra.above(algebra.plus(mine, others, -1), earlier_copies)
    return space.repeated(heads, lines, holds.true).keeping(left.columns)


def fixpoint(
    space: Workspace,
    heads: dict[str, Listing],
    derive: Callable[[dict[str, Frame]], dict[str, Frame]],
) -> dict[str, Frame]:
    """Give each possible tuple of some relations the OR of its derivations, cycles and all."""
    reserved = {name: space.builder.reserve(len(rows)) for name, rows in heads.items()}
    frames = {name: space.gated(rows, reserved[name]) for name, rows in heads.items()}
    for name, derived in derive(frames).items():
        rows = heads[name]
        theirs = {own: space.name() for own in derived.columns}
        same = (f"{own} IS NOT DISTINCT FROM {new}" for own, new in theirs.items())
        derivations = rows.bare.times(derived.renaming(theirs)).where(*same)
        found = space.listing(derivations.keeping([rows.number]))
        [lines] = space.values(found, [rows.number])
        space.builder.define(reserved[name], Groups(lines, len(rows)), found.gates)
    return frames
