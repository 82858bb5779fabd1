"""Check a comparison by running the query with some segments from before and some from after."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.check.audit import Audit
from asp_explain.check.claims import Claim
from asp_explain.text import counted

_CHECKED_SEGMENTS = 25  # Whose own values are replayed.
_SINGLE_ROUNDING = 1e-6  # Relative, of a few operations in FLOAT.


@dataclass(frozen=True)
class ReplayedChange:
    names: Sequence[Any]  # Of the players, in JSON's types.
    changed: Bools  # By player: whether its rows differ between the sides.
    play: Callable[[Bools], Floats]  # For each line, which marks the players that are after.
    play_alone: Callable[[Ints, int], Floats]  # For some segments, on one side.
    runs: int  # Of the query, that one check may take.
    in_singles: bool  # Whether the query computes in FLOAT, whose rounding a result may leave out.

    def slack(self, values: Sequence[float]) -> float:
        return (_SINGLE_ROUNDING if self.in_singles else 1e-8) * max([1, *map(abs, values)])

    def numbers(self, names: Sequence[Any], audit: Audit) -> Ints:
        known = {json.dumps(name): number for number, name in enumerate(self.names)}
        numbers = [known.get(json.dumps(name), -1) for name in names]
        audit.require(-1 not in numbers, "a segment is named that the table does not have.")
        audit.require(len(set(numbers)) == len(numbers), "a segment is named twice.")
        return np.array(numbers, dtype=np.int64)

    def ends(self) -> list[float]:
        return list(self.play(np.array([[False], [True]]).repeat(len(self.names), axis=1)).tolist())

    def all_coalitions(self) -> tuple[Bools, Floats] | None:
        """Of the players that changed, with their values; None if there are too many."""
        size = int(self.changed.sum())
        if 2**size > self.runs:
            return None
        coalitions = np.ones((2**size, len(self.names)), dtype=bool)
        coalitions[:, self.changed] = list(product((False, True), repeat=size))
        return coalitions, self.play(coalitions)


def check_summary(document: Claim, game: ReplayedChange, audit: Audit) -> None:
    """The values before and after, and the segments to reverse."""
    before, after = game.ends()
    for name, value in ("before", before), ("after", after), ("change", after - before):
        failure = f"`{name}` is {value:.12g}, not {document[name]}."
        audit.require(abs(document[name] - value) <= game.slack([before, after]), failure)
    audit.checked.append("the values before and after.")
    if document["reversal"] is not None and document["change"]:
        _check_reversal(document, game, audit)


def check_rate_and_mix(document: Claim, game: ReplayedChange, audit: Audit) -> None:
    if document["rate"] is not None:
        before, after = game.ends()
        gap = abs(document["rate"] + document["mix"] - (after - before))
        audit.require(
            gap <= game.slack([before, after]), "rate and mix do not add up to the change."
        )
        audit.checked.append("rate and mix add up to the change.")
        audit.trusted.append("how the change divides into rate and mix.")


def _check_reversal(document: Claim, game: ReplayedChange, audit: Audit) -> None:
    change = document["change"]
    slack = 1e-9 + 1e-13 * abs(document["after"] / change)
    # Where a FLOAT cannot tell whether a choice is enough, the result may say either.
    doubt = _SINGLE_ROUNDING * (1 + abs(document["after"] / change)) if game.in_singles else 0

    def undo_enough(values: Floats, doubt: float) -> Bools:
        undone = (document["after"] - values) / change
        return np.asarray(undone >= document["arguments"]["share"] - slack - doubt)

    coalition = np.ones((1, len(game.names)), dtype=bool)
    coalition[0, game.numbers(document["reversal"], audit)] = False
    [is_enough] = undo_enough(game.play(coalition), doubt)
    audit.require(is_enough, "the reversal does not undo its share.")
    audit.checked.append("the reversal undoes its share of the change.")
    if (table := game.all_coalitions()) is None:
        audit.trusted.append("that no fewer segments undo that share.")
        return
    coalitions, values = table
    sizes = (~coalitions).sum(axis=1)
    fewest = sizes[undo_enough(values, doubt)].min()
    surely_enough = sizes[undo_enough(values, -doubt)].min(initial=len(game.names))
    fits = document["reversal_low"] <= surely_enough and fewest <= len(document["reversal"])
    audit.require(fits, f"the smallest reversal has {counted(int(fewest), 'segment')}.")
    audit.checked.append("the size of the smallest reversal, by brute force.")


def check_breakdown(breakdown: Claim, game: ReplayedChange, audit: Audit) -> None:
    lines = breakdown["segments"]
    players = game.numbers([line["segment"] for line in lines], audit)
    before, after = game.ends()
    if None not in (shares := [line["shapley"] for line in lines]):
        total, slack = math.fsum(shares), game.slack([before, after, math.fsum(map(abs, shares))])
        failure = f"the contributions add up to {total:.12g}, not {after - before:.12g}."
        audit.require(abs(total - (after - before)) <= slack, failure)
        audit.checked.append("the contributions add up to the change.")

    most = min(_CHECKED_SEGMENTS, game.runs // 2)
    valued = [place for place, line in enumerate(lines[:most]) if line["before"] is not None]
    for number, side in enumerate(("before", "after")):
        for place, value in zip(valued, game.play_alone(players[valued], number), strict=True):
            line = lines[place]
            failure = f"{line['segment']} has {value:.12g} {side}, not {line[side]}."
            audit.require(abs(line[side] - value) <= game.slack([value]), failure)
    audit.checked.append(f"the own values of {counted(len(valued), 'segment')}.")

    if (table := game.all_coalitions()) is None:
        audit.trusted.append("each single contribution, where there was no brute force.")
        return
    claims = dict(zip(players.tolist(), lines, strict=True))
    for player, name in enumerate(game.names):
        claim = claims.get(player, {"shapley": 0, "shapley_status": "exact"})
        if claim["shapley_status"] == "exact":
            truth = _shapley(player, game.changed, *table)
            failure = f"the contribution of {name} is {truth:.12g}, not {claim['shapley']}."
            audit.require(abs(claim["shapley"] - truth) <= game.slack(table[1].tolist()), failure)
    audit.checked.append("each contribution, by brute force.")


def _shapley(player: int, changed: Bools, coalitions: Bools, values: Floats) -> float:
    if not changed[player]:
        return 0
    # The coalitions are in binary order, so those with the player pair up with those without.
    size, joined = int(changed.sum()), coalitions[:, player]
    others = coalitions[~joined][:, changed].sum(axis=1)
    weights = [1 / (size * math.comb(size - 1, count)) for count in others]
    return float((values[joined] - values[~joined]) @ weights)
