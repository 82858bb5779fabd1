"""Check the scores of query answers by running the query on sub-instances."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.check.claims import Claim, Name, all_subsets
from asp_explain.text import counted

BRUTE_FORCE_ROWS = 8
_FOLLOW_UPS = ("witnesses", "probability", "contingencies", "responsibility_above")

Deleted = Collection[Name] | None  # None stands for all rows that may be deleted.
#: One answer's Q after each set of deletions; None where it is not returned.
Worlds = Mapping[frozenset[Name], float | None]


@dataclass(frozen=True)
class QueryGame:
    #: For each set of deletions, the Q of each of some answers, or None where it is gone.
    #: The answers are given by their positions in the document.
    play: Callable[[Sequence[Deleted], Sequence[int]], Sequence[Sequence[float | None]]]
    chance: Callable[[Name], float] = lambda _: 0.5
    runs: int = 1000  # Of the query, for contingency sets; and as many again for brute force.
    #: Whether the constraints hold without some rows, if there are any.
    consistent: Callable[[Collection[Name]], bool] | None = None


def _reached(document: Claim) -> dict[int, Claim]:
    unreached = set(document["unreached"])
    return {k: one for k, one in enumerate(document["answers"]) if k not in unreached}


def check_values(document: Claim, game: QueryGame, audit: Audit) -> None:
    """Where Q is an aggregate's value."""
    answers = _reached(document)
    [on_all_rows] = game.play([()], list(answers))
    for answer, full in zip(answers.values(), on_all_rows, strict=True):
        key, value = answer["answer"], full or 0
        same = math.isclose(answer["value"] or 0, value, rel_tol=1e-6, abs_tol=1e-9)
        audit.require(same, f"the value of {key} is {value:.12g}, not {answer['value']}.")


def check_appearances(document: Claim, game: QueryGame, audit: Audit) -> None:
    """Each answer that is only possible is returned after the deletions that are given for it."""
    for number, answer in enumerate(document["answers"]):
        if "returned_without" in answer:
            [[value]] = game.play([list(map(name_of, answer["returned_without"] or ()))], [number])
            audit.require(value is not None, f"those deletions do not bring in {answer['answer']}.")


def check_why(document: Claim, game: QueryGame, audit: Audit) -> None:
    """Check the answers that were scored before the time ran out."""
    answers, scores = _reached(document), document["arguments"]["scores"]
    if "shapley" in scores and not document["arguments"].get("cells"):
        _check_totals(answers, game, audit)
    if any(key in answer for answer in answers.values() for key in _FOLLOW_UPS):
        audit.trusted.append(
            "the witnesses, probabilities and further sets that options asked for."
        )
    if any(answer.get("derivations") is not None for answer in answers.values()):
        audit.trusted.append("the number of derivations, which rests on the lineage.")
    if "responsibility" in scores:
        for answer in answers.values():
            _check_resilience(answer, game, audit)
        _check_sets(answers, game, audit)

    runs = forced = 0
    for number, answer in answers.items():
        if (players := answer.get("players")) is not None and runs + 2 ** len(players) <= game.runs:
            _brute_force(number, answer, document["arguments"], game, audit)
            runs, forced = runs + 2 ** len(players), forced + 1
    if forced:
        kind = "counting score" if game.consistent else "score"
        audit.checked.append(f"every {kind} of {counted(forced, 'answer')}, by brute force.")
    if forced < len(answers) or game.consistent:
        audit.trusted.append(
            "where there was no brute force: that the contingency sets are smallest, which rests "
            "on the solver, and each single counting score."
        )


def name_of(row: Claim | Sequence[Any]) -> Name:
    """A player's name, from a line of scores or from the list that JSON made of the name."""
    if isinstance(row, Mapping):
        row = [row[key] for key in ("table", "row", "column") if key in row]
    return tuple(name_of(part) if isinstance(part, list) else part for part in row)


def mentioned_players(answers: Sequence[Claim]) -> Iterator[Name]:
    for answer in answers:
        sets = [row.get("contingency") for row in answer["rows"]]
        lists = [answer["rows"], answer.get("players"), answer.get("removal"), *sets]
        lists.append(answer.get("returned_without"))
        yield from map(name_of, chain.from_iterable(filter(None, lists)))


def _check_totals(answers: Mapping[int, Claim], game: QueryGame, audit: Audit) -> None:
    on_all_rows, on_no_rows = game.play([(), None], list(answers))
    for answer, full, empty in zip(answers.values(), on_all_rows, on_no_rows, strict=True):
        key, value = answer["answer"], full or 0
        if None not in (shares := [row["shapley"] for row in answer["rows"]]):
            whole, total = value - (empty or 0), math.fsum(shares)
            scale = max(1, abs(value), math.fsum(map(abs, shares)))
            failure = f"the Shapley values of {key} add up to {total:.12g}, not {whole:.12g}."
            audit.require(abs(total - whole) <= 1e-8 * scale, failure)
    audit.checked.append(
        "the Shapley values add up to the answer's value, less its value on no rows."
    )


def _check_resilience(answer: Claim, game: QueryGame, audit: Audit) -> None:
    """A smallest removal is a most responsible cause together with its contingency set."""
    low, high = _resilience(answer)
    failure = f"the resilience of {answer['answer']} does not fit its rows' responsibilities."
    audit.require(low <= high and answer["resilience"] == answer["resilience_high"], failure)
    if game.consistent or high == 0:  # Under constraints, rows may have to go together.
        return
    at_least, at_most = (
        max((row[f"responsibility_{end}"] for row in answer["rows"]), default=0)
        for end in ("low", "high")
    )
    audit.require(at_least <= 1 / max(low, 1) + 1e-12 and 1 / high <= at_most + 1e-12, failure)
    audit.checked.append("each resilience fits the highest responsibility.")


def _resilience(answer: Claim) -> tuple[float, float]:
    low, high = answer["resilience_low"], answer["resilience_high"]
    return math.inf if low is None else low, math.inf if high is None else high


@dataclass(frozen=True)
class _Test:
    """After these deletions, the answer must still be there, or must be gone."""

    answer: int
    deleted: list[Name]
    survives: bool
    failure: str


def _check_sets(answers: Mapping[int, Claim], game: QueryGame, audit: Audit) -> None:
    tests: list[_Test] = []
    for number, answer in answers.items():
        key = answer["answer"]
        if (removal := answer.get("removal")) is not None:
            failure = f"the removal set of {key} does not bear out its resilience."
            audit.require(len(removal) == answer["resilience_high"], failure)
            tests.append(_Test(number, list(map(name_of, removal)), False, failure))
        for row in answer["rows"]:
            if row.get("contingency") is not None:
                name, deleted = name_of(row), list(map(name_of, row["contingency"]))
                claimed = {row["responsibility"], row["responsibility_low"]}
                fits = all(math.isclose(one, 1 / (1 + len(deleted))) for one in claimed)
                audit.require(
                    fits, f"the responsibility of {name} does not fit its contingency set."
                )
                failure = f"the contingency set of {name} is none for {key}."
                tests.append(_Test(number, [*deleted, name], False, failure))
                tests.append(_Test(number, deleted, True, failure))
    del tests[game.runs :]
    tested = sorted({test.answer for test in tests})
    played = game.play([test.deleted for test in tests], tested)
    for test, values in zip(tests, played, strict=True):
        if game.consistent:
            failure = f"deleting {test.deleted} violates a constraint."
            audit.require(game.consistent(test.deleted), failure)
        survives = values[tested.index(test.answer)] is not None
        audit.require(survives == test.survives, test.failure)
    replayed = sum(test.survives for test in tests)
    audit.checked.append(f"{counted(replayed, 'contingency set')}, replayed on the query.")


def _brute_force(
    number: int, answer: Claim, arguments: Claim, game: QueryGame, audit: Audit
) -> None:
    key, players = answer["answer"], list(map(name_of, answer["players"]))
    subsets = all_subsets(players)
    played = game.play(subsets, [number])
    worlds = {gone: value for gone, [value] in zip(subsets, played, strict=True)}
    definitions = _Definitions(players, worlds, game.chance, arguments["weights"] or ())
    ways = answer.get("derivations")
    if ways is not None and not (arguments.get("cascade") or arguments.get("cells")):
        least = len(definitions.minimal_witnesses)
        audit.require(ways >= least, f"{key} has at least {counted(least, 'derivation')}.")
    claims = {name_of(row): row for row in answer["rows"]}
    noise = 2 * math.ulp(max(abs(value or 0) for value in worlds.values()))  # Of our own floats.
    for name in arguments["scores"]:
        if name == "responsibility":
            if game.consistent:
                continue
            low, high = _resilience(answer)
            fewest = min((len(gone) for gone in subsets if worlds[gone] is None), default=math.inf)
            audit.require(low <= fewest <= high, f"the resilience of {key} is {fewest}.")
        truths = {player: definitions.score(name, player) for player in players}
        slack = 1e-9 * max([1, *map(abs, truths.values())]) + noise
        for player in truths.keys() | claims.keys():
            claim, truth = claims.get(player, {}), truths.get(player, 0)
            low, high = _certain_bounds(claim, name)
            failure = f"the {name} of {player} for {key} is {truth:.12g}, not {claim.get(name, 0)}."
            audit.require(low - slack <= truth <= high + slack, failure)


def _certain_bounds(claim: Claim, score: str) -> tuple[float, float]:
    """A row that is not listed has the score 0."""
    match claim.get(f"{score}_status", "exact"):
        case "exact":
            return claim.get(score, 0), claim.get(score, 0)
        case "bounded":
            return claim[f"{score}_low"], claim[f"{score}_high"]
    return -math.inf, math.inf


@dataclass(frozen=True)
class _Definitions:
    """Each score as the manual defines it."""

    players: list[Name]
    worlds: Worlds
    chance: Callable[[Name], float]
    weights: Sequence[float]  # Of a semivalue, by the size of a coalition of all rows.

    def score(self, name: str, player: Name) -> float:
        steps = [
            (gone, value, self.worlds[gone | {player}])
            for gone, value in self.worlds.items()
            if player not in gone
        ]
        if name == "support":
            witnesses = self.minimal_witnesses
            return math.fsum(1 / len(witness) for witness in witnesses if player in witness)
        if name == "responsibility":
            sizes = [
                len(gone) for gone, before, after in steps if before is not None and after is None
            ]
            return 1 / (1 + min(sizes, default=math.inf))
        return math.fsum(
            self._weight(name, player, gone) * ((before or 0) - (after or 0))
            for gone, before, after in steps
        )

    @cached_property
    def minimal_witnesses(self) -> list[set[Name]]:
        kept = [
            set(self.players) - gone for gone, value in self.worlds.items() if value is not None
        ]
        return [witness for witness in kept if not any(other < witness for other in kept)]

    def _weight(self, score: str, player: Name, gone: frozenset[Name]) -> float:
        count = len(self.players)
        if score == "shapley":
            return 1 / (count * math.comb(count - 1, len(gone)))
        if score == "semivalue":  # Any number of the rows that never matter may join.
            idle, size = len(self.weights) - count, count - 1 - len(gone)
            return sum(math.comb(idle, k) * self.weights[size + k] for k in range(idle + 1))
        if score == "banzhaf":
            return 0.5 ** (count - 1)
        others = (one for one in self.players if one != player)
        return math.prod(
            1 - self.chance(one) if one in gone else self.chance(one) for one in others
        )
