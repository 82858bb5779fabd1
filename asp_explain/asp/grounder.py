"""Ground a text once, and then ask about it under many sets of facts."""

from collections.abc import Collection
from typing import Literal, Self

import numpy as np

from asp_explain.arrays import Bools
from asp_explain.asp.ground_program import GroundProgram
from asp_explain.asp.syntax import Signature
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted

Reasoning = Literal["brave", "cautious"]


class Grounder:
    """clingo in a worker process, for use in a `with` block."""

    def __init__(self) -> None:
        self._session = _new_session()
        self._is_interrupted = False
        self._loaded: tuple[GroundProgram, int, Reasoning] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def ground(
        self, text: str, inputs: Signature, outputs: Collection[Signature], budget: Budget
    ) -> GroundProgram:
        """The text must declare the atoms of `inputs` as `#external`."""
        arguments = text, inputs, outputs
        program = self._session.call("ground", *arguments, budget=budget, doing="grounding")
        assert isinstance(program, GroundProgram)
        return program

    def entailed(
        self, program: GroundProgram, goal: int, reasoning: Reasoning, worlds: Bools, budget: Budget
    ) -> Bools:
        """Whether the goal is a consequence in each world, which says which inputs are facts.

        It is none where there is no answer set.
        """
        budget.check("solving")
        if self._is_interrupted:  # Its worker is still solving, and takes no further call.
            self._session.close()
            self._session, self._loaded = _new_session(), None
        self._is_interrupted = True
        if self._loaded != (program, goal, reasoning):
            brave = reasoning == "brave"
            self._session.call("load", program, goal, brave, budget=budget, doing="solving")
            self._loaded = program, goal, reasoning
        found = self._session.call("entailed", worlds, budget=budget, doing="solving")
        self._is_interrupted = False
        return np.asarray(found)


def _new_session() -> Hosted:
    from asp_explain.asp.ground_session import GroundSession  # It loads clingo.

    return Hosted(GroundSession)
