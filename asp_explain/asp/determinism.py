"""The solver call that settles whether a Boolean circuit's OR gates are deterministic."""

from collections.abc import Mapping, Sequence

from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.runtime.budget import Budget


def overlapping_gate(
    gates: Mapping[int, tuple[str, Sequence[int]]], doubtful: Sequence[int], budget: Budget
) -> int | None:
    """One of the doubtful gates that can have two true inputs, or None if it is proved of none.

    A gate is "and", "or", "not" or "choice", with its inputs. Any other node is a variable.
    """
    text = render(
        "circuits/determinism",
        gates=[(gate, kind) for gate, (kind, _) in gates.items()],
        inputs=[(gate, *edge) for gate, (_, inputs) in gates.items() for edge in enumerate(inputs)],
        doubtful=doubtful,
    )
    with Solver(text, budget, options=()) as solver:
        outcome = solver.models()
    if outcome.best:
        return int(outcome.best.values("overlap")[0])
    if not outcome.finished:
        budget.check("checking that the circuit is deterministic")
    return None
