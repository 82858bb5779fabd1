"""numba's side of a kernel: machine code from the disk cache, or from another process.

Compiling takes seconds and cannot be interrupted. So a process of its own fills the cache while
the call goes on, and finishes even if the call's process ends first. A thread would not do: numba
swaps the global filters of `warnings` while it compiles, which would swallow our notices.
"""

import gc
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numba
from numba.core import event

from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import start_python

_POLL_SECONDS = 0.05

_thread = threading.local()  # Its `cached_only` is the function that must not be compiled here.


class _NotCached(Exception):
    """Its argument is the signature for which the cache has no machine code."""


class _CacheMisses(event.Listener):  # type: ignore[misc]
    """numba announces a compilation only after it has searched its cache."""

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is getattr(_thread, "cached_only", None):
            raise _NotCached(tuple(started.data["args"]))

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CacheMisses())


class CompiledFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
        try:
            self.dispatcher = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # No folder is writable, so there is no cache.
            self.dispatcher = numba.njit(**options)(function)
        self._name = function.__module__, function.__name__
        self._compilers: dict[tuple[Any, ...], subprocess.Popen[bytes]] = {}

    @property
    def compiling(self) -> bool:
        return any(process.poll() is None for process in list(self._compilers.values()))

    def call_or_else(self, fallback: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Run the cached machine code. If there is none, have it compiled and run `fallback`."""
        _thread.cached_only = self.dispatcher
        try:
            return self.dispatcher(*arguments, **keywords)
        except _NotCached as miss:
            [signature] = miss.args
        finally:
            _thread.cached_only = None
        if signature not in self._compilers:
            self._compilers[signature] = self._start_compiler(signature)
        elif not self.compiling:  # The other process could not fill the cache.
            return self.dispatcher(*arguments, **keywords)
        return fallback(*arguments, **keywords)

    def wait(self, budget: Budget) -> None:
        for process in list(self._compilers.values()):
            while process.poll() is None:
                budget.check("compiling a kernel, which happens once per installation")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)

    def _start_compiler(self, signature: tuple[Any, ...]) -> "subprocess.Popen[bytes]":
        process = start_python(__name__, stdout=subprocess.DEVNULL)
        assert process.stdin
        with process.stdin:
            pickle.dump((*self._name, signature), process.stdin)
        return process


def _fill_cache() -> None:
    gc.disable()  # The process is too short-lived to gain from it.
    module, kernel, signature = pickle.load(sys.stdin.buffer)
    getattr(import_module(module), kernel).compiled.compile(signature)
    gc.freeze()  # Python would still collect as it exits.


if __name__ == "__main__":
    _fill_cache()
