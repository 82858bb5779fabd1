"""A repair problem, from the user's question to what the solver gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from numbers import Real

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import LARGEST_INTEGER, Atom
from asp_explain.errors import InputError, LimitError, notify, require_choice
from asp_explain.questions.repairs.methods import Found, RepairKind, find_repairs
from asp_explain.questions.repairs.programs import named_deletions, repair_program
from asp_explain.questions.repairs.reduction import Twins, at_risk, merge_twins
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.constraints.conflicts import (
    DENIED,
    NEEDS,
    OFFERS,
    PROTECTED,
    RULED,
    Conflicts,
    dense,
    totals,
)
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.violations import ground
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.exogenous import Exogenous
from asp_explain.runtime.budget import Budget

#: By table: a column of positive numbers, or one number for all its rows.
RowWeights = Mapping[str, str | float]

REPAIR_LIMIT = 100_000
LISTED_LIMIT = 2_000_000  # Rows in all the repairs of one result, beyond the first repair.


@dataclass(frozen=True)
class RepairSettings:
    """What counts as a repair."""

    semantics: str = "cardinality"
    engine: str = "auto"
    cells: bool = False
    weights: RowWeights | None = None
    exogenous: Exogenous = field(default_factory=Exogenous)

    @property
    def method(self) -> RepairKind:
        require_choice("semantics", self.semantics, ("cardinality", "subset"))
        require_choice("engine", self.engine, ("auto", "clingo"))
        return RepairKind(self.semantics == "cardinality", self.engine == "auto")

    @property
    def arguments(self) -> dict[str, object]:
        """As a result records them."""
        return {**vars(self), "exogenous": self.exogenous.written}


@dataclass(frozen=True)
class RepairProblem:
    constraints: Constraints
    players: Players
    method: RepairKind
    conflicts: Conflicts  # Of every player that some repair might delete.
    merged: Conflicts  # The same, of the twins' leaders.
    twins: Twins
    unit: Fraction  # What a weight of 1 in the conflicts stands for.
    rounding: float  # The most by which that moved a weight.

    def program(self) -> str:
        ending = named_deletions(self.twins, self.players)
        return repair_program(self.merged, self.method.smallest, ending)

    def solve(self, limit: int | None, budget: Budget) -> Found:
        """Repairs by their leaders. It is an error if only protected rows stand in the way."""
        if limit is not None and (not isinstance(limit, int | np.integer) or limit < 1):
            raise InputError(f"limit is {limit!r}. Give a whole number, or None for all repairs.")
        most = min(REPAIR_LIMIT, 1 + LISTED_LIMIT // max(len(self.twins.players), 1))
        found = find_repairs(self.merged, self.method, min(limit or most + 1, most + 1), budget)
        if len(found.deletions) > most:
            raise LimitError(
                f"there are more than {most:,} repairs, the limit for repairs of this size. Ask "
                "for fewer; the rows that some or all of them delete are known without a list."
            )
        if found.impossible is not None:
            self._blame_protection(found.impossible, budget)
        return found

    def _blame_protection(self, part: Conflicts, budget: Budget) -> None:
        free = replace(part, weight=np.ones_like(part.weight))
        with Solver(repair_program(free, smallest=True), budget) as solver:
            needed = np.unique(part.player[part.weight == PROTECTED]).tolist()
            needed = _core(solver, needed) or []
            for player in list(needed):
                if player in needed:
                    smaller = _core(solver, [other for other in needed if other != player])
                    needed = needed if smaller is None else smaller
        if needed:
            involved = totals(dense(part.group), np.isin(part.player, needed)) == len(needed)
            stated = self.constraints.stated[part.constraint[involved.argmax()]]
            rows = "; ".join(self.players.labels(np.array(needed[:10])))
            cause = f"breaks {stated}" if involved.any() else "breaks the constraints"
            raise InputError(
                f"no repair exists, since keeping these exogenous rows {cause}: {rows}. "
                "Correct one of them, or let it be deleted."
            )


def _core(solver: Solver, kept: list[int]) -> list[int] | None:
    """Some of the players that cannot all be kept, or None if they can."""
    outcome = solver.models({Atom("deleted", (player,)): False for player in kept})
    core = {atom.arguments[0] for atom in outcome.core}
    return [player for player in kept if player in core] if outcome.impossible else None


def pose(constraints: Constraints, terms: RepairSettings, budget: Budget) -> RepairProblem:
    catalog, method = constraints.catalog, terms.method
    players = Players(catalog)
    if terms.cells:
        players = Players.cells_of(catalog, map(catalog.table, constraints.columns))
    conflicts = protect(ground(constraints, players, budget), players, terms.exogenous, budget)
    conflicts, unit, rounding = at_risk(conflicts, budget), Fraction(1), 0.0
    if terms.weights:
        given = weights_of(players.rows(conflicts.player), terms.weights, catalog, budget)
        weight, unit = _whole(given, conflicts)
        rounding = float(np.abs(weight * float(unit) - given).max(initial=0))
        conflicts = replace(conflicts, weight=weight * conflicts.weight)
    budget.check("preparing the repair")
    return RepairProblem(
        constraints, players, method, conflicts, *merge_twins(conflicts), unit, rounding
    )


def protect(conflicts: Conflicts, players: Players, rows: Exogenous, budget: Budget) -> Conflicts:
    protected = are_exogenous(players.rows(conflicts.player), rows, players.catalog, budget)
    return replace(conflicts, weight=np.where(protected, PROTECTED, 1))


def are_exogenous(rows: Array, exogenous: Exogenous, catalog: Catalog, budget: Budget) -> Array:
    found = np.zeros(len(rows), dtype=bool)
    for name in exogenous.conditions:
        stored = catalog.load(name, budget, ())
        own = (rows >= stored.offset) & (rows < stored.offset + stored.size)
        found[own] = ~np.isin(rows[own], exogenous.endogenous(catalog, stored, budget))
    return found


def weights_of(rows: Array, weights: RowWeights, catalog: Catalog, budget: Budget) -> Array:
    """The weight of each row: 1, unless its table is named."""
    if not isinstance(weights, Mapping):
        raise InputError('give weights by table, as in {"orders": "confidence", "customers": 5}.')
    found = np.ones(len(rows))
    for name, given in weights.items():
        table = catalog.table(name, "weights", budget)
        column = None if isinstance(given, Real) else table.column(str(given), "weights")
        stored = catalog.load(table.name, budget, [column] if column else [])
        if column is None:
            values = np.full(stored.size, float(given))
        elif kind_of(table.columns[column]).endswith("number"):
            number = f"coalesce({quote(column)}::DOUBLE, 'NaN')"
            sql = f"SELECT {number} AS w FROM {stored.sql} ORDER BY {ROW}"
            values = np.asarray(catalog.run(sql, budget).fetchnumpy()["w"])
        else:
            raise InputError(f"`{table.name}.{column}` holds no numbers. Name another.", "weights")
        if len(bad := np.flatnonzero(~(values > 0) | np.isinf(values))):
            message = f"row {bad[0]} of `{table.name}` has the weight {values[bad[0]]:g}."
            raise InputError(f"{message} Give every row a finite one above 0.", "weights")
        own = (rows >= stored.offset) & (rows < stored.offset + stored.size)
        found[own] = values[rows[own] - stored.offset]
    return found


def _whole(weights: Array, conflicts: Conflicts) -> tuple[Array, Fraction]:
    """Whole numbers whose sum clingo can hold, and the weight that 1 stands for."""
    total = weights[np.unique(conflicts.player, return_index=True)[1]].sum() or 1.0
    unit = Fraction(10) ** -int(np.floor(np.log10(LARGEST_INTEGER / 2 / total)))
    scaled = weights / float(unit)
    whole = np.maximum(np.rint(scaled), 1).astype(np.int64)
    if not np.allclose(whole, scaled, rtol=1e-13, atol=0):
        notify(f"the weights are rounded to multiples of {float(unit):g} to fit clingo's integers.")
    common = int(np.gcd.reduce(whole)) or 1
    return whole // common, unit * common


def reasons(conflicts: Conflicts, deleted: Array) -> Conflicts:
    """The entries of deleted players whose constraint would break if they alone returned."""
    gone = np.isin(conflicts.player, deleted)
    missing, side = conflicts.per_claim(gone), conflicts.side
    group, stands = dense(conflicts.group), missing == 0
    rivals = totals(group, stands) > totals(dense(group, side), stands)
    lacking = totals(group, stands & (side == OFFERS)) == 0
    broken = (side == DENIED) | (side >= 0) & rivals | (side == NEEDS) & lacking
    return conflicts[gone & (broken & (missing == 1) | (side <= RULED))]
