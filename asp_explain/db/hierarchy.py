"""Whether a conjunctive query is hierarchical, and so has Shapley values in polynomial time."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

from sqlglot import exp

from asp_explain.asp.syntax import Statement
from asp_explain.db.datalog.program import Datalog
from asp_explain.db.sql import plan as plans

Column = tuple[str, str]  # Of an atom: its alias and a name. Constants have no alias.
_FIXED = "", ""


def sql_is_hierarchical(plan: plans.Plan, outputs: list[str]) -> bool | None:
    """None unless the plan is a conjunctive query without self-joins."""
    operators = list(plans.walk(plan, {}))
    scans = [one for one in operators if isinstance(one, plans.Scan)]
    if len({scan.table.name for scan in scans}) < len(scans) or not all(
        map(_is_conjunctive, operators)
    ):
        return None
    columns = {name: (scan.table.name, own) for scan in scans for name, own in scan.columns.items()}
    defined = {name: value for one in operators for name, value in plans.definitions(one).items()}

    def column_of(value: exp.Expr) -> Column | None:
        value = value.unnest()
        if not isinstance(value, exp.Column):
            return None if plans.names_in(value) else _FIXED
        return columns.get(value.name) or (
            column_of(defined[value.name]) if value.name in defined else None
        )

    heads = [column_of(plans.column(name)) for name in outputs]
    equalities = [(head, _FIXED) for head in heads]
    for one in operators:
        for test in (
            plans.conjuncts(one.condition) if isinstance(one, plans.Filter | plans.Join) else ()
        ):
            read = [column_of(plans.column(name)) for name in plans.names_in(test)]
            sides = (
                [column_of(side) for side in (test.this, test.expression)]
                if isinstance(test, exp.EQ)
                else [None]
            )
            if None not in sides:
                equalities.append((sides[0], sides[1]))
            elif None in read or len({column[0] for column in read if column}) > 1:
                return None
    return None if None in heads else _nested_or_disjoint((a, b) for a, b in equalities if a and b)


def rule_is_hierarchical(datalog: Datalog, rules: list[Statement]) -> bool | None:
    join = datalog.join(rules[0])
    tables = {source.predicate for source in join.positive if source.table is not None}
    if len(rules) > 1 or join.negated or len(tables) < len(join.positive):
        return None
    equalities = [(value.column, _FIXED) for value in join.head]
    for operator, left, right in join.tests:
        sides = [_FIXED if side.constant is not None else side.column for side in (left, right)]
        if operator == "=" or None in sides:
            equalities.append((sides[0], sides[1]))
        elif len({side[0] for side in sides if side and side != _FIXED}) > 1:
            return None
    if any(value.column is None and value.constant is None for value in join.head) or any(
        None in pair for pair in equalities[len(join.head) :]
    ):
        return None
    return _nested_or_disjoint((a, b) for a, b in equalities if a and b)


def _is_conjunctive(plan: plans.Plan) -> bool:
    if isinstance(plan, plans.Aggregate):
        return not plan.calls
    return (
        plan.kind == "inner"
        if isinstance(plan, plans.Join)
        else isinstance(plan, plans.Scan | plans.Filter | plans.Project)
    )


def _nested_or_disjoint(equalities: Iterable[tuple[Column, Column]]) -> bool:
    """A variable is a class of equal columns; one tied to a constant or the answer is not free."""
    classes: dict[Column, frozenset[Column]] = defaultdict(frozenset)
    for one, other in equalities:
        merged = classes[one] | classes[other] | {one, other}
        classes.update(dict.fromkeys(merged, merged))
    atoms = [{alias for alias, _ in one} for one in set(classes.values()) if _FIXED not in one]
    return all(a <= b or b <= a or a.isdisjoint(b) for a, b in combinations(atoms, 2))
