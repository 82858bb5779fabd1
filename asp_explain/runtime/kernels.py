"""Loops that numba compiles when the work is large enough to repay it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

# Python takes about as long for this many steps as numba takes to load a cached kernel.
_WORTH_COMPILING = 400_000


class Kernel(Generic[P, R]):
    """Decorates a self-contained function over arrays.

    `plain` is the function as written, which also runs on exact numbers in object arrays.
    `compiled` releases the interpreter lock, so threads run it side by side.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.plain = function
        self._steps = 0.0

    @cached_property
    def compiled(self) -> Callable[P, R]:
        import numba

        options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
        try:
            kernel = numba.njit(cache=True, **options)(self.plain)
        except RuntimeError:  # No folder is writable, so there is no cache.
            kernel = numba.njit(**options)(self.plain)
        return cast(Callable[P, R], kernel)

    def sized(self, steps: float) -> Callable[P, R]:
        """The faster form for about so many inner steps, counting those of earlier calls."""
        self._steps += steps
        return self.compiled if self._steps > _WORTH_COMPILING else self.plain
