"""Check the scores of query answers by running the query on sub-instances."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.text import counted

BRUTE_FORCE_ROWS = 8

Name = tuple[Any, ...]
Claim = Mapping[str, Any]


@dataclass(frozen=True)
class QueryGame:
    #: The answers, by their JSON text, and their values without some rows; None deletes all.
    play: Callable[[Collection[Name] | None], Mapping[str, float]]
    key: Callable[[Any], str]
    chance: Callable[[Name], float] = lambda _: 0.5
    weights: Sequence[float] = ()  # Of a semivalue, by the size of a coalition of all rows.
    runs: int = 1000  # Of the query, for contingency sets; and as many again for brute force.
    #: Whether the constraints hold without some rows, if there are any.
    consistent: Callable[[Collection[Name]], bool] | None = None


def check_why(
    answers: Sequence[Claim], scores: Sequence[str], game: QueryGame, audit: Audit
) -> None:
    full = game.play(())
    for answer in answers:
        key = game.key(answer["answer"])
        audit.require(key in full, f"the query does not return {key}.")
    audit.checked.append(f"the query returns {counted(len(answers), 'answer')}.")
    if "shapley" in scores and not any(
        "column" in row for one in answers for row in one["rows"][:1]
    ):
        _check_sums(answers, full, game, audit)
    if "responsibility" in scores:
        _check_sets(answers, game, audit)
    runs = forced = 0
    for answer in answers:
        if (players := answer.get("players")) is not None and runs + 2 ** len(players) <= game.runs:
            _brute_force(answer, scores, game, audit)
            runs, forced = runs + 2 ** len(players), forced + 1
    if forced:
        kind = "counting score" if game.consistent else "score"
        audit.checked.append(f"every {kind} of {counted(forced, 'answer')}, by brute force.")
    if forced < len(answers) or game.consistent:
        audit.trusted.append(
            "where there was no brute force: that the contingency sets are smallest, which rests "
            "on the solver, and each single counting score."
        )


def reached(document: Claim) -> list[Claim]:
    """The answers that were scored before the time ran out."""
    unreached = set(document["unreached"])
    return [answer for k, answer in enumerate(document["answers"]) if k not in unreached]


def name_of(row: Claim | Sequence[Any]) -> Name:
    parts = (
        [row[key] for key in ("table", "row", "column") if key in row]
        if isinstance(row, Mapping)
        else row
    )
    return tuple(name_of(part) if isinstance(part, list) else part for part in parts)


def _check_sums(
    answers: Sequence[Claim], full: Mapping[str, float], game: QueryGame, audit: Audit
) -> None:
    empty = game.play(None)
    for answer in answers:
        key, values = game.key(answer["answer"]), [row["shapley"] for row in answer["rows"]]
        if None not in values:
            whole, total = full[key] - empty.get(key, 0), math.fsum(values)
            scale = max(1, abs(full[key]), math.fsum(map(abs, values)))
            failure = f"the Shapley values of {key} add up to {total:.12g}, not {whole:.12g}."
            audit.require(abs(total - whole) <= 1e-8 * scale, failure)
    audit.checked.append(
        "the Shapley values add up to the answer's value, less its value on no rows."
    )


def _check_sets(answers: Sequence[Claim], game: QueryGame, audit: Audit) -> None:
    def survives(key: str, deleted: list[Name]) -> bool:
        if game.consistent:
            audit.require(game.consistent(deleted), f"deleting {deleted} violates a constraint.")
        return key in game.play(deleted)

    replayed = 0
    for answer in answers:
        key = game.key(answer["answer"])
        if (removal := answer.get("removal")) is not None and 2 * replayed < game.runs:
            fits = len(removal) == answer["resilience_high"]
            audit.require(
                fits and not survives(key, list(map(name_of, removal))),
                f"{key} survives its removal set.",
            )
        for row in answer["rows"]:
            if row.get("contingency") is not None and 2 * replayed < game.runs:
                name, deleted = name_of(row), list(map(name_of, row["contingency"]))
                holds = survives(key, deleted) and not survives(key, [*deleted, name])
                audit.require(holds, f"the contingency set of {name} is none for {key}.")
                size = math.isclose(row["responsibility_low"], 1 / (1 + len(deleted)))
                audit.require(
                    size, f"the responsibility of {name} does not fit its contingency set."
                )
                replayed += 1
    audit.checked.append(f"{counted(replayed, 'contingency set')}, replayed on the query.")


def _brute_force(answer: Claim, scores: Sequence[str], game: QueryGame, audit: Audit) -> None:
    key, players = game.key(answer["answer"]), list(map(name_of, answer["players"]))
    subsets = chain.from_iterable(combinations(players, size) for size in range(len(players) + 1))
    worlds = {frozenset(deleted): game.play(deleted).get(key) for deleted in subsets}
    claims = {name_of(row): row for row in answer["rows"]}
    for name in scores:
        if name == "responsibility" and game.consistent:
            continue
        truths = {player: _definition(name, player, players, worlds, game) for player in players}
        slack = 1e-9 * max([1, *map(abs, truths.values())])
        for player in truths.keys() | claims.keys():
            claim, truth = claims.get(player, {}), truths.get(player, 0)
            status = claim.get(f"{name}_status", "exact")
            low, high = (
                claim.get(name + (end if status == "bounded" else ""), 0)
                for end in ("_low", "_high")
            )
            if status in ("exact", "bounded"):
                failure = (
                    f"the {name} of {player} for {key} is {truth:.12g}, not {claim.get(name, 0)}."
                )
                audit.require(low - slack <= truth <= high + slack, failure)


def _definition(
    score: str,
    player: Name,
    players: list[Name],
    worlds: Mapping[frozenset[Name], float | None],
    game: QueryGame,
) -> float:
    n = len(players)
    pairs = [
        (gone, value, worlds[gone | {player}])
        for gone, value in worlds.items()
        if player not in gone
    ]
    if score == "responsibility":
        sizes = [len(gone) for gone, before, after in pairs if before is not None and after is None]
        return 1 / (1 + min(sizes, default=math.inf))

    def weight(gone: frozenset[Name]) -> float:
        if score == "shapley":
            return 1 / (n * math.comb(n - 1, len(gone)))
        if score == "semivalue":  # Any number of the rows that never matter may join.
            idle, size = len(game.weights) - n, n - 1 - len(gone)
            return sum(math.comb(idle, k) * game.weights[size + k] for k in range(idle + 1))
        chances = {
            one: game.chance(one) if score == "causal_effect" else 0.5
            for one in players
            if one != player
        }
        return math.prod(1 - chance if one in gone else chance for one, chance in chances.items())

    return math.fsum(weight(gone) * ((before or 0) - (after or 0)) for gone, before, after in pairs)
