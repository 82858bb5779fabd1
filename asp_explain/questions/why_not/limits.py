"""How far an answer lies outside a query's outermost LIMIT."""

from dataclasses import replace

import numpy as np
from sqlglot import exp

from asp_explain.errors import UnsupportedError
from asp_explain.questions.why_not.findings import ANSWERS, FILTER, Shortfall, Stop
from asp_explain.questions.why_not.follower import Follower, has_value
from asp_explain.questions.why_not.plan_blocks import Wanted, block_of
from asp_explain.questions.why_not.plan_sql import Renderer
from asp_explain.relational.queries import SqlQuery
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery, bind_query
from asp_explain.relational.sql.bound_calls import SortKey


def cut_by_limit(follower: Follower, query: SqlQuery, wanted: Wanted) -> Stop:
    stop = Stop(FILTER, "LIMIT", ANSWERS, np.zeros(1, dtype=np.int64))
    try:
        ranked = bind_query(query.bound.parsed.text, follower.catalog, follower.budget, ranked=True)
    except UnsupportedError:
        return stop
    renamed = dict(zip(query.bound.relation.columns, ranked.relation.columns, strict=True))
    own = {renamed[column]: one for column, one in wanted.items()}
    plan = ranked.relation.plan
    found = _shortfall(follower, ranked, plan, own)
    if found is None:  # By position it would be kept, so DuckDB broke a tie against it.
        found = _shortfall(follower, ranked, _losing_ties(plan, own), own)
    if found is not None:  # The order of a DISTINCT or a UNION is by its columns, not by a text.
        names = {renamed.get(output.column): output.name for output in query.outputs}
        found = replace(found, of=names.get(found.of, found.of))
    return replace(stop, shortfall=found)


def _shortfall(
    follower: Follower, ranked: BoundQuery, plan: plans.Plan, wanted: Wanted
) -> Shortfall | None:
    block = block_of(plan, Renderer(ranked))
    demands = block.demands(wanted)
    reasons = follower.reasons(block, demands) or []  # One for OFFSET, and one for LIMIT.
    found = [stop.shortfall for reason in reasons for stop in reason if stop.shortfall]
    return min(found, key=_ranks_apart, default=None)


def _ranks_apart(found: Shortfall) -> float:
    return abs(found.rank - found.cutoff_rank) if found.rank and found.cutoff_rank else np.inf


def _losing_ties(plan: plans.Plan, wanted: Wanted) -> plans.Plan:
    """The same LIMIT, with the answer's rows last among their peers."""
    if not (isinstance(plan, plans.Filter) and isinstance(plan.input, plans.Window)):
        return plan
    tests = " AND ".join(has_value(column, value) for column, (_, value) in wanted.items())
    is_answer = SortKey(exp.Var(this=f"({tests or 'true'}) IS TRUE"))
    calls = {
        name: replace(one, ties=(is_answer, *one.ties)) for name, one in plan.input.calls.items()
    }
    return replace(plan, input=replace(plan.input, calls=calls))
