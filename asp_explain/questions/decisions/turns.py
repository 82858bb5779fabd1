"""Searches that share a budget, so that a hard one starves no other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd

from asp_explain.arrays import Entities, Floats
from asp_explain.errors import InputError, OutOfTime
from asp_explain.models.batches import paced
from asp_explain.models.distributions import Distribution
from asp_explain.models.search.neighbourhood import Neighbourhood
from asp_explain.models.search.problem import Intervention, SearchProblem
from asp_explain.questions.decisions.setting import Setting, setting_of
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread

_LABEL_BATCH = 8192
_LEAST_SHARE = 0.05  # Seconds. With less, no search would get anywhere.
_FIRST_PATIENCE, _ENDLESS_PATIENCE = 0.05, 1e6  # Nominal seconds.


class Ranked(Protocol):
    @property
    def worth(self) -> tuple[float, ...]:
        """Of two attempts at one entity, the one that is worth more is kept."""


Found = TypeVar("Found", bound=Ranked)
Find = Callable[[SearchProblem, Budget], Found]


@dataclass(frozen=True)
class EntityOutcome(Generic[Found]):
    """What came of one entity."""

    setting: Setting
    found: Found
    methods: tuple[str, ...] = ()
    out_of_time: bool = True


@dataclass(frozen=True, eq=False)
class _EntitySearch(Generic[Found]):
    asked: Intervention
    find: Find[Found]
    drawn: Distribution | None
    seconds: float  # For each entity, once its search is prepared.


def search_each(
    asked: Intervention,
    entities: Entities,
    find: Find[Found],
    nothing: Found,
    budget: Budget,
    drawn: Distribution | None = None,
    labels: Sequence[Any] | None = None,
) -> list[EntityOutcome[Found]]:
    """Each entity gets an equal share of the time. Those that ran out then share what is left.

    `nothing` stands for an entity whose turn never came, and `drawn` adds values to its grid.
    """
    labels = _labels(asked, entities, budget) if labels is None else labels
    results: dict[int, EntityOutcome[Found]] = {}
    pending = list(range(len(labels)))
    while pending and not budget.expired:
        share = max(budget.remaining * budget.jobs / len(pending), _LEAST_SHARE)
        job = _EntitySearch(asked, find, drawn, share)
        units = [(entities[at], labels[at]) for at in pending]
        attempts = spread(_search_one, job, units, budget, "searching")
        for index, new in zip(pending, list(attempts), strict=True):
            if new and (index not in results or new.found.worth >= results[index].found.worth):
                results[index] = new
        pending = [at for at in pending if at not in results or results[at].out_of_time]
    decode = asked.subject.model.space.decode
    return [
        results.get(index) or EntityOutcome(Setting(decode(entity)), nothing)
        for index, entity in enumerate(entities)
    ]


def _labels(asked: Intervention, entities: Entities, budget: Budget) -> list[Any]:
    """As many as there is time for."""
    labels = []
    with suppress(OutOfTime):
        for batch in paced(entities, _LABEL_BATCH, budget):
            labels += asked.decision.labels(batch, budget).tolist()
    for entity, label in zip(entities, labels, strict=False):
        # NaN would count as another label than itself, while None is a label like any other.
        if asked.decision.target is None and label is not None and pd.isna(label):
            values = asked.subject.model.space.decode(entity)
            raise InputError(f"the model gives no label to {values}. Make it label every entity.")
    return labels


def _search_one(
    job: _EntitySearch[Found], unit: tuple[Floats, Any], budget: Budget
) -> EntityOutcome[Found] | None:
    entity, label = unit
    try:
        budget.check("preparing the search")
        case = job.asked.subject.knowledge.about(entity, budget)
        around = Neighbourhood.reduced(case, job.asked.subject.model, job.drawn, budget)
    except OutOfTime:
        return None
    with SearchProblem(job.asked, label, around, budget) as problem:
        setting = setting_of(problem)
        share = budget.share(at_most=job.seconds)
        return EntityOutcome(setting, job.find(problem, share), problem.methods, share.expired)


def patiences(budget: Budget, if_untimed: float) -> Iterator[float]:
    """The nominal seconds that each of an entity's goals gets, round after round."""
    if budget.time_limit is None:
        yield if_untimed
        return
    patience = _FIRST_PATIENCE
    while not budget.expired and patience < _ENDLESS_PATIENCE:
        yield patience
        patience *= 4
