"""Whether a conjunctive query is hierarchical, and so has Shapley values in polynomial time.

The answer is None for a query with a self-join, or one that is not conjunctive.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from sqlglot import exp

from asp_explain.asp.syntax import Statement
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.datalog.values import SqlValue
from asp_explain.relational.sql import plan as plans

#: An atom and one of its columns; `_FIXED` for a constant; None for anything computed.
Column = tuple[str, str] | None
_FIXED = "", ""


@dataclass(frozen=True)
class _HierarchyTest:
    equality: bool  # Of exactly the two columns.
    columns: list[Column]


def sql_is_hierarchical(plan: plans.Plan, outputs: list[str]) -> bool | None:
    operators = list(plans.walk(plan, {}))
    scans = [one for one in operators if isinstance(one, plans.Scan)]
    self_join = len({scan.table.name for scan in scans}) < len(scans)
    if self_join or not all(map(_is_conjunctive, operators)):
        return None
    columns = {name: (scan.table.name, own) for scan in scans for name, own in scan.columns.items()}
    defined = {name: value for one in operators for name, value in plans.definitions(one).items()}

    def named(name: str) -> Column:
        return columns.get(name) or (column_of(defined[name]) if name in defined else None)

    def column_of(value: exp.Expr) -> Column:
        if isinstance(bare := value.unnest(), exp.Column):
            return named(bare.name)
        return None if plans.names_in(bare) else _FIXED

    def test_of(condition: exp.Expr) -> _HierarchyTest:
        if isinstance(condition, exp.EQ):
            sides = [column_of(condition.left), column_of(condition.right)]
            if None not in sides:
                return _HierarchyTest(True, sides)
        return _HierarchyTest(False, list(map(named, plans.names_in(condition))))

    conditions = [one.condition for one in operators if isinstance(one, plans.Filter | plans.Join)]
    tests = [test_of(part) for condition in conditions for part in plans.conjuncts(condition)]
    return _is_hierarchical(map(named, outputs), tests)


def rule_is_hierarchical(datalog: Datalog, rules: list[Statement]) -> bool | None:
    join = datalog.join(rules[0])
    tables = {source.predicate for source in join.positive if source.table is not None}
    if len(rules) > 1 or join.negated or len(tables) < len(join.positive):
        return None

    def column_of(value: SqlValue) -> Column:
        return _FIXED if value.constant is not None else value.column

    tests = [_HierarchyTest(sign == "=", [column_of(a), column_of(b)]) for sign, a, b in join.tests]
    return _is_hierarchical(map(column_of, join.head), tests)


def _is_conjunctive(plan: plans.Plan) -> bool:
    if isinstance(plan, plans.Aggregate):
        return not plan.calls
    if isinstance(plan, plans.Join):
        return plan.kind == "inner"
    return isinstance(plan, plans.Scan | plans.Filter | plans.Project)


def _is_hierarchical(head: Iterable[Column], tests: list[_HierarchyTest]) -> bool | None:
    """A variable is a class of equal columns, and existential unless tied to a constant or head."""
    classes: dict[Column, frozenset[Column]] = defaultdict(frozenset)
    for test in [*tests, _HierarchyTest(True, [*head, _FIXED])]:
        if None in test.columns or (not test.equality and len(_atoms(test.columns)) > 1):
            return None
        if test.equality:
            merged = frozenset(test.columns).union(*(classes[one] for one in test.columns))
            classes.update(dict.fromkeys(merged, merged))
    atoms = [_atoms(one) for one in set(classes.values()) if _FIXED not in one]
    return all(a <= b or b <= a or a.isdisjoint(b) for a, b in combinations(atoms, 2))


def _atoms(columns: Iterable[Column]) -> set[str]:
    return {column[0] for column in columns if column and column != _FIXED}
