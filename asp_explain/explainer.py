"""Why a model decided as it did."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from asp_explain.asp.parser import Constants, note_unused
from asp_explain.circuit import Circuit
from asp_explain.errors import InputError
from asp_explain.models.distributions import Distribution
from asp_explain.models.importers import files
from asp_explain.models.importers.boolean import open_boolean
from asp_explain.models.importers.columns import Given
from asp_explain.models.importers.estimators import is_estimator, open_estimator
from asp_explain.models.importers.functions import open_function
from asp_explain.models.kinds import BlackBox
from asp_explain.models.knowledge import Knowledge
from asp_explain.models.knowledge.classifier import rule_model
from asp_explain.models.knowledge.domains import domains
from asp_explain.models.search.problem import Intervention
from asp_explain.models.sources import ModelSources
from asp_explain.models.space import as_frame
from asp_explain.models.subject import Subject
from asp_explain.network import BinaryNetwork, read_model
from asp_explain.questions.counterfactuals.result import Counterfactuals
from asp_explain.questions.intervention_result import AskedEntities
from asp_explain.questions.resp.contingencies import SCORES
from asp_explain.questions.resp.result import Resp
from asp_explain.questions.result import Call
from asp_explain.questions.shap.methods import ShapSolver
from asp_explain.questions.shap.question import ShapQuestion
from asp_explain.questions.shap.result import Shap
from asp_explain.runtime.budget import Budget, Options
from asp_explain.runtime.files import InputFile
from asp_explain.text import Text


class Explainer:
    """A model, with the data that its features' values come from and any rules about them.

    `model` is a fitted estimator, Pipeline or booster, a model file, a `Circuit`, a
    `BinaryNetwork`, rules that derive `label/1`, or a function from a data frame to labels.
    `data` is a frame, a 2-D array or a table's file, which the `reading` options describe.
    `distribution` is marginal, uniform, background, empirical, path, or a mapping
    feature → {value: probability}. The default is marginal, and uniform without data.
    `time_limit` bounds the compilation of a circuit's file.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        knowledge: Any = None,
        distribution: Any = None,
        *,
        constants: Constants | None = None,
        allow_pickle: bool = False,
        time_limit: float | None = None,
        **reading: Any,
    ) -> None:
        self._sources = sources = ModelSources({"constants": constants})
        given = sources.data(data, reading)
        self._data = given.data
        distribution = sources.distribution(distribution)
        declared = distribution if isinstance(distribution, Mapping) else {}
        source = sources.model(model)
        if isinstance(source, Path):
            source = read_model(source, time_limit) or files.load(source, allow_pickle)
        if isinstance(source, Circuit | BinaryNetwork) and isinstance(model, str | PathLike):
            sources.paths += [path for path in source._files if not path.samefile(model)]
        if isinstance(source, Text):
            self._model: BlackBox = rule_model(source, self._data, constants, knowledge)
        else:
            if self._data is None:
                declared = declared or domains(knowledge, constants)
            self._model = _imported(source, replace(given, declared=declared))
        space = self._model.space
        rows = np.zeros((0, len(space))) if self._data is None else space.encode(self._data)
        self._distribution = Distribution.of(distribution, space, rows)
        self._knowledge = Knowledge.load(knowledge, space, constants)
        note_unused(constants, [*self._knowledge.texts, *[source] * isinstance(source, Text)])
        sources.knowledge(self._knowledge.texts)
        self._about = Subject(self._model, self._distribution, self._knowledge)
        self._about.check()
        self._inputs = [InputFile.at(path) for path in sources.paths]
        self._solvers: dict[ShapQuestion, ShapSolver] = {}

    def shap(
        self,
        X: Any,
        output: str | None = None,
        target: Any = None,
        conditioned: bool = False,
        *,
        weights: str | Iterable[Any] = "shapley",
        fractions: bool = False,
        **options: Unpack[Options],
    ) -> Shap:
        """How much each feature adds to the output, for each entity of a frame or 2-D array.

        `output` is raw (the default where the model has an additive score), probability or label.
        `target` defaults to the second class of two, else to each entity's predicted class.
        `conditioned` averages only over the entities that the knowledge admits. `weights` is
        shapley, banzhaf, or the weight of each single coalition of 0 to n − 1 other features.
        """
        budget = Budget.start(**options)
        question = ShapQuestion.of(self._model, output, weights, conditioned, fractions)
        frame = as_frame(X)
        entities = self._about.entities(frame)
        targets = question.targets(self._model, entities, target)
        if question not in self._solvers:
            self._solvers[question] = ShapSolver(question.game(self._about), self._about)
        found = self._solvers[question].solve(entities, targets, budget)
        call = self._call({**question.arguments, "target": target}, budget)
        return Shap(call, question, frame.index, entities, targets, found)

    def resp(
        self,
        x: Any,
        scores: str | Iterable[str] = SCORES,
        *,
        fractions: bool = False,
        engine: str = "auto",
        **options: Unpack[Options],
    ) -> Resp:
        """How responsible each feature is for one entity's label: `x_resp`, `resp` or both."""
        budget = Budget.start(**options)
        names = [scores] if isinstance(scores, str) else list(dict.fromkeys(scores))
        call = self._call({"scores": names, "fractions": fractions, "engine": engine}, budget)
        return Resp(call, AskedEntities.of(Intervention(self._about, engine), x))

    def counterfactuals(
        self,
        x: Any,
        limit: int | None = 1,
        semantics: str = "cardinality",
        target: Any = None,
        *,
        margin: float = 0,
        engine: str = "auto",
        **options: Unpack[Options],
    ) -> Counterfactuals:
        """Up to `limit` plans (None: all) that give one entity another label, or the `target`.

        `semantics` is cardinality, for plans of the least cost, or subset, for plans with no
        needless change. With a `margin`, the raw score must pass the boundary by that much.
        """
        budget = Budget.start(**options)
        target = None if target is None else self._model.label(target)
        arguments = {"limit": limit, "semantics": semantics, "target": target, "margin": margin}
        call = self._call({**arguments, "engine": engine}, budget)
        return Counterfactuals(
            call, AskedEntities.of(Intervention(self._about, engine, target, margin), x)
        )

    def __repr__(self) -> str:
        return f"<Explainer of {len(self._model.space)} features, {self._distribution.name}>"

    def _call(self, arguments: Mapping[str, Any], budget: Budget) -> Call:
        arguments = {**arguments, "distribution": self._distribution.name}
        return Call(self._about, self._sources.recipe, arguments, self._inputs, budget)

    @classmethod
    def _subject(cls, recipe: Mapping[str, Any], allow_pickle: bool) -> Subject:
        """What a saved result was about, opened again."""
        sources = {name: entry for name, entry in recipe.items() if name != "reading"}
        return cls(**sources, allow_pickle=allow_pickle, **recipe["reading"])._about


def _imported(source: Any, given: Given) -> BlackBox:
    if isinstance(source, Circuit):
        return open_boolean(source._gates, source.features, given.data)
    if isinstance(source, BinaryNetwork):
        return open_boolean(source._layers, source.features, given.data)
    if is_estimator(source):
        return open_estimator(source, given)
    if callable(function := getattr(source, "predict", source)):
        return open_function(function, given)
    raise InputError(
        f"a {type(source).__name__} is no model. Give a fitted estimator, a model file, a "
        "Circuit, a BinaryNetwork, or a function from a data frame to labels."
    )
