"""From a user's `.lp` text to `Rules`, with an error that names the place."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

import clingo
from clingo import ast
from clingo.ast import AST, ASTType

from asp_explain.asp import syntax
from asp_explain.asp.lexer import screen
from asp_explain.errors import InputError, LimitError, UnsupportedError, notify, suggest
from asp_explain.text import Text

Constants = Mapping[str, str | int]

# In the order of clingo's enumerations.
_COMPARISONS = (">", "<", "<=", ">=", "!=", "=")
_OPPOSITES = ("<=", ">=", ">", "<", "=", "!=")
_UNARY = ("-", "~", "abs")
_BINARY = ("^", "?", "&", "+", "-", "*", "/", "\\", "**")


def parse_rules(text: Text, constants: Constants | None = None) -> syntax.Rules:
    """Parse, fill in `#const` (which `constants` override, as `-c` does) and check safety."""
    overrides = "".join(f"\n#const {name}={term}." for name, term in (constants or {}).items())
    parser = _Parser(Text(text.content + overrides, text.name), text.content.count("\n") + 1)
    try:
        return syntax.Rules(text, tuple(parser.statements()))
    except RecursionError:
        message = "a term is too long, or a `#const` is defined by itself. Simplify it."
        raise LimitError(message, text.name) from None


def note_unused(constants: Constants | None, texts: Sequence[Text]) -> None:
    """A misspelt constant would leave the rules' own value in force."""
    code = "\n".join(text.content for text in texts)
    for name in constants or ():
        if not re.search(rf"\b{re.escape(name)}\b", code):
            declared = re.findall(r"#const\s+(\w+)", code)
            hint = suggest(name, declared) if declared else "Leave it out."
            notify(f"no rule uses the constant `{name}`, so it has no effect. {hint}")


class _Parser(ast.Transformer):
    def __init__(self, text: Text, own_lines: int) -> None:
        self._name, self._own_lines = text.name, own_lines
        self._screened = screen(text)
        self._original = text.content.split("\n")
        self._lines = self._screened.encode().split(b"\n")
        self._constants: dict[str, AST] = {}
        self._messages: list[str] = []

    def statements(self) -> Iterator[syntax.Statement]:
        nodes: list[AST] = []
        try:
            ast.parse_string(self._screened, nodes.append, logger=self._log)
        except RuntimeError:
            raise self._error() from None
        self._constants = {n.name: n.value for n in nodes if n.ast_type == ASTType.Definition}
        kept = [self(node) if self._constants else node for node in nodes if self._keeps(node)]
        self._check_safety(kept)
        return map(self._statement, map(_as_denial, kept))

    def _keeps(self, node: AST) -> bool:
        if node.ast_type == ASTType.Program and (node.name != "base" or node.parameters):
            message = f"rules under `#program {node.name}` would never apply. Remove this line."
            raise UnsupportedError(message, self._place(node))
        return node.ast_type not in (ASTType.Program, ASTType.Definition, ASTType.Comment)

    def _check_safety(self, nodes: list[AST]) -> None:
        control = clingo.Control(["--warn=none"], logger=self._log)
        try:
            with ast.ProgramBuilder(control) as builder:
                for node in nodes:
                    builder.add(node)
            control.ground([])
        except RuntimeError:
            raise self._error() from None

    def _log(self, _code: clingo.MessageCode, message: str) -> None:
        self._messages.append(message)

    def _error(self) -> InputError:
        message = self._messages[0]
        unsafe = re.search(r"<string>:(\d+):(\d+)\S* note: '(.*)' is unsafe", message)
        found = unsafe or re.search(r"<string>:(\d+):(\d+)\S* error: (.*)", message)
        assert found, message
        line, column = int(found[1]), int(found[2])
        if line > len(self._lines):
            line, column = len(self._lines), len(self._lines[-1]) + 1
        if unsafe:
            name = "_" if found[3].startswith("#") else found[3]
            advice = (
                f"nothing gives the variable `{name}` a value. Use it in a positive atom of the "
                f'body; if it is meant as text, write "{name}".'
            )
        else:
            advice = (
                f"{found[3]}. A rule ends with a full stop, a predicate starts in lower case, "
                "and text stands in double quotes."
            )
        return InputError(advice, self._at(line, column))

    def visit_SymbolicTerm(self, node: AST) -> AST:
        value = self._constants.get(str(node))
        return node if value is None else self(value)

    def _column(self, line: int, byte: int) -> int:
        return len(self._lines[line - 1][: byte - 1].decode(errors="ignore"))

    def _at(self, line: int, byte: int) -> str:
        if line > self._own_lines:
            return f"constant `{self._original[line - 1].removeprefix('#const ')[:-1]}`"
        return f"{self._name}:{line}:{self._column(line, byte) + 1}"

    def _place(self, node: AST) -> str:
        begin = node.location.begin
        return self._at(begin.line, begin.column)

    def _statement(self, node: AST) -> syntax.Statement:
        is_rule = node.ast_type == ASTType.Rule
        in_head = list(self._literals(node.head, ASTType.ConditionalLiteral)) if is_rule else []
        head = [one for one in in_head if isinstance(one, syntax.Literal) and not one.negated]
        body = [one for one in self._literals(node) if not any(one.place == h.place for h in head)]
        plain = (
            is_rule
            and (str(node.head) == "#false" or (_is_plain(node.head) and len(head) == 1))
            and all(map(_is_plain, node.body))
        )
        numbers = tuple(map(self._number, _find_numbers(node)))
        return syntax.Statement(
            str(node), tuple(head), tuple(body), plain, numbers, place=self._place(node)
        )

    def _literals(
        self, node: AST, without_conditions: ASTType | None = None
    ) -> Iterator[syntax.Literal | syntax.Comparison]:
        kind = node.atom.ast_type if node.ast_type == ASTType.Literal else None
        if kind == ASTType.SymbolicAtom:
            yield from self._atoms(node.atom.symbol, node.sign == ast.Sign.Negation)
        elif kind == ASTType.Comparison:
            names = _OPPOSITES if node.sign == ast.Sign.Negation else _COMPARISONS
            left = self._term(node.atom.term)
            for guard in node.atom.guards:
                sides = left, (left := self._term(guard.term))
                yield syntax.Comparison(names[guard.comparison], sides, place=self._place(node))
        else:
            children = [node.literal] if node.ast_type == without_conditions else _children(node)
            for child in children:
                yield from self._literals(child, without_conditions)

    def _atoms(self, node: AST, negated: bool, sign: str = "") -> Iterator[syntax.Literal]:
        if node.ast_type == ASTType.Pool:
            for alternative in node.arguments:
                yield from self._atoms(alternative, negated, sign)
        elif node.ast_type == ASTType.UnaryOperation:
            yield from self._atoms(node.argument, negated, "-")
        else:
            arguments = tuple(map(self._term, node.arguments))
            yield syntax.Literal(sign + node.name, arguments, negated, place=self._place(node))

    def _term(self, node: AST) -> syntax.Term:
        place = self._place(node)
        match node.ast_type:
            case ASTType.Variable:
                return syntax.Variable(node.name, place=place)
            case ASTType.SymbolicTerm if node.symbol.type == clingo.SymbolType.Number:
                return self._number(node)
            case ASTType.SymbolicTerm if node.symbol.type == clingo.SymbolType.String:
                return syntax.Constant(node.symbol.string, place=place)
            case ASTType.SymbolicTerm:
                return syntax.Function(str(node.symbol), place=place)
        arguments = tuple(map(self._term, _children(node)))
        match node.ast_type, arguments:
            case ASTType.Function, _:
                return syntax.Function(node.name, arguments, place=place)
            case ASTType.UnaryOperation, [syntax.Constant(int() | Decimal() as number)] if (
                node.operator_type == ast.UnaryOperator.Minus
            ):
                return syntax.Constant(-number, place=place)
            case ASTType.UnaryOperation, _:
                operator = _UNARY[node.operator_type]
            case ASTType.BinaryOperation, _:
                operator = _BINARY[node.operator_type]
            case _:
                operator = ".." if node.ast_type == ASTType.Interval else ";"
        return syntax.Operation(operator, arguments, place=place)

    def _number(self, node: AST) -> syntax.Constant:
        begin = node.location.begin
        rest = self._original[begin.line - 1][self._column(begin.line, begin.column) :]
        written = re.match(r"0[xob][\da-fA-F]+|\d+(\.\d+)?", rest)
        value: int | Decimal = node.symbol.number  # The parser adds some, such as a priority of 0.
        if written:
            value = Decimal(written[0]) if written[1] else int(written[0], 0)
        return syntax.Constant(value, place=self._place(node))


def _as_denial(node: AST) -> AST:
    """A head that derives nothing, as in `A >= B :- …` or `not p :- …`, moves to the body."""
    if node.ast_type != ASTType.Rule or (head := node.head).ast_type != ASTType.Literal:
        return node
    if head.sign == ast.Sign.NoSign and head.atom.ast_type != ASTType.Comparison:
        return node
    sign = ast.Sign.NoSign if head.sign == ast.Sign.Negation else ast.Sign.Negation
    never = head.update(sign=ast.Sign.NoSign, atom=ast.BooleanConstant(0))
    return node.update(head=never, body=[*node.body, head.update(sign=sign)])


def _is_plain(literal: AST) -> bool:
    if literal.ast_type != ASTType.Literal or literal.sign == ast.Sign.DoubleNegation:
        return False
    if literal.atom.ast_type == ASTType.Comparison:
        return literal.sign == ast.Sign.NoSign or len(literal.atom.guards) == 1
    atom = literal.atom
    return bool(atom.ast_type == ASTType.SymbolicAtom and atom.symbol.ast_type == ASTType.Function)


def _children(node: AST) -> Iterator[AST]:
    for key in node.child_keys:
        child = getattr(node, key)
        if isinstance(child, AST):
            yield child
        elif child is not None:
            yield from child


def _find_numbers(node: AST) -> Iterator[AST]:
    if node.ast_type == ASTType.SymbolicTerm and node.symbol.type == clingo.SymbolType.Number:
        yield node
    for child in _children(node):
        yield from _find_numbers(child)
