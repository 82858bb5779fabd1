"""A `why-not` question, from its arguments to its findings."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Array
from asp_explain.asp.solver import Solver
from asp_explain.errors import InputError, OutOfTime, UnsupportedError, notify
from asp_explain.formulas.contingency.programs import appearance
from asp_explain.formulas.dnf import Extent
from asp_explain.formulas.formula import Formula
from asp_explain.questions.why_not.stops import Follower, Reason, Stop
from asp_explain.relational.answers import AnswerShape, shape_of, trace_candidates
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import SqlQuery
from asp_explain.relational.selection import Selection, by_position, describe, select
from asp_explain.relational.sql import plan as plans
from asp_explain.runtime.budget import Budget

_FEW_VALUES = 100  # A column with more is no summary.


@dataclass(frozen=True)
class Deletions:
    """The fewest known rows whose deletion brings the answer in, and a bound on how few can."""

    rows: Array | None = None
    least: float = 1
    lineage: tuple[Formula, Array] | None = None

    @property
    def proved(self) -> bool:
        return self.least == (np.inf if self.rows is None else len(self.rows))


@dataclass(frozen=True)
class Missing:
    """Without an `answer`, each reason is one join or filter, with all that it drops."""

    answer: str | None
    reasons: list[Reason]
    deletions: Deletions | None = None  # None where deleting cannot help, whatever the data.
    #: For the stop of a reason: a column and a value that are unusually common among its rows.
    patterns: dict[int, tuple[str, Any, int]] = field(default_factory=dict)


def ask_why_not(
    catalog: Catalog, query: SqlQuery, answer: Selection, exogenous: Exogenous, budget: Budget
) -> Missing:
    plan = query.bound.relation.plan
    with catalog.scratch() as scratch:
        follower = Follower(catalog, query.bound, scratch, budget)
        if answer is None:
            stops = list(follower.drops(plan))
            found = {k: _pattern(catalog, stop, budget) for k, stop in enumerate(stops)}
            return Missing(
                None, [[stop] for stop in stops], None, {k: v for k, v in found.items() if v}
            )
        shape = shape_of(query, catalog, None, budget)
        given = by_position([output.name for output in shape.keys], answer)
        words = describe(tuple(given.values()))
        if returns(catalog, query, shape, answer, budget, whole=False):
            raise InputError(f"the query does return {words}. Ask why.", "answer")
        if returns(catalog, query, shape, answer, budget, whole=True):
            return Missing(
                words, [[Stop("filter", "LIMIT", "answers", np.zeros(1, dtype=np.int64))]]
            )
        wanted = [
            _demand(shape.keys[at].column, shape.keys[at].name, value)
            for at, value in given.items()
        ]
        reasons = sorted(follower.reasons(plan, wanted), key=len)
    deletions = None
    if not _is_monotone(query):
        try:
            deletions = _fewest_deletions(catalog, query, (shape, answer), exogenous, budget)
        except OutOfTime:
            deletions = Deletions()
        except UnsupportedError as error:
            notify(f"no deletions were looked for: {error}")
    return Missing(words, reasons, deletions)


def returns(
    catalog: Catalog,
    query: SqlQuery,
    shape: AnswerShape,
    answer: Selection,
    budget: Budget,
    whole: bool,
) -> bool:
    rows = catalog.run(query.bound.sql(whole=whole), budget).fetchall()
    places = [query.outputs.index(output) for output in shape.keys]
    keys = [tuple(row[place] for place in places) for row in rows]
    return bool(select([output.name for output in shape.keys], keys, answer))


def _demand(column: str, name: str, value: Any) -> exp.Expr:
    """The value as text, so that it takes the column's type; a cast alone would round 1.6 to 2."""
    own, text = plans.column(column), exp.Literal.string(str(value))
    if value is None or value == "NULL":
        return plans.written_as(own.is_(exp.null()), f"{name} IS NULL")
    model = exp.Coalesce(this=own.copy(), expressions=[text.copy()])  # NULL alone has no type.
    typed = exp.Anonymous(
        this="TRY", expressions=[exp.Anonymous(this="cast_to_type", expressions=[text, model])]
    )
    numbers = (
        exp.TryCast(this=side.copy(), to=exp.DataType.build("DOUBLE"))
        for side in (exp.cast(own, "VARCHAR"), text)
    )
    same = exp.and_(own.eq(typed), exp.NullSafeEQ(this=next(numbers), expression=next(numbers)))
    return plans.written_as(same, f"{name} = {value!r}")


def _is_monotone(query: SqlQuery) -> bool:
    bound = query.bound
    return not bound.found.subqueries and not any(
        getattr(one, "calls", None)
        or getattr(one, "kind", "inner") != "inner"
        or getattr(one, "operator", "") == "except"
        for one in plans.walk(bound.relation.plan, {})
    )


def _fewest_deletions(
    catalog: Catalog,
    query: SqlQuery,
    asked: tuple[AnswerShape, Selection],
    exogenous: Exogenous,
    budget: Budget,
) -> Deletions:
    candidates = trace_candidates(query, catalog, exogenous, budget, asked[0])
    roots = candidates.presence[select(candidates.columns, candidates.keys, asked[1])]
    if Extent.of(candidates.formula).listable(roots).all():
        return Deletions(least=np.inf)
    lineage = candidates.formula.part(roots)
    with suppress(OutOfTime), Solver(appearance(*lineage, budget), budget) as solver:
        outcome = solver.optimum()
        if outcome.best is None:
            return Deletions(None, np.inf if outcome.finished else 1, lineage)
        rows = np.array(outcome.best.values("deleted"), dtype=np.int64)
        return Deletions(rows, len(rows) if outcome.optimal else max([1, *outcome.lower]), lineage)
    return Deletions(lineage=lineage)


def _pattern(catalog: Catalog, stop: Stop, budget: Budget) -> tuple[str, Any, int] | None:
    """The text value with the most stopped rows beyond its fair share, if they are many."""
    if stop.stored is None or len(stop.rows) < 10:
        return None
    table, share = stop.stored.table, len(stop.rows) / stop.stored.size
    at_hand = table.columns if table.key is None else stop.stored.columns  # A driver reads no more.
    texts = [one for one in at_hand if table.columns[one] == "VARCHAR" and one not in table.doubts]
    stored, found = catalog.load(table.name, budget, texts), []
    with catalog.scratch() as scratch:
        catalog.register(stopped := scratch(), {"position": stop.rows})
        for name in texts:
            counts = f"{quote(name)}, count(*), count_if({ROW} IN (FROM {stopped}))"
            select = (
                f"SELECT {counts} FROM {stored.sql} GROUP BY 1 ORDER BY 1 LIMIT {_FEW_VALUES + 1}"
            )
            if len(groups := catalog.run(select, budget).fetchall()) <= _FEW_VALUES:
                found += [(hits - share * size, name, value, hits) for value, size, hits in groups]
    excess, *pattern = max(found, key=lambda one: one[0], default=(0,))
    return (pattern[0], pattern[1], int(pattern[2])) if excess > len(stop.rows) / 5 else None
