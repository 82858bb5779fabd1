"""The entities of a SHAP call, and what was found for them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from asp_explain.arrays import Entities, Floats, Ints
from asp_explain.models.subject import Subject
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.question import ShapQuestion


@dataclass(frozen=True, eq=False)
class ShapFindings:
    subject: Subject
    question: ShapQuestion
    rows: "pd.Index[Any]"  # The entities' labels in the user's frame.
    entities: Entities
    targets: list[Any]
    attribution: Attribution
    methods: tuple[str, ...]

    def outputs(self, chosen: Ints) -> Floats:
        """What the real model gives for some of the entities."""
        targets = [self.targets[index] for index in chosen.tolist()]
        return self.question.outputs(self.subject, self.entities[chosen], targets)
