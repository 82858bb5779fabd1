"""The `clingo.Control` behind a `Solver`. This runs in the worker process."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import clingo

from asp_explain.asp.terms import Atom, Value
from asp_explain.errors import InputError

_WAIT_SECONDS = 0.05
_REPORT_SECONDS = 0.25


class Session:
    """Grounds and solves. `solve` reports as it goes, so that a killed process loses nothing."""

    def start(self, options: Sequence[str]) -> None:
        self._errors: list[str] = []
        self._control = clingo.Control([*options, "--warn=none"], logger=self._log)
        self._parts = 0

    def _log(self, _code: clingo.MessageCode, message: str) -> None:
        self._errors.append(message.strip())

    def add(self, text: str) -> None:
        self._parts += 1
        part = f"part{self._parts}"
        try:
            self._control.add(part, [], text)
            self._control.ground([(part, [])])
        except RuntimeError as error:
            raise InputError("\n".join(self._errors) or str(error)) from None

    def solve(
        self, assume: Mapping[Atom, bool], settings: Mapping[str, str], seconds: float
    ) -> Iterator[tuple[str, object]]:
        deadline = time.monotonic() + seconds
        for key, setting in settings.items():
            setattr(self._control.configuration.solve, key, setting)
        literals: dict[int, Atom] = {}
        for atom, truth in assume.items():
            known = self._control.symbolic_atoms[clingo.parse_term(str(atom))]
            if known is not None and known.literal:
                literals[known.literal if truth else -known.literal] = atom
            elif truth:  # No rule derives the atom.
                yield "finished", (atom,)
                return
        found, due = 0, 0.0
        # Each brave or cautious model supersedes the last, so most need never be converted.
        cumulative = settings["enum_mode"] in ("brave", "cautious")
        held: list[tuple[Sequence[clingo.Symbol], tuple[int, ...], bool]] = []
        bounds: list[Sequence[int]] = []
        only_optimal = settings["opt_mode"].startswith("optN")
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
                    found += proved or not only_optimal
                    held[:] = [(model.symbols(shown=True), tuple(model.cost), proved)]
                    handle.resume()
                if held and (not cumulative or model is None or time.monotonic() > due):
                    symbols, cost, proved = held.pop()
                    yield "model", (frozenset(map(_plain, symbols)), cost, proved)
                    due = time.monotonic() + _REPORT_SECONDS
                if ready and model is None:
                    result = handle.get()
                    core = handle.core() if result.unsatisfiable else []
                    if result.exhausted or 0 < int(settings["models"]) <= found:
                        yield "finished", tuple(literals[one] for one in core if one in literals)
                    return  # Otherwise `--solve-limit` stopped the search.


@lru_cache(maxsize=2**17)
def _plain(symbol: clingo.Symbol) -> Value:
    match symbol.type:
        case clingo.SymbolType.Number:
            return symbol.number
        case clingo.SymbolType.String:
            return symbol.string
        case clingo.SymbolType.Function:
            name = f"-{symbol.name}" if symbol.negative else symbol.name
            return Atom(name, tuple(map(_plain, symbol.arguments)))
    return Atom(str(symbol))
