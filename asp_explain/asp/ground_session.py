"""The `clingo.Control` behind a `Grounder`. This runs in the worker process."""

from collections.abc import Collection, Sequence

import clingo
import numpy as np

from asp_explain.arrays import Bools
from asp_explain.asp.ground_program import Cost, GroundProgram, GroundRule
from asp_explain.asp.session import ground, plain
from asp_explain.asp.syntax import Signature
from asp_explain.asp.terms import Atom


class GroundSession:
    def ground(self, text: str, inputs: Signature, outputs: Collection[Signature]) -> GroundProgram:
        control, recorder = clingo.Control(["--warn=none"]), _Recorder()
        control.register_observer(recorder, replace=True)
        ground(control, text, "base")
        given = {atom: name for name, atom in _atoms(control, [inputs]).items()}
        return GroundProgram(recorder.all_rules(), recorder.costs, given, _atoms(control, outputs))

    def load(self, program: GroundProgram) -> None:
        self._program = program
        self._control, self._atoms = _loaded(program, ["--opt-mode=opt"])

    def entailed(self, goal: int, brave: bool, worlds: Bools) -> Bools:
        if len(worlds) == 2 ** len(self._program.inputs) and not self._program.costs:
            return self._entailed_everywhere(goal, brave)[worlds @ 2 ** np.arange(worlds.shape[1])]
        inputs = np.array([self._atoms[atom] for atom in self._program.inputs], dtype=np.int64)
        literal = self._atoms.get(goal)
        found = np.zeros(len(worlds), dtype=bool)
        for number, facts in enumerate(np.where(worlds, inputs, -inputs).tolist()):
            if literal is not None and (least := self._least_cost(facts)) is not None:
                if brave:
                    found[number] = self._least_cost([*facts, literal]) == least
                else:
                    found[number] = self._least_cost([*facts, -literal]) != least
        return found

    def _least_cost(self, assumptions: list[int]) -> list[int] | None:
        """None if there is no answer set."""
        costs: list[list[int]] = []
        self._control.solve(assumptions, on_model=lambda model: costs.append(model.cost))
        return costs[-1] if costs else None

    def _entailed_everywhere(self, goal: int, brave: bool) -> Bools:
        """For each set of inputs, read as a binary number. One search lists all that have a model.

        The number is made the model's cost, since that is far quicker to read than its atoms.
        """
        control, atoms = _loaded(self._program, ["--opt-mode=enum", "--project", "--models=0"])
        inputs = [atoms[atom] for atom in self._program.inputs]
        count = len(inputs)
        with control.backend() as backend:
            digits = [*inputs, atoms.get(goal) or backend.add_atom()]
            backend.add_project(digits)
            backend.add_minimize(0, [(atom, 2**place) for place, atom in enumerate(digits)])
        numbers: list[int] = []
        control.solve(on_model=lambda model: numbers.append(sum(model.cost)))
        seen = np.zeros(2 ** (count + 1), dtype=bool)
        seen[numbers] = True
        without_goal, with_goal = seen.reshape(2, -1)
        return np.asarray(with_goal if brave else with_goal & ~without_goal)


class _Recorder(clingo.Observer):
    def __init__(self) -> None:
        self.costs: list[Cost] = []
        self._rules: list[GroundRule] = []
        self._externals: dict[int, clingo.TruthValue] = {}

    def all_rules(self) -> list[GroundRule]:
        """An external atom that the text sets true is a fact, and a free one is a choice."""
        derived = {atom for rule in self._rules for atom in rule.head}
        return self._rules + [
            GroundRule((atom,), (), choice=value == clingo.TruthValue.Free)
            for atom, value in self._externals.items()
            if atom not in derived and value in (clingo.TruthValue.True_, clingo.TruthValue.Free)
        ]

    def rule(self, choice: bool, head: Sequence[int], body: Sequence[int]) -> None:
        self._rules.append(GroundRule(tuple(head), tuple(body), choice))

    def weight_rule(
        self, choice: bool, head: Sequence[int], lower_bound: int, body: Sequence[tuple[int, int]]
    ) -> None:
        literals, weights = tuple(one for one, _ in body), tuple(one for _, one in body)
        self._rules.append(GroundRule(tuple(head), literals, choice, weights, lower_bound))

    def minimize(self, priority: int, literals: Sequence[tuple[int, int]]) -> None:
        self.costs += (Cost(priority, *pair) for pair in literals)

    def external(self, atom: int, value: clingo.TruthValue) -> None:
        self._externals[atom] = value

    def acyc_edge(self, node_u: int, node_v: int, condition: Sequence[int]) -> None:
        self._rules.append(GroundRule((), tuple(condition), edge=(node_u, node_v)))


def _atoms(control: clingo.Control, signatures: Collection[Signature]) -> dict[Atom, int]:
    found = (one for wanted in signatures for one in control.symbolic_atoms.by_signature(*wanted))
    named = ((plain(one.symbol), one.literal) for one in found)
    return {name: atom for name, atom in named if isinstance(name, Atom) and atom}


def _loaded(program: GroundProgram, options: list[str]) -> tuple[clingo.Control, dict[int, int]]:
    """A solver in which the inputs are free, and its number for each atom of the program."""
    control = clingo.Control(["--warn=none", *options], logger=lambda *_: None)
    atoms: dict[int, int] = {}
    with control.backend() as backend:

        def own(literal: int) -> int:
            if abs(literal) not in atoms:
                atoms[abs(literal)] = backend.add_atom()
            return atoms[literal] if literal > 0 else -atoms[-literal]

        backend.add_rule(list(map(own, program.inputs)), choice=True)
        for rule in program.rules:
            head, body = list(map(own, rule.head)), list(map(own, rule.body))
            if rule.edge:
                backend.add_acyc_edge(*rule.edge, body)
            elif rule.weights is None:
                backend.add_rule(head, body, rule.choice)
            else:
                weighted = list(zip(body, rule.weights, strict=True))
                backend.add_weight_rule(head, rule.bound, weighted, rule.choice)
        for cost in program.costs:
            backend.add_minimize(cost.priority, [(own(cost.literal), cost.weight)])
    return control, atoms
