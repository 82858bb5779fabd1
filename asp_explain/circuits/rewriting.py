"""The same function in other gates, and a function with some variables fixed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from asp_explain.budget import Budget
from asp_explain.circuits.compilation import compile_gates
from asp_explain.circuits.draft import Draft, Key
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, OR, Gates
from asp_explain.circuits.walking import listed


def conditioned(gates: Gates, values: Mapping[int, int]) -> Gates:
    """The circuit over the other variables: the fixed ones become constant gates after them."""
    free = [variable for variable in range(gates.variables) if variable not in values]
    nodes = np.arange(gates.nodes)
    nodes[[*free, *values]] = np.arange(gates.variables)
    constants = np.array([AND if value else OR for value in values.values()], dtype=np.int8)
    return replace(
        gates,
        variables=len(free),
        kinds=np.concatenate([constants, gates.kinds]),
        starts=np.concatenate([np.zeros(len(values), dtype=np.int64), gates.starts]),
        inputs=nodes[gates.inputs],
        roots=nodes[gates.roots],
    )


def with_choices(gates: Gates, budget: Budget) -> Gates:
    """Each (x ∧ a) ∨ (¬x ∧ b) as one CHOICE, which is quicker to evaluate and can be negated."""
    draft = Draft(None, budget)
    draft.require_variables(gates.variables)
    keys = [*(~variable for variable in range(gates.variables)), *range(len(gates.kinds))]
    factors: dict[int, list[int]] = {}
    negated: dict[int, int] = {}

    def decision(gate: int, first: int, second: int) -> list[Key] | None:
        then, otherwise = factors.get(first, [first]), factors.get(second, [second])
        opposed = {negated[factor]: factor for factor in otherwise if factor in negated}
        for test in then:
            if test in opposed:
                sides = (then, test), (otherwise, opposed[test])
                rests = (
                    [keys[node] for node in side if node != literal] for side, literal in sides
                )
                return [keys[test], *(draft.part(gate, AND, rest) for rest in rests)]
        return None

    for gate, (node, kind, inputs) in enumerate(listed(gates)):
        if kind == AND and inputs:
            factors[node] = inputs
        elif kind == NOT:
            negated[node] = inputs[0]
        pair = kind == EITHER and len(inputs) == 2
        if pair and (choice := decision(gate, *inputs) or decision(gate, *inputs[::-1])):
            draft.define(gate, CHOICE, choice)
        else:
            draft.define(gate, kind, [keys[child] for child in inputs])
    draft.root = keys[gates.roots[0]]
    return draft.wiring().gates


def negation_normal_form(gates: Gates, budget: Budget) -> Gates:
    """Only AND and EITHER gates, and NOT on variables.

    No small negation of an EITHER is known in general, so a circuit that needs one is compiled.
    """
    draft = Draft(None, budget)
    draft.require_variables(gates.variables)
    wanted: set[tuple[int, bool]] = set()

    def signed(node: int, sign: bool) -> Key:
        if node < gates.variables:
            return draft.literal(node + 1 if sign else -node - 1)
        wanted.add((node, sign))
        return 2 * node + sign

    def decision(test: int, sign: bool, then: list[Key], otherwise: Key) -> list[Key]:
        taken = draft.part(test, AND, [signed(test, sign), *then])
        return [taken, draft.part(test, AND, [signed(test, not sign), otherwise])]

    draft.root = signed(int(gates.roots[0]), True)
    for node, kind, inputs in reversed(list(listed(gates))):
        for sign in (sign for sign in (True, False) if (node, sign) in wanted):
            if kind == EITHER and inputs and not sign:
                return negation_normal_form(compile_gates(gates, budget), budget)
            if kind == CHOICE:
                test, then, otherwise = inputs
                form = EITHER, decision(test, True, [signed(then, sign)], signed(otherwise, sign))
            elif kind == NOT:
                form = AND, [signed(inputs[0], not sign)]
            elif (kind == AND) == sign:
                form = AND, [signed(child, sign) for child in inputs]
            elif kind == EITHER or not inputs:
                form = EITHER, [signed(child, sign) for child in inputs]
            else:  # Independent alternatives: the first, or else not the first but a later one.
                form = EITHER, [signed(inputs[-1], sign)]
                for child in reversed(inputs[:-1]):
                    form = EITHER, decision(child, sign, [], draft.part(node, *form))
            draft.define(2 * node + sign, *form)
    return draft.wiring().gates
