"""More interpreters for work that holds the interpreter lock, which threads cannot speed up."""

import pickle
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from asp_explain.errors import Error
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted

_GRACE_SECONDS = 0.5  # For a process to report what it knows once the time is up.


class Interpreters:
    """Calls `function` here, or in whichever of some worker processes is free.

    A process takes calls only once it is ready, so small work never waits for one to start. What
    a process fails to do is done here.
    """

    def __init__(self, function: Callable[[Any], Any], processes: int, budget: Budget) -> None:
        self._function = function
        self._budget = replace(budget, deadline=budget.deadline + _GRACE_SECONDS)
        self._free: queue.SimpleQueue[Hosted | None] = queue.SimpleQueue()
        self._free.put(None)
        self._ready: set[Hosted] = set()
        self._hosts = [Hosted(_RemoteFunction) for _ in range(processes)]
        pickled = None
        with suppress(Exception):  # Now, before the work starts to fill the function's caches.
            pickled = pickle.dumps(function)
        for host in self._hosts:
            threading.Thread(target=self._prepare, args=[host, pickled], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for host in self._hosts:
            host.close(reuse=host in self._ready)

    def __call__(self, argument: Any) -> Any:
        host = self._free.get()
        try:
            if host is not None:
                with suppress(Error):
                    return host.call("run", argument, budget=self._budget, doing="working")
                host = None
            return self._function(argument)
        finally:
            self._free.put(host)

    def _prepare(self, host: Hosted, pickled: bytes | None) -> None:
        interpreter = None  # If the function cannot be pickled, one more thread runs it here.
        with suppress(Exception):
            if pickled is not None:
                host.call("load", pickled, budget=self._budget, doing="starting")
                self._ready.add(host)
                interpreter = host
        self._free.put(interpreter)


class _RemoteFunction:
    """The function, as a worker process holds it."""

    def load(self, function: bytes) -> None:
        self.run = pickle.loads(function)
