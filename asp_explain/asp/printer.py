"""Clauses as the text that clingo reads."""

from collections.abc import Iterable
from decimal import Decimal

from asp_explain.asp.syntax import (
    AggregateAtom,
    Clause,
    Comparison,
    ComparisonChain,
    Constant,
    Element,
    Function,
    Kind,
    Literal,
    Located,
    Operation,
    Term,
    Variable,
)
from asp_explain.asp.terms import term


def to_text(node: Located) -> str:
    match node:
        case Variable(name):
            return name
        case Constant(value):
            return term(value) if isinstance(value, str) else format(Decimal(value), "f")
        case Function("", [single]):
            return f"({to_text(single)},)"
        case Function(name, arguments):
            return _applied(name, arguments)
        case Operation():
            return _operation(node)
        case Literal(predicate, arguments):
            negations = 2 if node.doubly_negated else int(node.negated)
            return "not " * negations + _applied(predicate, arguments)
        case Comparison(operator, sides):
            return _joined(f" {operator} ", sides)
        case ComparisonChain(operators, (first, *others), negated):
            links = (f" {sign} {to_text(one)}" for sign, one in zip(operators, others, strict=True))
            return ("not " if negated else "") + to_text(first) + "".join(links)
        case Element(terms, literal, condition):
            return _element(terms, literal, condition)
        case AggregateAtom():
            return _aggregate(node)
    assert isinstance(node, Clause)
    return _clause(node)


def conjunction(parts: Iterable[Located]) -> str:
    """After a conditional literal, a comma would continue its condition."""
    parts = list(parts)
    return _joined("; " if any(isinstance(part, Element) for part in parts) else ", ", parts)


def operand(node: Term) -> str:
    """A term as it may stand beside an operator."""
    text = to_text(node)
    return f"({text})" if isinstance(node, Operation) or text.startswith("-") else text


def _joined(separator: str, nodes: Iterable[Located]) -> str:
    return separator.join(map(to_text, nodes))


def _applied(name: str, arguments: tuple[Term, ...]) -> str:
    return f"{name}({_joined(',', arguments)})" if arguments or not name else name


def _operation(node: Operation) -> str:
    match node:
        case Operation("abs", [argument]):
            return f"|{to_text(argument)}|"
        case Operation(";", alternatives):
            return f"({_joined(';', alternatives)})"
        case Operation(operator, [argument]):
            return operator + operand(argument)
    return node.operator.join(map(operand, node.arguments))


def _element(
    terms: tuple[Term, ...], literal: Located | None, condition: tuple[Located, ...]
) -> str:
    pieces = [] if literal and not terms else [_joined(",", terms)]
    if literal:
        pieces.append(to_text(literal))
    if condition or not pieces[0]:
        pieces.append(conjunction(condition))
    return " : ".join(pieces)


def _aggregate(node: AggregateAtom) -> str:
    text = f"{node.function} {{ {_joined('; ', node.elements)} }}".lstrip()
    if node.left:
        text = f"{to_text(node.left.term)} {node.left.operator} {text}"
    if node.right:
        text = f"{text} {node.right.operator} {to_text(node.right.term)}"
    return "not " * node.negations + text


def _clause(clause: Clause) -> str:
    body = conjunction(clause.body)
    if clause.kind == Kind.WEAK:
        weight, priority, *terms = map(to_text, clause.head)
        return f":~ {body}. [{','.join([f'{weight}@{priority}', *terms])}]"
    if clause.layout:
        return clause.layout.format(*map(to_text, clause.head), body=body and f" : {body}")
    head = _joined("; ", clause.head)
    return f"{head} :- {body}.".lstrip() if body or not head else f"{head}."
