"""The `clingo.Control` behind a `Solver`. This runs in the worker process."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, cast

import clingo

from asp_explain.asp.terms import LARGEST_INTEGER, Atom, Value
from asp_explain.errors import InputError

_WAIT_SECONDS = 0.05
_REPORT_SECONDS = 0.25
#: clingo 5.8's later passes of equivalence preprocessing can misread a `#sum` whose literals turn
#: out to be equivalent or complementary, and then admit false models.
ONE_PASS = "--eq=1"
_OVERFLOW = (
    f"this passes {LARGEST_INTEGER:,}, where clingo's 32-bit integers wrap around. Use smaller "
    "factors or a larger unit; for a feature, `decimals(F,-3).` gives thousands."
)

#: A "lower" bound on the cost, a "candidate" or "proved" model, or the core of a "finished" search.
Report = tuple[str, object]


class Session:
    """Grounds and solves. `solve` reports as it goes, so that a killed process loses nothing."""

    def start(self, options: Sequence[str]) -> None:
        self._errors: list[str] = []
        self._control = clingo.Control([*options, ONE_PASS, "--warn=none"], logger=self._log)
        self._parts = 0
        self._settings = cast(Any, self._control.configuration.solve)
        self._defaults = {"solve_limit": self._settings.solve_limit}

    def _log(self, _code: clingo.MessageCode, message: str) -> None:
        self._errors.append(message.strip())

    def add(self, text: str) -> None:
        self._parts += 1
        ground(self._control, text, f"part{self._parts}", self._errors)

    def solve(
        self, assume: Mapping[Atom, bool], settings: Mapping[str, str], seconds: float
    ) -> Iterator[Report]:
        for key, setting in {**self._defaults, **settings}.items():
            setattr(self._settings, key, setting)
        literals: dict[int, Atom] = {}
        for atom, truth in assume.items():
            known = self._control.symbolic_atoms[clingo.parse_term(str(atom))]
            if known is not None and known.literal:
                literals[known.literal if truth else -known.literal] = atom
            elif truth:  # No rule derives the atom.
                yield "finished", (atom,)
                return
        with _plain_errors(self._errors):
            yield from self._search(literals, settings, time.monotonic() + seconds)

    def _search(
        self, literals: Mapping[int, Atom], settings: Mapping[str, str], deadline: float
    ) -> Iterator[Report]:
        # Each brave or cautious model supersedes the last, so most need never be converted.
        cumulative = settings["enum_mode"] in ("brave", "cautious")
        only_optimal = settings["opt_mode"].startswith("optN")
        found, next_report = 0, 0.0
        unreported: tuple[str, Sequence[clingo.Symbol], tuple[int, ...]] | None = None
        bounds: list[Sequence[int]] = []
        with self._control.solve(
            list(literals), on_unsat=bounds.append, yield_=True, async_=True
        ) as handle:
            while (left := deadline - time.monotonic()) > 0:
                ready = handle.wait(min(left, _WAIT_SECONDS))
                if bounds:
                    yield "lower", tuple(bounds[-1])
                    bounds.clear()
                model = handle.model() if ready else None
                if model is not None:
                    # With no ground weak constraint the cost is empty and nothing is marked proven.
                    proved = not model.cost or (only_optimal and model.optimality_proven)
                    if proved or not only_optimal:
                        found += 1
                    kind = "proved" if proved else "candidate"
                    unreported = kind, model.symbols(shown=True), tuple(model.cost)
                    handle.resume()
                due = not cumulative or model is None or time.monotonic() > next_report
                if unreported and due:
                    kind, symbols, cost = unreported
                    yield kind, (frozenset(map(plain, symbols)), cost)
                    unreported, next_report = None, time.monotonic() + _REPORT_SECONDS
                if ready and model is None:
                    result = handle.get()
                    core = handle.core() if result.unsatisfiable else []
                    if result.exhausted or 0 < int(settings["models"]) <= found:
                        yield "finished", tuple(literals[one] for one in core if one in literals)
                    return  # Otherwise `--solve-limit` stopped the search.


def grounded(text: str, arguments: Sequence[str]) -> clingo.Control:
    if not any(one.partition("=")[0] == "--eq" for one in arguments):
        arguments = [*arguments, ONE_PASS]
    control = clingo.Control(["--warn=none", *arguments])
    ground(control, text, "base")
    return control


def ground(control: clingo.Control, text: str, part: str, log: Sequence[str] = ()) -> None:
    """Ground a text, and refuse it if one of the rules from `overflow` applies."""
    with _plain_errors(log):
        try:
            control.add(part, [], text)
            control.ground([(part, [])])
        finally:  # clasp may have failed on the very sum that a rule can locate.
            for atom in control.symbolic_atoms.by_signature("overflow", 1):
                raise InputError(_OVERFLOW, atom.symbol.arguments[0].string)


@contextmanager
def _plain_errors(log: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if re.search("overflow|too large", str(error)):
            raise InputError(_OVERFLOW, "a sum in the program") from None
        raise InputError("\n".join(log) or str(error)) from None


@lru_cache(maxsize=2**17)
def plain(symbol: clingo.Symbol) -> Value:
    """A symbol as a value that can leave the worker process."""
    match symbol.type:
        case clingo.SymbolType.Number:
            return symbol.number
        case clingo.SymbolType.String:
            return symbol.string
        case clingo.SymbolType.Function:
            name = f"-{symbol.name}" if symbol.negative else symbol.name
            return Atom(name, tuple(map(plain, symbol.arguments)))
    return Atom(str(symbol))
