"""Which directives, predicates and words a rule file may use."""

import difflib
from collections.abc import Collection, Iterator, Sequence

from asp_explain.asp.syntax import (
    AggregateAtom,
    Kind,
    Literal,
    Located,
    Operation,
    Signature,
    Statement,
    Term,
    Variable,
    require_clingo_numbers,
    variables,
    walk,
)
from asp_explain.asp.terms import Atom, term
from asp_explain.asp.vocabulary import require_defined, written
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.models.knowledge.flow import (
    CHANGED,
    DECIMALS,
    DECLARATIONS,
    GIVEN,
    ORIG,
    VAL,
    Flow,
    is_by_size,
)
from asp_explain.models.knowledge.vocabulary import ground


def check_statements(statements: Sequence[Statement], outputs: Collection[Signature]) -> None:
    """All that can be checked without the features. `outputs` are of use though none reads them."""
    for statement in statements:
        require_clingo_numbers(statement)
        if statement.kind == Kind.HINT:
            raise UnsupportedError(
                f"`{statement.text.split()[0]}` would change how the search works. Use rules and "
                "constraints, and `cost(F,N)` or a weak constraint to make a change dearer.",
                statement.place,
            )
    unshown = [statement for statement in statements if statement.kind != Kind.SHOW]
    require_defined(unshown, GIVEN, possible=DECLARATIONS)
    flow = Flow(unshown)
    _check_unread(flow, outputs)
    _check_declarations(flow)
    require_numbers(flow)


def _check_unread(flow: Flow, outputs: Collection[Signature]) -> None:
    read = {literal.signature for statement in flow.statements for literal in statement.literals}
    known = {*GIVEN, *flow.definitions}
    for signature, [(head, _), *_] in flow.definitions.items():
        name, arity = signature
        opposite = name[1:] if name.startswith("-") else f"-{name}"
        if signature not in read and signature not in outputs and (opposite, arity) not in known:
            _report_unread(head, outputs)


def _report_unread(head: Literal, outputs: Collection[Signature]) -> None:
    arities = dict(outputs)
    close = difflib.get_close_matches(head.predicate, arities, cutoff=0.7)
    may_name_feature = any(not isinstance(ground(first), int) for first in head.arguments[:1])
    own = written(head.signature)
    if close and may_name_feature:
        meant = written((close[0], arities[close[0]]))
        raise InputError(f"`{own}` has no effect. Did you mean `{meant}`?", head.place)
    notify(f"{head.place}: no rule reads `{own}`, so it has no effect.")


def _check_declarations(flow: Flow) -> None:
    for declaration in flow.definitions.keys() & DECLARATIONS:
        barred = {VAL, CHANGED, ORIG} if declaration == DECIMALS else {VAL, CHANGED}
        if needed := sorted(flow.behind(declaration) & barred):
            raise InputError(
                f"`{written(declaration)}` is settled before `{written(needed[0])}` is known, so "
                "it cannot depend on it. Write a constraint instead.",
                flow.place_of(declaration),
            )


def require_numbers(flow: Flow) -> None:
    """Refuse a word in arithmetic, such as a misspelt `#const`: clingo would drop the rule."""
    for statement in flow.statements:
        for operand in operands(statement):
            for source in flow.possible(operand, statement) or ():
                value = ground(source)
                is_word = isinstance(value, Atom) and not value.name.startswith(("#", "("))
                is_text = isinstance(value, str) and source is operand
                if value is not None and (is_word or is_text):
                    raise InputError(
                        f"`{term(value)}` is no number, but is used as one. Define it with "
                        "`#const`. A name with a hyphen stands in double quotes.",
                        source.place,
                    )


def operands(statement: Statement) -> Iterator[Term]:
    """The terms that are computed with, added up, or compared with what is computed or counted."""
    totals: set[Term] = set()
    for node in walk(*statement.clauses):
        if isinstance(node, AggregateAtom) and node.function not in ("#min", "#max"):
            yield from (one.term for one in node.guards if not isinstance(one.term, Variable))
            totals |= variables(*(one for one in node.guards if one.operator == "="))
        if isinstance(node, Operation) and computes(node):
            yield from node.arguments
        elif isinstance(node, AggregateAtom) and node.function.startswith("#sum"):
            yield from (weight for element in node.elements for weight in element.terms[:1])
    for part in statement.body:
        if is_by_size(part) and any(map(computes, part.arguments)):
            yield from part.arguments
        elif is_by_size(part) and totals.intersection(part.arguments):
            yield from (one for one in part.arguments if not isinstance(one, Variable))
    if statement.kind == Kind.WEAK:
        weights_and_levels = (one for clause in statement.clauses for one in clause.head[:2])
        yield from (one for one in weights_and_levels if isinstance(one, Term))


def computes(node: Located) -> bool:
    return isinstance(node, Operation) and node.operator != ";"
