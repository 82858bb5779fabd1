"""Which method finds the rows that violate one constraint."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.formulas.ragged import distinct
from asp_explain.questions.violations.denials import denial_joins
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.replay import offending_rows
from asp_explain.relational.constraints.rule_violations import rule_violations
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method

_DOING = "finding the violations"


@dataclass(frozen=True)
class Offenders:
    """The sorted positions, by table, of the rows in a violation."""

    rows: Mapping[str, Ints] = field(default_factory=dict)
    violated: bool = False  # Even with no rows, where it is the lack of one that violates.
    settled: bool = False

    @property
    def count(self) -> int:
        return sum(map(len, self.rows.values()))


def _sql(constraint: Constraints, _: Offenders, budget: Budget) -> Offenders:
    if constraint.general or constraint.embedded:
        raise Declined("the rule is no plain join")
    catalog, found, violated = constraint.catalog, defaultdict(list), False
    tables = {name: stored.sql for name, stored in constraint.load(budget).items()}
    with catalog.scratch() as scratch:
        selects = [(table.name, sql) for _, table, sql in offending_rows(constraint, tables)]
        for join in denial_joins(constraint, scratch, budget):
            selects += join.offending_rows()
            if not join.tables:
                violated |= bool(catalog.run(join.sql, budget, doing=_DOING).fetchall())
        for table, select in selects:
            if len(positions := catalog.run(select, budget, doing=_DOING).fetchnumpy()["position"]):
                found[table].append(np.asarray(positions, dtype=np.int64))
    rows = {table: distinct(np.concatenate(parts)) for table, parts in found.items()}
    return Offenders(rows, violated or bool(rows), settled=True)


def _tracing(constraint: Constraints, known: Offenders, budget: Budget) -> Offenders:
    """Negation and recursion: the rows in the lineage of each violation."""
    if constraint.embedded:
        raise Declined("only clingo can ground the rules")
    return _of_rules(constraint, known, budget)


def _of_rules(constraint: Constraints, _: Offenders, budget: Budget) -> Offenders:
    violations = rule_violations(constraint, budget)
    ids = np.concatenate([np.zeros(0, dtype=np.int64), *violations])
    return Offenders(Players(constraint.catalog).by_table(ids), bool(violations), settled=True)


METHODS: tuple[Method[Constraints, Offenders], ...] = (
    Method("sql", _sql),
    Method("tracing", _tracing),
    Method("clingo", _of_rules, uses_clingo=True),
)
