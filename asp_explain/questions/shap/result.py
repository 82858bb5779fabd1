"""SHAP scores of some entities."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array
from asp_explain.check.audit import Audit
from asp_explain.check.shap import Claims, Definition, check_scores, check_sums
from asp_explain.errors import UnsupportedError
from asp_explain.models.kinds import TreeModel
from asp_explain.models.subject import Subject
from asp_explain.questions.result import Call, Result
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.questions.shap.methods import leaf_values
from asp_explain.questions.shap.question import ShapQuestion
from asp_explain.report.view import (
    Beeswarm,
    Chart,
    Ranking,
    Section,
    View,
    Waterfall,
    number,
    score,
)
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

_SHOWN = 3  # Entities that get a section of their own.

_SCORES = {
    "shapley": ("shap", "SHAP", "its mean gain in G over all orders of the features"),
    "banzhaf": ("banzhaf", "Banzhaf", "its mean gain in G over all sets of the other features"),
    "semivalue": ("semivalue", "semivalue", "its gains in G, weighted by the coalition's size"),
}
_DISTRIBUTIONS = {
    "marginal": "drawn independently, each with its frequencies in the data",
    "uniform": "drawn independently, each uniformly from its values",
    "product": "drawn independently, with the given probabilities",
    "background": "taken together from a row of the data",
    "empirical": "taken from a row of the data that agrees with the entity on S",
    "path": "left to the trees' own weights",
}


class Shap(Result):
    """`values`, `low` and `high` are by (entity, feature); `base_values` is by entity.

    `distribution` and `output` name what was averaged over and on which scale, and `targets`
    holds the class explained for each entity.
    """

    kind = "shap"

    def __init__(
        self,
        call: Call,
        question: ShapQuestion,
        rows: "pd.Index[Any]",
        entities: Array,
        targets: list[Any],
        found: Attribution,
    ) -> None:
        self._question, self._rows, self._entities, self._found = question, rows, entities, found
        self._space = call.subject.model.space
        self._column, self._name, self._meaning = _SCORES[question.weights.name]
        self.values, self.low, self.high = found.values.value, found.values.low, found.values.high
        self.base_values = found.base.value
        self.feature_names: list[str] = list(self._space.names)
        self.distribution: str = call.subject.distribution.name
        self.output = question.output
        self.targets = targets
        super().__init__(call)

    @cached_property
    def data(self) -> Array:
        """The entities in the user's own values: floats, or objects if some are no numbers."""
        frame = self._space.frame(self._entities)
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
        """A line for each entity and feature. `row` is the entity's label in the given frame."""
        scores = self._found.values.columns(self._column)
        return pd.DataFrame(
            {
                "row": self._rows.to_numpy().repeat(len(self._space)),
                "feature": np.tile(self.feature_names, len(self._rows)),
                "value": self._space.frame(self._entities).to_numpy(dtype=object).ravel(),
                **{name: column.ravel() for name, column in scores.items()},
            }
        )

    @property
    def _status(self) -> Status:
        return max(self._found.values.weakest, self._found.base.weakest)

    def _outputs(self, chosen: Array) -> Array:
        game, targets = self._question.game(self._call.subject), np.array(self.targets, object)
        return _outputs(game, self._entities[chosen], targets[chosen])

    def _findings(self) -> dict[str, Any]:
        known = np.flatnonzero(self._found.base.status != Status.UNKNOWN)
        outputs = np.full(len(self._rows), np.nan)
        outputs[known] = self._outputs(known)
        bases = _lines(self._found.base, "base")
        lines = iter(_lines(self._found.values, self._column))
        entities = [
            {"row": row, "entity": self._space.decode(entity), "target": target, "output": output}
            | base
            | {"scores": [{"feature": name, **next(lines)} for name in self.feature_names]}
            for row, entity, target, output, base in zip(
                self._rows, self._entities, self.targets, outputs, bases, strict=True
            )
        ]
        return {"samples": self._found.values.samples or None, "entities": entities}

    def _view(self, top: int) -> View:
        known = np.flatnonzero(self._found.base.status != Status.UNKNOWN)
        shown = known[: min(_SHOWN, top)]
        sections = [self._overview(known, top)] if len(known) > 1 else []
        sections += map(partial(self._section, top), shown, self._outputs(shown))
        if not sections:
            why = "The time ran out before any" if len(self._rows) else "No"
            sections = [Section(f"{why} entity was explained.")]
        rules = ", among the entities that the rules admit" if self._question.conditioned else ""
        definitions = {
            self._name: f"A feature's score is {self._meaning}.",
            "G(S)": "The expected output when the features in S have the entity's values, and the "
            f"others are {_DISTRIBUTIONS[self.distribution]}{rules}.",
            "base value": "The expected output when no feature is known.",
        }
        return View(f"{self._name} scores", sections, self._notes(len(known)), definitions)

    def _notes(self, known: int) -> list[str]:
        rules = ", conditioned on the rules" if self._question.conditioned else ""
        notes = [f"Distribution: {self.distribution}{rules}. Output: {self.output}."]
        if samples := self._found.values.samples:
            seed = self._call.budget.seed
            notes.append(
                f"~ marks estimates, with 95% intervals: {samples:,} samples, seed {seed}."
            )
        if self._call.subject.knowledge.lines and not self._question.conditioned:
            notes.append("These scores ignore the knowledge; conditioned ones do not.")
        if 0 < known < len(self._rows):
            notes.append(f"The time ran out after {known:,} of {len(self._rows):,} entities.")
        return notes

    def _overview(self, known: Array, top: int) -> Section:
        values = self.values[known].astype(float)
        sizes = abs(values).mean(axis=0)
        order = np.argsort(-sizes, kind="stable")[:top]
        names = [self.feature_names[index] for index in order]
        mark = "~" if self._found.values.samples else ""
        sentence = f"Over {counted(len(known), 'entity', 'entities')}, "
        sentence += f"{names[0]} moves the output most." if sizes.any() else "every score is 0."
        rows = [(self.feature_names[index], mark + number(sizes[index])) for index in order]
        chart = Beeswarm(self._name, names, values[:, order], self.data[known][:, order])
        columns = ("feature", f"mean |{self._column}|")
        return Section(sentence, columns, rows, len(sizes) - len(order), [chart])

    def _section(self, top: int, entity: int, output: float) -> Section:
        scores, base = self._found.values[entity], self._found.base
        order = np.argsort(-abs(scores.value.astype(float)), kind="stable")
        pairs = self._space.decode(self._entities[entity]).items()
        cells = [(name, "missing" if value is None else str(value)) for name, value in pairs]
        labels = [" = ".join(cells[index]) for index in order]
        title, target = f"Row {self._rows[entity]}", self.targets[entity]
        scale = {"raw": "the raw score", "probability": "the probability", "label": "the indicator"}
        what = "the prediction" if target is None else f"{scale[self.output]} of class {target}"
        lead = f"{labels[0]} {'raises' if scores.value[order[0]] > 0 else 'lowers'} it most"
        sentence = (
            f"{title}: {what} is {number(output)}, against {score(base, entity)} on average; "
            f"{lead if scores.value.any() else 'no feature moves it'}."
        )
        chart: Chart = Ranking(title, labels[:top], scores[order[:top]])
        if self._column == "shap" and scores.weakest == Status.EXACT:
            chart = Waterfall(
                title, float(base.value[entity]), labels, scores.value[order].astype(float)
            )
        rows = [(*cells[index], score(scores, index)) for index in order[:top]]
        return Section(
            sentence, ("feature", "value", self._column), rows, len(order) - len(rows), [chart]
        )

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Subject, audit: Audit) -> None:
        model, space = subject.model, subject.model.space
        question = ShapQuestion.recorded(model, document["arguments"])
        game, column = question.game(subject), _SCORES[question.weights.name][0]
        entries = [entry for entry in document["entities"] if entry["base_status"] != "unknown"]
        if not entries:
            audit.trusted.append("anything: the result holds no scores.")
            return
        claims = [Claims.of(entry, column) for entry in entries]
        named = all([line["feature"] for line in e["scores"]] == space.names for e in entries)
        audit.require(named, "the result's features are not the model's.")
        entities = space.encode(pd.DataFrame([e["entity"] for e in entries], dtype=object))
        targets = np.array([entry["target"] for entry in entries], dtype=object)
        check_sums(claims, _outputs(game, entities, targets), column == "shap", audit)

        def define(index: int) -> Definition:
            return _definition(subject, replace(game, target=targets[index]), entities[index])

        check_scores(claims, define, partial(question.weights.by_size, len(space), False), audit)
        if game.knowledge:
            audit.trusted.append("which entities the rules admit: clingo decides that.")


def _outputs(game: ShapGame, entities: Array, targets: Array) -> Array:
    outputs = np.empty(len(entities))
    for target in set(targets):
        chosen = targets == target
        outputs[chosen] = replace(game, target=target).outputs(entities[chosen], Budget())
    return outputs


def _lines(scores: Scores, name: str) -> list[dict[str, Any]]:
    columns = {key: column.ravel().tolist() for key, column in scores.columns(name).items()}
    return [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)]


def _definition(subject: Subject, game: ShapGame, entity: Array) -> Definition:
    model, distribution = subject.model, subject.distribution_for(entity, Budget())
    output = partial(game.outputs, budget=Budget())
    definition = Definition(entity, output, partial(game.admits, entity, budget=Budget()))
    if distribution.independent:
        marginals = [
            (marginal.values, marginal.probabilities) for marginal in distribution.marginals
        ]
        return replace(definition, marginals=marginals)
    if distribution.name != "path":
        return replace(definition, rows=(distribution.rows, distribution.name == "empirical"))
    assert isinstance(model, TreeModel)
    value = leaf_values(game, model).copy()
    value[model.trees.roots[0]] += model.trees.base[game.column]
    return replace(definition, paths=(model.trees, value))
