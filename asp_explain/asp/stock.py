"""One text run by clingo on many sets of facts, each from scratch, as a user would run it."""

from collections.abc import Iterator, Sequence

from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted

Costs = dict[int, int]  # By priority level.


def least_costs(rules: str, instances: Sequence[str], budget: Budget) -> list[Costs | None]:
    """For each instance the cost of an optimal answer set, or None if there is no answer set."""
    with Hosted(_StockClingo) as solver:
        return list(solver.stream("run", rules, instances, budget=budget, doing="running clingo"))


class _StockClingo:
    def run(self, rules: str, instances: Sequence[str]) -> Iterator[Costs | None]:
        import clingo

        for instance in instances:
            control = clingo.Control(["--warn=none"])
            control.add(f"{rules}\n{instance}")
            control.ground()
            best = None
            with control.solve(yield_=True) as models:
                for model in models:
                    best = dict(zip(model.priority, model.cost, strict=True))
            yield best
