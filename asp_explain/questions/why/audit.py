"""The game behind a saved `why`, played by the query itself."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from asp_explain.check.why import Name, QueryGame, name_of
from asp_explain.questions.document import plain
from asp_explain.questions.repairs.instance import instance_of
from asp_explain.relational.answers import shape_of
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.exogenous import Exogenous, probabilities
from asp_explain.relational.queries import reread_query
from asp_explain.relational.replay import Replay
from asp_explain.runtime.budget import Budget

_ROW_READS = 30_000_000  # Larger tables get fewer replays.


def game_of(arguments: Mapping[str, Any], subject: Any) -> QueryGame:
    """The subject is a catalog, or a list of witnesses."""
    game = _of_query(arguments, subject) if isinstance(subject, Catalog) else _of_witnesses(subject)
    return replace(game, weights=arguments["weights"] or ())


def _of_witnesses(lists: Iterable[Iterable[Any]]) -> QueryGame:
    witnesses = [{name_of(["", plain(label)]) for label in witness} for witness in lists]

    def play(deleted: Collection[Name] | None) -> dict[str, float]:
        complete = (not one if deleted is None else one.isdisjoint(deleted) for one in witnesses)
        return {key_of(()): 1} if any(complete) else {}

    return QueryGame(play, key_of)


def _of_query(arguments: Mapping[str, Any], subject: Catalog) -> QueryGame:
    budget = Budget()
    query = reread_query(subject, arguments, budget)
    exogenous = Exogenous.of(arguments["exogenous"], subject, budget)
    replay = Replay(
        subject, query, shape_of(query, subject, arguments["column"], budget), exogenous
    )
    chances = probabilities(arguments["probability"] or {}, subject, budget)

    def play(deleted: Collection[Name] | None) -> dict[str, float]:
        values: dict[str, float] = defaultdict(float)
        for key, value in replay(deleted):
            number = float(value or 0) if np.isfinite(float(value or 0)) else 0
            values[key_of(key)] = values[key_of(key)] + number if replay.shape.aggregate else 1
        return dict(values)

    def chance(name: Name) -> float:
        return float(chances.take(subject.load(name[0], budget, ()).offset + name[1], mode="clip"))

    rows = sum(stored.size for stored in query.tables.values())
    game = QueryGame(play, key_of, chance, runs=int(np.clip(_ROW_READS // (rows + 1), 10, 600)))
    if not arguments.get("constraints"):
        return game
    violated = instance_of(arguments, subject).violated
    return replace(game, consistent=lambda deleted: not violated(set(deleted)))


def key_of(answer: Any) -> str:
    return json.dumps(plain(answer), ensure_ascii=False)
