"""A classifier written as stratified rules, compiled to a circuit.

The rules are ground once, with each value of a feature as an input. Each ground atom then becomes
a decision diagram over the features, from the inputs upwards.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.asp.ground_program import GroundProgram, GroundRule
from asp_explain.asp.grounder import Grounder
from asp_explain.asp.program import render
from asp_explain.asp.syntax import AggregateAtom, walk
from asp_explain.asp.terms import Value
from asp_explain.circuits.diagrams import Diagram, Diagrams
from asp_explain.circuits.gates import Gates
from asp_explain.errors import InputError
from asp_explain.models.knowledge.flow import VAL
from asp_explain.models.knowledge.names import features_of
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.value_variables import ValueVariables
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

# The grounder does not know that a feature has one value at a time, so it combines them all.
_COMBINATIONS = 200_000  # Of values, in one rule.
_SUMMED_VALUES = (
    200  # Where a rule assigns a total, of which the grounder lists every possible one.
)


def compile_rules(
    case: Case, is_target: Callable[[Value], bool], axes: Sequence[Floats], budget: Budget
) -> Gates:
    """A circuit over `ValueVariables`, which is true where the rules derive the target label."""
    names = case.knowledge.vocabulary.names
    terms = {index: case.spell(index, axes[index]) for index in sorted(case.knowledge.valued)}
    _require_small(case, axes)
    values = dict.fromkeys(
        (names[index], term) for index, own in terms.items() for term in own if term is not None
    )
    text = render("knowledge/values_as_inputs", values=values, lines=case.knowledge.lines)
    try:
        with Grounder() as grounder:
            program = grounder.ground(text, ("model_val", 3), [("model_label", 2)], budget)
    except InputError as error:  # Values that no entity has together can overflow.
        raise Declined(str(error)) from error
    if not program.is_stratified:
        raise Declined("the classifier's rules are not stratified")

    variables = ValueVariables(axes, budget)
    inputs = {}
    for atom, (_, (_, name, value)) in program.inputs.items():
        index = names.index(name)
        inputs[atom] = variables.among(index, np.array([term == value for term in terms[index]]))
    diagrams = variables.diagrams
    evaluation = _Evaluation(program, diagrams, inputs)
    labels = {name.arguments[1]: evaluation.of(atom) for name, atom in program.outputs.items()}
    ones = [1] * len(labels)
    some, several = (diagrams.at_least(ones, labels.values(), count) for count in (1, 2))
    clash = diagrams.any_of(map(evaluation.body, program.denials))
    if some != diagrams.true or diagrams.any_of([several, clash]) != diagrams.false:
        raise Declined("the rules do not give every entity one label")
    return diagrams.gates([diagrams.any_of(one for k, one in labels.items() if is_target(k))])


def _require_small(case: Case, axes: Sequence[Floats]) -> None:
    knowledge = case.knowledge
    for features in knowledge.joined:
        if math.prod(len(axes[index]) for index in features) > _COMBINATIONS:
            raise Declined("a rule combines too many values")
    for literal, statement in knowledge.flow.uses(VAL):
        totals = (node for node in walk(*statement.clauses) if isinstance(node, AggregateAtom))
        assigns = any(guard.operator == "=" for total in totals for guard in total.guards)
        read = features_of(literal, statement, knowledge.flow, knowledge.vocabulary)
        if assigns and sum(len(axes[index]) for index in read) > _SUMMED_VALUES:
            raise Declined("a rule adds up too many values")


class _Evaluation:
    """The diagram of each atom of a stratified program."""

    def __init__(
        self, program: GroundProgram, diagrams: Diagrams, inputs: dict[int, Diagram]
    ) -> None:
        self._diagrams, self._atoms = diagrams, dict(inputs)
        for component in program.components:
            recursive = program.is_recursive(component)
            while self._derive(program, component) and recursive:
                pass  # Until the least fixpoint.

    def of(self, literal: int) -> Diagram:
        diagram = self._atoms.get(abs(literal), self._diagrams.false)
        return diagram if literal > 0 else ~diagram

    def body(self, rule: GroundRule) -> Diagram:
        inputs = map(self.of, rule.body)
        if rule.weights is None:
            return self._diagrams.all_of(inputs)
        return self._diagrams.at_least(rule.weights, inputs, rule.bound)

    def _derive(self, program: GroundProgram, atoms: set[int]) -> bool:
        """Apply the atoms' rules once, and say whether that changed anything."""
        before = list(map(self.of, atoms))
        for atom in atoms:
            self._atoms[atom] = self._diagrams.any_of(map(self.body, program.definitions[atom]))
        return before != list(map(self.of, atoms))
