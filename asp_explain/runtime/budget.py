"""What one call may spend: time, samples and processors."""

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Self, TypedDict, Unpack

from asp_explain.errors import InputError, OutOfTime, require_choice

#: Set by the command line on Ctrl-C: every budget expires, so calls return what they know.
interrupted = threading.Event()

#: When the latest call of this thread must end. Kernels read it, to decide what they can wait for.
current_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)

#: The methods that new calls must not use. `methods.only` sets it.
withheld_methods: ContextVar[frozenset[object]] = ContextVar("withheld", default=frozenset())

_latest_start: ContextVar[float] = ContextVar("latest start", default=math.inf)


class Options(TypedDict, total=False):
    """The keyword arguments that every public call takes."""

    time_limit: float | None
    seed: int
    samples: int | None
    jobs: int
    executor: Executor | None
    progress: bool | None


@dataclass(frozen=True)
class Budget:
    """The options of a call under way. `samples=None` leaves each sampler its fixed default."""

    time_limit: float | None = None
    seed: int = 0
    samples: int | None = None
    jobs: int = 1
    executor: Executor | None = field(default=None, repr=False)
    progress: bool | None = None
    deadline: float = math.inf  # On the wall clock, which other processes share.
    withheld: frozenset[object] = field(default_factory=withheld_methods.get, repr=False)

    @classmethod
    def start(cls, **options: Unpack[Options]) -> Self:
        """Check a call's options and start its clock."""
        for name in options:
            require_choice("option", name, Options.__annotations__)
        budget = cls(**options)
        _require_whole("seed", budget.seed, 0)
        _require_whole("jobs", budget.jobs, 1)
        if budget.samples is not None:
            _require_whole("samples", budget.samples, 2)
        limit: object = budget.time_limit
        if limit is None:
            limit = math.inf
        if not isinstance(limit, Real) or not float(limit) >= 0:
            raise InputError(f"time_limit is {limit!r}. Give a number of seconds, or leave it out.")
        deadline = min(time.time(), _latest_start.get()) + float(limit)
        current_deadline.set(deadline)
        return replace(budget, deadline=deadline)

    def __getstate__(self) -> dict[str, Any]:
        """A result keeps its budget and can be pickled, but an executor cannot."""
        return {**vars(self), "executor": None}

    @property
    def remaining(self) -> float:
        """Seconds left; infinite without a time limit."""
        return 0.0 if interrupted.is_set() else max(0.0, self.deadline - time.time())

    @property
    def expired(self) -> bool:
        return self.remaining == 0

    def check(self, doing: str) -> None:
        """Raise `OutOfTime` if the time is up. `doing` reads like "running the query"."""
        if interrupted.is_set():
            raise OutOfTime(f"interrupted while {doing}.")
        if self.expired:
            raise OutOfTime(f"the time ran out while {doing}. Raise the time limit.")

    def share(self, fraction: float = 1.0, at_most: float = math.inf, at_least: float = 0) -> Self:
        """A budget for one step: a fraction of the time left, within bounds in seconds."""
        seconds = min(max(self.remaining * fraction, at_least), at_most, self.remaining)
        return replace(self, deadline=time.time() + seconds)

    def extended(self, seconds: float) -> Self:
        """A budget with at least so much time left."""
        return replace(self, deadline=max(self.deadline, time.time() + seconds))

    def alone(self) -> Self:
        """The budget of one unit of spread work: it can be pickled, and spreads no further."""
        return replace(self, jobs=1, executor=None, progress=False)


@contextmanager
def one_clock(after: float) -> Iterator[None]:
    """The time limits of calls in this block count from so many seconds into it, at the latest."""
    token = _latest_start.set(time.time() + after)
    try:
        yield
    finally:
        _latest_start.reset(token)


def _require_whole(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")
