"""Whether a weight in the knowledge can be negative, from the ranges of the columns it reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from asp_explain.asp.syntax import Constant, Literal, Located, Operation, Variable, walk
from asp_explain.relational.catalog import ROW, quote
from asp_explain.relational.programs.bound_rules import BoundRules
from asp_explain.runtime.budget import Budget

Interval = tuple[float, float]

_ANY: Interval = -math.inf, math.inf
_DEEPEST = 8  # Helper rules that a value is followed through.


@dataclass(frozen=True)
class Signs:
    rules: BoundRules
    budget: Budget

    def of(self, term: Located, body: Sequence[Located]) -> int:
        """1 if the term is never negative where the body holds, −1 if never positive, else 0."""
        low, high = self._interval(term, body, _DEEPEST)
        if low >= 0:
            return 1
        return -1 if high <= 0 else 0

    def _interval(self, term: Located, body: Sequence[Located], depth: int) -> Interval:
        match term:
            case Constant(int() as value):
                return value, value
            case Variable() if depth:
                atoms = (part for part in body if isinstance(part, Literal) and part.positive)
                for atom in (atom for atom in atoms if term in atom.arguments):
                    if (found := self._argument(atom, atom.arguments.index(term), depth)) != _ANY:
                        return found
            case Operation(operator, operands):
                return _applied(operator, [self._interval(one, body, depth) for one in operands])
        return _ANY

    def _argument(self, atom: Literal, position: int, depth: int) -> Interval:
        if view := self.rules.view_of(atom):
            catalog = self.rules.catalog
            value = f"try_cast({quote(view.columns[position])} AS DOUBLE)"
            rows = catalog.load(view.table.name, self.budget, set(view.columns) - {ROW}).sql
            select = f"SELECT coalesce(min({value}), 0), coalesce(max({value}), 0) FROM {rows}"
            [(low, high)] = catalog.run(select, self.budget).fetchall()
            return low, high
        found = [
            self._interval(head.arguments[position], clause.body, depth - 1)
            for clause in self.rules.clauses
            for head in walk(*clause.head)
            if isinstance(head, Literal) and head.signature == atom.signature
        ]
        return _hull([end for interval in found for end in interval]) if found else _ANY


def _applied(operator: str, operands: Sequence[Interval]) -> Interval:
    if _ANY in operands:
        return _ANY
    match operator, operands:
        case "-", [(low, high)]:
            return -high, -low
        case "+", [one, other]:
            return _hull([a + b for a, b in product(one, other)])
        case "-", [one, other]:
            return _hull([a - b for a, b in product(one, other)])
        case "*", [one, other]:
            return _hull([a * b for a, b in product(one, other)])
        case "/", [one, (least, _)] if least > 0:
            return _hull([0, *one])
    return _ANY


def _hull(values: Sequence[float]) -> Interval:
    return (min(values), max(values)) if all(map(math.isfinite, values)) else _ANY
