"""Explain witnesses that were computed elsewhere."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import Any, Unpack

from asp_explain.errors import InputError
from asp_explain.formulas.dnf import to_formula
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.questions.result import Call
from asp_explain.questions.why.lineage_scores import score_lineage
from asp_explain.questions.why.problem import WantedScores
from asp_explain.questions.why.question import Scoring
from asp_explain.questions.why.result import Why
from asp_explain.relational.answers import Answers
from asp_explain.relational.row_names import LabelNaming
from asp_explain.runtime.budget import Budget, Options
from asp_explain.text import counted


class Lineage:
    """An answer that holds when all the rows of some witness are present. Any labels name rows."""

    def __init__(self, witnesses: Iterable[Iterable[Hashable]]) -> None:
        try:
            self._witnesses = [_labels(witness) for witness in witnesses]
            self._naming = LabelNaming(list(dict.fromkeys(chain(*self._witnesses))))
        except TypeError:
            raise InputError(
                "give a list of witnesses, each a list of labels: [[1, 2], [3]]."
            ) from None
        if not self._witnesses:
            raise InputError("there is no witness, so there is no answer to explain. Give one.")

    def __repr__(self) -> str:
        rows = counted(len(self._naming.numbers), "row")
        return f"<Lineage of {counted(len(self._witnesses), 'witness', 'witnesses')} over {rows}>"

    def why(
        self,
        scores: str | Iterable[str] | None = None,
        *,
        fractions: bool = False,
        engine: str = "auto",
        weights: Sequence[Any] | None = None,
        epsilon: float | None = None,
        delta: float = 0.05,
        **options: Unpack[Options],
    ) -> Why:
        """As `Database.why`. The labels appear as `row`, in a table whose name is empty."""
        budget, numbers = Budget.start(**options), self._naming.numbers
        scoring = Scoring.of(
            scores,
            fractions=fractions,
            weights=weights,
            epsilon=epsilon,
            delta=delta,
            engine=engine,
        )
        wanted = WantedScores(
            scoring.request(numbers.__len__, None), self._naming, engine == "clingo"
        )
        formula, roots = to_formula(Witnesses.of(self._witnesses, numbers.__getitem__))
        explanation = score_lineage(Answers([], [()], formula, roots, roots), wanted, budget)
        return Why(Call(self._witnesses, None, scoring.arguments, (), budget), explanation)


def _labels(witness: Any) -> list[Hashable]:
    if isinstance(witness, str):
        raise TypeError
    return list(witness.tolist() if hasattr(witness, "tolist") else witness)
