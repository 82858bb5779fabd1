"""The repair programs of a lineage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Floats, Nodes, Rows
from asp_explain.asp.program import render
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import ABOVE, AND, NOT, OR, Cone, Formula
from asp_explain.formulas.order_statistics import with_thresholds
from asp_explain.formulas.polynomials import Nonlinear, threshold
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget

_TERM_LIMIT = 1_000_000

Names = Sequence[tuple[Any, ...]]  # Rows, each with its table and position: facts of `name`.


@dataclass(frozen=True)
class Encoded:
    """A formula as the facts that `lineage.lp.j2` reads."""

    facts: dict[str, list[Any]]

    @classmethod
    def of(cls, formula: Formula, budget: Budget) -> Self:
        """Raises `UnsupportedError` for a comparison that `#sum` cannot state."""
        formula = with_thresholds(formula)
        kinds, readers = formula.kinds, owners_of(formula.starts)
        gates = {"all": AND, "any": OR, "none": NOT}
        wires = np.column_stack([readers, formula.inputs])[np.isin(kinds[readers], (AND, OR, NOT))]
        facts: dict[str, list[Any]] = {
            "row": np.column_stack([formula.leaves, formula.rows[formula.leaves]]).tolist(),
            **{name: np.flatnonzero(kinds == kind).tolist() for name, kind in gates.items()},
            "input": wires.tolist(),
            "at_least": [],
            "weighs": [],
        }
        products: dict[frozenset[int], int] = {}
        for node in np.flatnonzero(kinds == ABOVE).tolist():
            budget.check("writing the program")
            terms, bound = _threshold(formula, node, _TERM_LIMIT - len(facts["weighs"]))
            facts["at_least"].append((node, bound))
            for term, weight in terms.items():
                if len(term) == 1:
                    [product] = term
                else:
                    product = products.setdefault(term, len(formula) + len(products))
                facts["weighs"].append((node, product, weight))
        facts["all"] += products.values()
        facts["input"] += [(product, node) for term, product in products.items() for node in term]
        return cls(facts)


def _threshold(formula: Formula, node: int, room: int) -> tuple[dict[frozenset[int], int], int]:
    """The template turns negative weights positive, which moves the bound."""
    try:
        found = threshold(formula, node)
        total = sum(map(abs, found.terms.values()))
        if total < LARGEST_INTEGER and len(found.terms) <= room:
            bound = found.bound - sum(weight for weight in found.terms.values() if weight < 0)
            return found.terms, min(max(bound, 0), total + 1)
    except Nonlinear:
        pass
    raise UnsupportedError(
        "the query compares aggregates in a way that clingo's sums cannot state: it is not "
        "linear, or too long, or its numbers pass 32 bits. Round or rescale the values."
    )


@dataclass(frozen=True)
class Restriction:
    """ASP that makes more `rows` `deletable(R)`, and forbids worlds by their `gone(W,R)`."""

    text: str
    rows: Rows


@dataclass(frozen=True)
class Task:
    """One answer's lineage, as a cone. Deleting row r costs `costs[r]`, or else 1."""

    formula: Formula
    root: int
    costs: Floats | None = None
    restriction: Restriction | None = None
    witnesses: Witnesses | None = None  # The minimal ones, if this is a monotone lineage's core.
    leaders: Floats | None = None  # In a core: the most responsible rows behind each variable.
    ahead: int = 0  # The counterfactual causes outside a core.
    clingo_only: bool = False

    @property
    def cone(self) -> Cone:
        return Cone(self.formula, self.root)

    @property
    def rows(self) -> Rows:
        return self.cone.rows

    @property
    def allows_shortcuts(self) -> bool:
        """Only the program knows of a restriction."""
        return not self.clingo_only and self.restriction is None

    @property
    def deletable(self) -> Rows:
        return np.union1d(self.rows, self.restriction.rows) if self.restriction else self.rows

    def cost(self, rows: Rows) -> Floats:
        return np.ones(len(rows)) if self.costs is None else self.costs[rows]

    def _priced(self) -> list[tuple[int, int]]:
        if self.costs is None:
            return []
        return [(row, int(self.costs[row])) for row in self.rows.tolist()]

    def removal(
        self, budget: Budget, names: Names = (), answer: str = "", labels: Sequence[str] = ()
    ) -> str:
        """The C-repair program: its optimal models are the smallest sets that remove the answer.

        Comments give the `answer`, and a label for each of the named rows.
        """
        context = {
            "restriction": self.restriction.text if self.restriction else "",
            "costs": self._priced(),
            **_captions(names, answer, labels),
        }
        if Extent.of(self.formula).listable(self.root):
            lists = flatten(self.formula, np.array([self.root])).lists()
            witnesses = [sorted(set(witness)) for witness in lists]
            return render("causes/hitting_set", witnesses=witnesses, **context)
        lineage = Encoded.of(self.formula, budget)
        return render("causes/removal", lineage=lineage, root=self.root, **context)

    def contingency(self, budget: Budget, cause: int | None = None, minimal: bool = False) -> str:
        """Without a `cause`, the solver is told which by an assumption."""
        return render(
            "causes/cause",
            lineage=Encoded.of(self.formula, budget),
            root=self.root,
            cause=cause,
            restriction=self.restriction.text if self.restriction else "",
            costs=self._priced(),
            minimal=minimal,
        )


def appearance(
    formula: Formula,
    roots: Nodes,
    budget: Budget,
    names: Names = (),
    answer: str = "",
    labels: Sequence[str] = (),
) -> str:
    """The program for the fewest deletions that make one of the roots true."""
    lineage, captions = Encoded.of(formula, budget), _captions(names, answer, labels)
    return render("causes/appearance", lineage=lineage, roots=roots.tolist(), costs=[], **captions)


def _captions(names: Names, answer: str, labels: Sequence[str]) -> dict[str, Any]:
    return {"names": names, "answer": _one_line(answer), "labels": list(map(_one_line, labels))}


def _one_line(text: str) -> str:
    """Users' text that stays inside a comment."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
