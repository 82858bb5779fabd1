"""Propositional formulas, parsed on two stacks so that no nesting is too deep."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asp_explain.circuits.draft import FEATURE_LIMIT, Draft, GateName, default_features
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT
from asp_explain.errors import InputError, suggest
from asp_explain.text import Text

# From the loosest to the tightest.
_OPERATORS = {
    "iff": r"<->|<=>|↔",
    "implies": r"->|=>|→",
    "or": r"\|\|?|∨|or\b",
    "xor": r"\^|⊕|xor\b",
    "and": r"&&?|∧|and\b",
    "not": r"[~!¬]|not\b",
}
_OTHERS = {
    "open": r"\(",
    "close": r"\)",
    "true": r"(?:true|1)\b",
    "false": r"(?:false|0)\b",
    "name": r'"[^"\n]+"|[^\W\d][\w.]*',
    "stray": r"\S",
}
_TOKEN = re.compile(
    "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in (_OPERATORS | _OTHERS).items()),
    re.IGNORECASE,
)
_STRENGTH = {kind: strength for strength, kind in enumerate(["open", *_OPERATORS])}


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


def read_formula(text: Text, draft: Draft) -> None:
    """Unless the draft names its features already, the formula does."""
    tokens = [_Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text.content)]
    if draft.features is None:
        draft.name_features(_features([t.text.strip('"') for t in tokens if t.kind == "name"]))
    indices = {name: index for index, name in enumerate(draft.features or ())}
    operands: list[GateName] = []
    for token, count in _postfix([*tokens, _Token("end", "", len(text.content.rstrip()))], text):
        if token.kind != "name":
            inputs = [operands.pop() for _ in range(count)][::-1]
            operands.append(_gate(draft, token.kind, inputs))
        elif (name := token.text.strip('"')) in indices:
            operands.append(draft.variable(indices[name]))
        else:
            message = f"no feature is called `{name}`. {suggest(name, indices)}"
            raise InputError(message, text.place(token.offset))
    [draft.root] = operands


def _features(names: list[str]) -> Sequence[str]:
    """x1…xn if all names are like those, and else the names as they first appear."""
    numbered = [re.fullmatch(r"x(0|[1-9][0-9]{0,8})", name) for name in names]
    if not all(numbered):
        return list(dict.fromkeys(names))
    highest = max((int(name[1:]) for name in names), default=0)
    features = default_features(min(highest, FEATURE_LIMIT + 1))
    return ("x0", *features) if "x0" in names else features


def _postfix(tokens: list[_Token], text: Text) -> Iterator[tuple[_Token, int]]:
    """Each token after its operands, with their number. A run of & or of | is one operation."""
    waiting: list[tuple[_Token, int]] = []
    operand_next = True
    for token in tokens:
        starts_operand = token.kind in ("name", "true", "false", "not", "open")
        if starts_operand != operand_next or token.kind == "stray":
            raise _unexpected(token, operand_next, text)
        operand_next = token.kind in _STRENGTH
        if token.kind in ("not", "open"):
            waiting.append((token, 1))
        elif token.kind in ("name", "true", "false"):
            yield token, 0
        else:
            while waiting and _STRENGTH[waiting[-1][0].kind] > _STRENGTH.get(token.kind, 0):
                yield waiting.pop()
            _join(token, waiting, text)


def _join(token: _Token, waiting: list[tuple[_Token, int]], text: Text) -> None:
    """What may follow an operand. Chains group to the right, which only `->` can tell."""
    if token.kind == "end":
        if waiting:
            opening, _ = waiting[-1]
            raise InputError("this `(` is never closed. Add `)`.", text.place(opening.offset))
    elif token.kind == "close":
        if not waiting:
            raise InputError("this `)` closes nothing. Remove it.", text.place(token.offset))
        waiting.pop()
    elif token.kind in ("and", "or") and waiting and waiting[-1][0].kind == token.kind:
        waiting[-1] = token, waiting[-1][1] + 1
    else:
        waiting.append((token, 2))


def _unexpected(token: _Token, operand_next: bool, text: Text) -> InputError:
    expected = "a feature, `~` or `(`" if operand_next else "`&`, `|`, `^`, `->`, `<->` or `)`"
    found = f"found `{token.text}`" if token.text else "the formula ends"
    message = f"expected {expected}, but {found}."
    if token.kind in ("stray", "name"):
        message += ' Put a name with spaces or signs in "double quotes".'
    return InputError(message, text.place(token.offset))


def _gate(draft: Draft, operator: str, inputs: list[GateName]) -> GateName:
    if operator == "not":
        return draft.part(operator, NOT, inputs)
    if operator in ("xor", "iff"):
        same, opposite = inputs[1], draft.part(operator, NOT, inputs[1:])
        branches = [same, opposite] if operator == "iff" else [opposite, same]
        return draft.part(operator, CHOICE, [inputs[0], *branches])
    if operator == "implies":
        inputs = [draft.part(operator, NOT, inputs[:1]), inputs[1]]
    return draft.part(operator, AND if operator in ("and", "true") else EITHER, inputs)
