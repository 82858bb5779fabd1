"""An object in a process of its own, for native code that cannot be interrupted or may crash.

The process is a fresh interpreter that never imports the user's script, so it needs no
`__main__` guard and starts from a notebook. It ends when its parent does.
"""

import atexit
import inspect
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, Self

import psutil

from asp_explain.errors import Error, LimitError
from asp_explain.runtime.budget import Budget

MEMORY_LIMIT = 3 * 2**30
_REUSE_BELOW = 400 * 2**20  # clingo never frees its symbols, so a grown process is replaced.
_POLL_SECONDS = 0.05

_ITEM, _DONE, _FAILED, _GONE = range(4)


def start_python(module: str, stdout: int) -> "subprocess.Popen[bytes]":
    """Run one of our modules in a new interpreter, which finds the same packages as this one."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )


class _Process:
    def __init__(self) -> None:
        self.owner = os.getpid()
        self.child = start_python(__name__, stdout=subprocess.PIPE)
        self.replies: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.child.stdout
        with self.child.stdout:
            _forward(self.child.stdout, self.replies)
        self.replies.put((_GONE, None))

    def send(self, request: object) -> None:
        assert self.child.stdin
        with suppress(BrokenPipeError):  # The listener reports that the process is gone.
            _send(self.child.stdin, request)

    @property
    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.child.pid).memory_info().rss
        return 0

    def kill(self) -> None:
        assert self.child.stdin
        self.child.kill()
        self.child.wait()
        with suppress(BrokenPipeError):
            self.child.stdin.close()


_idle: list[_Process] = []


@atexit.register
def _stop_idle() -> None:
    while _idle:
        if (process := _idle.pop()).owner == os.getpid():
            process.kill()


def _borrow() -> _Process:
    with suppress(IndexError):
        while process := _idle.pop():
            if process.owner == os.getpid() and process.child.poll() is None:
                return process
    return _Process()


class Hosted:
    """`factory()`, living in a worker process until the `with` block ends.

    A call that outlasts its budget, outgrows `MEMORY_LIMIT` or crashes kills the process and
    raises. `doing` names the step for those messages, as in "grounding the program".
    """

    def __init__(self, factory: Callable[[], object]) -> None:
        self._process = _borrow()
        self._process.send((factory, ()))
        self._busy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, reuse: bool = True) -> None:
        if not reuse or self._busy or self._process.memory > _REUSE_BELOW:
            self._process.kill()
        else:
            self._process.send((object, ()))
            _idle.append(self._process)

    def call(self, method: str, *arguments: object, budget: Budget, doing: str) -> Any:
        [value] = self.stream(method, *arguments, budget=budget, doing=doing)
        return value

    def stream(self, method: str, *arguments: object, budget: Budget, doing: str) -> Iterator[Any]:
        """The items of a generator method, as they come."""
        budget.check(doing)
        assert not self._busy, "an earlier call was abandoned"
        self._busy = True
        self._process.send((method, arguments))
        while (reply := self._receive(budget, doing))[0] == _ITEM:
            yield reply[1]
            budget.check(doing)
        if reply[0] == _GONE:
            code = self._process.child.wait()
            raise Error(f"the solver crashed (exit code {code}) while {doing}. Check free memory.")
        self._busy = False
        if reply[0] == _FAILED:
            raise reply[1]

    def _receive(self, budget: Budget, doing: str) -> tuple[int, Any]:
        while True:
            with suppress(queue.Empty):
                return self._process.replies.get(timeout=_POLL_SECONDS)
            budget.check(doing)
            if self._process.memory > MEMORY_LIMIT:
                raise LimitError(
                    f"{doing} takes more than the limit of {MEMORY_LIMIT / 2**30:g} GB. "
                    "Look for a rule that derives ever new values, or narrow the question."
                )


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _forward(pipe: IO[bytes], messages: "queue.SimpleQueue[Any]") -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a native library prints must not reach the pipe.
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            _forward(sys.stdin.buffer, requests)
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    hosted = None
    while True:
        target, arguments = requests.get()
        if callable(target):
            hosted = target()
            continue
        try:
            value = getattr(hosted, target)(*arguments)
            for item in value if inspect.isgenerator(value) else [value]:
                _send(replies, (_ITEM, item))
            _send(replies, (_DONE, None))
        except Exception as error:
            _send(replies, (_FAILED, error))


if __name__ == "__main__":
    _serve()
