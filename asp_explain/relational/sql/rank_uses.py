"""Which values of a rank a query can tell apart.

`row_number() OVER (…) = 1` asks only whether some earlier row is present, which is far simpler
than how many are.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from sqlglot import exp

from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.bound_calls import RANKS
from asp_explain.relational.sql.plan import Plan, Subqueries

_MOST_VALUES = 1000  # A rank that is cut off any later stays a number.
#: For `rank op n`, what to add to n to get the last rank on one side of the test.
_SHIFTS: dict[type[exp.Expr], tuple[int, ...]] = {
    exp.LTE: (0,),
    exp.GT: (0,),
    exp.LT: (-1,),
    exp.GTE: (-1,),
    exp.EQ: (-1, 0),
    exp.NEQ: (-1, 0),
}


#: For some ranks, the sorted values after which the query may treat a row otherwise. Between two
#: of them, and past the last, any rank will do for any other. A rank that is joined on has None.
RankClasses = Mapping[str, list[int] | None]


def rank_classes(
    plan: Plan, subqueries: Subqueries, live: set[str], wanted: Collection[str]
) -> RankClasses:
    operators = list(dict.fromkeys(plans.walk(plan, subqueries)))
    windows = [one for one in operators if isinstance(one, plans.Window)]
    if not windows:
        return {}
    uses = _Uses(operators, live, [*wanted, *(one.column or "" for one in subqueries.values())])
    readers = defaultdict(list)
    for one in operators:
        for child in plans.children(one):
            readers[child].append(one)
    classes: dict[str, list[int] | None] = {}
    for window in windows:
        for name, call in window.calls.items():
            if call.call.function not in RANKS or name not in live:
                continue
            if (ends := uses.ends(name)) is not None:
                classes[name] = sorted(end for end in ends if end > 0)
            elif (last := _cut_off(window, name, readers)) is not None and last <= _MOST_VALUES:
                classes[name] = list(range(1, last + 1))
            elif uses.is_joined_on(name):
                classes[name] = None
    return classes


class _Uses:
    def __init__(self, operators: list[Plan], live: set[str], shown: list[str]) -> None:
        self._copies: dict[str, set[str]] = defaultdict(set)
        self._tested: dict[str, list[exp.Column]] = defaultdict(list)
        self._read = set(shown)  # The columns whose exact value matters.
        for one in operators:
            if isinstance(one, plans.Recursion):
                self._read.update(one.union.columns)
            elif isinstance(one, plans.SetOperation) and not one.is_union_all:
                self._read.update(one.columns)
            for value in self._other_than_copies(one, live):
                for reference in value.find_all(exp.Column):
                    self._tested[reference.name].append(reference)

    def _other_than_copies(self, plan: Plan, live: set[str]) -> Iterator[exp.Expr]:
        if not (definitions := plans.definitions(plan)):
            yield from plans.expressions(plan)
        for name, value in definitions.items():
            if name not in live:
                continue
            if isinstance(plan, plans.Project) and isinstance(value.unnest(), exp.Column):
                self._copies[value.unnest().name].add(name)
            else:
                yield value

    def is_joined_on(self, name: str) -> bool:
        """Whether the column, or a copy of it, stands in an equality with another."""
        tests = (reference.find_ancestor(exp.EQ) for reference in self._tested[name])
        if any(test and len(plans.names_in(test)) > 1 for test in tests):
            return True
        return any(map(self.is_joined_on, self._copies[name] - {name}))

    def ends(self, name: str) -> set[int] | None:
        """None if the column, or a copy of it, is more than compared with whole numbers."""
        if name in self._read:
            return None
        found = [_ends_of_test(reference) for reference in self._tested[name]]
        found += [self.ends(copy) for copy in self._copies[name] - {name}]
        known = [ends for ends in found if ends is not None]
        return set().union(*known) if len(known) == len(found) else None


def _ends_of_test(reference: exp.Expr) -> set[int] | None:
    while isinstance(reference.parent, exp.Paren):
        reference = reference.parent
    test = reference.parent
    if test is None:
        return None
    others = [one for one in test.iter_expressions() if one is not reference]
    if not others or not all(one.is_int for one in others):
        return None
    numbers = [int(one.to_py()) for one in others]
    if type(test) in _SHIFTS:
        shifts = _SHIFTS[type(test)] if reference is test.this else (-1, 0)
        return {numbers[0] + shift for shift in shifts}
    if isinstance(test, exp.Between) and reference is test.this:
        return {int(test.args["low"].to_py()) - 1, int(test.args["high"].to_py())}
    if isinstance(test, exp.In) and reference is test.this:
        return {number + shift for number in numbers for shift in (-1, 0)}
    return None


def _cut_off(plan: Plan, name: str, readers: dict[Plan, list[Plan]]) -> int | None:
    """The highest rank that a filter lets through, before anything looks at other rows."""
    names = {name}
    while len(readers[plan]) == 1:
        [reader] = readers[plan]
        match reader:
            case plans.Project():
                names = {new for new, value in reader.outputs.items() if _is_one_of(value, names)}
            case plans.Join(kind="left") if plan is reader.right:
                return _highest(reader.condition, names)
            case plans.Join(kind="left"):
                pass
            case plans.Filter() | plans.Join(kind="inner"):
                if (last := _highest(reader.condition, names)) is not None:
                    return last
            case _:
                break
        plan = reader
    return None


def _highest(condition: exp.Expr, names: set[str]) -> int | None:
    for test in plans.conjuncts(condition):
        bounds_from_above = isinstance(test, exp.EQ | exp.LT | exp.LTE | exp.Between | exp.In)
        is_on_the_rank = bounds_from_above and _is_one_of(test.this, names)
        if is_on_the_rank and (ends := _ends_of_test(test.this)):
            return max(ends)
    return None


def _is_one_of(value: exp.Expr, names: set[str]) -> bool:
    bare = value.unnest()
    return isinstance(bare, exp.Column) and bare.name in names
