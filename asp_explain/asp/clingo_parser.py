"""clingo's own parser and safety check, with its errors and positions in the user's terms."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal

import clingo
from clingo import ast
from clingo.ast import AST, ASTType

from asp_explain.asp.lexer import NO_CODE, STRING, on_one_line, screen
from asp_explain.asp.session import plain
from asp_explain.asp.terms import Atom
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.text import Text

_NUMBER = re.compile(r"0[xob][\da-fA-F]+|\d+(?P<fraction>\.\d+)?")


class ClingoParser:
    """The `constants` are appended to the text as `#const` lines, which replace earlier ones."""

    def __init__(self, text: Text, constants: Mapping[str, str | int]) -> None:
        overrides = "".join(f"\n#const {name}={term}." for name, term in constants.items())
        whole = Text(text.content + overrides, text.name)
        self._name, self._own_lines = text.name, text.content.count("\n") + 1
        self._screened = screen(whole)
        self._original = whole.content.split("\n")
        self._lines = self._screened.encode().split(b"\n")  # clingo counts columns in bytes.
        self._messages: list[str] = []

    def statements(self) -> list[AST]:
        """The safe statements, with each constant replaced by its value."""
        nodes: list[AST] = []
        try:
            ast.parse_string(self._screened, nodes.append, logger=self._log)
        except RuntimeError:
            raise self._error() from None
        if "@" in self._screened:
            self._refuse_calls(nodes)
        definitions = (node for node in nodes if node.ast_type == ASTType.Definition)
        values = {node.name: node.value for node in sorted(definitions, key=self._precedence)}
        kept = list(filter(self._keeps, nodes))
        if values:
            kept = list(map(_Substitution(values), kept))
        self._check_safety(kept)
        return [rule for node in kept for rule in _one_head_each(node)]

    def place(self, node: AST) -> str:
        begin = node.location.begin
        return self._at(begin.line, begin.column)

    def number(self, node: AST) -> int | Decimal:
        """A number as it was written. clingo has already wrapped it to 32 bits."""
        begin = node.location.begin
        column = self._column(begin.line, begin.column)
        written = _NUMBER.match(self._original[begin.line - 1], column)
        if written is None:
            return int(node.symbol.number)
        value = Decimal(written[0]) if written["fraction"] else int(written[0], 0)
        # The parser adds a priority of 0 where none is written, and gives it the weight's place.
        is_added = node.symbol.number == 0 and value < 2**32
        return 0 if is_added else value

    def written(self, node: AST) -> str:
        """A statement as it was typed."""
        begin, end = node.location
        lines = self._original[begin.line - 1 : end.line]
        lines[-1] = lines[-1][: self._column(end.line, end.column)]
        lines[0] = lines[0][self._column(begin.line, begin.column) :]
        return on_one_line("\n".join(lines))

    def _precedence(self, definition: AST) -> tuple[bool, bool]:
        """The caller's constants beat an `[override]`, which beats a default."""
        return definition.location.begin.line > self._own_lines, not definition.is_default

    def _refuse_calls(self, nodes: list[AST]) -> None:
        for node in (inner for statement in nodes for inner in descendants(statement)):
            if node.ast_type == ASTType.Function and node.external:
                raise InputError(f"`@` is refused: {NO_CODE}", self.place(node))

    def _keeps(self, node: AST) -> bool:
        if node.ast_type == ASTType.Program and (node.name != "base" or node.parameters):
            message = f"rules under `#program {node.name}` would never apply. Remove this line."
            raise UnsupportedError(message, self.place(node))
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

    def _column(self, line: int, byte: int) -> int:
        return len(self._lines[line - 1][: byte - 1].decode(errors="ignore"))

    def _at(self, line: int, byte: int) -> str:
        if line > self._own_lines:
            return f"constant `{self._original[line - 1].removeprefix('#const ')[:-1]}`"
        return f"{self._name}:{line}:{self._column(line, byte) + 1}"


class _Substitution(ast.Transformer):
    def __init__(self, values: Mapping[str, AST]) -> None:
        self._values = values

    def visit_SymbolicTerm(self, node: AST) -> AST:
        value = self._values.get(str(node))
        return node if value is None else self(value)


def _one_head_each(node: AST) -> list[AST]:
    """`p(a;b) :- q.` is two plain rules."""
    if node.ast_type != ASTType.Rule or (head := node.head).ast_type != ASTType.Literal:
        return [node]
    if head.atom.ast_type != ASTType.SymbolicAtom:
        return [node]
    atoms = (head.atom.update(symbol=symbol) for symbol in _pooled_atoms(head.atom.symbol))
    return [node.update(head=head.update(atom=atom)) for atom in atoms]


def _pooled_atoms(symbol: AST) -> list[AST]:
    if symbol.ast_type == ASTType.UnaryOperation:  # Classical negation stands before the pool.
        return [symbol.update(argument=one) for one in _pooled_atoms(symbol.argument)]
    return list(symbol.arguments) if symbol.ast_type == ASTType.Pool else [symbol]


def printed_atom(text: str) -> Atom | None:
    """The word or compound term that clingo prints as this text, if there is one."""
    # A character outside ASCII aborts clingo's parser, unless it stands in a string.
    if re.fullmatch(r"[\w#(),'-]+", re.sub(STRING, "s", text), re.ASCII):
        with suppress(RuntimeError):
            value = plain(clingo.parse_term(text, logger=lambda *_: None))
            if isinstance(value, Atom) and str(value) == text:
                return value
    return None


def children(node: AST) -> Iterator[AST]:
    for key in node.child_keys:
        child = getattr(node, key)
        if isinstance(child, AST):
            yield child
        elif child is not None:
            yield from child


def descendants(node: AST) -> Iterator[AST]:
    """The node and all below it."""
    yield node
    for child in children(node):
        yield from descendants(child)
