"""clingo's syntax trees as the plain data of `syntax`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

import clingo
from clingo import ast
from clingo.ast import AST, ASTType

from asp_explain.asp import syntax
from asp_explain.asp.clingo_parser import ClingoParser, children
from asp_explain.asp.printer import to_text
from asp_explain.asp.syntax import Clause, Comparison, Kind, Literal, Signature, Term

# In the order of clingo's enumerations.
_COMPARISONS = (">", "<", "<=", ">=", "!=", "=")
_OPPOSITES = ("<=", ">=", ">", "<", "=", "!=")
_UNARY = ("-", "~", "abs")
_BINARY = ("^", "?", "&", "+", "-", "*", "/", "\\", "**")
_AGGREGATES = ("#count", "#sum", "#sum+", "#min", "#max")

_KINDS = {
    ASTType.Rule: Kind.RULE,
    ASTType.Minimize: Kind.WEAK,
    ASTType.ShowSignature: Kind.SHOW,
    ASTType.ShowTerm: Kind.SHOW,
    ASTType.Defined: Kind.DEFINED,
}


class Converter:
    def __init__(self, parser: ClingoParser) -> None:
        self._parser = parser

    def statement(self, original: AST) -> syntax.Statement:
        node, place = _as_denial(original), self._parser.place(original)
        head, body = self._occurrences(node)
        plain = _is_plain(node)
        statement = syntax.Statement(
            text=str(node),
            head=head,
            body=body,
            plain=plain,
            numbers=(),
            kind=_KINDS.get(node.ast_type, Kind.HINT),
            signature=_signature(node),
            expansion=() if plain else tuple(self._clauses(node, place)),
            place=place,
        )
        constants = (c for c in syntax.walk(*statement.clauses) if isinstance(c, syntax.Constant))
        numbers = tuple(one for one in constants if not isinstance(one.value, str))
        printed = " ".join(map(to_text, statement.clauses))
        misread = not all(syntax.fits_clingo(number.value) for number in numbers)
        written = self._parser.written(original)
        is_whole = written.endswith((".", "]"))  # An element of `#minimize` is not.
        return replace(
            statement,
            numbers=numbers,
            text=printed if misread else statement.text,
            written=written if is_whole else printed,
        )

    def _occurrences(
        self, node: AST
    ) -> tuple[tuple[Literal, ...], tuple[Literal | Comparison, ...]]:
        """The atoms that a statement derives, and the literals and comparisons that it reads."""
        if node.ast_type != ASTType.Rule:
            return (), tuple(self._flattened(node))
        in_head = self._flattened(node.head, conditions=False)
        head = tuple(one for one in in_head if isinstance(one, Literal) and one.positive)
        derived = {one.place for one in head}
        return head, tuple(one for one in self._flattened(node) if one.place not in derived)

    def _flattened(self, node: AST, conditions: bool = True) -> Iterator[Literal | Comparison]:
        kind = node.ast_type
        atom = node.atom.ast_type if kind == ASTType.Literal else None
        if atom == ASTType.SymbolicAtom:
            yield from self._atoms(node.atom.symbol, node.sign)
        elif atom == ASTType.Comparison:
            yield from self._comparisons(node)
        elif kind == ASTType.ConditionalLiteral and not conditions:
            yield from self._flattened(node.literal)
        else:
            for child in children(node):
                yield from self._flattened(child, conditions)

    def _clauses(self, statement: AST, place: str) -> Iterator[Clause]:
        kind = _KINDS.get(statement.ast_type, Kind.HINT)
        if signature := _signature(statement):
            if kind != Kind.DEFINED:
                yield _about_signature(signature, kind, place)
        elif statement.ast_type != ASTType.ShowSignature:  # `#show.` has nothing to convert.
            for node in statement.unpool():
                head, layout = self._head(node)
                yield Clause(head, tuple(map(self._part, node.body)), kind, layout, place=place)

    def _head(self, node: AST) -> tuple[tuple[syntax.Part | Term, ...], str]:
        """What stands before a statement's body, and a directive's layout."""
        match node.ast_type:
            case ASTType.Rule if node.head.ast_type == ASTType.Disjunction:
                return tuple(map(self._part, node.head.elements)), ""
            case ASTType.Rule:
                return () if str(node.head) == "#false" else (self._part(node.head),), ""
            case ASTType.Minimize:
                return self._terms([node.weight, node.priority, *node.terms]), ""
            case ASTType.ShowTerm:
                return (self._term(node.term),), "#show {0}{body}."
            case ASTType.Edge:
                return self._terms([node.node_u, node.node_v]), "#edge ({0},{1}){body}."
        [atom] = self._atoms(node.atom.symbol, ast.Sign.NoSign)
        match node.ast_type:
            case ASTType.External:
                return (atom,), f"#external {{0}}{{body}}. [{node.external_type}]"
            case ASTType.Heuristic:
                layout = f"#heuristic {{0}}{{body}}. [{{1}}@{{2}},{node.modifier}]"
                return (atom, *self._terms([node.bias, node.priority])), layout
        return (atom,), "#project {0}{body}."

    def _part(self, node: AST) -> syntax.Part:
        match node.ast_type:
            case ASTType.ConditionalLiteral if not node.condition:
                return self._condition(node.literal)
            case ASTType.ConditionalLiteral:
                return self._element(node)
            case ASTType.Aggregate | ASTType.HeadAggregate:
                return self._aggregate(node, negations=0)
        if node.atom.ast_type in (ASTType.Aggregate, ASTType.BodyAggregate):
            return self._aggregate(node.atom, negations=node.sign)
        return self._condition(node)

    def _aggregate(self, node: AST, negations: int) -> syntax.AggregateAtom:
        left, right = (
            guard and syntax.Guard(_COMPARISONS[guard.comparison], self._term(guard.term))
            for guard in (node.left_guard, node.right_guard)
        )
        function = "" if node.ast_type == ASTType.Aggregate else _AGGREGATES[node.function]
        elements = tuple(map(self._element, node.elements))
        place = self._parser.place(node)
        return syntax.AggregateAtom(function, elements, left, right, negations, place=place)

    def _element(self, node: AST) -> syntax.Element:
        if node.ast_type == ASTType.HeadAggregateElement:
            return replace(self._element(node.condition), terms=self._terms(node.terms))
        condition = tuple(map(self._condition, node.condition))
        if node.ast_type == ASTType.BodyAggregateElement:
            return syntax.Element(self._terms(node.terms), None, condition)
        return syntax.Element((), self._condition(node.literal), condition)

    def _condition(self, node: AST) -> syntax.Condition:
        atom, negated = node.atom, node.sign == ast.Sign.Negation
        if atom.ast_type == ASTType.SymbolicAtom:
            return next(self._atoms(atom.symbol, node.sign))
        if atom.ast_type == ASTType.BooleanConstant:
            zero = syntax.Constant(0)
            return Comparison("=" if bool(atom.value) != negated else "!=", (zero, zero))
        if len(atom.guards) == 1:
            return next(self._comparisons(node))
        operators = tuple(_COMPARISONS[guard.comparison] for guard in atom.guards)
        terms = self._terms([atom.term, *(guard.term for guard in atom.guards)])
        return syntax.ComparisonChain(operators, terms, negated, place=self._parser.place(node))

    def _comparisons(self, node: AST) -> Iterator[Comparison]:
        operators = _OPPOSITES if node.sign == ast.Sign.Negation else _COMPARISONS
        left, place = self._term(node.atom.term), self._parser.place(node)
        for guard in node.atom.guards:
            right = self._term(guard.term)
            yield Comparison(operators[guard.comparison], (left, right), place=place)
            left = right

    def _atoms(self, node: AST, sign: int, minus: str = "") -> Iterator[Literal]:
        if node.ast_type == ASTType.Pool:
            for alternative in node.arguments:
                yield from self._atoms(alternative, sign, minus)
        elif node.ast_type == ASTType.UnaryOperation:
            yield from self._atoms(node.argument, sign, "-")
        else:
            yield Literal(
                minus + node.name,
                self._terms(node.arguments),
                negated=sign == ast.Sign.Negation,
                doubly_negated=sign == ast.Sign.DoubleNegation,
                place=self._parser.place(node),
            )

    def _terms(self, nodes: Iterable[AST]) -> tuple[Term, ...]:
        return tuple(map(self._term, nodes))

    def _term(self, node: AST) -> Term:
        kind, place = node.ast_type, self._parser.place(node)
        match kind:
            case ASTType.Variable:
                return syntax.Variable(node.name, place=place)
            case ASTType.SymbolicTerm if node.symbol.type == clingo.SymbolType.Number:
                return syntax.Constant(self._parser.number(node), place=place)
            case ASTType.SymbolicTerm if node.symbol.type == clingo.SymbolType.String:
                return syntax.Constant(node.symbol.string, place=place)
            case ASTType.SymbolicTerm:
                return syntax.Function(str(node.symbol), place=place)
        arguments = self._terms(children(node))
        match kind, arguments:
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
                operator = ".." if kind == ASTType.Interval else ";"
        return syntax.Operation(operator, arguments, place=place)


def _signature(node: AST) -> Signature | None:
    naming = (ASTType.ShowSignature, ASTType.ProjectSignature, ASTType.Defined)
    if node.ast_type not in naming or not node.name:
        return None
    return (node.name if node.positive else f"-{node.name}"), node.arity


def _about_signature(signature: Signature, kind: Kind, place: str) -> Clause:
    """`#show p/1.` as `#show p(X1) : p(X1).`, which still shows `p` once the atom is renamed."""
    name, arity = signature
    arguments = tuple(syntax.Variable(f"X{number + 1}") for number in range(arity))
    atom = Literal(name, arguments, place=place)
    if kind == Kind.SHOW:
        shown = syntax.Function(name, arguments)
        return Clause((shown,), (atom,), kind, "#show {0}{body}.", place=place)
    return Clause((atom,), (atom,), kind, "#project {0}{body}.", place=place)


def _as_denial(node: AST) -> AST:
    """A head that derives nothing, as in `A >= B :- …` or `not p :- …`, moves to the body."""
    if node.ast_type != ASTType.Rule or (head := node.head).ast_type != ASTType.Literal:
        return node
    if head.sign == ast.Sign.NoSign and head.atom.ast_type != ASTType.Comparison:
        return node
    sign = ast.Sign.NoSign if head.sign == ast.Sign.Negation else ast.Sign.Negation
    never = head.update(sign=ast.Sign.NoSign, atom=ast.BooleanConstant(0))
    return node.update(head=never, body=[*node.body, head.update(sign=sign)])


def _is_plain(node: AST) -> bool:
    if node.ast_type != ASTType.Rule:
        return False
    head = [] if str(node.head) == "#false" else [node.head]
    return all(map(_is_plain_literal, [*head, *node.body]))


def _is_plain_literal(literal: AST) -> bool:
    if literal.ast_type != ASTType.Literal or literal.sign == ast.Sign.DoubleNegation:
        return False
    atom = literal.atom
    if atom.ast_type == ASTType.Comparison:
        # Split into single comparisons, each would take its own value of a shared interval.
        shared = [guard.term for guard in atom.guards][:-1]
        return not shared or (
            literal.sign == ast.Sign.NoSign and not any(map(_has_interval, shared))
        )
    return bool(atom.ast_type == ASTType.SymbolicAtom and atom.symbol.ast_type == ASTType.Function)


def _has_interval(term: AST) -> bool:
    return term.ast_type == ASTType.Interval or any(map(_has_interval, children(term)))
