"""The result of a question that is searched for each entity."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Generic, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import Floats
from asp_explain.asp.program import Program
from asp_explain.errors import notify
from asp_explain.models.search.problem import Intervention
from asp_explain.questions.decisions.entities import AskedEntities
from asp_explain.questions.decisions.setting import Searched
from asp_explain.questions.decisions.turns import EntityOutcome, Found
from asp_explain.questions.result import Call, Result
from asp_explain.report.wording import listing
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import distinct_names
from asp_explain.scores import Status
from asp_explain.text import counted


class DecisionResult(Result, Generic[Found]):
    def __init__(
        self,
        call: Call,
        asked: Intervention,
        entities: AskedEntities,
        outcomes: Sequence[EntityOutcome[Found]],
    ) -> None:
        self._asked, self._entities, self._outcomes = asked, entities, outcomes
        super().__init__(call)
        self.stopped = self._status != Status.EXACT  # By the time, or by the size of the search.

    def __len__(self) -> int:
        return len(self._outcomes)

    def __getitem__(self, index: int) -> Self:
        """The result of one entity, by its position."""
        if not isinstance(index, Integral):
            raise TypeError(f"give an entity's position as a whole number, not {index!r}.")
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no entity {index} among {len(self):,}, counted from 0.")
        one = copy.copy(self)
        vars(one).pop("program", None)
        one._entities, one._outcomes = self._entities.one(index), [self._outcomes[index]]
        one.stopped = one._status != Status.EXACT
        return one

    @cached_property
    def program(self) -> Program:
        """The generated program of the entity, or of the first of several."""
        budget = Budget.start(time_limit=self._call.budget.time_limit)
        entity = self._entities.codes[0]
        setting = self._outcomes[0].setting
        label = setting.label
        if not setting.searched:
            [label] = self._asked.decision.labels(entity[None], budget).tolist()
        return self._call.with_constants(self._program(entity, label, budget))

    @abstractmethod
    def _program(self, entity: Floats, label: Any, budget: Budget) -> Program: ...

    @abstractmethod
    def _entity_findings(self, found: Found) -> dict[str, Any]: ...

    @property
    def _methods(self) -> Sequence[str]:
        return distinct_names(*(outcome.methods for outcome in self._outcomes))

    def _findings(self) -> dict[str, Any]:
        pairs = zip(self._entities.rows, self._outcomes, strict=True)
        return {
            "entities": [
                {"row": row, **asdict(one.setting), **self._entity_findings(one.found)}
                for row, one in pairs
            ]
        }

    def _announced(self) -> Self:
        """Tell the user at once of knowledge that was never ground, or that an entity breaks."""
        if self._asked.subject.knowledge.lines and not self._outcomes[0].setting.searched:
            self._call.budget.check("grounding the knowledge")
        for breach in islice(self._breaches(len(self)), 1):
            notify(breach)
        return self

    def _name(self, index: int) -> str:
        return self._asked.subject.entity_title(self._entities.rows[index])

    def _who(self, index: int) -> str:
        """The start of a sentence about one entity."""
        setting, subject = self._outcomes[index].setting, self._asked.subject
        if not setting.searched:
            return self._name(index)
        # Below a threshold, the label of one of several classes is only "not" the target.
        denials = {f"not {label}": f"not {name}" for label, name in subject.class_names.items()}
        name = {**denials, **subject.class_names}.get(setting.label)
        outcome = f"gets the label {setting.label}" if name is None else f"is {name}"
        return f"{self._name(index)} {outcome}"

    def _frame(
        self, columns: Sequence[str], lines: Iterable[Iterable[Sequence[Any]]]
    ) -> pd.DataFrame:
        """Each entity's lines, under a `row` column if there are several entities."""
        pairs = zip(self._entities.rows, lines, strict=True)
        rows = [(row, *line) for row, some in pairs for line in some]
        frame = pd.DataFrame(rows, columns=["row", *columns], dtype=object)
        mixed = [name for name in ("old", "new", "value") if name in columns]  # 3 stays 3, not 3.0.
        frame = frame.infer_objects().assign(**{name: frame[name] for name in mixed})
        return frame if len(self) > 1 else frame.drop(columns="row")

    def _breaches(self, top: int) -> Iterator[str]:
        for index, outcome in enumerate(self._outcomes[:top]):
            for quote in outcome.setting.broken:
                yield f"{self._name(index)} itself breaks {quote.place}: {quote.rule}"

    def _notes(self, top: int) -> Iterator[str]:
        yield from self._asked.subject.notes
        yield from self._breaches(top)
        if len(self) > top:
            yield f"Not shown: {counted(len(self) - top, 'more row')}."
        if searched := self._outcomes[0].setting.searched:
            yield _coverage(searched, top)
            features = self._asked.subject.model.space.features
            if gapped := [one.name for one in features if np.isnan(one.values).any()]:
                yield (
                    f"The data has gaps in {listing(gapped, top)}, but the search changes "
                    "nothing to missing."
                )


def _coverage(searched: Sequence[Searched], top: int) -> str:
    declared = [
        f"{counted(one.count, 'value')} of {one.feature} (by {one.source})"
        for one in searched
        if one.source != "data"
    ]
    parts = [listing(declared, top)] if declared else []
    if counts := [one.count for one in searched if one.source == "data"]:
        features = counted(len(counts), "other feature" if declared else "feature")
        parts.append(f"the data's {counted(sum(counts), 'value')} of {features}")
    return f"The search covered {', and '.join(parts)}."
