"""SHAP scores of some entities."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array
from asp_explain.check.audit import Audit
from asp_explain.errors import UnsupportedError
from asp_explain.models.subject import Subject
from asp_explain.questions.document import records
from asp_explain.questions.result import Call, Result
from asp_explain.questions.shap.audit import audit_document
from asp_explain.questions.shap.findings import ShapFindings
from asp_explain.questions.shap.view import shap_view
from asp_explain.report.view import View
from asp_explain.scores import Scores, Status


class Shap(Result):
    """`values`, `low` and `high` are by (entity, feature); `base_values` is by entity.

    `interactions` is by (entity, feature, feature), or None unless it was asked for.
    `distribution` and `output` name what was averaged over and on which scale, and `targets`
    holds the class explained for each entity.
    """

    kind = "shap"

    def __init__(self, call: Call, found: ShapFindings) -> None:
        self._found, self._space = found, found.subject.model.space
        scores = found.attribution.values
        self.values, self.low, self.high = scores.value, scores.low, scores.high
        self.base_values = found.attribution.base.value
        self.interactions = found.attribution.interactions
        self.feature_names: list[str] = list(self._space.names)
        self.distribution: str = found.subject.distribution.name
        self.output = found.question.output
        self.targets = found.targets
        super().__init__(call)

    @cached_property
    def data(self) -> Array:
        """The entities in the user's own values: floats, or objects if some are no numbers."""
        frame = self._space.frame(self._found.entities)
        numeric = all(dtype.kind in "iuf" for dtype in frame.dtypes)
        return np.asarray(frame.to_numpy(dtype=float if numeric else object))

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for the plots of the shap package."""
        try:
            from shap import Explanation
        except ImportError:
            raise UnsupportedError("to_shap() needs the shap package: pip install shap") from None
        values, base = self.values.astype(float), self.base_values.astype(float)
        return Explanation(values, base, data=self.data, feature_names=self.feature_names)

    def to_frame(self) -> pd.DataFrame:
        """A line for each entity and feature. `row` is the entity's label in the given frame.

        With interactions, the column `with_F` has the line's interaction with the feature F.
        """
        found = self._found
        columns = found.attribution.values.columns(found.question.weights.column)
        if self.interactions is not None:
            for other, name in enumerate(self.feature_names):
                columns[f"with_{name}"] = self.interactions[:, :, other]
        return pd.DataFrame(
            {
                "row": found.rows.to_numpy().repeat(len(self._space)),
                "feature": np.tile(self.feature_names, len(found.rows)),
                "value": self._space.frame(found.entities).to_numpy(dtype=object).ravel(),
                **{name: column.ravel() for name, column in columns.items()},
            }
        )

    @property
    def _status(self) -> Status:
        attribution = self._found.attribution
        return max(attribution.values.weakest, attribution.base.weakest)

    @property
    def _methods(self) -> Sequence[str]:
        return self._found.methods

    def _findings(self) -> dict[str, Any]:
        found, attribution = self._found, self._found.attribution
        known = np.flatnonzero(attribution.explained)
        outputs = np.full(len(found.rows), np.nan)
        outputs[known] = found.outputs(known)
        bases = _lines(attribution.base, "base")
        lines = iter(_lines(attribution.values, found.question.weights.column))
        entities = []
        for index, row in enumerate(found.rows):
            entry = {
                "row": row,
                "entity": self._space.decode(found.entities[index]),
                "target": self.targets[index],
                "output": outputs[index],
                **bases[index],
                "scores": [{"feature": name, **next(lines)} for name in self.feature_names],
            }
            if self.interactions is not None:
                entry["interactions"] = self.interactions[index]
            entities.append(entry)
        return {"samples": attribution.values.samples or None, "entities": entities}

    def _view(self, top: int) -> View:
        return shap_view(self._found, self._call.budget.seed, top)

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Subject, audit: Audit) -> None:
        audit_document(document, subject, audit)


def _lines(scores: Scores, name: str) -> list[dict[str, Any]]:
    return records({key: column.ravel() for key, column in scores.columns(name).items()})
