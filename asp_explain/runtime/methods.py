"""How a problem gets its algorithm: an ordered tuple of methods, tried until one settles it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from asp_explain.errors import OutOfTime, require_choice
from asp_explain.runtime.budget import Budget, withheld_methods

ENGINES = ("auto", "clingo")


class Findings(Protocol):
    """What is known of a problem's solution, such as bounds."""

    @property
    def settled(self) -> bool:
        """Whether no further method could add anything."""


Problem = TypeVar("Problem")
Known = TypeVar("Known", bound=Findings)


class Declined(Exception):
    """A method does not apply to this problem, or gives it up. The message says why."""


@dataclass(frozen=True)
class Method(Generic[Problem, Known]):
    """`run` returns findings that are at least as good as those it got, or raises `Declined`."""

    name: str  # As results list it under `methods`.
    run: Callable[[Problem, Known, Budget], Known]
    uses_clingo: bool = False


@dataclass(frozen=True)
class Solution(Generic[Known]):
    known: Known
    methods: tuple[str, ...]  # Those that contributed, in order.
    declined: tuple[str, ...]  # The others' reasons, for the message if nothing answered.
    out_of_time: bool

    @property
    def reasons(self) -> list[str]:
        """As `declined`, without the methods' names."""
        return [line.partition(": ")[2] for line in self.declined]


def solve(
    methods: Iterable[Method[Problem, Known]], problem: Problem, known: Known, budget: Budget
) -> Solution[Known]:
    """Try the methods in order, until the problem is settled.

    A method that runs out of time does not end the search: a later one may give bounds at once.
    """
    used, declined, out_of_time = [], [], False
    for method in methods:
        if known.settled:
            break
        if method in budget.withheld:
            continue
        try:
            known = method.run(problem, known, budget)
        except Declined as reason:
            declined.append(f"{method.name}: {reason}")
        except OutOfTime:
            out_of_time = True
        else:
            used.append(method.name)
    return Solution(known, distinct_names(used), tuple(declined), out_of_time)


def for_engine(
    methods: Sequence[Method[Problem, Known]], engine: str
) -> tuple[Method[Problem, Known], ...]:
    """The methods that a user's `engine` allows."""
    require_choice("engine", engine, ENGINES)
    return tuple(method for method in methods if engine == "auto" or method.uses_clingo)


def distinct_names(*lists: Iterable[str]) -> tuple[str, ...]:
    """The names of methods, each once, in the order of their first use."""
    return tuple(dict.fromkeys(name for names in lists for name in names))


@contextmanager
def only(methods: Sequence[Method[Any, Any]], *names: str) -> Iterator[None]:
    """Calls that start inside this block use just the named methods of one tuple.

    This is how tests and benchmarks run the same case through each method.
    """
    for name in names:
        require_choice("method", name, [method.name for method in methods])
    others = {method for method in methods if method.name not in names}
    token = withheld_methods.set(withheld_methods.get() | others)
    try:
        yield
    finally:
        withheld_methods.reset(token)
