"""Features with any number of values, as the Boolean variables of a circuit."""

from collections.abc import Sequence

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.circuits.diagrams import Diagram, Diagrams
from asp_explain.runtime.budget import Budget

_NODE_LIMIT = 2_000_000


class ValueVariables:
    """A feature with m values owns m − 1 consecutive variables, one for each value but the first.

    It has the value of its first true variable, or its first value if none is true. So every
    assignment means one entity, and a feature that is 0 or 1 is just its variable.
    """

    def __init__(self, axes: Sequence[Floats], budget: Budget) -> None:
        self._first = np.cumsum([0, *(len(codes) - 1 for codes in axes)]).tolist()
        self.diagrams = Diagrams(self._first[-1], _NODE_LIMIT, budget)

    def cases(self, feature: int, branches: Sequence[Diagram]) -> Diagram:
        """The function that is `branches[k]` where the feature has its k-th value."""
        diagram = branches[0]
        for position in reversed(range(1, len(branches))):
            if branches[position] != diagram:
                test = self.diagrams.variable(self._first[feature] + position - 1)
                diagram = self.diagrams.choice(test, branches[position], diagram)
        return diagram

    def among(self, feature: int, chosen: Bools) -> Diagram:
        """Whether the feature has one of the chosen values."""
        true, false = self.diagrams.true, self.diagrams.false
        return self.cases(feature, [true if one else false for one in chosen])
