"""Refuse two snapshots if the stacked rows of one give other values than it does itself.

Stacking gives each column one type, and takes the later side's columns and views. Where the
snapshots differ in these, either the query's form proves that it does not matter, or each segment
adds the same to a measure both ways, or the query is run on every choice of segments.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from asp_explain.errors import InputError, UnsupportedError
from asp_explain.formulas.rationals import ROUNDABLE
from asp_explain.formulas.truth_table import all_worlds
from asp_explain.questions.compare.game import ID, POSITION, SIDE, ChangeGame, rows_under
from asp_explain.questions.compare.guards import computes_with
from asp_explain.questions.compare.own_sums import has_same_sums
from asp_explain.questions.compare.question import AFTER, BEFORE, SIDES, CompareQuestion
from asp_explain.questions.compare.stacking import Scratch, added_in_vain, stacked_rows
from asp_explain.questions.compare.widening import Widened, goes_unnoticed, widened
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.queries import Query, RuleQuery, bound_of, reread_query
from asp_explain.relational.replay import can_try_all
from asp_explain.relational.row_expressions import row_value
from asp_explain.relational.segments import Segmentation
from asp_explain.relational.sql.outline import outline
from asp_explain.relational.sql.plan_types import PlanTypes
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import find

TRIED_SEGMENTS = 12  # Up to so many, every choice of them is tried.
_NUMBERS = int, float, Decimal

_Rows = list[list[Any]]


@dataclass(frozen=True)
class Difference:
    """A way in which a snapshot's stacked rows are read otherwise than its own."""

    what: str
    remedy: str
    side: int
    is_harmless: bool = False  # Whether that is proved.

    def refusal(self, effect: str, query: Query) -> UnsupportedError:
        return UnsupportedError(f"{self.what}, which {effect}. {self.remedy}", query.text.name)


def find_differences(
    question: CompareQuestion, stacked: Sequence[str], scratch: Scratch, budget: Budget
) -> list[Difference]:
    """For `require_same_values` to settle. Raises for one that shows at once."""
    if not question.of_snapshots:
        return []
    found = list(_retyped(question, stacked, scratch, budget))
    if question.by and question.by.table in stacked:
        for retyped in found:
            _require_same_segments(question, question.by, retyped, scratch, budget)
    if redefined := _redefined(question, budget):
        found.append(replace(redefined, is_harmless=_is_read_alike(question, budget)))
    elif translated := _translated(question):
        found.append(replace(translated, is_harmless=_is_read_alike(question, budget)))
    if found and _has_all_views(question):
        stacks = {name: stacked_rows(question, name, scratch, budget) for name in stacked}
        catalog = question.catalog.replacing(stacks, ROW, 0)
        query = _read_on(catalog, question, budget)
        for side in sorted({one.side for one in found}):
            ours = _returned(catalog, query, dict.fromkeys(stacks, f"{SIDE} = {side}"), budget)
            with _snapshot(question, side) as own:
                theirs = _returned(own, _read_on(own, question, budget, query), {}, budget)
            if not _are_same(ours, theirs):
                culprit = min(found, key=lambda one: (one.side != side, one.is_harmless))
                raise culprit.refusal("changes what the query returns", query)
    return found


def _require_same_segments(
    question: CompareQuestion,
    by: Segmentation,
    retyped: Difference,
    scratch: Scratch,
    budget: Budget,
) -> None:
    """An expression such as `g // 2` may put a row in another segment once `g` is a double."""
    if all(one in question.catalog.table(by.table).columns for one in by.headings):
        return

    def segments(catalog: Catalog, values: Sequence[str], position: str, rows: str) -> _Rows:
        select = f"SELECT {', '.join(values)}, sum(hash(({position})::BIGINT))::VARCHAR FROM {rows}"
        return _sorted_untyped(catalog.run(f"{select} GROUP BY ALL", budget).fetchall())

    rows = f"{stacked_rows(question, by.table, scratch, budget)} WHERE {SIDE} = {retyped.side}"
    ours = segments(question.catalog, by.values, f"{ROW} // 2", rows)
    with _snapshot(question, retyped.side) as own, suppress(InputError):  # It fits one side only.
        values = [row_value(own, by.table, heading, "by", budget) for heading in by.headings]
        if not _are_same(ours, segments(own, values, ROW, own.load(by.table, budget, ()).sql)):
            raise retyped.refusal(f"changes the segments of `{by}`", question.query)


def require_same_values(
    question: CompareQuestion, differences: Sequence[Difference], game: ChangeGame, budget: Budget
) -> None:
    """Every choice of a snapshot's segments must give what its stacked rows do."""
    catalog, can_run = game.table.catalog, _has_all_views(question)
    harmless_first = sorted(differences, key=lambda one: not one.is_harmless)
    for side, difference in {one.side: one for one in harmless_first}.items():
        query = _read_on(catalog, question, budget)
        select = (
            f"SELECT {POSITION}, {ID} FROM {query.tables[game.split].sql} WHERE {SIDE} = {side}"
        )
        rows = catalog.run(select, budget).fetchnumpy()
        ids = np.unique(rows[ID])
        if not (can_run and can_try_all(query, len(ids))):
            if difference.is_harmless:
                continue
            if can_run and _has_same_sums(question, query, game, side, rows, budget):
                continue
        if len(ids) > TRIED_SEGMENTS or not can_run:
            effect = f"may change what the query returns on some of {len(ids):,} segments"
            raise difference.refusal(effect, query)
        with _snapshot(question, side) as own, own.scratch() as scratch:
            original, split = _read_on(own, question, budget, query), own.table(game.split).name
            own.register(owners := scratch(), rows)
            for world in all_worlds(len(ids)):
                is_chosen = f"{ID} IN ({', '.join(map(str, [-1, *ids[world]]))})"
                stacked = dict.fromkeys(game.others, f"{SIDE} = {side}") | {game.split: is_chosen}
                chosen = {split: f"{ROW} IN (SELECT {POSITION} FROM {owners} WHERE {is_chosen})"}
                theirs = _returned(own, original, chosen, budget)
                if not _are_same(_returned(catalog, query, stacked, budget), theirs):
                    raise difference.refusal("changes what the query returns", query)


def _has_same_sums(
    question: CompareQuestion,
    stacked: Query,
    game: ChangeGame,
    side: int,
    owners: Mapping[str, Any],
    budget: Budget,
) -> bool:
    with _snapshot(question, side) as own:
        original = _read_on(own, question, budget, stacked)
        return has_same_sums(game, side, original, own, owners, budget)


def _retyped(
    question: CompareQuestion, stacked: Sequence[str], scratch: Scratch, budget: Budget
) -> Iterator[Difference]:
    """For each side, the columns whose type is not that of the game.

    A table that is not stacked has equal rows on both sides, and the game has the later ones.
    """
    catalogs = [period.catalog for period in question.periods]
    kinds: list[dict[tuple[str, str], Widened]] = [{}, {}]
    described, in_game = {}, {}
    for name in question.query.tables:
        unused = added_in_vain(question, name, budget)
        for column in (one for one in question.catalog.columns_read(name) if one not in unused):
            types = [_type_of(catalog, name, column, budget) for catalog in catalogs]
            if types[0] == types[1]:
                continue
            described[name, column] = f"`{name}.{column}` is {types[0]} before and {types[1]} after"
            rows = stacked_rows(question, name, scratch, budget)
            common = question.catalog.collated_type(rows, column, budget)
            in_game[name, column] = common if name in stacked else types[AFTER]
            for side in (side for side in SIDES if types[side] != common):
                own = catalogs[side].table(name).column(column)
                rows = catalogs[side].load(name, budget, [own]).sql
                kind = widened(catalogs[side], rows, quote(own), types[side], common, budget)
                columns = kinds[side if name in stacked else BEFORE]
                columns[name, column] = max(kind, columns.get((name, column), kind))
    for side, columns in enumerate(kinds):
        if columns:
            what = described[max(columns, key=columns.__getitem__)]
            is_harmless = _is_unnoticed(question, columns, in_game, budget)
            yield Difference(what, "Give it the same type in both snapshots.", side, is_harmless)


def _is_unnoticed(
    question: CompareQuestion,
    columns: Mapping[tuple[str, str], Widened],
    types: Mapping[tuple[str, str], str],
    budget: Budget,
) -> bool:
    if isinstance(question.query, RuleQuery):
        are_numbers = max(columns.values()) <= Widened.EQUAL
        return are_numbers and not computes_with(question, columns, budget)
    bound = bound_of(question.query)
    if bound is None:
        return False
    return goes_unnoticed(bound, columns, PlanTypes(bound, question.catalog, types))


def _type_of(catalog: Catalog, name: str, column: str, budget: Budget) -> str:
    own = catalog.table(name, "before", budget).column(column, "before")
    return catalog.collated_type(catalog.load(name, budget, [own]).sql, own, budget)


def _redefined(question: CompareQuestion, budget: Budget) -> Difference | None:
    """A view or a table that SQL may read otherwise in the earlier snapshot."""
    before, after = (period.catalog for period in question.periods)
    if question.query.language != "sql":
        return None
    for name in sorted(after.views_read):
        if find(name, before.names) and before.view(name, budget) != after.view(name, budget):
            what = f"the view `{name}` is defined otherwise before"
            remedy = "Name one of its columns in `by`, to compare the view's own rows."
            return Difference(what, remedy, BEFORE)
    if not _has_all_views(question):
        return None  # Only the later views give the query a meaning.
    for name in question.query.tables:
        earlier, later = before.table(name, "before", budget), after.table(name)
        matched = [find(one, later.columns) for one in earlier.columns]
        if matched == list(later.columns):
            continue
        what = f"`{name}` has its columns in other places before"
        if None in matched:
            what = f"`{name}.{list(earlier.columns)[matched.index(None)]}` exists only before"
        remedy = "Name the columns in place of `*`, NATURAL or their positions."
        return Difference(what, remedy, BEFORE)
    return None


def _translated(question: CompareQuestion) -> Difference | None:
    """A translation goes by the later snapshot's types and values."""
    is_translated = question.query.language == "sql" and question.catalog.dialect != "duckdb"
    if not is_translated or not _has_all_views(question):
        return None
    what = "the query is translated otherwise for the types and values before"
    return Difference(what, "Give it in DuckDB's SQL.", BEFORE)


def _is_read_alike(question: CompareQuestion, budget: Budget) -> bool:
    """Whether the text is sure to mean on the earlier snapshot what it does on the later."""
    with ExitStack() as stack:
        before, after = (stack.enter_context(_snapshot(question, side)) for side in SIDES)
        try:
            old, new = (_read_on(catalog, question, budget) for catalog in (before, after))
        except InputError:
            return False
        if (old_plan := bound_of(old)) and (new_plan := bound_of(new)):
            return outline(old_plan) == outline(new_plan)
        # Without a plan, all columns count as read if any is read otherwise than by its name.
        views = before.views_read | after.views_read
        return (
            before.views_read == after.views_read
            and all(before.view(name, budget) == after.view(name, budget) for name in views)
            and {name: before.columns_read(name) for name in old.tables}
            == {name: after.columns_read(name) for name in new.tables}
        )


def _has_all_views(question: CompareQuestion) -> bool:
    """Whether the query can be run on the earlier snapshot as it is."""
    names = question.periods[BEFORE].catalog.names
    return all(find(name, names) for name in question.catalog.views_read)


@contextmanager
def _snapshot(question: CompareQuestion, side: int) -> Iterator[Catalog]:
    """One side, on which nothing has been read yet."""
    with question.periods[side].catalog.for_question() as catalog:
        catalog.dialect = question.catalog.dialect
        for name in question.query.tables:
            catalog.take_as_table(catalog.table(name).name)
        yield catalog


def _read_on(
    catalog: Catalog, question: CompareQuestion, budget: Budget, stacked: Query | None = None
) -> Query:
    """A PIVOT without IN gets the columns that it has on the `stacked` rows of both sides."""
    arguments = {**question.query.arguments, "constants": question.constants}
    if stacked and catalog.dialect == "duckdb" and (bound := bound_of(stacked)):
        arguments["sql"] = bound.text.content
    return reread_query(catalog, arguments, budget)


def _returned(
    catalog: Catalog, query: Query, conditions: Mapping[str, str], budget: Budget
) -> _Rows | None:
    """The sorted rows, in a form that does not show their types. None after an error."""
    with catalog.scratch() as scratch:
        try:
            returned = query.plain(scratch, budget, partial(rows_under, conditions), whole=True)
            rows = catalog.run(returned, budget).fetchall()
        except InputError:
            return None
    if (bound := bound_of(query)) and bound.gained_grouping:  # The other reading may lack it.
        rows = [row[: bound.selected] + row[bound.selected + 1 :] for row in rows]
    return _sorted_untyped(rows)


def _sorted_untyped(rows: Sequence[Sequence[Any]]) -> _Rows:
    return sorted(map(list, {tuple(map(_untyped, row)) for row in rows}))


def _untyped(value: Any) -> tuple[str, float]:
    if isinstance(value, _NUMBERS) and math.isfinite(value):
        return "", float(value)
    return repr(str(value).removesuffix(" 00:00:00")), 0


def _are_same(ours: _Rows | None, theirs: _Rows | None) -> bool:
    if ours is None or theirs is None or list(map(len, ours)) != list(map(len, theirs)):
        return ours == theirs
    return all(
        text == other_text and _is_close(number, other)
        for row, other_row in zip(ours, theirs, strict=True)
        for (text, number), (other_text, other) in zip(row, other_row, strict=True)
    )


def _is_close(one: float, other: float) -> bool:
    """Up to the order in which floats were added, which does not show in whole numbers."""
    if one % 1 == other % 1 == 0 and abs(one) < ROUNDABLE:
        return one == other
    return math.isclose(one, other, rel_tol=1e-10, abs_tol=1e-10)
