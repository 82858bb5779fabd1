"""The independent judge of admissibility, for `verify`.

Stock clingo runs the user's own statements on one candidate at a time. None of the machinery of
the searches takes part: no worlds, no renamed predicates, and no splitting of the rules.
"""

from asp_explain.arrays import Entities
from asp_explain.asp.program import render
from asp_explain.asp.stock import Costs, least_costs
from asp_explain.models.entities import differs, distinct_entities
from asp_explain.models.knowledge.rules import Knowledge
from asp_explain.runtime.budget import Budget


def judge(
    knowledge: Knowledge, entity: Entities, candidates: Entities, budget: Budget
) -> list[Costs | None]:
    """For each candidate its least cost by priority level, or None if it is not admissible."""
    lines = (*knowledge.lines, *knowledge.preferences)
    if not lines:
        return [{} for _ in candidates]
    case, names = knowledge.about(entity, budget), knowledge.vocabulary.names
    first, same = distinct_entities(case.visible(candidates, knowledge.weighed))
    values = [case.spell(index, candidates[first, index]) for index in range(len(names))]
    instances = [
        render(
            "knowledge/candidate",
            original=case.original,
            values=[(name, one) for name, one in zip(names, own, strict=True) if one is not None],
            changes=[name for name, is_new in zip(names, changed, strict=True) if is_new],
        )
        for changed, *own in zip(differs(candidates[first], entity), *values, strict=True)
    ]
    costs = least_costs("\n".join(line.statement.text for line in lines), instances, budget)
    return [costs[number] for number in same]
