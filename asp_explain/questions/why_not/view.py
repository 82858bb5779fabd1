"""What a `why-not` shows."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from asp_explain.questions.why_not.findings import (
    FAN_OUT,
    VALUE,
    Deletions,
    FanOut,
    Missing,
    Shortfall,
    Stop,
    StopSet,
)
from asp_explain.relational.row_names import TableNaming
from asp_explain.relational.selection import describe
from asp_explain.report.view import Ranking, Section, View, amount
from asp_explain.scores import Scores
from asp_explain.text import counted

_DEFINITIONS = {
    "reason": "A set of joins and filters such that some rows would give the answer but for them.",
    "join": "It stops a row that has no partner.",
    "filter": "It stops a row for which it is false or NULL.",
}
_FAN_OUT = {"fan-out": "A join gives a row several partners, so a sum or count takes it again."}


@dataclass(frozen=True)
class WhyNotView:
    missing: Missing
    naming: TableNaming
    top: int

    def view(self) -> View:
        missing, reasons = self.missing, self.missing.reasons or []
        if missing.answer is None:
            repeats = [self._repeats(stop, stop.fan_out) for (stop,) in reasons if stop.fan_out]
            drops = self._drops([stop for (stop,) in reasons if stop.kind != FAN_OUT])
            title = "What the query repeats and drops" if repeats else "What the query drops"
            definitions = _DEFINITIONS | _FAN_OUT if repeats else _DEFINITIONS
            return View(title, [*repeats[: self.top], drops], (), definitions)
        sections = [Section(f"{missing.answer} is missing.")]
        if missing.reasons is not None:
            sections = [self._reasons(reasons)]
        if missing.deletions is not None:
            sections.append(self._deleting(missing.deletions))
        return View("Why the answer is missing", sections, (), _DEFINITIONS)

    def _drops(self, stops: list[Stop]) -> Section:
        stops = sorted(stops, key=lambda stop: (not _drops_all(stop), -len(stop.rows)))
        if not stops or not len(stops[0].rows):
            return Section("No join or filter drops a row.")
        shown, most = stops[: self.top], stops[0]
        rows = [
            (
                stop.condition,
                stop.table,
                f"{len(stop.rows):,} of {stop.reached:,}",
                _mostly(stop) or self._example(stop),
            )
            for stop in shown
        ]
        among = f", {_mostly(most)}" if most.mostly else ""
        extent = "every row" if _drops_all(most) else "the most"
        sentence = f"{most.condition} drops {extent}: {_rows_of(most)}{among}."
        if most.passing:
            sentence += f" Of these, {most.passing:,} still pass with another row that they join."
        columns = ["join or filter", "table", "drops", "such as"]
        return Section(sentence, columns, rows, len(stops) - len(rows), [_chart(shown)])

    def _repeats(self, stop: Stop, fan_out: FanOut) -> Section:
        sentence = (
            f"{stop.condition} repeats {_rows_of(stop)}, which makes "
            f"{counted(fan_out.extra_rows, 'extra row')}. That adds {amount(fan_out.adds)} to "
            f"{fan_out.aggregate}, whose total is {amount(fan_out.total)}."
        )
        keys = fan_out.keys[: self.top]
        if not keys:
            return Section(sentence)
        rows = [(describe(one.key), f"{one.partners:,}", amount(one.adds)) for one in keys]
        added = Scores.exact(np.array([one.adds for one in keys]))
        chart = Ranking(f"added to {fan_out.aggregate}", [row[0] for row in rows], added)
        return Section(sentence, ["key", "partners", "adds"], rows, charts=[chart])

    def _reasons(self, reasons: list[StopSet]) -> Section:
        answer = self.missing.answer
        if not reasons:
            return Section(f"{answer} is missing, though no single row is stopped on its way.")
        stopping = [reason for reason in reasons if reason[0].kind != VALUE]
        if not stopping:
            stop = reasons[0][0]
            return Section(f"{answer} is missing: no row of {stop.table} has {stop.condition}.")
        shown, first = stopping[: self.top], stopping[0]
        sentences = [f"{answer} is missing because of {' and '.join(s.condition for s in first)}."]
        sentences += [self._shortfall(stop.shortfall) for stop in first if stop.shortfall]
        if len(stopping) > 1:
            sentences.append(f"Each of these {len(stopping)} sets stops rows on the way to it.")
        rows = [
            (str(number), stop.condition, _rows_of(stop), self._example(stop))
            for number, reason in enumerate(shown, 1)
            for stop in reason
        ]
        columns = ["set", "join or filter", "stops", "such as"]
        omitted = sum(map(len, stopping[self.top :]))
        chart = _chart([stop for reason in shown for stop in reason])
        return Section(" ".join(sentences), columns, rows, omitted, [chart])

    def _shortfall(self, found: Shortfall) -> str:
        value, cutoff = _shown(found.value), _shown(found.cutoff)
        if found.rank is None:
            against = "" if found.cutoff is None else f" against {cutoff}"
            return f"Its {found.of} is {value}{against}{_gap(found)}."
        own = f"Its rank is {found.rank:,}" + (f", with {found.of} {value}" if found.of else "")
        if found.cutoff_rank is None:
            return f"{own}."
        other = f"the cut-off, at rank {found.cutoff_rank:,},"
        if found.winner is not None:
            [label] = self.naming.labels(np.array([found.winner]))
            other = f"the row that won, {' '.join(label.split())},"
        if not found.of:
            return f"{own}; {other} comes earlier."
        tie = ", and wins the tie" if found.value == found.cutoff else _gap(found)
        return f"{own}; {other} has {cutoff}{tie}."

    def _example(self, stop: Stop) -> str:
        if stop.stored is None:
            return f"{stop.shortfall.of} {_shown(stop.shortfall.value)}" if stop.shortfall else ""
        labels = self.naming.labels(stop.rows[:1] + stop.stored.offset)
        return "".join(labels).removeprefix(f"{stop.table}  ")

    def _deleting(self, found: Deletions) -> Section:
        if found.rows is None and found.proved:
            return Section("No deletion brings it in (proved).")
        if not found.searched:
            return Section("Whether a deletion brings it in is not known.")
        if found.rows is None:
            return Section("No deletion that brings it in was found in time.")
        proof = "proved" if found.proved else f"at least {found.least:g} must go"
        rows = [(label,) for label in self.naming.labels(found.rows[: self.top])]
        sentence = f"Deleting {counted(len(found.rows), 'row')} brings it in ({proof})."
        if self.missing.unranked:
            sentence += " That leaves out the outermost LIMIT, which may still cut it."
        return Section(sentence, ["row"], rows, len(found.rows) - len(rows))


def _shown(value: Any) -> str:
    is_amount = isinstance(value, Number) and not isinstance(value, bool)
    return amount(value) if is_amount else describe((value,))


def _drops_all(stop: Stop) -> bool:
    """That empties the result, however small the table is."""
    return 0 < len(stop.rows) == stop.reached and not stop.passing


def _gap(found: Shortfall) -> str:
    return f", a gap of {_shown(found.gap)}" if found.gap else ""


def _mostly(stop: Stop) -> str:
    if stop.mostly is None:
        return ""
    return f"{stop.mostly.count:,} of them {stop.mostly.column} {describe((stop.mostly.value,))}"


def _rows_of(stop: Stop) -> str:
    return f"{counted(len(stop.rows), 'row')} of {stop.table}"


def _chart(stops: list[Stop]) -> Ranking:
    labels = [f"{stop.condition} ({stop.table})" for stop in stops]
    counts = np.array([float(len(stop.rows)) for stop in stops])
    return Ranking("rows stopped", labels, Scores.exact(counts))
