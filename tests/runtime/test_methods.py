from dataclasses import dataclass

import pytest

from asp_explain import InputError
from asp_explain.errors import OutOfTime
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method, for_engine, only, solve


@dataclass(frozen=True)
class Root:
    """Bounds on the whole part of a square root."""

    low: int
    high: int

    @property
    def settled(self):
        return self.low == self.high


def by_table(number, known, budget):
    if number > 3:
        raise Declined("the table ends at 3")
    return Root(1, 1)


def by_halving(number, known, budget):
    return Root(known.low, min(known.high, number // 2))


def by_counting(number, known, budget):
    budget.check("counting")
    root = max(n for n in range(known.low, known.high + 1) if n * n <= number)
    return Root(root, root)


def never_in_time(number, known, budget):
    raise OutOfTime("the time ran out.")


METHODS = (
    Method("table", by_table),
    Method("halving", by_halving),
    Method("counting", by_counting, uses_clingo=True),
)


def test_the_first_method_that_settles_a_problem_is_the_last_to_run():
    assert solve(METHODS, 3, Root(1, 3), Budget()).methods == ("table",)


def test_bounds_pass_from_one_method_to_the_next():
    solution = solve(METHODS, 50, Root(1, 50), Budget())
    assert solution.known == Root(7, 7)
    assert solution.methods == ("halving", "counting")
    assert solution.declined == ("table: the table ends at 3",)


def test_a_later_method_gives_bounds_when_the_time_is_up():
    methods = (Method("slow", never_in_time), *METHODS)
    solution = solve(methods, 50, Root(1, 50), Budget.start(time_limit=0))
    assert (solution.known, solution.methods) == (Root(1, 25), ("halving",))
    assert solution.out_of_time


def test_the_engine_filters_the_methods():
    assert for_engine(METHODS, "auto") == METHODS
    assert [method.name for method in for_engine(METHODS, "clingo")] == ["counting"]
    with pytest.raises(InputError, match="Did you mean `clingo`"):
        for_engine(METHODS, "clino")


def test_a_choice_of_methods_holds_inside_its_block():
    with only(METHODS, "counting"):
        assert solve(METHODS, 3, Root(1, 3), Budget()).methods == ("counting",)
    assert solve(METHODS, 3, Root(1, 3), Budget()).methods == ("table",)
