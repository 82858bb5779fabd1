"""Random circuits as named gates, and scores computed from their definitions."""

from fractions import Fraction
from functools import cache
from itertools import combinations, product
from math import comb, prod

EXAMPLE = "(~x1 & ~x2 & ~x3) | (x1 & x2) | (x2 & x3)"


def cube(n):
    return list(product([0, 1], repeat=n))


def random_circuit(rng, n):
    """Deterministic and decomposable, with NOT anywhere, shared gates, and no smoothing."""
    gates, reads = {}, {f"x{i + 1}": {i} for i in range(n)}

    def add(*gate):
        name = f"g{len(gates)}"
        gates[name], reads[name] = gate, set().union(*(reads[child] for child in gate[1:]))
        return name

    def build(variables):
        shared = [name for name in gates if reads[name] <= set(variables)]
        if shared and rng.random() < 0.15:
            return rng.choice(shared)
        if not variables:
            return add(rng.choice(["and", "or"]))
        if rng.random() < 0.25:
            return add("not", build(variables))
        if len(variables) == 1:
            return f"x{variables[0] + 1}"
        variables, cut = rng.sample(variables, len(variables)), rng.randrange(1, len(variables))
        left, right = build(variables[:cut]), build(variables[cut:])
        if rng.random() < 0.3:
            return add("and", left, right)
        other = build(variables[cut + rng.randint(0, 1) :])
        cases = [add("and", left, right), add("and", other, add("not", left))]
        return add("or", *rng.sample(cases, 2))

    add("and", build(list(range(n))))
    return gates


def any_circuit(rng, n):
    """Gates wired at random, which are seldom deterministic and decomposable."""
    gates, names = {}, [f"x{i + 1}" for i in range(n)]
    for number in range(rng.randint(1, 6)):
        kind = rng.choice(["and", "or", "not"])
        inputs = rng.choices(names, k=1 if kind == "not" else rng.randint(0, 3))
        gates[f"g{number}"] = (kind, *inputs)
        names += [f"g{number}"] * 2
    return gates


def values(gates, bits):
    """Every gate's value, in order."""
    known = {f"x{i + 1}": bit for i, bit in enumerate(bits)}
    for name, (kind, *inputs) in gates.items():
        given = [known[child] for child in inputs]
        known[name] = int({"and": all(given), "or": any(given), "not": not any(given)}[kind])
    return known


def truth_table(gates, n):
    return {bits: [*values(gates, bits).values()][-1] for bits in cube(n)}


def expectation(table, chances):
    return sum(
        prod(p if bit else 1 - p for bit, p in zip(bits, chances, strict=True))
        for bits, value in table.items()
        if value
    )


def shapley_weights(n):
    return [Fraction(1, n * comb(n - 1, k)) for k in range(n)]


def semivalues(table, entity, chances, weights):
    n = len(entity)

    @cache
    def game(coalition):
        return expectation(table, [entity[i] if i in coalition else chances[i] for i in range(n)])

    return [
        sum(
            weights[size] * (game(frozenset({*others, i})) - game(frozenset(others)))
            for size in range(n)
            for others in combinations(set(range(n)) - {i}, size)
        )
        for i in range(n)
    ]


def shap_by_recurrence(gates, entity, chances):
    """Arenas, Barceló, Bertossi and Monet's algorithm, for each feature in turn.

    α[k] of a gate sums its expected value over the sets of k of its variables that are fixed at
    the entity's values. The feature under study is a constant, 1 and then 0.
    """
    n = len(entity)

    def times(first, second):
        result = [0] * (len(first) + len(second) - 1)
        for (i, a), (j, b) in product(enumerate(first), enumerate(second)):
            result[i + j] += a * b
        return result

    def smoothed(gate, variables):
        absent = len(variables - gate[0])
        return times(gate[1], [comb(absent, k) for k in range(absent + 1)])

    def alphas(feature, constant):
        known = {f"x{i + 1}": ({i}, [chances[i], entity[i]]) for i in range(n)}
        known[f"x{feature + 1}"] = (set(), [constant])
        for name, (kind, *inputs) in gates.items():
            below = [known[child] for child in inputs]
            variables = set().union(*(child[0] for child in below))
            if kind == "not":
                alpha = [comb(len(variables), k) - a for k, a in enumerate(below[0][1])]
            elif kind == "or":
                alpha = [*map(sum, zip(*(smoothed(c, variables) for c in below), strict=True))]
            else:
                alpha = [1]
                for child in below:
                    alpha = times(alpha, child[1])
            known[name] = (variables, alpha or [0])
        return smoothed(known[name], set(range(n)) - {feature})

    return [
        (entity[i] - chances[i])
        * sum(
            weight * (one - zero)
            for weight, one, zero in zip(
                shapley_weights(n), alphas(i, 1), alphas(i, 0), strict=True
            )
        )
        for i in range(n)
    ]
