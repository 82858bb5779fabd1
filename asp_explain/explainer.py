"""Why a model decided as it did."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from asp_explain.asp.constants import CallConstants
from asp_explain.models.loader import open_subject
from asp_explain.models.sources import ModelSources
from asp_explain.models.subject import Subject
from asp_explain.questions.decisions.entities import AskedEntities
from asp_explain.questions.result import Call
from asp_explain.questions.shap.question import ShapQuestion
from asp_explain.questions.shap.result import Shap
from asp_explain.questions.shap.solver import ShapSolver
from asp_explain.runtime.budget import Budget, Options
from asp_explain.runtime.files import InputFile

if TYPE_CHECKING:
    from asp_explain.asp.parser import Constants
    from asp_explain.questions.counterfactuals.result import Counterfactuals
    from asp_explain.questions.reasons.result import Reasons
    from asp_explain.questions.resp.result import Resp


class Explainer:
    """A model, with the data that its features' values come from and any rules about them.

    `model` is a fitted estimator, Pipeline or booster, a model file, a `Circuit`, a
    `BinaryNetwork`, rules that derive `label/1`, or a function from a data frame to labels.
    `data` is a frame, a 2-D array or a table's file, which the `reading` options describe.
    `distribution` is marginal, uniform, background, empirical, path, or a mapping
    feature → {value: probability}. The default is marginal, and uniform without data.
    `derived` maps columns to expressions over the others, as in `{"burden": "debt / income"}`.
    `categories` lists a column's categories in order, where the model's file does not.
    `class_names`, such as `{0: "declined", 1: "approved"}`, and `entity_name` word the results.
    `time_limit` bounds the reading of the data's file, and the compilation of a circuit's.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        knowledge: Any = None,
        distribution: Any = None,
        *,
        derived: Mapping[str, str] | None = None,
        categories: Mapping[str, Sequence[Any]] | None = None,
        class_names: Mapping[Any, str] | Sequence[str] | None = None,
        entity_name: str | None = None,
        constants: "Constants | None" = None,
        allow_pickle: bool = False,
        time_limit: float | None = None,
        **reading: Any,
    ) -> None:
        self._sources = sources = ModelSources({"constants": constants})
        given = sources.data(data, categories, reading, Budget.start(time_limit=time_limit))
        distribution = sources.distribution(distribution)
        source = sources.model(model)
        if isinstance(source, Path):
            source = _read_model(source, sources, allow_pickle, time_limit)
        subject, self._data = open_subject(
            source, given, knowledge, distribution, sources.derived(derived), constants
        )
        self._about = subject.named(class_names, entity_name)
        self._model = self._about.model
        texts = self._about.rules.texts if self._about.rules else ()
        sources.knowledge(texts)
        self._constants = CallConstants.of(constants, texts)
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
        budget = self._start(options)
        question = ShapQuestion.of(
            self._about,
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
        scores: str | Iterable[str] = ("x_resp", "resp"),
        *,
        fractions: bool = False,
        engine: str = "auto",
        **options: Unpack[Options],
    ) -> "Resp":
        """How responsible each feature is for the label of an entity, or of each in a frame."""
        from asp_explain.questions.resp.question import RespQuestion
        from asp_explain.questions.resp.result import ask_resp

        budget = self._start(options)
        question = RespQuestion.of(self._about, scores, fractions, engine)
        entities = AskedEntities.of(self._about, x)
        return ask_resp(self._call(question.arguments, budget), question, entities)

    def counterfactuals(
        self,
        x: Any,
        limit: int | None = 1,
        semantics: str = "cardinality",
        target: Any = None,
        *,
        cost: str = "changes",
        margin: float = 0,
        threshold: float | None = None,
        by: Hashable | None = None,
        engine: str = "auto",
        **options: Unpack[Options],
    ) -> "Counterfactuals":
        """Up to `limit` plans (None: all) that give an entity, or each in a frame, another label.

        `target` is the label to reach, or (low, high) for a regressor. `semantics` is cardinality,
        for plans of the least cost, or subset, for plans with no needless change. `cost` counts
        the changes, or is their distance in standard deviations. With a `margin`, the raw score
        must pass the boundary by that much. With a `threshold`, the label is whether the target's
        probability reaches it. A batch is summarised `by` a column of the frame.
        """
        from asp_explain.questions.counterfactuals.question import PlanQuestion
        from asp_explain.questions.counterfactuals.result import ask_counterfactuals

        budget = self._start(options)
        question = PlanQuestion.of(
            self._about,
            limit=limit,
            semantics=semantics,
            target=target,
            cost=cost,
            margin=margin,
            threshold=threshold,
            by=by,
            engine=engine,
        )
        entities = AskedEntities.of(self._about, x)
        return ask_counterfactuals(self._call(question.arguments, budget), question, entities)

    def reasons(
        self,
        x: Any,
        limit: int | None = 1,
        smallest: bool = False,
        *,
        engine: str = "auto",
        **options: Unpack[Options],
    ) -> "Reasons":
        """Up to `limit` sets of features (None: all) whose values guarantee an entity's label.

        No feature of such a sufficient reason can be left out. With `smallest`, only the reasons
        with the fewest features count. `x` may be a frame of entities.
        """
        from asp_explain.questions.reasons.question import ReasonQuestion
        from asp_explain.questions.reasons.result import ask_reasons

        budget = self._start(options)
        question = ReasonQuestion.of(self._about, limit, smallest, engine)
        entities = AskedEntities.of(self._about, x)
        return ask_reasons(self._call(question.arguments, budget), question, entities)

    def __repr__(self) -> str:
        return f"<Explainer of {len(self._model.space)} features, {self._about.distribution.name}>"

    def _start(self, options: Options) -> Budget:
        budget = Budget.start(**options)
        self._about.fingerprint.require_unchanged()
        return budget

    def _call(self, arguments: Mapping[str, Any], budget: Budget) -> Call:
        arguments = {**arguments, "distribution": self._about.distribution.name}
        return Call(
            self._about, self._sources.recipe, arguments, self._inputs, budget, self._constants
        )

    @classmethod
    def _subject(cls, recipe: Mapping[str, Any], allow_pickle: bool) -> Subject:
        """What a saved result was about, opened again."""
        sources = {name: entry for name, entry in recipe.items() if name != "reading"}
        return cls(**sources, allow_pickle=allow_pickle, **recipe["reading"])._about


def _read_model(
    path: Path, sources: ModelSources, allow_pickle: bool, time_limit: float | None
) -> Any:
    """A circuit's file may bring others, such as its vtree, which become sources too."""
    from asp_explain.models.importers import files
    from asp_explain.network import read_model

    if (boolean := read_model(path, time_limit)) is None:
        return files.load(path, allow_pickle)
    sources.paths += [other for other in boolean._files if not other.samefile(path)]
    return boolean
