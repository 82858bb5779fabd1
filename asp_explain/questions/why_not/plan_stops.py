"""What stops the rows of an SQL query, from its outermost block down into the sources."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from asp_explain.questions.why_not.blocks import JoinInput, RowTest
from asp_explain.questions.why_not.findings import VALUE, Stop, StopSet
from asp_explain.questions.why_not.follower import Follower, no_such_value
from asp_explain.questions.why_not.plan_blocks import PlanBlock, Wanted, block_of
from asp_explain.questions.why_not.plan_sql import Renderer
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.functions import returns_rows


def plan_drops(follower: Follower, query: BoundQuery) -> list[Stop]:
    """What each join and filter drops, the innermost first."""
    seen: set[object] = set()  # The groupings of a ROLLUP all read the same rows.

    def drops(plan: plans.Plan) -> Iterator[Stop]:
        if plan not in seen:
            seen.add(plan)
            block = block_of(plan, Renderer(query))
            for source, part in block.parts.items():
                for inner in _examined(source, part):
                    if not plans.free_names(inner, query.found.subqueries):
                        yield from drops(inner)
                if isinstance(part, plans.Project) and not (source.needs or source.optional_on):
                    yield from _without_elements(follower, part, query)
            yield from follower.drops(block)

    return list(drops(query.relation.plan))


def _without_elements(follower: Follower, plan: plans.Project, query: BoundQuery) -> list[Stop]:
    """The rows of which an `unnest` in a select list makes none, if there are any."""
    if plans.free_names(plan, query.found.subqueries):
        return []
    block = PlanBlock(renderer=Renderer(query))
    block.add_source(plan.input)
    block.tests.append(block.test(_has_elements(plan)))
    return [stop for stop in follower.drops(block) if len(stop.rows)]


def plan_reasons(
    follower: Follower, plan: plans.Plan, wanted: Wanted, renderer: Renderer
) -> list[StopSet]:
    """The minimal sets of joins and filters that stand between some rows and the answer.

    There are none if some row with the wanted values comes through.
    """
    block = block_of(plan, renderer)
    demands, optional = list[RowTest](), list[RowTest]()
    for demand in block.demands(wanted):
        is_optional = any(one.optional_on is not None for one in demand.reads)
        (optional if is_optional else demands).append(demand)
    if optional:
        brought = [replace(one, reads=frozenset()) for one in optional]  # No padding meets these.
        if (reasons := follower.reasons(block, demands + brought)) is not None:
            return reasons
        block.tests += (_not_brought(block, one) for one in optional)
    if (reasons := follower.reasons(block, demands)) is not None:
        return reasons
    return _reasons_inside(follower, block, wanted, demands)


def _not_brought(block: PlanBlock, demand: RowTest) -> RowTest:
    """A value that a LEFT JOIN brings to no row is like a filter."""
    padded = [one for one in block.read_by([demand]) if one.optional_on is not None]
    text = f"LEFT JOIN {padded[0].name} with {demand.text}"
    return replace(demand, text=text, reads=demand.reads.difference(padded))


def _reasons_inside(
    follower: Follower, block: PlanBlock, wanted: Wanted, demands: list[RowTest]
) -> list[StopSet]:
    """No row of a block has the wanted values, but some that go into its first source may."""
    first = block.start(demands)
    part, renderer = block.parts[first], block.renderer
    has_one_table = sum(not plans.children(one) for one in plans.walk(part, {})) == 1
    no_value = no_such_value(first, demands)
    if first.needs or (first.stored and not has_one_table):
        no_value = [replace(stop, table="subquery") for stop in no_value]
    constants = [one.sql for one in demands if not one.reads]  # As the NULL of a ROLLUP's total.
    if first.needs or not all(follower.rows(f"SELECT 1 WHERE {sql}") for sql in constants):
        return [no_value]
    own = {column: one for column, one in wanted.items() if block.passes_on(first, column)}
    if isinstance(part, plans.SetOperation):
        renderer = _with_collations(follower, block, first, own)
    found = [plan_reasons(follower, inner, own, renderer) for inner in _inside(first, part)]
    comes_through = not all(found)
    if comes_through and (farther := _farther_rows(follower, block, first, own)):
        return farther
    deeper = {
        tuple((stop.condition, stop.table, stop.rows.tobytes()) for stop in reason): reason
        for reasons in found
        for reason in reasons
    }
    stopping = [reason for reason in deeper.values() if reason[0].kind != VALUE]
    return stopping or ([no_value] if comes_through or not deeper else list(deeper.values()))


def _with_collations(
    follower: Follower, block: PlanBlock, source: JoinInput, wanted: Wanted
) -> Renderer:
    renderer = block.renderer.copy()
    for column in wanted:
        rows = f"(SELECT {renderer.value(plans.column(column))} AS own FROM {source.rows})"
        if "COLLATE" in (kind := follower.catalog.collated_type(rows, "own", follower.budget)):
            renderer.collated.setdefault(column, kind)
    return renderer


def _farther_rows(
    follower: Follower, block: PlanBlock, source: JoinInput, wanted: Wanted
) -> list[StopSet]:
    """The pairs with the wanted values that meet the ON of an ASOF join, if it keeps none."""
    plan, renderer = block.parts[source], block.renderer
    if not isinstance(plan, plans.AsOfJoin):
        return []
    kept, pairs = block_of(plan, renderer), PlanBlock(renderer=renderer.copy())
    if follower.reasons(kept, kept.demands(wanted)) is not None:
        return []
    pairs.add_source(plans.Join(plan.left, plan.right, "inner", plan.condition))
    partner = block_of(plan.right, renderer).sources[0].name
    text = f"ASOF JOIN {partner} ON {plans.written(plan.condition)}"
    sides = [*plan.keys, (plan.nearest.left, plan.nearest.right)]
    if all(plans.written(ours) == plans.written(theirs) for ours, theirs in sides):
        text = f"ASOF JOIN {partner} USING ({', '.join(plans.written(one) for one, _ in sides)})"
    pairs.tests.append(RowTest(text, "false", frozenset()))
    return follower.reasons(pairs, pairs.demands(wanted)) or []


def _examined(source: JoinInput, plan: plans.Plan) -> list[plans.Plan]:
    """The plans within a source that may have joins and filters of their own."""
    match plan:
        case _ if source.optional_on is not None:
            return [plan]
        case plans.Join(kind="full"):
            return [plan.left, plan.right]
        case plans.Recursion():
            return [plan.union.left]
        case plans.Project() | plans.Aggregate():
            return [plan.input]
    return _inside(source, plan)


def _inside(source: JoinInput, plan: plans.Plan) -> list[plans.Plan]:
    """The plans that feed a source which could not be flattened."""
    match plan:
        case plans.Aggregate() if source.optional_on is None:
            return [plans.Project(plan.input, plan.keys)]
        case plans.Window():
            return [plan.input]
        case plans.Project():
            single = {name: one for name, one in plan.outputs.items() if not returns_rows(one)}
            return [plans.Project(plans.Filter(plan.input, _has_elements(plan)), single)]
        case plans.AsOfJoin():  # A row has a nearest partner if it has any.
            return [plans.Join(plan.left, plan.right, plan.kind, plan.condition)]
        case plans.SetOperation(operator="union"):
            return [plan.left, plan.right]
    return []


def _has_elements(plan: plans.Project) -> exp.Expr:
    """Whether the calls of a select list that make several rows of one make any."""
    calls = [one for one in plan.outputs.values() if returns_rows(one)]
    test = exp.Exists(this=exp.Select(expressions=[one.copy() for one in calls]))
    return plans.written_as(test, ", ".join(map(plans.written, calls)))
