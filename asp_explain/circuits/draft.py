"""Boolean circuits as they come in: named gates in any order, of which nothing is proved yet."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import NamedTuple

from asp_explain.circuits.assembly import Assembly
from asp_explain.circuits.gates import GATES_PER_CHECK, NOT, Gates
from asp_explain.errors import InputError, LimitError
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted

FEATURE_LIMIT = 200_000
GATE_LIMIT = 10_000_000

#: A gate's name or number, or `~i` for variable i. A gate that the source does not name, but which
#: is part of a named one, has a tuple that starts with that name; a negation, with None.
GateName = Hashable


class OrderedDraft(NamedTuple):
    """A draft in order. Its AND gates may share variables, and its EITHER gates may overlap."""

    gates: Gates
    blame: Callable[[int, str], InputError]  # The located error for a node and its fault.


class Draft:
    """Gates by key. A reader keeps `line` at the line that it is reading."""

    def __init__(self, source: str | None, budget: Budget) -> None:
        self.budget = budget
        self.line = 0
        self.root: GateName = None
        self.variables = 0
        self.features: tuple[str, ...] | None = None
        self.gates: dict[GateName, tuple[int, Sequence[GateName], int]] = {}
        self._source = source

    def place(self, line: int | None = None) -> str | None:
        line = self.line if line is None else line
        return f"{self._source}:{line}" if line else self._source

    def error(self, message: str) -> InputError:
        return InputError(message, self.place())

    def fault(self, key: GateName, fault: str) -> InputError:
        return InputError(f"{_name(key)} {fault}", self.place(self.gates[key][2]))

    def require_variables(self, count: int) -> None:
        if count > FEATURE_LIMIT:
            raise LimitError(f"a circuit has at most {FEATURE_LIMIT:,} features.", self.place())
        self.variables = max(self.variables, count)

    def name_features(self, features: object) -> None:
        """Take a list of names, or a number n for x1…xn. It may add variables."""
        if isinstance(features, Integral):
            self.require_variables(int(features))
            features = default_features(int(features))
        self.features = checked_features(features, self.place())
        if len(self.features) < self.variables:
            raise self.error(
                f"the circuit has {counted(self.variables, 'variable')} but "
                f"{counted(len(self.features), 'name')}. Name every one."
            )
        self.require_variables(len(self.features))

    @property
    def names(self) -> tuple[str, ...]:
        return default_features(self.variables) if self.features is None else self.features

    def variable(self, index: int) -> GateName:
        if index >= self.variables:
            self.require_variables(index + 1)
        return ~index

    def literal(self, number: int) -> GateName:
        """Variable `number`, counted from 1, or its negation."""
        variable = self.variable(abs(number) - 1)
        return variable if number > 0 else self.negation(variable)

    def negation(self, key: GateName) -> GateName:
        negation = None, key
        return negation if negation in self.gates else self.define(negation, NOT, [key])

    def part(self, owner: GateName, kind: int, inputs: Sequence[GateName]) -> GateName:
        return self.define((owner, len(self.gates)), kind, inputs)

    def define(self, key: GateName, kind: int, inputs: Sequence[GateName]) -> GateName:
        """Add a gate. Its inputs may be defined later."""
        if key in self.gates:
            raise self.error(f"{_name(key)} is defined twice. Give each gate its own name.")
        if len(self.gates) % GATES_PER_CHECK == 0:
            self.budget.check("building the circuit")
        if len(self.gates) >= GATE_LIMIT:
            raise LimitError(f"a circuit has at most {GATE_LIMIT:,} gates.", self.place())
        self.gates[key] = kind, tuple(inputs), self.line
        return key

    def wiring(self) -> OrderedDraft:
        """The gates that the root reaches. A missing gate or a cycle is refused anywhere."""
        if self.root is None:
            raise self.error("the circuit has no gates. Give at least one.")
        assembly = Assembly(self.variables, self.budget)
        nodes: dict[GateName, int] = {~index: index for index in range(self.variables)}
        for key in self._in_order(nodes):
            kind, inputs, _ = self.gates[key]
            nodes[key] = assembly.add(kind, [nodes[child] for child in inputs])
        gates, numbers = assembly.finish(nodes[self.root])

        def blame(node: int, fault: str) -> InputError:
            number = int(numbers[node])
            return self.fault(next(key for key in nodes if nodes[key] == number), fault)

        return OrderedDraft(gates, blame)

    def _in_order(self, placed: Container[GateName]) -> Iterator[GateName]:
        """Each gate once its inputs are `placed`, which the caller then does with it."""
        pending = list(reversed(self.gates))
        entered: set[GateName] = set()
        while pending:
            if (key := pending.pop()) in placed:
                continue
            waiting = [child for child in self.gates[key][1] if child not in placed]
            if not waiting:
                yield key
                continue
            entered.add(key)
            for child in waiting:
                if child in entered:
                    raise self.fault(key, "is on a cycle. A gate cannot depend on itself.")
                if child not in self.gates:
                    raise self.fault(key, f"reads {_name(child)}, which is missing. Define it.")
            pending += key, *waiting


def default_features(count: int) -> tuple[str, ...]:
    return tuple(f"x{number}" for number in range(1, count + 1))


def checked_features(features: object, place: str | None = None) -> tuple[str, ...]:
    if isinstance(features, str) or not isinstance(features, Iterable):
        raise InputError('give the features as a list of names, such as ["age", "owner"].', place)
    names = tuple(map(str, features))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"several features are called `{repeated[0]}`. Rename all but one.", place)
    return names


def _name(key: GateName) -> str:
    if isinstance(key, tuple):
        return "a negation" if key[0] is None else _name(key[0])
    return f"gate `{key}`" if isinstance(key, str) else f"gate {key}"
