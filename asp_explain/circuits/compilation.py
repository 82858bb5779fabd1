"""Any Boolean function as a deterministic, decomposable circuit, within limits that hold."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from asp_explain.circuits.diagrams import Diagram, Diagrams
from asp_explain.circuits.gates import AND, CHOICE, NOT, Gates
from asp_explain.circuits.traversal import fold
from asp_explain.circuits.variable_order import good_order
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted

NODE_LIMIT = 2**23
_QUICK_NODES = 2**18


@dataclass(frozen=True)
class Compilation:
    """A function to compile. `build` must pickle."""

    variables: int
    build: Callable[[Diagrams, Budget], Diagram]

    def within(self, node_limit: int, budget: Budget) -> Gates:
        diagrams = Diagrams(self.variables, node_limit, budget)
        return diagrams.gates([self.build(diagrams, budget)])

    def in_this_process(self, budget: Budget) -> Gates | None:
        """The circuit, if it is so small that no one operation can overrun the time limit."""
        with suppress(LimitError):
            return self.within(_QUICK_NODES, budget)
        budget.check("compiling")
        return None

    def in_worker(self, budget: Budget, remedy: str) -> Gates:
        """In a worker process, because an operation on large diagrams cannot be interrupted."""
        try:
            with Hosted(partial(Compilation, self.variables, self.build)) as worker:
                arguments = NODE_LIMIT, budget.alone()
                gates: Gates = worker.call("within", *arguments, budget=budget, doing="compiling")
                return gates
        except OutOfTime:
            raise
        except LimitError as error:
            raise LimitError(f"{str(error).partition('. ')[0].rstrip('.')}. {remedy}") from None


def compile_gates(gates: Gates, budget: Budget) -> Gates:
    """An equivalent circuit, for gates that need be neither decomposable nor deterministic."""
    order = good_order(gates, budget)
    compilation = Compilation(gates.variables, partial(_diagram, gates, np.argsort(order).tolist()))
    remedy = "Compile it with d4 or c2d, and load their `.nnf` file."
    compiled = compilation.in_this_process(budget) or compilation.in_worker(budget, remedy)
    nodes = np.arange(compiled.nodes)
    nodes[: gates.variables] = order
    return replace(compiled, inputs=nodes[compiled.inputs])


def _diagram(gates: Gates, levels: list[int], diagrams: Diagrams, budget: Budget) -> Diagram:
    def combine(_node: int, kind: int, inputs: list[Diagram]) -> Diagram:
        if kind == NOT:
            return ~inputs[0]
        if kind == CHOICE:
            return diagrams.choice(*inputs)
        return diagrams.all_of(inputs) if kind == AND else diagrams.any_of(inputs)

    return fold(gates, lambda variable: diagrams.variable(levels[variable]), combine, budget)
