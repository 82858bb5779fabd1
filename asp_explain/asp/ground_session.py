"""The `clingo.Control` behind a `Grounder`. This runs in the worker process."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import clingo
import numpy as np

from asp_explain.arrays import Bools
from asp_explain.asp.ground_program import GroundProgram, GroundRule, WeightedLiteral
from asp_explain.asp.session import ONE_PASS, ground, plain
from asp_explain.asp.syntax import Signature
from asp_explain.asp.terms import Atom

_SOLVES_PER_CONTROL = 200  # Each call leaves something behind that slows the next one down.


class GroundSession:
    def ground(self, text: str, inputs: Signature, outputs: Collection[Signature]) -> GroundProgram:
        control, recorder = clingo.Control(["--warn=none"]), _Recorder()
        control.register_observer(recorder, replace=True)
        ground(control, text, "base")
        given = {atom: name for name, atom in _atoms(control, [inputs]).items()}
        return GroundProgram(recorder.all_rules(), recorder.costs, given, _atoms(control, outputs))

    def load(self, program: GroundProgram, goal: int, brave: bool) -> None:
        self._program, self._goal, self._brave = program, goal, brave

    def entailed(self, worlds: Bools) -> Bools:
        """If all worlds are asked for, one search settles those whose answer sets agree."""
        if len(worlds) < 2 ** len(self._program.inputs):
            return self._one_by_one(worlds)
        without_goal, with_goal = self._possible()[:, worlds @ 2 ** np.arange(worlds.shape[1])]
        found, disputed = with_goal.copy(), with_goal & without_goal
        found[disputed] = self._one_by_one(worlds[disputed]) if self._program.costs else self._brave
        return np.asarray(found)

    def _one_by_one(self, worlds: Bools) -> Bools:
        """Among the optimal answer sets, clingo looks for a witness, or for a counterexample."""
        lowest = min((cost.priority for cost in self._program.costs), default=0) - 1
        tie_break = WeightedLiteral(lowest, self._goal, -1 if self._brave else 1)
        program = replace(self._program, costs=[*self._program.costs, tie_break])
        found = np.zeros(len(worlds), dtype=bool)
        for start in range(0, len(worlds), _SOLVES_PER_CONTROL):
            control, atoms = _loaded(program, ["--opt-mode=opt", "--opt-strategy=usc"])
            inputs = np.array([atoms[atom] for atom in program.inputs], dtype=np.int64)
            batch = np.where(worlds[start : start + _SOLVES_PER_CONTROL], inputs, -inputs)
            for number, facts in enumerate(batch.tolist(), start):
                found[number] = _holds_at_optimum(control, facts, atoms[self._goal])
        return found

    def _possible(self) -> Bools:
        """Whether some answer set lacks the goal, and whether some has it, by the set of inputs.

        Each set is a binary number. It is made the model's cost, which is far quicker to read
        than the atoms are.
        """
        digits = [*self._program.inputs, self._goal]
        costs = [WeightedLiteral(0, atom, 2**place) for place, atom in enumerate(digits)]
        options = ["--opt-mode=enum", "--project", "--models=0"]
        control, atoms = _loaded(replace(self._program, costs=costs), options)
        with control.backend() as backend:
            backend.add_project([atoms[atom] for atom in digits])
        numbers: list[int] = []
        control.solve(on_model=lambda model: numbers.append(sum(model.cost)))
        seen = np.zeros(2 ** len(digits), dtype=bool)
        seen[numbers] = True
        return seen.reshape(2, -1)


def _holds_at_optimum(control: clingo.Control, assumptions: list[int], atom: int) -> bool:
    holds = [False]
    control.solve(assumptions, on_model=lambda model: holds.append(model.is_true(atom)))
    return holds[-1]


class _Recorder(clingo.Observer):
    def __init__(self) -> None:
        self.costs: list[WeightedLiteral] = []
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
        self.costs += (WeightedLiteral(priority, *pair) for pair in literals)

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
    control = clingo.Control(["--warn=none", ONE_PASS, *options], logger=lambda *_: None)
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
