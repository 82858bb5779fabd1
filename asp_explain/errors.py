"""What can go wrong. A message says where, what, and what to do."""

import difflib
import warnings
from collections.abc import Collection, Iterable
from inspect import currentframe
from traceback import walk_stack

from asp_explain.passwords import without_password


class Error(Exception):
    """The base of every error that asp-explain raises on purpose."""

    def __init__(self, message: str, place: str | None = None) -> None:
        super().__init__(f"{without_password(place)}: {message}" if place else message)


class InputError(Error):
    """The input is wrong."""


class UnsupportedError(Error):
    """The input is valid, but asp-explain cannot explain it."""


class LimitError(Error):
    """A time or size limit was reached with nothing to return."""


class VerificationError(Error):
    """A result does not hold up against its inputs."""


class OutOfTime(LimitError):
    """The time ran out. Code that has a partial result catches this and returns what it knows."""


class Notice(UserWarning):
    """Something that the user should know, though the call goes on."""


class Disagreement(Notice):
    """A lineage says something else than its query. That is a fault, so the tests fail on it."""


def notify(message: str) -> None:
    """Warn in Python, at the caller's own line; the command line prints on standard error."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    ours = [level for level, module in enumerate(modules, 1) if module.startswith("asp_explain.")]
    warnings.warn(message, Notice, stacklevel=ours[-1] + 1)


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "no such name": the nearest known name, or else a list of them."""
    spellings = {candidate.lower(): candidate for candidate in known}
    if close := difflib.get_close_matches(name.lower(), spellings, n=1):
        return f"Did you mean `{spellings[close[0]]}`?"
    listed = ", ".join(f"`{candidate}`" for candidate in list(spellings.values())[:12])
    more = ", …" if len(spellings) > 12 else ""
    return f"Choose from {listed}{more}." if listed else "There are none."


def require_choice(kind: str, name: str, known: Collection[str]) -> None:
    """Refuse an argument that is not one of the known names."""
    if name not in known:
        raise InputError(f"no {kind} is called `{name}`. {suggest(str(name), known)}")
