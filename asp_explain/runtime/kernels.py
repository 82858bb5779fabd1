"""Loops that run as plain Python while their work is small, and compiled by numba after that.

Both forms give the same values, so the choice between them changes only the time that a call takes.
"""

import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, cast

from asp_explain.runtime.budget import Budget, current_deadline

if TYPE_CHECKING:
    from asp_explain.runtime.compiler import CompiledFunction

P = ParamSpec("P")
R = TypeVar("R")

# Plain Python takes about as long for so many steps as numba takes to start, or to compile a loop.
_STEPS_OF_STARTING = 400_000
_STEPS_OF_COMPILING = 1_500_000

_HURRIED_SECONDS = 4  # With less time left, starting numba would take too much of it.


class Kernel(Generic[P, R]):
    """Decorates a self-contained function over arrays, at the top level of its module.

    `plain` is the function as written, which also runs on exact numbers in object arrays.
    The compiled form releases the interpreter lock, so threads run it side by side.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.plain = self._loops = function
        self._steps = 0.0

    def in_numpy(self, function: Callable[P, R]) -> Callable[P, R]:
        """Decorates the same computation on whole arrays, which then is the plain form."""
        self.plain = function
        return function

    @cached_property
    def _machine_code(self) -> "CompiledFunction":
        from asp_explain.runtime.compiler import CompiledFunction

        return CompiledFunction(self._loops)

    @property
    def compiled(self) -> Callable[P, R]:
        """The compiled form, however long it takes to get."""
        return cast(Callable[P, R], self._machine_code.dispatcher)

    def sized(self, steps: float) -> Callable[P, R]:
        """The faster form for about so many inner steps, counting those of earlier calls.

        Under a time limit, large work may raise `OutOfTime` while it waits for the compiler.
        """
        self._steps += steps
        if self._steps <= _STEPS_OF_STARTING:
            return self.plain
        deadline = current_deadline.get()
        hurried = deadline - time.time() < _HURRIED_SECONDS
        if hurried and steps <= _STEPS_OF_STARTING and not _numba_has_started():
            return self.plain
        if steps <= _STEPS_OF_COMPILING:
            return self.plain if self._machine_code.compiling else self._without_waiting
        if time.time() < deadline < float("inf"):
            return self._waiting
        return self.compiled

    def _without_waiting(self, *arguments: Any, **keywords: Any) -> R:
        return cast(R, self._machine_code.call_or_else(self.plain, *arguments, **keywords))

    def _waiting(self, *arguments: Any, **keywords: Any) -> R:
        def once_compiled(*arguments: Any, **keywords: Any) -> R:
            self._machine_code.wait(Budget(deadline=current_deadline.get()))
            return self.compiled(*arguments, **keywords)

        return cast(R, self._machine_code.call_or_else(once_compiled, *arguments, **keywords))


def _numba_has_started() -> bool:
    return "asp_explain.runtime.compiler" in sys.modules
