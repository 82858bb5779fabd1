"""Set up the check of a saved `why`: its game is played by the query itself."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.check.audit import Audit
from asp_explain.check.claims import Claim, Name
from asp_explain.check.why import (
    Deleted,
    QueryGame,
    check_appearances,
    check_values,
    check_why,
    mentioned_players,
    name_of,
)
from asp_explain.errors import InputError, UnsupportedError, VerificationError
from asp_explain.formulas.close_calls import on_worlds
from asp_explain.questions.document import plain
from asp_explain.questions.repairs.instance import instance_of
from asp_explain.questions.why.cascade import Cascade
from asp_explain.questions.why.possible import traced_keys
from asp_explain.questions.why.question import PRESENCE_SCORES
from asp_explain.relational.answers import (
    AnswerList,
    listed_answers,
    shape_of,
    trace_answers,
    unrounded_shape,
)
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.reader import read_constraints
from asp_explain.relational.constraints.replay import Removal
from asp_explain.relational.exogenous import Exogenous, probabilities
from asp_explain.relational.provenance.rounding import AT_BOUNDS, Doubt
from asp_explain.relational.queries import Query, reread_query
from asp_explain.relational.replay import (
    Replay,
    ReplayedGame,
    all_but,
    as_decimals,
    audit_runs,
    only_rows,
    reads_floats,
)
from asp_explain.relational.row_names import TableNaming, names
from asp_explain.relational.written.select import RowsOf, all_rows
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted


def audit_why(document: Claim, subject: Any, audit: Audit) -> None:
    """The subject is a catalog, or a list of witnesses."""
    if not isinstance(subject, Catalog):
        keys = [answer["answer"] for answer in document["answers"]]
        audit.require(keys == [[]], "a lineage has one answer.")
        check_why(document, _game_of_witnesses(subject), audit)
        return
    with claimed_game(document, subject, audit) as replayed:
        check_scores(document, replayed, audit)


def check_scores(
    document: Claim, replayed: ReplayedGame, audit: Audit, *further: Callable[[QueryGame], None]
) -> None:
    """The scores and any `further` checks must hold in one and the same reading of floats."""

    def check(game: QueryGame) -> None:
        if _is_in_exact_arithmetic(document):
            check_appearances(document, game, audit)
        _check_on(document, replayed, audit, game)
        for one in further:
            one(game)

    game_of = partial(_game_of_query, document)
    in_floats = game_of(replayed)
    if not replayed.table.listed.boolean:
        check_values(document, in_floats, audit)
    decimal_game = replayed.in_decimals()
    in_decimals = partial(check, game_of(decimal_game)) if decimal_game else None
    try:
        audit.in_either_reading("scores", partial(check, in_floats), in_decimals)
    except VerificationError as failure:
        if not _is_in_exact_arithmetic(document):
            raise
        everywhere = Doubt.LAST_BITS in document["notes"]
        try:
            check(_exact_at_bounds(in_floats, replayed, everywhere))
        except (InputError, UnsupportedError, VerificationError):
            raise failure from None
        where = "a float's last bit may decide" if everywhere else "a number meets its bound"
        audit.trusted.append(
            f"the subsets on which {where}. The scores follow exact arithmetic there, so the "
            f"lineage stood in for DuckDB. In floats, {failure}"
        )


def _is_in_exact_arithmetic(document: Claim) -> bool:
    """Whether a note says that the scores may leave DuckDB's floats."""
    return not {*AT_BOUNDS, Doubt.LAST_BITS}.isdisjoint(document.get("notes", ()))


def _check_on(document: Claim, replayed: ReplayedGame, audit: Audit, game: QueryGame) -> None:
    arguments = document["arguments"]
    if not arguments.get("cascade"):
        check_why(document, game, audit)
        return
    # The counting scores are of another game than those about the answer's presence.
    presence = [name for name in arguments["scores"] if name in PRESENCE_SCORES]
    counting = [name for name in arguments["scores"] if name not in PRESENCE_SCORES]
    for scores, own in (presence, game), (counting, _cascaded(game, arguments, replayed)):
        check_why({**document, "arguments": {**arguments, "scores": scores}}, own, audit)


def key_of(answer: Any) -> str:
    return json.dumps(plain(answer), ensure_ascii=False)


def _replay_of(document: Claim, catalog: Catalog, audit: Audit) -> Replay:
    arguments, budget = document["arguments"], Budget()
    query = reread_query(catalog, arguments, budget)
    shape = shape_of(query, catalog, arguments["column"], budget)
    if document.get("unrounded"):
        shaped = unrounded_shape(query, shape.aggregate, budget) if shape.aggregate else None
        audit.require(shaped, "the query has no rounding that could be left out.")
        query, shape = shaped or (query, shape)
    return Replay(catalog, query, shape, Exogenous.of(arguments["exogenous"], catalog, budget))


def _require_rows(mentioned: Iterable[Name], catalog: Catalog, audit: Audit) -> None:
    sizes: dict[str, int] = {}
    for table, row, *_ in mentioned:
        if table not in sizes:
            audit.require(table in catalog.names, f"no table is called `{table}`.")
            sizes[table] = catalog.load(table, Budget(), ()).size
        audit.require(type(row) is int and 0 <= row < sizes[table], f"`{table}` has no row {row}.")


@contextmanager
def claimed_game(document: Claim, catalog: Catalog, audit: Audit) -> Iterator[ReplayedGame]:
    """The game of the document's answers, in its order, once they are known to be the query's."""
    replay = _replay_of(document, catalog, audit)
    _require_rows(mentioned_players(document["answers"]), catalog, audit)
    query, selection = replay.query, document["arguments"]["answer"]
    with ExitStack() as stack:
        others = _possible_keys(document, replay, stack.enter_context(catalog.scratch()))
        listing = partial(listed_answers, catalog, query, replay.shape, selection, Budget())
        try:
            table = stack.enter_context(listing(others=others))
            places = _places(document, table.listed, audit)
            _require_complete(document, table.listed, places, audit)
        except (InputError, VerificationError) as error:
            # Of rows that tie, a LIMIT may keep others from run to run, but never more or fewer.
            if not query.limited or not _has_as_many(document, replay):
                raise VerificationError(str(error)) from None
            table = stack.enter_context(listing(whole=True, others=others))
            places = _places(document, table.listed, audit)
            audit.trusted.append("which answers the LIMIT keeps. This time it kept others.")
        if document["arguments"].get("possible"):
            audit.trusted.append("that no further answer is possible.")
        claimed = table.only(places, stack.enter_context(catalog.scratch())())
        yield ReplayedGame(claimed, replay.exogenous)


def _has_as_many(document: Claim, replay: Replay) -> bool:
    claimed = sum("returned_without" not in answer for answer in document["answers"])
    with listed_answers(replay.catalog, replay.query, replay.shape, None, Budget()) as table:
        returned = table.listed.returned
    if document["arguments"]["answer"] is None:
        return claimed == returned
    return 0 < claimed <= returned


def _possible_keys(document: Claim, replay: Replay, scratch: Callable[[], str]) -> str | None:
    """The keys that the query returns after the deletions that are to bring answers in.

    Where exact arithmetic may bring one in, all candidates. `check_appearances` then sees to them.
    """
    if document["arguments"].get("possible") and _is_in_exact_arithmetic(document):
        return traced_keys(replay, scratch, Budget())
    lists = filter(None, (answer.get("returned_without") for answer in document["answers"]))
    removals = [Removal(map(name_of, deleted), replay.catalog, scratch) for deleted in lists]
    worlds = [all_but(removal, replay.exogenous) for removal in removals]
    if reads_floats(replay.query):
        worlds += list(map(as_decimals, worlds))
    return replay.keys_table(worlds, scratch, Budget()) if worlds else None


def _places(document: Claim, listed: AnswerList, audit: Audit) -> list[int]:
    """Where each of the document's answers stands among those that the query returns.

    JSON may spell two keys alike, such as times a nanosecond apart. Those go by their order.
    """
    by_key: dict[str, list[int]] = defaultdict(list)
    for place in reversed(range(len(listed.keys))):
        by_key[key_of(listed.keys[place])].append(place)
    places = []
    for answer in document["answers"]:
        key = key_of(answer["answer"])
        audit.require(by_key[key], f"the query does not return {key}.")
        places.append(place := by_key[key].pop())
        is_marked_absent = "returned_without" in answer
        audit.require(is_marked_absent == (place >= listed.returned), f"{key} is wrongly marked.")
        if listed.values is not None and not listed.numeric and "value" in answer:
            same = key_of(answer["value"]) == key_of(listed.values[place])
            audit.require(same, f"the value of {key} is not {answer['value']}.")
    return places


def _require_complete(document: Claim, listed: AnswerList, places: list[int], audit: Audit) -> None:
    for place in sorted(set(range(listed.returned)).difference(places)):
        is_skipped = document["arguments"].get("cells") and None in listed.keys[place]
        audit.require(is_skipped, f"the query also returns {key_of(listed.keys[place])}.")
    audit.checked.append(f"the query returns {counted(len(places), 'answer')}, and no other.")


def _game_of_witnesses(lists: Iterable[Iterable[Any]]) -> QueryGame:
    witnesses = [{name_of(["", plain(label)]) for label in witness} for witness in lists]

    def holds(deleted: Deleted) -> bool:
        return any(not one if deleted is None else one.isdisjoint(deleted) for one in witnesses)

    return QueryGame(lambda worlds, _: [[1 if holds(deleted) else None] for deleted in worlds])


def _game_of_query(document: Claim, replayed: ReplayedGame) -> QueryGame:
    arguments, table, exogenous = document["arguments"], replayed.table, replayed.exogenous
    catalog, budget = table.catalog, Budget()
    chances = probabilities(arguments["probability"] or {}, catalog, budget)
    players = replayed.players(budget) if "replay" in document.get("methods", ()) else None

    def instance(deleted: Deleted, scratch: Callable[[], str]) -> RowsOf:
        """Written as replay wrote it, since a filter bears on DuckDB's order of adding floats."""
        if deleted is None:
            return only_rows(np.zeros(0, dtype=np.int64), exogenous)
        if not deleted:
            return all_rows
        if players is not None:
            return only_rows(_left(players, deleted, table.query), exogenous)
        return all_but(Removal(deleted, catalog, scratch), exogenous)

    def play(worlds: Sequence[Deleted], answers: Sequence[int]) -> list[list[float | None]]:
        with catalog.scratch() as scratch:
            instances = [instance(deleted, scratch) for deleted in worlds]
            own = replace(replayed, table=table.only(answers, scratch()))
            outcomes = own.play_on(instances, budget)
        values = outcomes.values.astype(float).astype(object)
        values[~outcomes.holds] = None
        return list(values.tolist())

    def chance(name: Name) -> float:
        return float(chances.take(catalog.load(name[0], budget, ()).offset + name[1], mode="clip"))

    runs = audit_runs(table.query)
    game = QueryGame(play, chance, runs)
    if not arguments.get("constraints"):
        return game
    violated = instance_of(arguments, catalog).violated

    def consistent(deleted: Collection[Name]) -> bool:
        return not violated(set(deleted))

    return replace(game, consistent=consistent)


def _left(rows: Rows, deleted: Deleted, query: Query) -> Rows:
    if deleted is None:
        return rows[:0]
    ids = [query.tables[name[0]].offset + name[1] for name in deleted if name[0] in query.tables]
    return rows[~np.isin(rows, ids)]


def _exact_at_bounds(game: QueryGame, replayed: ReplayedGame, everywhere: bool) -> QueryGame:
    """The game in which an answer's lineage decides its close calls, and DuckDB all else.

    A function that only DuckDB knows may jump anywhere, so then they are `everywhere`.
    """
    traced = trace_answers(replayed.table, replayed.exogenous, Budget())
    rows = traced.formula.rows[traced.formula.leaves]
    everywhere &= Doubt.LAST_BITS in replayed.table.query.doubts

    def play(worlds: Sequence[Deleted], answers: Sequence[int]) -> list[list[float | None]]:
        played = list(map(list, game.play(worlds, answers)))
        kept = [_left(rows, deleted, replayed.table.query) for deleted in worlds]
        for column, answer in enumerate(answers):
            roots = np.array([traced.presence[answer], traced.games[answer]])
            is_close, values = on_worlds(traced.formula, roots, kept)
            for line in np.flatnonzero(is_close | everywhere):
                holds, value = values[line]
                played[line][column] = value if holds else None
        return played

    return replace(game, play=play)


def _cascaded(game: QueryGame, arguments: Claim, replayed: ReplayedGame) -> QueryGame:
    """The game in which each deletion takes along the rows that lose their last parent."""
    catalog, budget = replayed.table.catalog, Budget()
    naming = TableNaming(Players(catalog))
    texts = [f"{text}\n" for text in arguments["constraints"]]  # So that none passes for a path.
    constraints = read_constraints(texts, catalog, arguments.get("constants"), budget)
    cascade = Cascade.of(constraints, replayed.exogenous, budget)

    def brought_down(deleted: Deleted) -> Deleted:
        if deleted is None:
            return None
        rows = np.array([naming.find(*name) for name in deleted], dtype=np.int64)
        return names(naming, cascade.lost(rows))

    def play(worlds: Sequence[Deleted], answers: Sequence[int]) -> Sequence[Sequence[float | None]]:
        return game.play(list(map(brought_down, worlds)), answers)

    return replace(game, play=play)
