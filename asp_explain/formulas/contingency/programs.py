"""The repair programs of a lineage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import render
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import ABOVE, AND, NOT, OR, Formula
from asp_explain.formulas.polynomials import Nonlinear, threshold
from asp_explain.formulas.ragged import owners_of
from asp_explain.runtime.budget import Budget

_TERM_LIMIT = 1_000_000


@dataclass(frozen=True)
class Encoded:
    """A formula as the facts that `lineage.lp.j2` reads."""

    facts: dict[str, list[Any]]

    @classmethod
    def of(cls, formula: Formula, budget: Budget) -> Self:
        """Raises `UnsupportedError` for a comparison that `#sum` cannot state."""
        kinds, readers = formula.kinds, owners_of(formula.starts)
        gates = {"all": AND, "any": OR, "none": NOT}
        wires = np.column_stack([readers, formula.inputs])[kinds[readers] < ABOVE]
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
                product = (
                    min(term)
                    if len(term) == 1
                    else products.setdefault(term, len(formula) + len(products))
                )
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
    rows: Array


@dataclass(frozen=True)
class Task:
    """One answer's lineage, as a cone. Deleting row r costs `costs[r]`, or else 1."""

    formula: Formula
    root: int
    costs: Array | None = None
    restriction: Restriction | None = None

    @property
    def rows(self) -> Array:
        return self.formula.rows[self.formula.leaves]

    @property
    def deletable(self) -> Array:
        return np.union1d(self.rows, self.restriction.rows) if self.restriction else self.rows

    def cost(self, rows: Array) -> Array:
        return np.ones(len(rows)) if self.costs is None else self.costs[rows]

    def _priced(self) -> list[tuple[int, int]]:
        pairs = zip(self.rows.tolist(), self.cost(self.rows).astype(int).tolist(), strict=True)
        return [] if self.costs is None else list(pairs)

    def removal(self, budget: Budget, names: Sequence[tuple[Any, ...]] = ()) -> str:
        """The C-repair program: its optimal models are the smallest sets that remove the answer."""
        roots, witnesses, lineage = np.array([self.root]), None, None
        if Extent.of(self.formula).listable(self.root):
            witnesses = [sorted(set(one)) for one in flatten(self.formula, roots).lists()]
        else:
            lineage = Encoded.of(self.formula, budget)
        return render(
            "causes/removal",
            appear=False,
            witnesses=witnesses,
            lineage=lineage,
            roots=roots,
            restriction=self.restriction.text if self.restriction else "",
            costs=self._priced(),
            names=names,
        )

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
    formula: Formula, roots: Array, budget: Budget, names: Sequence[tuple[Any, ...]] = ()
) -> str:
    """The program for the fewest deletions that make one of the roots true."""
    return render(
        "causes/removal",
        appear=True,
        witnesses=None,
        lineage=Encoded.of(formula, budget),
        roots=roots,
        restriction="",
        costs=[],
        names=names,
    )
