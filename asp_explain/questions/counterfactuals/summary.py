"""How a batch of entities fares, as a whole or by some column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from asp_explain.models.features import ordered
from asp_explain.questions.counterfactuals.plans import Plans


@dataclass(frozen=True)
class PlanSummary:
    entities: int
    with_plan: int
    already: int  # They have the target, so nothing needs to change.
    none_exists: int  # Proved.
    undecided: int
    mean_cost: float | None  # Of the first plans.
    changes: dict[str, int]  # In how many first plans each feature changes, the commonest first.

    @classmethod
    def of(cls, found: Sequence[Plans]) -> Self:
        firsts = [one.plans[0] for one in found if one.plans]
        real = [plan for plan in firsts if plan.changes]
        none_exists = sum(one.none_exists for one in found)
        return cls(
            entities=len(found),
            with_plan=len(real),
            already=len(firsts) - len(real),
            none_exists=none_exists,
            undecided=len(found) - len(firsts) - none_exists,
            mean_cost=sum(plan.cost for plan in real) / len(real) if real else None,
            changes=dict(Counter(name for plan in real for name in plan.changes).most_common()),
        )


def summaries_by(column: "pd.Series[Any]", found: Sequence[Plans]) -> list[tuple[Any, PlanSummary]]:
    """One for each of the column's values, ascending, with None for the missing one last."""
    groups: dict[Any, list[Plans]] = {value: [] for value in ordered(column)}
    for value, missing, one in zip(column, column.isna(), found, strict=True):
        groups.setdefault(None if missing else value, []).append(one)
    return [(value, PlanSummary.of(members)) for value, members in groups.items()]
