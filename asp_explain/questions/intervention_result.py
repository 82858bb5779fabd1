"""What counterfactuals and responsibilities share: the entities asked about, and their program."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import Array
from asp_explain.asp.program import Program
from asp_explain.check.interventions import Classifier, Entity
from asp_explain.errors import InputError, notify
from asp_explain.models.knowledge.rules import differs
from asp_explain.models.search.export import export
from asp_explain.models.search.problem import Intervention
from asp_explain.models.search.setting import Setting
from asp_explain.models.subject import Subject
from asp_explain.questions.document import plain
from asp_explain.questions.result import Call, Result
from asp_explain.scores import Status
from asp_explain.text import counted


@dataclass(frozen=True, eq=False)
class DataRows:
    """Rows of the data, which the command line may ask about together."""

    frame: pd.DataFrame


@dataclass(frozen=True, eq=False)
class AskedEntities:
    question: Intervention
    entities: Array
    rows: Sequence[int] | None = None  # Their places in the data, on the command line.

    @classmethod
    def of(cls, question: Intervention, x: Any) -> Self:
        if isinstance(x, DataRows):
            return cls(question, question.subject.entities(x.frame), x.frame.index.tolist())
        entities = question.subject.entities(x)
        if len(entities) != 1:
            raise InputError(
                f"expected one entity, not {len(entities):,}. Pass `data.iloc[0]`, say."
            )
        return cls(question, entities)


class InterventionResult(Result):
    _template: ClassVar[str]

    def __init__(self, call: Call, asked: AskedEntities, settings: Sequence[Setting]) -> None:
        self._asked, self._settings = asked, settings
        super().__init__(call)
        self.stopped = self._status != Status.EXACT  # By the time, or by the size of the search.
        if asked.question.subject.knowledge.lines and not settings[0].searched:
            call.budget.check("grounding the knowledge")
        for breach in islice(self._breaches(len(settings)), 1):
            notify(breach)

    @cached_property
    def program(self) -> Program:
        """The intervention program of the entity (of the first, on the command line)."""
        question, entity = self._asked.question, self._asked.entities[0]
        return export(question, entity, self._template, self._call.budget.time_limit)

    def _row(self, index: int) -> int | None:
        return None if self._asked.rows is None else self._asked.rows[index]

    def _name(self, index: int) -> str:
        return "The entity" if self._asked.rows is None else f"Row {self._row(index)}"

    def _who(self, index: int) -> str:
        """The start of a sentence about one entity."""
        who, setting = self._name(index), self._settings[index]
        return f"{who} gets the label {written(setting.label)}" if setting.searched else who

    def _frame(
        self, columns: Sequence[str], lines: Iterable[Iterable[Sequence[Any]]]
    ) -> pd.DataFrame:
        """Each entity's lines, under a `row` column if there are several entities."""
        rows = [(self._row(index), *line) for index, some in enumerate(lines) for line in some]
        frame = pd.DataFrame(rows, columns=["row", *columns], dtype=object)
        mixed = [name for name in ("old", "new") if name in columns]  # 3 must not become 3.0.
        frame = frame.infer_objects().assign(**{name: frame[name] for name in mixed})
        return frame if len(self._settings) > 1 else frame.drop(columns="row")

    def _breaches(self, top: int) -> Iterator[str]:
        for index, setting in enumerate(self._settings[:top]):
            for quote in setting.broken:
                yield f"{self._name(index)} itself breaks {quote.place}: {quote.rule}"

    def _notes(self, top: int) -> Iterator[str]:
        yield from self._breaches(top)
        if len(self._settings) > top:
            yield f"Not shown: {counted(len(self._settings) - top, 'more row')}."
        if searched := self._settings[0].searched:
            shown = searched[: 3 * top]
            counts = ", ".join(
                f"{one.feature} {one.count:,}" + f" (by {one.source})" * (one.source != "data")
                for one in shown
            )
            more = ", …" * (len(shown) < len(searched))
            yield f"Values searched, from the data and the entity unless marked: {counts}{more}."


def classifier_of(subject: Subject) -> Classifier:
    """A subject as the checks see it."""
    model, space, distribution = subject.model, subject.model.space, subject.distribution

    def encode(entities: Sequence[Entity]) -> Array:
        columns = [
            feature.encode([one[feature.name] for one in entities]) for feature in space.features
        ]
        return np.column_stack(columns)

    def labels(entities: Sequence[Entity]) -> list[Any]:
        return list(plain(model.predict(encode(entities)))) if entities else []

    def margin(entity: Entity) -> float:
        question = Intervention(subject, margin=1)
        return float(question.leads(encode([entity]))[0] / question.lead)

    def chances(name: str, entity: Entity, values: Sequence[Any] | None) -> dict[Any, float]:
        at, [codes] = space.index(name), encode([entity])
        feature = space.features[at]
        if distribution.name == "empirical":
            agree = ~np.delete(differs(distribution.rows, codes), at, axis=1).any(axis=1)
            drawn, weights = np.unique(distribution.rows[agree, at], return_counts=True)
        else:
            searched = None if values is None else feature.encode(values)
            marginal = distribution.marginal(at, codes[at], searched)
            drawn, weights = marginal.values, marginal.probabilities
        return dict(zip(plain(list(map(feature.decode, drawn))), weights.tolist(), strict=True))

    values = {one.name: plain(list(map(one.decode, one.values))) for one in space.features}
    return Classifier(labels, margin, values, chances, subject.knowledge.restricts)


def written(value: Any) -> str:
    """A value in full, since a rounded one might get another label."""
    return "missing" if value is None else str(value)


def assignments(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{feature} = {written(value)}" for feature, value in changes.items())


def enumerated(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
