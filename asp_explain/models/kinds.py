"""The few kinds of model that every importer feeds, all over the user's own columns.

A method asks a model for the form that it works on, such as its leaves or its circuit. A kind that
has no such form raises `Declined`. Where a form depends on the values in play, `axes` holds the
ascending codes of each feature.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from asp_explain.arrays import Array, Entities, Floats, Ints
from asp_explain.asp.terms import Value
from asp_explain.circuits.gates import Gates
from asp_explain.errors import InputError, notify, suggest
from asp_explain.models import encodings
from asp_explain.models.encodings import Encoding
from asp_explain.models.leaf_boxes import LeafBoxes
from asp_explain.models.leaves import Leaves
from asp_explain.models.links import Link, RoundedLink, fitted_link, is_softmax, least_score
from asp_explain.models.score_bounds import AdditiveBounds, ScoreBounds, TreeBounds
from asp_explain.models.space import Space, is_sparse
from asp_explain.models.splits import TreeCells
from asp_explain.models.trees import Trees
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_PROBES = 64  # Entities on which a model shows how its probabilities follow from its scores.

#: From entities to a number or a label for each, or to a row of numbers.
Predictor = Callable[[Entities], Array]


@dataclass(frozen=True, eq=False)
class Model(ABC):
    space: Space
    classes: tuple[Any, ...]  # Empty for a regressor. A function may return others besides.

    @abstractmethod
    def predict(self, entities: Entities) -> Array:
        """The labels that the user's real model gives."""

    def label(self, target: Any) -> Any:
        """The class that a user's `target` names; on the command line it comes as text."""
        equal = [label for label in self.classes if label == target]
        if found := equal or [label for label in self.classes if str(label) == str(target)]:
            return found[0]
        hint = suggest(str(target), map(str, self.classes))
        raise InputError(f"the model has no class `{target}`. {hint}")


@dataclass(frozen=True, eq=False)
class BlackBox(Model):
    """A model that can only be asked. Its subclasses can be looked into as well."""

    labels: Predictor
    probabilities: Predictor | None  # A column for each class.
    scores: Predictor | None  # The raw output: a column for each class, or one for a regressor.

    #: Whether its encoding gives every entity the real model's label, with no close calls.
    encodes_exactly: ClassVar[bool] = False

    def encode(self, table: Any) -> Entities:
        """The codes of the entities that a user gives."""
        return self.space.encode(table)

    def predict(self, entities: Entities) -> Array:
        return self.labels(entities)

    def predict_within(self, entities: Entities, budget: Budget) -> Array:
        """The same, for a kind whose predictions can be stopped."""
        return self.predict(entities)

    @property
    def scored(self) -> "ScoredModel | None":
        """The model whose scores decide the label, if there is one."""
        return None

    @property
    def scorer(self) -> Predictor | None:
        """What a margin is measured on."""
        return self.scores or self.probabilities

    @property
    def opened(self) -> bool:
        """Whether the raw score is a sum whose terms were read from the model."""
        return False

    def output(self, output: str, target: Any, entities: Entities, budget: Budget) -> Floats:
        """The real model's raw score or probability of a class, or 1 where that is the label."""
        if output == "label":
            return np.asarray(self.predict(entities) == target, dtype=float)
        predictor = self.scores if output == "raw" else self.probabilities
        assert predictor
        numbers = predictor(entities)
        return numbers[:, self.column(target) if numbers.shape[1] > 1 else 0]

    def column(self, target: Any) -> int:
        """Where a class is among the scores. A regressor has only one."""
        return self.classes.index(target) if target in self.classes else 0

    def is_raw(self, output: str) -> bool:
        """Whether an output is the raw score, as a forest's probability is."""
        return output == "raw" or (output == "probability" and self.scores is self.probabilities)

    def runs(self, axes: Sequence[Floats]) -> list[Ints]:
        """For each feature, a number for each code. Neighbours with one number are alike."""
        return [np.arange(len(codes)) for codes in axes]

    def tree_sum(self, output: str, target: Any) -> Trees:
        """Trees with a single score, which is the output for a class."""
        raise Declined("the model is not made of trees")

    def feature_terms(self, target: Any) -> tuple[float, Predictor]:
        """The raw score of a class as a constant, and terms by (entity, feature)."""
        raise Declined("the model is no sum of a term for each feature")

    def leaves(self, axes: Sequence[Floats], limit: int) -> Leaves:
        """The raw scores as a sum over at most `limit` leaves."""
        raise Declined("the model is no sum over leaves")

    def boolean_circuit(self, budget: Budget) -> Gates:
        """The circuit whose value is the label, and whose variable i is the 0/1 feature i."""
        raise Declined("the model is no circuit or network")

    def circuit(self, target: Any, axes: Sequence[Floats], budget: Budget) -> Gates:
        """A circuit over `ValueVariables`, which is true where the label is the target."""
        raise Declined("the model cannot be compiled")

    def leaf_boxes(self) -> LeafBoxes:
        raise Declined("the model is not made of trees")

    def term_tables(self, axes: Sequence[Floats]) -> list[Floats]:
        """Each feature's terms, by (code, score)."""
        raise Declined("the model is no sum of a term for each feature")

    def bounds(self, axes: Sequence[Floats], own: Ints, weights: Floats) -> ScoreBounds:
        """On some weighted sums of the scores. The entity has the positions `own`."""
        raise Declined("nothing bounds the model's scores")

    def encoding(self, axes: Sequence[Floats], names: Sequence[Value]) -> Encoding:
        """The model's part of a program, which calls the features by these names."""
        raise Declined("the model can only be asked")

    def is_logical(self, sizes: Ints) -> bool:
        """Whether its encoding derives the label, and grounds quickly for so many values."""
        return False


@dataclass(frozen=True, eq=False)
class FunctionModel(BlackBox):
    """A user's function. Its classes are the labels seen so far, its score its own value."""

    def label(self, target: Any) -> Any:
        try:
            return super().label(target)
        except InputError:
            notify(f"the function was not seen to give the label `{target}`.")
            return target


@dataclass(frozen=True, eq=False)
class ScoredModel(BlackBox):
    """The label is the class with the highest sum of its score and its offset.

    The real model settles ties and rounding.
    """

    #: Whether the scores are probabilities before any calibration, as those of a forest are.
    averages: bool = field(default=False, kw_only=True)
    #: The least score at which the second of two classes is the label, if a wrapper moves it.
    cut: float | None = field(default=None, kw_only=True)
    #: The least and the greatest that the cut can be, if it is set on a rounded probability.
    cut_range: tuple[float, float] | None = field(default=None, kw_only=True)
    calibration: RoundedLink | None = field(default=None, kw_only=True)
    #: From a class's own score to its probability before normalising, if the estimator names that.
    #: Probes cannot tell links apart where the scores are so large that they all give 0 or 1.
    class_link: Link | None = field(default=None, kw_only=True)

    @abstractmethod
    def replay(self, entities: Entities) -> Array:
        """The scores, from what was read of the model."""

    @property
    def opened(self) -> bool:
        return True

    @property
    def scored(self) -> "ScoredModel":
        return self

    @property
    @abstractmethod
    def base_scores(self) -> Floats:
        """The scores before any tree or term adds to them."""

    @property
    def offsets(self) -> Floats:
        if self.cut is None:
            return np.zeros(max(len(self.classes), 1))
        return self._offsets_for(self.cut)

    @property
    def extreme_offsets(self) -> Floats:
        """A row for each end of the cut's range. Where they disagree, the real model decides."""
        if self.cut_range is None:
            return np.array([self.offsets, self.offsets])
        return np.array([self._offsets_for(cut) for cut in self.cut_range])

    def offsets_at(self, target: Any, threshold: float, way: int = 0) -> Floats | None:
        """The offsets under which the target wins where its probability reaches a threshold.

        With a `way` of 1 or −1, a calibration rounds that probability up or down.
        """
        second = self.column(target) == 1
        link = self.calibration.toward(way if second else -way) if self.calibration else self.link
        if link is None:
            return None
        if second:
            return self._offsets_for(least_score(lambda scores: link(scores) >= threshold))
        return self._offsets_for(least_score(lambda scores: 1 - link(scores) < threshold))

    @cached_property
    def link(self) -> Link | None:
        """How the probability of the second of two classes follows from its score, if known."""
        if self.calibration:
            return self.calibration.plain
        if len(self.classes) != 2 or not self.probabilities:
            return None
        if self.averages:
            return np.asarray
        if self.class_link:
            return self.class_link
        scores, probabilities = self._probed
        return fitted_link(scores[:, 1], probabilities[:, 1])

    @property
    def rounded_link(self) -> RoundedLink | None:
        """The link, with bounds on how the real model rounds its probabilities."""
        if self.calibration or self.link is None:
            return self.calibration
        if self.averages:  # The probability is the score, whose rounding every method allows for.
            return RoundedLink.without_rounding(self.link)
        return RoundedLink.observed(self.link, self._probed[1])

    @cached_property
    def softmax(self) -> bool:
        """Whether the probabilities are the softmax of the scores."""
        if self.class_link or not self.probabilities:
            return False
        return is_softmax(*self._probed)

    def circuit(self, target: Any, axes: Sequence[Floats], budget: Budget) -> Gates:
        from asp_explain.models.label_diagram import LEAF_LIMIT, compile_label

        leaves = self.leaves(axes, LEAF_LIMIT)
        if not np.isfinite(self.extreme_offsets).all():
            raise Declined("the model's threshold is out of reach")
        if self.cut is not None:
            leaves = replace(leaves, base=leaves.base + self.offsets, unit=0)
        doubt = 2 * abs(self.extreme_offsets - self.offsets).max()
        return compile_label(leaves, self.column(target), axes, budget, doubt)

    @property
    def _probed(self) -> tuple[Floats, Floats]:
        assert self.scores and self.probabilities
        entities = self.space.mixtures(_PROBES, np.random.default_rng(0))
        return self.scores(entities), self.probabilities(entities)

    def _offsets_for(self, cut: float) -> Floats:
        shift = cut - 0.5 if self.averages else cut
        return np.array([shift, -shift])


@dataclass(frozen=True, eq=False)
class TreeModel(ScoredModel):
    trees: Trees
    #: Whether the real model is given dense tables, and reads sparse ones differently.
    dense_only: bool = field(default=False, kw_only=True)

    def encode(self, table: Any) -> Entities:
        if self.dense_only and is_sparse(table):
            notify(
                "the empty cells of these sparse entities are read as 0, though XGBoost takes "
                "them for missing. Pass a sparse matrix as `data` too."
            )
        return super().encode(table)

    def replay(self, entities: Entities) -> Array:
        return self.trees.scores(entities)

    @cached_property
    def cells(self) -> TreeCells:
        return TreeCells.of(self.trees, self.space, self.averages)

    @property
    def base_scores(self) -> Floats:
        return self.trees.base

    def leaf_boxes(self) -> LeafBoxes:
        return self._leaf_boxes

    @cached_property
    def _leaf_boxes(self) -> LeafBoxes:
        return LeafBoxes.of(self.cells)

    def bounds(self, axes: Sequence[Floats], own: Ints, weights: Floats) -> ScoreBounds:
        return TreeBounds(self.cells, axes, weights)

    def encoding(self, axes: Sequence[Floats], names: Sequence[Value]) -> Encoding:
        return encodings.encode_trees(self.trees, self.space, axes, names)

    def runs(self, axes: Sequence[Floats]) -> list[Ints]:
        return [self.cells.runs(feature, codes) for feature, codes in enumerate(axes)]

    def tree_sum(self, output: str, target: Any) -> Trees:
        trees, column = self.trees, self.column(target)
        if self.is_raw(output):
            return replace(trees, value=trees.value[:, [column]], base=trees.base[[column]])
        if output == "label" and self.averages and len(trees.roots) == 1:
            cut = self.cut
            labels = trees.value.argmax(axis=1) if cut is None else trees.value[:, 1] >= cut
            wins = (labels == column) & (trees.feature < 0)
            return replace(trees, value=wins[:, None].astype(float), base=np.zeros(1))
        raise Declined(f"the {output} is no sum over the trees")

    def leaves(self, axes: Sequence[Floats], limit: int) -> Leaves:
        return Leaves.of_trees(self.trees, self.averages, axes, limit)


@dataclass(frozen=True, eq=False)
class AdditiveModel(ScoredModel):
    """Linear or naive Bayes: `base` plus a term for each feature."""

    base: Floats
    terms: Predictor  # Of shape (entities, features, scores).

    def replay(self, entities: Entities) -> Array:
        return np.asarray(self.base + self.terms(entities).sum(axis=1))

    def term(self, feature: int, codes: Floats, entity: Floats) -> Floats:
        """One feature's terms, of shape (codes, scores). `entity` fills the other columns."""
        entities = np.tile(entity, (len(codes), 1))
        entities[:, feature] = codes
        return self.terms(entities)[:, feature]

    def term_tables(self, axes: Sequence[Floats]) -> list[Floats]:
        longest = max(map(len, axes))
        terms = self.terms(np.column_stack([np.resize(codes, longest) for codes in axes]))
        return [terms[: len(codes), feature] for feature, codes in enumerate(axes)]

    def runs(self, axes: Sequence[Floats]) -> list[Ints]:
        changes = ((table[1:] != table[:-1]).any(axis=1) for table in self.term_tables(axes))
        return [np.append(0, np.cumsum(changed)) for changed in changes]

    def feature_terms(self, target: Any) -> tuple[float, Predictor]:
        column = self.column(target)
        return self.base[column], partial(self._terms_of_column, column)

    def leaves(self, axes: Sequence[Floats], limit: int) -> Leaves:
        entity = self.space.typical
        terms = [self.term(feature, codes, entity) for feature, codes in enumerate(axes)]
        single_precision = any(feature.dtype == np.float32 for feature in self.space.features)
        return Leaves.of_terms(self.base, terms, single_precision, limit)

    @property
    def base_scores(self) -> Floats:
        return self.base

    def bounds(self, axes: Sequence[Floats], own: Ints, weights: Floats) -> ScoreBounds:
        return AdditiveBounds(self.base, self.term_tables(axes), own, weights)

    def encoding(self, axes: Sequence[Floats], names: Sequence[Value]) -> Encoding:
        return encodings.encode_terms(self.term_tables(axes), names)

    def _terms_of_column(self, column: int, entities: Entities) -> Floats:
        return self.terms(entities)[:, :, column]
