"""Why a model decided as it did."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from asp_explain.asp.parsing import Constants
from asp_explain.budget import Budget, Options
from asp_explain.circuit import Circuit
from asp_explain.errors import InputError, require_choice
from asp_explain.files import InputFile
from asp_explain.ml.distributions import Distribution
from asp_explain.ml.importers import files
from asp_explain.ml.importers.boolean import open_boolean
from asp_explain.ml.importers.columns import Given
from asp_explain.ml.importers.estimators import is_estimator, open_estimator
from asp_explain.ml.importers.functions import open_function
from asp_explain.ml.interventions.problem import Intervention
from asp_explain.ml.interventions.responsibility import SCORES
from asp_explain.ml.knowledge import Knowledge
from asp_explain.ml.knowledge.classifier import rule_model
from asp_explain.ml.knowledge.domains import domains
from asp_explain.ml.models import BlackBox
from asp_explain.ml.shap.question import Question
from asp_explain.ml.shap.solving import Solver
from asp_explain.ml.space import as_frame
from asp_explain.ml.subject import Subject
from asp_explain.network import BinaryNetwork, read_model
from asp_explain.results.base import Call
from asp_explain.results.counterfactuals import Counterfactuals
from asp_explain.results.interventions import Asked
from asp_explain.results.resp import Resp
from asp_explain.results.shap import Shap
from asp_explain.text import Text


class Explainer:
    """A model, with the data that its features' values come from and any rules about them.

    `model` is a fitted estimator, Pipeline or booster, a model file, a `Circuit`, a
    `BinaryNetwork`, rules that derive `label/1`, or a function from a data frame to labels.
    `data` is a frame, a 2-D array or a table's file, which the `reading` options describe.
    `distribution` is marginal, uniform, background, empirical, path, or a mapping
    feature → {value: probability}. The default is marginal, and uniform without data.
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
        **reading: Any,
    ) -> None:
        self._paths: list[Path] = []
        self._recipe: dict[str, Any] = {"constants": constants, "reading": reading}
        self._data = self._open_data(data, reading)
        distribution = self._open_distribution(distribution)
        declared = distribution if isinstance(distribution, Mapping) else {}
        source = self._open_source(model, allow_pickle)
        if isinstance(source, Text):
            self._model: BlackBox = rule_model(source, self._data, constants, knowledge)
        else:
            if self._data is None:
                declared = declared or domains(knowledge, constants)
            self._model = _imported(source, Given(self._data, declared))
        space = self._model.space
        rows = np.zeros((0, len(space))) if self._data is None else space.encode(self._data)
        self._distribution = Distribution.of(distribution, space, rows)
        self._knowledge = Knowledge.load(knowledge, space, constants)
        self._paths += [text.path for text in self._knowledge.texts if text.path]
        self._recipe["knowledge"] = [_restated(text) for text in self._knowledge.texts]
        self._about = Subject(self._model, self._distribution, self._knowledge)
        self._about.check()
        self._inputs = [InputFile.at(path) for path in self._paths]
        self._solvers: dict[Question, Solver] = {}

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
        question = Question.of(self._model, output, weights, conditioned, fractions)
        frame = as_frame(X)
        entities = self._about.entities(frame)
        targets = question.targets(self._model, entities, target)
        if question not in self._solvers:
            self._solvers[question] = Solver(question.game(self._about), self._about)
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
        return Resp(call, Asked.of(Intervention(self._about, engine), x))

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
        return Counterfactuals(call, Asked.of(Intervention(self._about, engine, target, margin), x))

    def __repr__(self) -> str:
        return f"<Explainer of {len(self._model.space)} features, {self._distribution.name}>"

    def _call(self, arguments: Mapping[str, Any], budget: Budget) -> Call:
        on_disk = {"model", "data", "distribution"} <= self._recipe.keys()
        source = {"explainer": self._recipe} if on_disk else None
        arguments = {**arguments, "distribution": self._distribution.name}
        return Call(self._about, source, arguments, self._inputs, budget)

    @classmethod
    def _subject(cls, recipe: Mapping[str, Any], allow_pickle: bool) -> Subject:
        """What a saved result was about, opened again."""
        sources = {name: entry for name, entry in recipe.items() if name != "reading"}
        return cls(**sources, allow_pickle=allow_pickle, **recipe["reading"])._about

    def _file(self, role: str, source: str | PathLike[str]) -> Path:
        path = Path(source)
        if not path.is_file():
            raise InputError(f"there is no such file. Check the path of the {role}.", str(path))
        self._paths.append(path)
        self._recipe[role] = path.resolve()
        return path

    def _open_data(self, data: Any, reading: Mapping[str, Any]) -> pd.DataFrame | None:
        if isinstance(data, str | PathLike):
            from asp_explain.tables import ReadOptions, read_frame

            data = read_frame(self._file("data", data), ReadOptions.of(**reading))
        elif reading:
            require_choice(
                "option", next(iter(reading)), ("knowledge", "distribution", "constants")
            )
        if data is None:
            self._recipe["data"] = None
            return None
        frame = as_frame(data)
        if frame.empty:
            raise InputError("the data is empty. Pass the rows that the model was fitted on.")
        return frame

    def _open_distribution(self, choice: Any) -> Any:
        if not isinstance(choice, Mapping):
            self._recipe["distribution"] = choice
        if not (isinstance(choice, str | PathLike) and str(choice).lower().endswith(".json")):
            return choice
        text = Text.read(self._file("distribution", choice))
        try:
            return json.loads(text.content)
        except json.JSONDecodeError as error:
            advice = 'Write {"feature": {"value": probability}}.'
            raise InputError(f"{error.msg}. {advice}", text.place(error.pos)) from None

    def _open_source(self, model: Any, allow_pickle: bool) -> Any:
        """What a file holds. Rules may also be given as their text."""
        if not isinstance(model, str | PathLike):
            return model
        if isinstance(model, str) and "label(" in model:
            self._recipe["model"] = model
            return Text.of(model, "model")
        path = self._file("model", model)
        if path.suffix.lower() == ".lp":
            return Text.read(path)
        if (boolean := read_model(path)) is None:
            return files.load(path, allow_pickle)
        self._paths += [other for other in boolean._files if not other.samefile(path)]
        return boolean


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


def _restated(text: Text) -> Path | str:
    return text.path.resolve() if text.path else text.content
