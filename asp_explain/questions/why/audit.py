"""Set up the check of a saved `why`: its game is played by the query itself."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from asp_explain.check.audit import Audit
from asp_explain.check.why import Claim, Deleted, Name, QueryGame, check_why, name_of, named_rows
from asp_explain.errors import InputError, VerificationError
from asp_explain.questions.document import plain
from asp_explain.questions.repairs.instance import instance_of
from asp_explain.questions.why.cascade import Cascade
from asp_explain.questions.why.question import PRESENCE_SCORES
from asp_explain.relational.answers import AnswerTable, listed_answers, shape_of, unrounded_shape
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.reader import read_constraints
from asp_explain.relational.constraints.replay import Removal
from asp_explain.relational.exogenous import Exogenous, probabilities
from asp_explain.relational.queries import reread_query
from asp_explain.relational.replay import Replay, ReplayedGame, all_but, only_rows
from asp_explain.relational.row_names import TableNaming, names
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted

_ROW_READS = 30_000_000  # Larger tables get fewer replays.


def audit_why(document: Claim, subject: Any, audit: Audit) -> None:
    """The subject is a catalog, or a list of witnesses."""
    arguments = document["arguments"]
    if not isinstance(subject, Catalog):
        audit.require(
            [one["answer"] for one in document["answers"]] == [[]], "a lineage has one answer."
        )
        check_why(document, _game_of_witnesses(subject), audit)
        return
    budget = Budget()
    query = reread_query(subject, arguments, budget)
    shape = shape_of(query, subject, arguments["column"], budget)
    if document.get("unrounded"):
        shaped = unrounded_shape(query, shape.aggregate, budget) if shape.aggregate else None
        audit.require(shaped, "the query has no rounding that could be left out.")
        query, shape = shaped or (query, shape)
    _require_rows(named_rows(document["answers"]), subject, audit)
    exogenous = Exogenous.of(arguments["exogenous"], subject, budget)
    with ExitStack() as stack:
        scratch = stack.enter_context(subject.scratch())
        others = _possible_keys(document, Replay(subject, query, shape, exogenous), scratch)

        def compare(whole: bool) -> tuple[AnswerTable, list[int]]:
            answer = arguments["answer"]
            table = stack.enter_context(
                listed_answers(subject, query, shape, answer, budget, whole, others)
            )
            return table, _places(document, table, not whole, audit)

        try:
            table, places = compare(whole=False)
        except (InputError, VerificationError) as error:
            if not query.limited or not document["answers"]:
                raise VerificationError(str(error)) from None
            table, places = compare(whole=True)
            audit.trusted.append("which answers the LIMIT keeps. This time it kept others.")
        _check_scores(document, ReplayedGame(table, exogenous), places, audit)
    if arguments.get("possible"):
        audit.trusted.append("that no further answer is possible.")


def _possible_keys(document: Claim, replay: Replay, scratch: Callable[[], str]) -> str | None:
    """The keys that the query returns after the deletions that are to bring answers in."""
    lists = filter(None, (answer.get("returned_without") for answer in document["answers"]))
    removals = [Removal(map(name_of, deleted), replay.catalog, scratch) for deleted in lists]
    worlds = [all_but(removal, replay.exogenous) for removal in removals]
    return replay.keys_table(worlds, scratch, Budget()) if worlds else None


def _check_scores(document: Claim, replayed: ReplayedGame, places: list[int], audit: Audit) -> None:
    """Under a cascade, the counting scores are of another game than the others."""
    arguments, catalog = document["arguments"], replayed.table.catalog
    game = _game_of_query(arguments, replayed, places)
    if not arguments.get("cascade"):
        check_why(document, game, audit)
        return
    budget = Budget()
    texts = [f"{text}\n" for text in arguments["constraints"]]
    constraints = read_constraints(texts, catalog, arguments.get("constants"), budget)
    cascade, naming = (
        Cascade.of(constraints, replayed.exogenous, budget),
        TableNaming(Players(catalog)),
    )

    def brought_down(deleted: Deleted) -> Deleted:
        if deleted is None:
            return None
        return names(
            naming, cascade.lost(np.array([naming.find(*name) for name in deleted], np.int64))
        )

    cascaded = replace(game, play=lambda worlds: game.play(list(map(brought_down, worlds))))
    for own, is_about_presence in (game, True), (cascaded, False):
        scores = [
            one for one in arguments["scores"] if (one in PRESENCE_SCORES) == is_about_presence
        ]
        check_why({**document, "arguments": {**arguments, "scores": scores}}, own, audit)


def key_of(answer: Any) -> str:
    return json.dumps(plain(answer), ensure_ascii=False)


def _require_rows(names: Iterable[Name], catalog: Catalog, audit: Audit) -> None:
    sizes: dict[str, int] = {}
    for table, row, *_ in names:
        if table not in sizes:
            audit.require(table in catalog.names, f"no table is called `{table}`.")
            sizes[table] = catalog.load(table, Budget(), ()).size
        audit.require(type(row) is int and 0 <= row < sizes[table], f"`{table}` has no row {row}.")


def _places(document: Claim, table: AnswerTable, complete: bool, audit: Audit) -> list[int]:
    """Where each of the document's answers stands among those that the query returns.

    JSON may spell two keys alike, such as times a nanosecond apart. Those go by their order.
    """
    listed, by_key = table.listed, defaultdict(list)
    for place, key in reversed(list(enumerate(listed.keys))):
        if not (document["arguments"].get("cells") and None in key):
            by_key[key_of(key)].append(place)
    places = []
    for answer in document["answers"]:
        key = key_of(answer["answer"])
        audit.require(by_key[key], f"the query does not return {key}.")
        places.append(by_key[key].pop())
        is_returned = places[-1] < listed.returned
        audit.require(is_returned != ("returned_without" in answer), f"{key} is wrongly marked.")
        if listed.values is not None and not listed.numeric and "value" in answer:
            same = key_of(answer["value"]) == key_of(listed.values[places[-1]])
            audit.require(same, f"the value of {key} is not {answer['value']}.")
    if complete:
        for key, rest in by_key.items():
            audit.require(
                min(rest, default=listed.returned) >= listed.returned,
                f"the query also returns {key}.",
            )
        audit.checked.append(f"the query returns {counted(len(places), 'answer')}, and no other.")
    return places


def _game_of_witnesses(lists: Iterable[Iterable[Any]]) -> QueryGame:
    witnesses = [{name_of(["", plain(label)]) for label in witness} for witness in lists]

    def holds(deleted: Deleted) -> bool:
        return any(not one if deleted is None else one.isdisjoint(deleted) for one in witnesses)

    return QueryGame(lambda worlds: [[1 if holds(deleted) else None] for deleted in worlds])


def _game_of_query(arguments: Claim, replayed: ReplayedGame, places: list[int]) -> QueryGame:
    table, exogenous = replayed.table, replayed.exogenous
    catalog, budget = table.catalog, Budget()
    chances = probabilities(arguments["probability"] or {}, catalog, budget)

    def play(worlds: Sequence[Deleted]) -> list[list[float | None]]:
        with catalog.scratch() as scratch:
            instances = [
                only_rows(np.zeros(0, dtype=np.int64), exogenous)
                if deleted is None
                else all_but(Removal(deleted, catalog, scratch), exogenous)
                for deleted in worlds
            ]
            outcomes = replayed.play_on(instances, budget)
        values = np.where(outcomes.holds, outcomes.values.astype(float), None)
        return list(values[:, places].tolist())

    def chance(name: Name) -> float:
        return float(chances.take(catalog.load(name[0], budget, ()).offset + name[1], mode="clip"))

    rows = sum(stored.size for stored in table.query.tables.values())
    runs = int(np.clip(_ROW_READS // (rows + 1), 10, 600))
    game = QueryGame(play, chance, runs, numeric=not table.listed.boolean)
    if not arguments.get("constraints"):
        return game
    violated = instance_of(arguments, catalog).violated

    def consistent(deleted: Collection[Name]) -> bool:
        return not violated(set(deleted))

    return replace(game, consistent=consistent)
