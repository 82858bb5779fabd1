"""Which directives and predicates a rule file may use."""

import difflib
import re
from collections.abc import Collection

from asp_explain.asp.entity_rules import Signature
from asp_explain.asp.syntax import Literal, Statement
from asp_explain.errors import InputError, UnsupportedError, notify, suggest
from asp_explain.models.knowledge.flow import (
    CHANGED,
    DECIMALS,
    DECLARATIONS,
    GIVEN,
    ORIG,
    VAL,
    Flow,
    atoms,
    signature,
)
from asp_explain.models.knowledge.vocabulary import ground


def is_rule(statement: Statement) -> bool:
    """False for a directive that says nothing about entities; any other directive is refused."""
    directive = re.match(r":~|#(show|defined|external|heuristic|project|edge)", statement.text)
    if directive is None or directive[1] in ("show", "defined"):
        return directive is None
    raise UnsupportedError(
        f"`{directive[0]}` would change how the search works. Use rules and constraints, and "
        "`cost(F,N)` to make a change dearer.",
        statement.place,
    )


def check_predicates(flow: Flow, outputs: Collection[Signature], empty: set[str]) -> None:
    """`outputs` are of use though no rule reads them; `empty` ones stand under `#defined`."""
    known = {*GIVEN, *DECLARATIONS, *flow.definitions}
    read = {signature(one): one for statement in flow.statements for one in atoms(statement)}
    for one, literal in read.items():
        if one not in known and _text(one) not in empty:
            hint = suggest(_text(one), map(_text, sorted(known)))
            raise InputError(f"nothing defines `{_text(one)}`. {hint}", literal.place)
    for one, [(head, _), *_] in flow.definitions.items():
        if one in GIVEN:
            message = f"`{_text(one)}` is given to the rules, which may only read it."
            raise InputError(f"{message} To require it, write `:- not …`.", head.place)
        if one not in read and one not in outputs:
            _unused(head, outputs)
    for declaration in flow.definitions.keys() & DECLARATIONS:
        barred = {VAL, CHANGED, ORIG} if declaration == DECIMALS else {VAL, CHANGED}
        if needed := sorted(flow.behind(declaration) & barred):
            raise InputError(
                f"`{_text(declaration)}` is settled before `{_text(needed[0])}` is known, so it "
                "cannot depend on it. Write a constraint instead.",
                flow.definitions[declaration][0][0].place,
            )


def _unused(head: Literal, outputs: Collection[Signature]) -> None:
    own = _text(signature(head))
    close = difflib.get_close_matches(head.predicate, [name for name, _ in outputs], cutoff=0.7)
    if close and not all(isinstance(ground(one), int) for one in head.arguments[:1]):
        meant = f"{close[0]}/{dict(outputs)[close[0]]}"
        raise InputError(f"`{own}` has no effect. Did you mean `{meant}`?", head.place)
    notify(f"{head.place}: no rule reads `{own}`, so it has no effect.")


def _text(predicate: Signature) -> str:
    return "{}/{}".format(*predicate)
