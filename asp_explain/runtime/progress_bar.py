"""A progress bar on standard error, for work that takes a while."""

import sys
import time
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 0.5  # Quicker work shows no bar, unless one is asked for.


def with_bar(outcomes: Iterator[T], total: int, doing: str, wanted: bool | None) -> Iterator[T]:
    """The same outcomes. If `wanted` is None, the bar shows only at a terminal."""
    at_terminal = sys.stderr is not None and sys.stderr.isatty()
    if wanted or (wanted is None and at_terminal):
        return _tracked(outcomes, total, doing, 0 if wanted else _QUIET_SECONDS)
    return outcomes


def _tracked(outcomes: Iterator[T], total: int, doing: str, delay: float) -> Iterator[T]:
    show_at, done = time.monotonic() + delay, 0
    while done < total and time.monotonic() < show_at:
        yield next(outcomes)
        done += 1
    if done < total:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        console = Console(stderr=True)
        with Progress(console=console, transient=console.is_terminal, redirect_stdout=False) as bar:
            yield from bar.track(outcomes, total, done, description=escape(doing))
