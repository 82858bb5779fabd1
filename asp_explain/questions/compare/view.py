"""A comparison in words, a table and a waterfall."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.questions.compare.concentration import LEADING
from asp_explain.questions.compare.findings import Breakdown, Change
from asp_explain.questions.compare.search import Search
from asp_explain.relational.selection import describe
from asp_explain.report.view import Bridge, Ranking, Section, View, number, percent, score, signed
from asp_explain.report.wording import leading, listing, measure_name
from asp_explain.scores import Status
from asp_explain.text import counted

_LATER_TOP = 5  # Lines of each breakdown after the best.

_DEFINITIONS = {
    "before, after": "The value on the segment's own rows.",
    "contribution": "The segment's Shapley value: how much the value moves when the segment's "
    "rows from after replace those from before, on average over all orders of the segments. "
    "The contributions add up to the change.",
    "share": "The contribution as a part of the change. A negative one works against it.",
}


@dataclass(frozen=True)
class CompareView:
    change: Change
    arguments: Mapping[str, Any]

    def view(self, top: int) -> View:
        best, *later = self.change.breakdowns
        sections = [self._table(self._headline(best), best, top)]
        sections += map(Section, self._findings(best))
        for one in later:
            sentence = f"By {one.by.heading}, {_leaders(one, 'of the change')}."
            sections.append(self._table(sentence, one, min(top, _LATER_TOP)))
        return View(f"{self._subject}: what changed", sections, list(self._notes()), _DEFINITIONS)

    @property
    def _subject(self) -> str:
        answer = self.change.answer
        key = answer.name(0)
        if answer.aggregate is None:
            return f"The answer {key}".strip()
        return measure_name(answer.aggregate) + (f" of {key}" if key else "")

    def _headline(self, best: Breakdown) -> str:
        opening = f"{self._subject} {self._movement(best)}"
        if not best.change:
            return f"{opening}."
        search = self.change.search
        if search and search.is_even:
            return f"{opening}. The change is spread evenly: no column concentrates it."
        by = f"by {best.by.heading}, " if search or not _speak_for_themselves(best) else ""
        return f"{opening}; {by}{_leaders(best, 'of that')}."

    def _movement(self, best: Breakdown) -> str:
        if self.change.answer.aggregate is None:
            return "appeared" if best.change > 0 else "disappeared" if best.change else "stayed"
        before, after = (
            "no value (counted as 0)" if side in self.change.without_number else written
            for side, written in enumerate(_written_apart(*best.ends))
        )
        if not best.change:
            differ = len(self.change.without_number) == 1
            return f"went from {before} to {after}" if differ else f"stayed at {after}"
        return f"{'rose' if best.change > 0 else 'fell'} from {before} to {after}"

    def _findings(self, best: Breakdown) -> Iterator[str]:
        if best.change and self.change.common_direction == -math.copysign(1, best.change):
            moved, total = ("fell", "rose") if best.change > 0 else ("rose", "fell")
            yield (
                f"The value {moved} in every segment, yet the total {total}: the mix of segments "
                "reverses the direction (Simpson's paradox)."
            )
        if self.change.rate_and_mix:
            rate, mix = self.change.rate_and_mix
            yield (
                f"Changes within the segments (rate) give {signed(rate)}, and the shift between "
                f"them (mix) gives {signed(mix)}."
            )
        reversal = self.change.fewest.reversal
        if players := reversal.players:
            names = listing([describe(best.names[player]) for player in players], 5)
            segments = f"{counted(len(players), 'segment')} by {best.by.heading}"
            proof = ", and no fewer do" if len(players) > 1 else ""
            if not reversal.settled:
                proof = f", and perhaps as few as {reversal.least:,} do"
            share = percent(self.arguments["share"])
            yield f"Reversing {segments} undoes at least {share} of the change{proof}: {names}."

    def _table(self, sentence: str, breakdown: Breakdown, top: int) -> Section:
        """The largest contributions, whichever way they go, in the breakdown's order."""
        values = np.nan_to_num(breakdown.scores.value.astype(float))
        lines = np.sort(np.argsort(-np.abs(values), kind="stable")[:top])
        if values.any():  # Segments in which nothing happened are left out.
            lines = lines[(values[lines] != 0) | (breakdown.alone[0] != breakdown.alone[1])[lines]]
        labels = [describe(breakdown.names[breakdown.players[line]]) for line in lines]
        alone = np.where(breakdown.undefined, np.nan, breakdown.alone)
        columns = {
            "before": [_value(one) for one in alone[0, lines]],
            "after": [_value(one) for one in alone[1, lines]],
            "contribution": [score(breakdown.scores, line) for line in lines],
        }
        if breakdown.change:
            columns["share"] = [_share(breakdown, np.array([line])) for line in lines]
        rows, omitted = list(zip(labels, *columns.values(), strict=True)), len(values) - len(lines)
        title = f"Contributions by {breakdown.by.heading}"
        chart: Bridge | Ranking = Ranking(title, labels, breakdown.scores[lines])
        if breakdown.scores.weakest == Status.EXACT:
            steps = values[lines].tolist()
            if omitted:
                labels = [*labels, counted(omitted, "other segment")]
                steps.append(breakdown.change - sum(steps))
            before, after = breakdown.ends
            ends = (self._side("before"), before), (self._side("after"), after)
            chart = Bridge(title, ends, labels, steps)
        return Section(sentence, [breakdown.by.heading, *columns], rows, omitted, [chart])

    def _side(self, side: str) -> str:
        conditions = " and ".join(self.arguments[side].values())
        return f"{side} ({conditions})" if conditions else side

    def _notes(self) -> Iterator[str]:
        best = self.change.breakdowns[0]
        if self.arguments["after"]:
            yield f"This compares {self._side('before')} with {self._side('after')}."
        if self.change.search:
            yield from _search_notes(self.change.search, best)
        if self.change.unrounded:
            yield "The query's rounding of the whole value is left out."
        yield from dict.fromkeys(note for one in self.change.breakdowns for note in one.notes)
        if best.scores.samples:
            samples = counted(best.scores.samples, "sample")
            yield f"~ marks an estimate from {samples}, with its 95% interval."


def _leaders(breakdown: Breakdown, of_what: str) -> str:
    """The first few segments, until they make more than half of the change."""
    if breakdown.scores.weakest == Status.UNKNOWN or not breakdown.change:
        return "the segments' shares are not known"
    lines = leading(breakdown.scores.value.astype(float) / breakdown.change)
    names = listing([describe(breakdown.names[breakdown.players[line]]) for line in lines], LEADING)
    verb = "accounts" if len(lines) == 1 else "account"
    return f"{names} {verb} for {_share(breakdown, lines)} {of_what}"


def _speak_for_themselves(breakdown: Breakdown) -> bool:
    """Whether the first segments' names are words, and so need no column's name."""
    keys = [breakdown.names[player] for player in breakdown.players[:LEADING]]
    return all(isinstance(value, str) for key in keys for value in key)


def _share(breakdown: Breakdown, lines: Ints) -> str:
    scores = breakdown.scores[lines]
    if scores.weakest == Status.UNKNOWN:
        return "unknown"
    share = percent(float(scores.value.sum()) / breakdown.change + 0.0)  # Adding 0 undoes a −0.
    return share if scores.weakest == Status.EXACT else f"~{share}"


def _value(value: float) -> str:
    return "–" if math.isnan(value) else number(value)


def _written_apart(before: float, after: float) -> tuple[str, str]:
    """Two values with equally many decimals: enough for two digits of their difference."""
    if before.is_integer() and after.is_integer():
        return f"{before:,.0f}", f"{after:,.0f}"
    size = max(abs(before), abs(after))
    finest = min(abs(after - before) / 10 or size, size / 100)
    decimals = min(max(0, -math.floor(math.log10(finest))), 15)
    return f"{before:,.{decimals}f}", f"{after:,.{decimals}f}"


def _search_notes(search: Search, best: Breakdown) -> Iterator[str]:
    searched = counted(sum(len(columns) == 1 for columns in search.tried), "column")
    if search.is_even:
        yield (
            f"In none of {searched} do a few segments have clearly more of the change than their "
            f"size and chance explain. The table by {best.by.heading} is only an example."
        )
    elif search.tried:
        excess = percent(search.tried[search.ranked[0]].excess)
        yield (
            f"Of {searched} searched, {best.by.heading} concentrates the change most: its leading "
            f"segments have {excess} of it beyond what their size explains."
        )
    skipped: dict[str, list[str]] = defaultdict(list)
    for column, reason in search.skipped.items():
        skipped[reason].append(column)
    if skipped:
        groups = [f"{listing(columns, 6)} ({reason})" for reason, columns in skipped.items()]
        yield f"Not searched: {'; '.join(groups)}."
