"""The same function in other gates."""

from asp_explain.circuits.assembly import Assembly
from asp_explain.circuits.compilation import compile_gates
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, OR, Gates
from asp_explain.circuits.traversal import listed
from asp_explain.runtime.budget import Budget


def with_choices(gates: Gates, budget: Budget) -> Gates:
    """Each (x ∧ a) ∨ (¬x ∧ b) as one CHOICE, which is quicker to evaluate and can be negated."""
    assembly = Assembly(gates.variables, budget)
    nodes = list(range(gates.variables))
    factors: dict[int, tuple[int, ...]] = {}
    negated: dict[int, int] = {}

    def without(literal: int, side: tuple[int, ...]) -> int:
        return assembly.add(AND, [nodes[factor] for factor in side if factor != literal])

    def decision(first: int, second: int) -> list[int] | None:
        then, otherwise = factors.get(first, (first,)), factors.get(second, (second,))
        opposed = {negated[factor]: factor for factor in otherwise if factor in negated}
        for test in then:
            if test in opposed:
                return [nodes[test], without(test, then), without(opposed[test], otherwise)]
        return None

    for node, kind, inputs in listed(gates):
        if kind == AND and inputs:
            factors[node] = tuple(inputs)
        elif kind == NOT:
            negated[node] = inputs[0]
        pair = kind == EITHER and len(inputs) == 2
        if pair and (choice := decision(*inputs) or decision(*inputs[::-1])):
            nodes.append(assembly.add(CHOICE, choice))
        else:
            nodes.append(assembly.add(kind, [nodes[child] for child in inputs]))
    return assembly.finish(nodes[gates.roots[0]])[0]


def negation_normal_form(gates: Gates, budget: Budget) -> Gates:
    """Only AND and EITHER gates, and NOT on variables.

    No small negation of an EITHER is known in general, so a circuit that needs one is compiled.
    """
    assembly = Assembly(gates.variables, budget)
    add = assembly.add
    # For each node: one that is true where it is false, and one that is true where it is true.
    signed = [(add(NOT, [variable]), variable) for variable in range(gates.variables)]

    def rewritten(kind: int, inputs: list[tuple[int, int]], sign: int) -> int:
        """A node for the gate if `sign` is 1, and for its negation if it is 0."""
        if kind == NOT:
            return inputs[0][1 - sign]
        if kind == CHOICE:
            test, then, otherwise = inputs
            return add(
                EITHER, [add(AND, [test[1], then[sign]]), add(AND, [test[0], otherwise[sign]])]
            )
        # An EITHER without inputs is false, like an OR without inputs.
        is_disjunction = kind == OR or (kind == EITHER and not inputs)
        if (kind == AND and sign) or (is_disjunction and not sign):
            return add(AND, [child[sign] for child in inputs])
        if kind == EITHER or not inputs:
            either = add(EITHER, [child[1] for child in inputs])
            return add(NOT, [either]) if inputs and not sign else either
        later = inputs[-1][sign]  # Independent alternatives: the first, or else a later one.
        for child in reversed(inputs[:-1]):
            later = add(EITHER, [child[sign], add(AND, [child[1 - sign], later])])
        return later

    for _, kind, inputs in listed(gates):
        below = [signed[child] for child in inputs]
        signed.append((rewritten(kind, below, 0), rewritten(kind, below, 1)))
    form, _ = assembly.finish(signed[gates.roots[0]][1])
    negated = form.inputs[form.starts[:-1][form.kinds == NOT]]
    if (negated < form.variables).all():
        return form
    return negation_normal_form(compile_gates(gates, budget), budget)
