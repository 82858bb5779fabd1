"""Why a model decided as it did."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from asp_explain.models.importers import files
from asp_explain.models.opening import open_subject
from asp_explain.models.search.problem import Intervention
from asp_explain.models.sources import ModelSources
from asp_explain.models.subject import Subject
from asp_explain.questions.counterfactuals.result import Counterfactuals
from asp_explain.questions.intervention_result import AskedEntities
from asp_explain.questions.resp.contingencies import SCORES
from asp_explain.questions.resp.result import Resp
from asp_explain.questions.result import Call
from asp_explain.questions.shap.question import ShapQuestion
from asp_explain.questions.shap.result import Shap
from asp_explain.questions.shap.solver import ShapSolver
from asp_explain.runtime.budget import Budget, Options
from asp_explain.runtime.files import InputFile

if TYPE_CHECKING:
    from asp_explain.asp.parser import Constants


class Explainer:
    """A model, with the data that its features' values come from and any rules about them.

    `model` is a fitted estimator, Pipeline or booster, a model file, a `Circuit`, a
    `BinaryNetwork`, rules that derive `label/1`, or a function from a data frame to labels.
    `data` is a frame, a 2-D array or a table's file, which the `reading` options describe.
    `distribution` is marginal, uniform, background, empirical, path, or a mapping
    feature → {value: probability}. The default is marginal, and uniform without data.
    `derived` maps columns to expressions over the others, as in `{"burden": "debt / income"}`.
    `time_limit` bounds the compilation of a circuit's file.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        knowledge: Any = None,
        distribution: Any = None,
        *,
        derived: Mapping[str, str] | None = None,
        constants: "Constants | None" = None,
        allow_pickle: bool = False,
        time_limit: float | None = None,
        **reading: Any,
    ) -> None:
        self._sources = sources = ModelSources({"constants": constants})
        given = sources.data(data, reading)
        distribution = sources.distribution(distribution)
        source = sources.model(model)
        if isinstance(source, Path):
            source = _read_model(source, sources, allow_pickle, time_limit)
        self._about, self._data = open_subject(
            source, given, knowledge, distribution, sources.derived(derived), constants
        )
        self._model = self._about.model
        sources.knowledge(self._about.rules.texts if self._about.rules else ())
        self._inputs = [InputFile.at(path) for path in sources.paths]
        self._shap_solver = ShapSolver(self._about)

    def shap(
        self,
        X: Any,
        output: str | None = None,
        target: Any = None,
        conditioned: bool = False,
        *,
        weights: str | Iterable[Any] = "shapley",
        interactions: bool = False,
        fractions: bool = False,
        **options: Unpack[Options],
    ) -> Shap:
        """How much each feature adds to the output, for each entity of a frame or 2-D array.

        `output` is raw (the default where the model has an additive score), probability or label.
        `target` defaults to the second class of two, else to each entity's predicted class.
        `conditioned` averages only over the entities that the knowledge admits. `weights` is
        shapley, banzhaf, or the weight of each single coalition of 0 to n − 1 other features.
        `interactions` also splits each score among the pairs of features.
        """
        budget = Budget.start(**options)
        question = ShapQuestion.of(
            self._model,
            output,
            target,
            weights,
            conditioned=conditioned,
            interactions=interactions,
            fractions=fractions,
        )
        found = self._shap_solver.solve(question, X, budget)
        return Shap(self._call(question.arguments, budget), found)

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
        return f"<Explainer of {len(self._model.space)} features, {self._about.distribution.name}>"

    def _call(self, arguments: Mapping[str, Any], budget: Budget) -> Call:
        arguments = {**arguments, "distribution": self._about.distribution.name}
        return Call(self._about, self._sources.recipe, arguments, self._inputs, budget)

    @classmethod
    def _subject(cls, recipe: Mapping[str, Any], allow_pickle: bool) -> Subject:
        """What a saved result was about, opened again."""
        sources = {name: entry for name, entry in recipe.items() if name != "reading"}
        return cls(**sources, allow_pickle=allow_pickle, **recipe["reading"])._about


def _read_model(
    path: Path, sources: ModelSources, allow_pickle: bool, time_limit: float | None
) -> Any:
    """A circuit's file may bring others, such as its vtree, which become sources too."""
    from asp_explain.network import read_model

    if (boolean := read_model(path, time_limit)) is None:
        return files.load(path, allow_pickle)
    sources.paths += [other for other in boolean._files if not other.samefile(path)]
    return boolean
