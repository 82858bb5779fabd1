"""HoloClean's denial constraints, such as `t1&t2&EQ(t1.Zip,t2.Zip)&IQ(t1.City,t2.City)`."""

import re
from collections.abc import Iterator

from asp_explain.asp.syntax import (
    Comparison,
    Constant,
    Literal,
    Operation,
    Statement,
    Term,
    Variable,
)
from asp_explain.errors import InputError, suggest
from asp_explain.relational.catalog import Table
from asp_explain.relational.constraints.kinds import Denial
from asp_explain.relational.constraints.notations import QUOTED, TABLE_PREFIX, NotationLine

_OPERATORS = {"EQ": "=", "IQ": "!=", "LT": "<", "GT": ">", "LTE": "<=", "GTE": ">="}

# Free names for the tuples count only before a comparison, since `&` is ASP too.
_NUMBERED, _NAMED = r"(?:t\d\s*&\s*)++(?!\w+\s*&)", r"(?:\w+\s*&\s*)+(?=[A-Za-z]+\s*\()"
_START = re.compile(rf"{TABLE_PREFIX}\s*(?P<tuples>{_NUMBERED}|{_NAMED})")
_OPERAND = rf"""{QUOTED}|'[^']*'|(?:[^,()"']|\([^()]*\))++"""
_PREDICATE = re.compile(rf"(\w+)\s*\(\s*+({_OPERAND})\s*,\s*+({_OPERAND})\s*\)\s*(?:&\s*|$)")
_COLUMN = re.compile(r"([^\W\d]\w*)\.(.+)")


def read_holoclean(line: NotationLine) -> Denial | None:
    """The denial on a line, or None if the line is in another notation."""
    if not (start := _START.match(line.content)):
        return None
    predicates = list(_predicates(line, start.end()))
    operands = [(found[i], line.place(found.start(i))) for found in predicates for i in (2, 3)]
    named = [column[2] for text, _ in operands if (column := _COLUMN.fullmatch(text.strip()))]
    body = _Body(line.table(start, "table", named), re.findall(r"\w+", start["tuples"]))
    for found, left, right in zip(predicates, operands[::2], operands[1::2], strict=True):
        body.compare(_OPERATORS[found[1].upper()], body.term(*left), body.term(*right))
    if not body.cells:
        raise InputError("this constraint reads no column. Write one as t1.Name.", line.place())
    return Denial(
        line.stated, Statement(line.content, (), body.parts, True, (), place=line.place())
    )


def _predicates(line: NotationLine, position: int) -> Iterator[re.Match[str]]:
    while position < len(line.content):
        if not (found := _PREDICATE.match(line.content, position)):
            message = 'expected a comparison such as EQ(t1.City,t2.City) or IQ(t1.Sex,"male").'
            raise InputError(message, line.place(position))
        if found[1].upper() not in _OPERATORS:
            message = f"no comparison is called `{found[1]}`. {suggest(found[1], _OPERATORS)}"
            raise InputError(message, line.place(position))
        yield found
        position = found.end()


class _Body:
    def __init__(self, table: Table, tuples: list[str]) -> None:
        self._table, self._tuples = table, tuples
        self.cells: dict[Variable, Literal] = {}
        self._comparisons: list[Comparison] = []

    @property
    def parts(self) -> tuple[Literal | Comparison, ...]:
        """The atoms and comparisons. Two tuples are two different rows."""
        rows = list(dict.fromkeys(cell.arguments[1] for cell in self.cells.values()))
        apart = [
            Comparison("!=", (row, other), place=row.place)
            for index, row in enumerate(rows)
            for other in rows[:index]
        ]
        return (*self.cells.values(), *self._comparisons, *apart)

    def term(self, operand: str, place: str) -> Term:
        operand = operand.strip()
        if re.fullmatch(rf"{QUOTED}|'.*'", operand):
            return Constant(operand[1:-1], place=place)
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", operand):
            return Constant(operand, place=place)
        found = _COLUMN.fullmatch(operand)
        if not found or found[1] not in self._tuples:
            raise InputError(
                f"`{operand}` is not a column of {' or '.join(self._tuples)}. "
                f"Write {self._tuples[0]}.Column, or a constant in double quotes.",
                place,
            )
        name = self._table.column(found[2], place)
        table, column = (Constant(text, place=place) for text in (self._table.name, name))
        row, value = (
            Variable(text, place=place) for text in (f"#{found[1]}", f"{found[1]}.{name}")
        )
        self.cells[value] = Literal("cell", (table, row, column, value), place=place)
        return value

    def compare(self, operator: str, left: Term, right: Term) -> None:
        if isinstance(left, Constant) or isinstance(right, Constant):
            left, right = (Operation("lower", (side,), place=side.place) for side in (left, right))
        self._comparisons.append(Comparison(operator, (left, right), place=right.place))
