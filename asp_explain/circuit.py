"""Boolean circuits on which counting and SHAP are tractable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

from asp_explain.arrays import Array
from asp_explain.circuits import constructors, expectation, rewrites
from asp_explain.circuits.compilation import compile_gates
from asp_explain.circuits.draft import Draft, OrderedDraft
from asp_explain.circuits.formats.c2d import c2d_lines
from asp_explain.circuits.formats.files import read_circuit
from asp_explain.circuits.formats.formula import read_formula
from asp_explain.circuits.formats.graphviz import dot_lines
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, Gates
from asp_explain.circuits.traversal import listed
from asp_explain.circuits.validation import OFFER, doubtful_gates, split_by_cases
from asp_explain.errors import InputError, notify
from asp_explain.models import bits
from asp_explain.runtime.budget import Budget, Options
from asp_explain.runtime.files import writing
from asp_explain.text import Text, TextSource, counted

#: The features' names in order, or a number n for x1…xn.
Features = Sequence[str] | int


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """A deterministic, decomposable circuit over `features` that are 0 or 1.

    Make one with `from_formula`, `from_gates`, `from_tree` or `load`. It is a model for
    `Explainer`, with the labels 0 and 1.
    """

    features: tuple[str, ...]
    _gates: Gates
    _files: tuple[Path, ...] = ()

    @classmethod
    def from_formula(
        cls, formula: TextSource, features: Features | None = None, **options: Unpack[Options]
    ) -> Self:
        """Compile a formula such as `(x1 & x2) | ~x3`. It may also use `^`, `->` and `<->`."""
        draft = _draft(features, Budget.start(**options))
        read_formula(Text.of(formula, "formula"), draft)
        return cls(draft.names, _tractable(draft, compile=True))

    @classmethod
    def from_gates(
        cls,
        gates: Mapping[str, Sequence[str]],
        features: Features,
        output: str | None = None,
        *,
        compile: bool = False,
        **options: Unpack[Options],
    ) -> Self:
        """Gates such as `{"n": ("not", "x1"), "g": ("and", "n", "x2")}`; the last is the output.

        They must be deterministic and decomposable, unless `compile` is to make them so.
        """
        draft = _draft(features, Budget.start(**options))
        constructors.add_gates(gates, output, draft)
        return cls(draft.names, _tractable(draft, compile))

    @classmethod
    def from_tree(
        cls, tree: Any, features: Features | None = None, **options: Unpack[Options]
    ) -> Self:
        """A scikit-learn tree of two classes, or tuples `(feature, tree if 0, tree if 1)`."""
        draft = _draft(features, Budget.start(**options))
        add = (
            constructors.add_fitted_tree if hasattr(tree, "tree_") else constructors.add_nested_tree
        )
        add(tree, draft)
        try:
            return cls(draft.names, _tractable(draft, compile=False))
        except InputError:  # A path tests some feature twice.
            return cls(draft.names, _tractable(draft, compile=True))

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        vtree: str | PathLike[str] | None = None,
        *,
        features: Features | None = None,
        compile: bool = False,
        **options: Unpack[Options],
    ) -> Self:
        """Read a c2d or d4 `.nnf`, an SDD, an OBDD or a DIMACS CNF, which is compiled.

        An SDD's `vtree` defaults to the `.vtree` file beside it. A circuit must be deterministic
        and decomposable, unless `compile` is to make it so.
        """
        file = read_circuit(Path(path), Path(vtree) if vtree else None, Budget.start(**options))
        if features is not None:
            own = file.draft.features or ()
            file.draft.name_features(features)
            _notify_if_moved(own, file.draft.names, str(path))
        return cls(file.draft.names, _tractable(file.draft, compile or file.clauses), file.paths)

    def __repr__(self) -> str:
        features = counted(len(self.features), "feature")
        return f"<Circuit of {counted(self.size, 'gate')} on {features}>"

    @property
    def size(self) -> int:
        """The number of gates."""
        return len(self._gates.kinds)

    def save(self, path: str | PathLike[str], **options: Unpack[Options]) -> None:
        """Write `.nnf` in c2d's format, which `load` reads, or Graphviz's `.dot` or `.gv`."""
        budget, suffix = Budget.start(**options), Path(path).suffix.lower()
        if suffix == ".nnf":
            lines = c2d_lines(rewrites.negation_normal_form(self._gates, budget), self.features)
        elif suffix in (".dot", ".gv"):
            lines = dot_lines(self._gates, self.features)
        else:
            raise InputError("end the name in `.nnf`, or in `.dot` for a drawing.", str(path))
        with writing(path, self._files) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)

    def predict(self, X: Any) -> Array:
        """The circuit's value, 0 or 1, on each row of a frame or a 2-D array, or on one entity."""
        return expectation.evaluate(self._gates, bits.entities(X, self.features))

    def condition(self, values: Mapping[str, int]) -> Self:
        """The circuit over the other features, with these fixed at 0 or 1."""
        fixed = bits.assignment(values, self.features)
        free = tuple(name for index, name in enumerate(self.features) if index not in fixed)
        return type(self)(free, self._gates.conditioned(fixed), self._files)

    def count(self, **options: Unpack[Options]) -> int:
        """The number of entities that the circuit accepts."""
        return expectation.count(self._gates, Budget.start(**options))

    def count_by_distance(self, entity: Any, **options: Unpack[Options]) -> list[int]:
        """How many accepted entities differ from this one in 0, 1, … n features."""
        budget = Budget.start(**options)
        return expectation.count_by_distance(
            self._gates, bits.entity(entity, self.features), budget
        )

    def probability(
        self, chances: Any = 0.5, *, fractions: bool = False, **options: Unpack[Options]
    ) -> float | Fraction:
        """The probability of 1, where each feature is independently 1 with its chance.

        `chances` is one number, a list, or a mapping by feature in which the rest have 1/2.
        """
        budget = Budget.start(**options)
        each = bits.chances(chances, self.features).astype(object if fractions else float)
        return expectation.probability(self._gates, each, budget)

    def _as_model(self, data: Any) -> Any:
        from asp_explain.models.importers.boolean import open_boolean

        return open_boolean(self._gates, self.features, data)


def _draft(features: Features | None, budget: Budget) -> Draft:
    draft = Draft(None, budget)
    if features is not None:
        draft.name_features(features)
    return draft


def _notify_if_moved(own: Sequence[str], given: Sequence[str], path: str) -> None:
    places = {name: place for place, name in enumerate(given)}
    if moved := [name for place, name in enumerate(own) if places.get(name, place) != place]:
        notify(
            f"{path}: `features` names the variables in order, so `{moved[0]}` is now another one "
            "than in the file. If that is not meant, leave it out, or keep the file's order."
        )


def _tractable(draft: Draft, compile: bool) -> Gates:
    """A draft as gates that are known to be deterministic and decomposable."""
    wiring = draft.wiring()
    if compile:
        return compile_gates(wiring.gates, draft.budget)
    doubtful = doubtful_gates(wiring, draft.names, draft.budget)
    if doubtful and not split_by_cases(wiring.gates, doubtful, draft.budget):
        _require_determinism(wiring, doubtful, draft.budget)
    return rewrites.with_choices(wiring.gates, draft.budget)


def _require_determinism(wiring: OrderedDraft, doubtful: list[int], budget: Budget) -> None:
    from asp_explain.asp.determinism import overlapping_gate

    names = {AND: "and", EITHER: "or", NOT: "not", CHOICE: "choice"}
    gates = {node: (names[kind], inputs) for node, kind, inputs in listed(wiring.gates)}
    if (gate := overlapping_gate(gates, doubtful, budget)) is not None:
        raise wiring.blame(gate, f"is not deterministic: two of its inputs can both be 1. {OFFER}")
