"""Arithmetic on columns in Python's notation, evaluated by numpy in the order that is written."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import Array
from asp_explain.errors import InputError, suggest
from asp_explain.models.long_integers import LongIntegers, is_long, rounded

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.And: lambda first, second: np.where(first, second, first),
    ast.BitAnd: np.logical_and,
    ast.Or: lambda first, second: np.where(first, first, second),
    ast.BitOr: np.logical_or,
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,
}


def _round(values: Any, digits: Any = 0) -> Any:
    if getattr(values, "dtype", None) == np.dtype(object):
        return np.frompyfunc(round, 2, 1)(values, np.asarray(digits).astype(int))
    return np.round(values, int(digits))


#: Each function with the numbers of arguments that it takes.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    **{
        name: (getattr(np, name), (1,))
        for name in ("abs", "ceil", "exp", "floor", "log", "log10", "log1p", "log2", "sqrt")
    },
    "max": (np.maximum, (2,)),
    "min": (np.minimum, (2,)),
    "round": (_round, (1, 2)),
    "where": (np.where, (3,)),
}

_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`""")
_FORMS = "Use columns, numbers, + - * / // % **, comparisons, and functions such as `log`."
_ONLY_CONDITIONS = (
    "& and | join conditions, and ~ negates one. Compare a number, as in `(x != 0)`, or for one "
    "of its bits write `x // 4 % 2`."
)


@dataclass(frozen=True, eq=False)
class Expression:
    place: str  # What messages call it.
    tree: ast.expr
    columns: Mapping[str, str]  # The column that each identifier stands for.
    whole: frozenset[str] = frozenset()  # The columns that hold integers.

    @classmethod
    def of(cls, text: object, place: str) -> Self:
        """A column whose name is no identifier goes in backticks."""
        if not isinstance(text, str):
            raise InputError(f'this is {text!r}. Give text, such as "debt / income".', place)
        in_backticks: dict[str, str] = {}

        def identifier(quoted: re.Match[str]) -> str:
            if quoted[1] is None:
                return quoted[0]
            in_backticks[name := f"_quoted_{len(in_backticks)}"] = quoted[1]
            return f" {name} "

        try:
            tree = ast.parse(f"({_QUOTED.sub(identifier, text)}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            advice = "Put a name with spaces or signs in backticks."
            raise InputError(f"`{text}` is no expression. {_FORMS} {advice}", place) from None
        called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        names = (n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in called)
        return cls(place, tree, {name: in_backticks.get(name, name) for name in names})

    def evaluate(self, columns: Mapping[str, Any], rows: int) -> Array:
        """Division by zero gives an infinity or NaN, as it does in pandas.

        Integers that floats would round come as Python's, in an array of objects.
        """
        self._require_alphabetical(columns)
        operands = {name: _operand(columns[column]) for name, column in self.columns.items()}
        for name, column in self.columns.items():
            if column in self.whole and is_long(operands[name]):
                operands[name] = LongIntegers.of(columns[column])
        try:
            with np.errstate(all="ignore"):
                value = self._value(self.tree, operands)
                if isinstance(value, LongIntegers) and is_long(rounded(value)):
                    return np.array(np.broadcast_to(value.values, rows))
                values = np.array(np.broadcast_to(rounded(value), rows))
                return np.asarray(*_as_floats([values]))
        except (ArithmeticError, TypeError, ValueError, RecursionError) as error:
            message = f"this cannot be computed ({error}). Compare categories with == or !=."
            raise InputError(message, self.place) from None

    @property
    def is_whole(self) -> bool:
        """Whether it gives integers. A condition does."""
        return self._gives_integers(self.tree)

    def _gives_integers(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return self.columns[name] in self.whole
            case ast.Constant(value):
                return isinstance(value, int)
            case ast.UnaryOp(ast.USub() | ast.UAdd(), inner):
                return self._gives_integers(inner)
            case ast.BinOp(left, sign, right) if not isinstance(sign, ast.BitAnd | ast.BitOr):
                divides = isinstance(sign, ast.Div)
                return not divides and all(map(self._gives_integers, (left, right)))
            case ast.BoolOp(_, inputs):
                return all(map(self._gives_integers, inputs))
            case ast.Call(ast.Name("where"), [_, *inputs]) | ast.Call(
                ast.Name("abs" | "min" | "max" | "round"), inputs
            ):
                return all(map(self._gives_integers, inputs))
        return not isinstance(node, ast.Call)

    @property
    def constants(self) -> list[Any]:
        return [node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant)]

    def equated(self) -> Iterator[tuple[str, Any]]:
        """Each column that is compared with a constant by == or !=, and that constant."""
        for node in ast.walk(self.tree):
            if not isinstance(node, ast.Compare):
                continue
            for sign, sides in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
                match sign, sides:
                    case ast.Eq() | ast.NotEq(), (
                        (ast.Name(name), ast.Constant(value))
                        | (ast.Constant(value), ast.Name(name))
                    ):
                        yield self.columns[name], value

    def _require_alphabetical(self, columns: Mapping[str, Any]) -> None:
        """Text compares by the alphabet here, and an ordered category by its order in pandas."""
        for node in ast.walk(self.tree):
            if not isinstance(node, ast.Compare):
                continue
            if all(isinstance(sign, ast.Eq | ast.NotEq) for sign in node.ops):
                continue
            for side in (node.left, *node.comparators):
                name = self.columns[side.id] if isinstance(side, ast.Name) else None
                if name is not None and _has_own_order(columns[name].dtype):
                    raise InputError(
                        f"`{name}` would not be compared in the order of its categories. List "
                        'those that you mean, as in `x == "mid" or x == "high"`.',
                        self.place,
                    )

    def _value(self, node: ast.expr, operands: Mapping[str, Any]) -> Any:
        def applied(function: Callable[..., Any], *inputs: ast.expr) -> Any:
            given = [self._value(one, operands) for one in inputs]
            values = _as_floats(list(map(rounded, given)))
            values = _with_dates(*values) if isinstance(node, ast.Compare) else values
            on_bits = isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)
            if on_bits and not all(map(_is_condition, values)):
                raise InputError(_ONLY_CONDITIONS, self.place)
            result = function(*values)
            counted = inputs[1:] if function is np.where else inputs
            is_whole = all(map(self._gives_integers, (node, *counted)))
            if is_whole and any(map(is_long, (*given, result))):
                return LongIntegers.computed(function, given, result)
            return result

        match node:
            case ast.Name(name):
                return operands[name]
            case ast.Constant(int() | float() as number):
                is_rounded = isinstance(number, int) and is_long(float(number))
                return LongIntegers.of(number) if is_rounded else float(number)
            case ast.Constant(str() as category):
                return category
            case ast.UnaryOp(sign, inner) if type(sign) in _OPERATORS:
                return applied(_OPERATORS[type(sign)], inner)
            case ast.BinOp(_, ast.BitAnd() | ast.BitOr(), ast.Constant()):
                raise InputError(_ONLY_CONDITIONS, self.place)
            case ast.Compare() if _joins_without_brackets(node):
                message = "& and | bind more tightly than comparisons. Write (a < 1) & (b > 2)."
                raise InputError(message, self.place)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if (
                type(sign) in _OPERATORS
            ):
                return applied(_OPERATORS[type(sign)], left, right)
            case ast.Compare(left, [sign, *signs], [middle, *others]) if signs:
                links = ast.Compare(left, [sign], [middle]), ast.Compare(middle, signs, others)
                return applied(np.logical_and, *links)
            case ast.BoolOp(sign, [first, *others]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(sign, others)
                return applied(_OPERATORS[type(sign)], first, rest)
            case ast.Call(ast.Name(name), arguments, []):
                return applied(self._function(name, len(arguments)), *arguments)
        raise InputError(f"`{ast.unparse(node)}` is not allowed here. {_FORMS}", self.place)

    def _function(self, name: str, arguments: int) -> Callable[..., Any]:
        if name not in _FUNCTIONS:
            message = f"no function is called `{name}`. {suggest(name, _FUNCTIONS)}"
            raise InputError(message, self.place)
        function, counts = _FUNCTIONS[name]
        if arguments not in counts:
            wanted = " or ".join(map(str, counts))
            raise InputError(f"`{name}` has {arguments} arguments. Give {wanted}.", self.place)
        return function


def _joins_without_brackets(node: ast.Compare) -> bool:
    """As in `age > 30 & married`, which pandas' `eval` reads otherwise than Python."""

    def joins(side: ast.expr) -> bool:
        return isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr)

    def shares(side: ast.expr, *place: str) -> bool:
        return all(getattr(side, name) == getattr(node, name, None) for name in place)

    first, *middle, last = node.left, *node.comparators
    return (
        (joins(first) and shares(first, "lineno", "col_offset"))
        or any(map(joins, middle))
        or (joins(last) and shares(last, "end_lineno", "end_col_offset"))
    )


def _is_condition(values: Any) -> bool:
    """On other numbers, Python's &, | and ~ work bit by bit."""
    return bool(np.all((values == 0) | (values == 1) | pd.isna(values)))


def _as_floats(values: list[Any]) -> list[Any]:
    """Conditions and narrow integers leave float32 beside them as it is, as they do in pandas."""
    types = [getattr(value, "dtype", np.dtype(object)) for value in values]
    precision = np.float32 if np.dtype(np.float32) in types else float
    return [
        value.astype(precision) if dtype.kind in "biu" else value
        for value, dtype in zip(values, types, strict=True)
    ]


def _with_dates(first: Any, second: Any) -> list[Any]:
    """The sides of a comparison. numpy would find a date in quotes equal to no date."""
    if isinstance(first, str) and isinstance(second, np.ndarray):
        return _with_dates(second, first)[::-1]
    if isinstance(first, np.ndarray) and first.ndim and isinstance(second, str):
        kind = pd.api.types.infer_dtype(first)
        if kind == "date":
            return [first, date.fromisoformat(second)]
        if kind in ("datetime", "datetime64"):
            return [pd.to_datetime(first).array, second]
    return [first, second]


def _has_own_order(dtype: Any) -> bool:
    if not (isinstance(dtype, pd.CategoricalDtype) and dtype.ordered):
        return False
    return not dtype.categories.is_monotonic_increasing


def _operand(column: Any) -> Any:
    """Floats keep their precision, and integers that float32 cannot hold become float64."""
    if column.dtype.kind == "M":  # pandas compares these with a date in quotes.
        return pd.Series(column).array
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        is_kept = column.dtype.kind == "f" or np.can_cast(column.dtype, np.float32)
        return np.asarray(column, column.dtype if is_kept else float)
    if isinstance(column.dtype, pd.Float32Dtype):
        return column.to_numpy(np.float32, na_value=np.nan)
    values = pd.Series(column).astype(object)
    present = values.dropna().infer_objects()
    return values.where(values.notna()).to_numpy(float if present.dtype.kind in "biuf" else object)
