"""A `why` in words, tables and charts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from asp_explain.arrays import Numbers, Rows
from asp_explain.formulas.contingency.causes import RESPONSIBILITY
from asp_explain.formulas.dnf import flatten
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.known_causes import KnownCauses
from asp_explain.questions.why.precision import warning
from asp_explain.questions.why.question import PRESENCE_SCORES
from asp_explain.relational.selection import describe
from asp_explain.report.view import Chart, Hypergraph, Ranking, Section, View, amount, score
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

_SECONDS_FOR_SETS = 1.0  # For each answer.
_DRAWN_WITNESSES = 500
_LISTED_ENTRIES = 100_000  # The witnesses of a larger lineage are not drawn.

DEFINITIONS = {
    "derivation": "One way in which rows make the answer true; also called a witness.",
    "contingency set": "Other rows whose deletion keeps the answer, but makes it hang on this row.",
    RESPONSIBILITY: "1 / (1 + the size of a smallest contingency set); 0 for a row with none.",
    "shapley": "What the row adds to the answer, on average over all orders of the rows.",
    "banzhaf": "What the row adds to the answer, on average over all subsets of the other rows.",
    "causal_effect": "The answer's expected value with the row, less that without it.",
    "semivalue": "What the row adds to each subset of the other rows, weighted by its size.",
    "support": "The sum of 1 / (the witness's size) over the minimal witnesses that have the row.",
}


@dataclass(frozen=True)
class WhyView:
    explanation: Explanation
    arguments: Mapping[str, Any]

    def view(self, top: int) -> View:
        count = len(self.explanation.answers.keys)
        sections = [self._section(answer, top) for answer in range(min(count, top))]
        used = ["derivation", "contingency set"] if self.explanation.has_causes else ["derivation"]
        used += self.explanation.tally.scores
        return View(
            "Why the query returns " + ("this answer" if count == 1 else "these answers"),
            sections or [Section("The query returns nothing. To learn why, ask why-not.")],
            list(self.notes(count - top)),
            {term: DEFINITIONS[term] for term in used},
        )

    def notes(self, hidden: int) -> Iterator[str]:
        scores, needed = self.explanation.tally.scores, self.explanation.samples_needed
        if hidden > 0:
            yield f"… and {counted(hidden, 'more answer')}. Name one with --answer, or raise --top."
        yield from self._on_the_game()
        if unreached := self.explanation.tally.unreached:
            yield f"The time ran out before {counted(len(unreached), 'answer')} had all scores."
        if samples := min((one.samples for one in scores.values() if one.samples), default=0):
            yield f"~ marks an estimate from {samples:,} samples or more, with its 95% interval."
        if RESPONSIBILITY in scores and scores[RESPONSIBILITY].weakest:
            yield "Some responsibilities are only bounds. --engine clingo searches until they meet."
        if needed is not None:
            used = "" if samples else " The values are exact, so none were drawn."
            yield f"The relative error that was asked for takes {needed:,} samples.{used}"
        if self.explanation.hierarchical is not None and self.explanation.answers.keys:
            if self.explanation.hierarchical:
                yield "The query is hierarchical. Its exact scores stay tractable on large data."
            else:
                yield "The query is not hierarchical. On large data its exact scores can be slow."

    def _on_the_game(self) -> Iterator[str]:
        """Where the scores are about something else than a reader might think."""
        explanation, answers = self.explanation, self.explanation.answers
        counts = bool(explanation.tally.scores.keys() - PRESENCE_SCORES)
        if explanation.unranked:
            yield (
                "The ranking is left out: the outermost ORDER BY and LIMIT only pick the answers, "
                "and fewer deletions may displace one. --ranked (ranked=True) includes it."
            )
        if explanation.unrounded:
            yield f"The rounding is left out: the scores explain {answers.aggregate} in full."
        if not answers.numeric and counts:
            yield f"{answers.aggregate} is no number, so the scores explain that it has this value."
        has_other_scores = set(explanation.tally.scores) != {RESPONSIBILITY}
        if self.arguments.get("cascade"):
            yield "Deletions cascade: a row counts only while the rows that it refers to do."
        elif self.arguments.get("constraints") and has_other_scores:
            yield "Constraints bear on causes and responsibility only; other scores ignore them."
        yield from explanation.notes

    def subject(self, answer: int) -> str:
        answers = self.explanation.answers
        key = answers.name(answer)
        if answers.values is None or answer >= answers.returned:
            return key or "The answer"
        value = answers.values[answer]
        shown = amount(value) if answers.numeric and value is not None else describe((value,))
        return f"{answers.aggregate}{f' of {key}' if key else ''} is {shown}"

    def _sentence(self, answer: int, rows: int) -> str:
        explanation, what = self.explanation, self.subject(answer)
        unit, action = ("cell", "nulling") if self.arguments.get("cells") else ("row", "deleting")
        if answer >= explanation.answers.returned:
            deletions = counted(len(explanation.appearances[answer]), unit)
            return f"{what} is not returned, but would be after {action} {deletions}."
        opening, target = f"{what} depends on {counted(rows, unit)}", "it"
        if explanation.answers.values is not None:
            opening, target = f"{what}, from {counted(rows, unit)}", "the group"
        elif (derivations := explanation.games.derivations(answer)) is not None:
            opening = f"{what} has {counted(derivations, 'derivation')}"
        if not explanation.has_causes:
            return f"{opening}."
        if explanation.unranked:
            target += " from the unranked answers"
        least, most = explanation.resilience(answer)
        if least is None:
            return f"{opening}; no deletion removes {target} (proved)."
        if most is None:
            return f"{opening}; removing {target} takes {counted(least, unit)} or more."
        proof = "proved" if least == most else f"at least {least:,} must go"
        return f"{opening}; {action} {counted(most, unit)} removes {target} ({proof})."

    def _section(self, answer: int, top: int) -> Section:
        own = self.explanation.lines(answer)
        tally = self.explanation.ranked(own, top)
        labels = self.explanation.naming.labels(tally.rows)
        sets = self.explanation.best_sets(answer, tally.rows, _SECONDS_FOR_SETS).contingencies
        columns = {"row": labels}
        for name, scores in tally.scores.items():
            shown = _as_fractions(scores) if name == RESPONSIBILITY else scores
            columns[name] = [score(shown, line) for line in range(len(labels))]
        if self.explanation.has_causes:
            columns["together with"] = list(map(self._together, sets, labels))
        charts: list[Chart] = [
            Ranking(name, labels, one) for name, one in tally.scores.items() if labels
        ]
        if labels and sets[0] is not None:
            charts += self._lineage(answer, int(tally.rows[0]), sets[0])
        rows, count = list(zip(*columns.values(), strict=True)), own.stop - own.start
        leading = next(iter(self.explanation.ranked(own, 2).scores.values()))
        sentence = warning(leading, "rows") + self._sentence(answer, count)
        return Section(sentence, list(columns), rows, count - len(rows), charts)

    def _together(self, found: Rows | None, label: str) -> str:
        """In short: rows with the same key column as the cause go by their values alone."""
        if found is None or not len(found):
            return "" if found is None else "(alone)"
        prefix = label[: label.find("=") + 1] if label.count("=") == 1 else ""
        shown = [_shortened(one, prefix) for one in self.explanation.naming.labels(found[:3])]
        while len(shown) > 1 and sum(map(len, shown)) > 50:
            shown.pop()
        more = f" and {len(found) - len(shown):,} more" if len(found) > len(shown) else ""
        return ", ".join(shown) + more

    def _lineage(self, answer: int, cause: int, contingency: Rows) -> list[Chart]:
        """The witnesses, or if they are many, some of those that each row of the set hits."""
        causes, marked = self.explanation.causes, frozenset(contingency.tolist())
        if isinstance(causes, KnownCauses):
            return []
        root = causes.roots[answer : answer + 1]
        if causes.extent.entries[root[0]] >= _LISTED_ENTRIES:
            return []
        witnesses = flatten(causes.formula, root).lists()
        by_hits: dict[frozenset[int], list[list[int]]] = defaultdict(list)
        for witness in witnesses:
            by_hits[marked.intersection(witness)].append(sorted(set(witness)))
        in_turn = chain(*zip_longest(*(by_hits[hits] for hits in sorted(by_hits, key=len))))
        edges = list(islice(filter(None, in_turn), _DRAWN_WITNESSES))
        rows = sorted({row for edge in edges for row in edge})
        shown = self.explanation.naming.labels(np.array(rows, dtype=np.int64))
        labels = dict(zip(rows, shown, strict=True))
        return [Hypergraph("Derivations", labels, edges, marked, "contingency set", cause)]


def _shortened(label: str, prefix: str) -> str:
    """A label that needs the row's position to be distinct goes by that alone."""
    label = re.sub(r"  .* \((row \d+)\)$", r" \1", label)
    return label.removeprefix(prefix).replace("  ", " ")


def _as_fractions(scores: Scores) -> Scores:
    """A responsibility reads best as 1/n."""

    def unit(values: Numbers) -> Numbers:
        return np.array(
            [Fraction(1, round(1 / one)) if one > 0 else 0 for one in values], dtype=object
        )

    known = scores.status != Status.UNKNOWN
    return Scores(
        unit(np.where(known, scores.value, 0)), unit(scores.low), unit(scores.high), scores.status
    )
