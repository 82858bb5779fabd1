"""Independent units of work, on this machine's cores or on an executor."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from asp_explain.budget import Budget

Shared = TypeVar("Shared")
Unit = TypeVar("Unit")
Outcome = TypeVar("Outcome")


def spread(
    work: Callable[[Shared, Unit, Budget], Outcome],
    shared: Shared,
    units: Sequence[Unit],
    budget: Budget,
    doing: str,
) -> Iterator[Outcome]:
    """Yield `work(shared, unit, budget)` for each unit, in order.

    `work` is a module's function. It returns what it knows when the budget expires, and it seeds
    its samples by the unit, so that results do not depend on where it runs. `jobs` are threads:
    kernels release the interpreter lock, and clingo runs in processes of its own.
    """
    run = partial(_run, work, shared, budget.alone())
    if budget.executor is not None:
        yield from budget.executor.map(run, units)
    elif budget.jobs > 1:
        with ThreadPoolExecutor(budget.jobs) as pool:
            yield from pool.map(run, units)
    else:
        yield from map(run, units)


def _run(
    work: Callable[[Shared, Unit, Budget], Outcome], shared: Shared, budget: Budget, unit: Unit
) -> Outcome:
    return work(shared, unit, budget)
