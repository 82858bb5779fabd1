"""Random lineages of a few rows, and their values by plain evaluation in fractions."""

import math
from fractions import Fraction

import numpy as np

from asp_explain.formulas import formula as f

WEIGHTS = [1], [1, 2, 3], [-2, -1, 0, 1, 2, 3], [0.1, 0.2, 0.3, -0.5, 2.5], [1, 10, 100]


class RandomFormula:
    """As in a traced query, a comparison holds only where both of its sides are defined."""

    def __init__(self, random, rows):
        self.random, self.builder = random, f.FormulaBuilder()
        self.weights, self.monotone = random.choice(WEIGHTS), random.random() < 0.35
        self.leaves = self.builder.rows(np.arange(rows)).tolist()
        self.tests, self.divisors = list(self.leaves), []
        for _ in range(random.randint(0, 6)):
            self.tests.append(self.test())

    def with_roots(self, count):
        roots = [self.random.choice([self.number, self.test])() for _ in range(count)]
        return self.builder.build().part(np.array(roots))

    def node(self, kind, inputs, weights=1.0):
        return int(self.builder.add(kind, np.array([inputs]), weights)[0])

    def some(self, pool, most):
        return self.random.sample(pool, self.random.randint(1, min(len(pool), most)))

    def total(self, inputs, sign=float):
        return self.node(f.SUM, inputs, [sign(self.random.choice(self.weights)) for _ in inputs])

    def number(self, depth=0):
        random = self.random
        gates = self.some(random.choice([self.leaves, self.leaves, self.tests]), 9)
        values = sorted(random.choices(self.weights, k=len(gates)))
        terms = gates + [f.TRUE] * (random.random() < 0.3)
        kinds = ["sum", "mean", "ratio", "extreme", "quantile", "product", "mixture", "guarded"]
        match random.choice(kinds if depth < 2 else kinds[:2]):
            case "sum":
                return self.total(terms)
            case "mean":
                return self.quotient(self.total(terms), self.node(f.SUM, terms))
            case "ratio":
                return self.quotient(self.total(terms), self.total(gates, abs))
            case "extreme":
                chain = [self.node(f.OR, gates[: end + 1]) for end in range(len(gates))]
                return self.node(f.FIRST, chain, values[:: random.choice([1, -1])])
            case "quantile":
                self.divisors.append(count := self.node(f.SUM, gates))
                place = self.node(f.SUM, [count, f.TRUE], [0.5, -0.5])
                return self.node(f.NTH, [place, *gates], [0, *values])
            case "product":
                return self.node(f.TIMES, [self.number(depth + 1), self.number(depth + 1)])
            case "mixture":
                return self.total([self.number(depth + 1), self.number(depth + 1)])
        return self.node(f.TIMES, [random.choice(self.tests), self.number(depth + 1)])

    def quotient(self, dividend, divisor):
        self.divisors.append(divisor)
        return self.node(f.DIVIDE, [dividend, divisor])

    def test(self):
        kinds = ["and", "or", "join", "cycle", "not", "not", "above", "above"]
        match self.random.choice(kinds[:4] if self.monotone else kinds):
            case "and":
                return self.node(f.AND, self.some(self.tests, 3))
            case "or":
                return self.node(f.OR, self.some(self.tests, 4))
            case "join":
                pairs = [self.node(f.AND, self.random.sample(self.leaves, 2)) for _ in range(4)]
                return self.node(f.OR, pairs)
            case "cycle":
                return self.cycle()
            case "not":
                return self.node(f.NOT, self.some(self.tests, 1))
        self.divisors.clear()
        sides = [self.number(1), self.random.choice([self.total([f.TRUE]), self.number(2)])]
        defined = [self.node(f.ABOVE, [one, f.FALSE]) for one in self.divisors]
        return self.node(f.AND, [self.node(f.ABOVE, self.random.sample(sides, 2)), *defined])

    def cycle(self):
        choice, members = self.random.choice, self.builder.reserve(3)
        steps = [self.node(f.AND, [choice(self.tests), choice(members)]) for _ in range(6)]
        owners = f.Groups(np.arange(7) % 3, 3)
        self.builder.define(members, owners, np.array([*steps, choice(self.tests)]))
        return int(choice(members))


def evaluated(formula, rows):
    """By subset of the rows, as a bit mask, and by node. Each recursion starts from false."""
    nodes = [
        (kind, formula.inputs_of(at).tolist(), [Fraction(str(w)) for w in formula.weights_of(at)])
        for at, kind in enumerate(formula.kinds)
    ]
    table = np.zeros((2**rows, len(nodes)))
    for mask in range(2**rows):
        values, at = [0] * len(nodes), 0
        while at < len(nodes):
            kind, inputs, weights = nodes[at]
            if kind == f.ROW:
                value = mask >> int(formula.rows[at]) & 1
            else:
                value = _operation(kind, [values[one] for one in inputs], weights)
            has_changed, values[at] = value != values[at], value
            readers = (one for one in range(at) if has_changed and at in nodes[one][1])
            at = next(readers, at + 1) if formula.recursive[at] else at + 1
        table[mask] = values
    return table


def _operation(kind, inputs, weights):
    present = [weight for one, weight in zip(inputs, weights, strict=True) if one]
    match kind:
        case f.AND:
            return all(inputs)
        case f.OR:
            return any(inputs)
        case f.NOT:
            return not inputs[0]
        case f.ABOVE:
            return inputs[0] > inputs[1]
        case f.SUM:
            return sum(one * weight for one, weight in zip(inputs, weights, strict=True))
        case f.FIRST:
            return next(iter(present), 0)
        case f.TIMES:
            return inputs[0] * inputs[1]
        case f.DIVIDE:
            return Fraction(inputs[0]) / inputs[1] if inputs[1] else 0
    present = present[1:] if inputs[0] else present
    return present[math.floor(inputs[0])] if 0 <= inputs[0] < len(present) else 0
