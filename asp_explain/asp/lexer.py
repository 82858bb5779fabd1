"""What must be settled before clingo's parser sees a text.

That parser follows `#include`, and a character outside ASCII aborts the process while it reports
the error. Comments are blanked here, so that clingo and this scan agree on what is code.
"""

import re

from asp_explain.errors import InputError, UnsupportedError
from asp_explain.text import Text

NESTING_LIMIT = 100
NO_CODE = "rules may not run code. Compute the values beforehand."

STRING = r'"(?:[^\\"\n\0]|\\["\\n])*"'

_TOKEN = re.compile(
    rf"""(?P<string>{STRING}) | (?P<block>%\*) | (?P<comment>%[^\n]*)
      | (?P<primed>(?<![\w'])'\w[\w ]*'(?![\w']))
      | (?P<decimal>(?<![\w.])\d+\.\d+) | (?P<directive>\#(?:script|include|theory))
      | (?P<open>\() | (?P<close>\)) | (?P<space>[\xa0\f]) | (?P<stray>"|[^\t\n\r -~])""",
    re.VERBOSE,
)
_DEFINITION = re.compile(
    rf"{STRING}|#const\s+([\w']+)\s*=((?:{STRING}|[^.\"])+)\.(?P<override>\s*\[\s*override)?"
)
_REMEDIES = {
    "#script": NO_CODE,
    "#include": "rules may not read other files. Pass each file, or paste its rules in.",
    "#theory": "there is no theory solver. Use plain rules.",
}


def screen(text: Text) -> str:
    """The text, of the same length, with comments blanked and decimal points made digits."""
    content, pieces, position, depth = text.content, [], 0, 0
    while token := _TOKEN.search(content, position):
        pieces.append(content[position : token.start()])
        piece, position = token.group(), token.end()
        match token.lastgroup:
            case "block":
                position = block_end(text, token.start())
                piece = re.sub(".", " ", content[token.start() : position])
            case "comment" | "space":
                piece = " " * len(piece)
            case "decimal":
                piece = "1" * len(piece)  # The parser reads each number from the original.
            case "open" | "close":
                depth += 1 if piece == "(" else -1
                if depth > NESTING_LIMIT:
                    message = f"terms nest more than {NESTING_LIMIT} deep. Flatten them."
                    raise InputError(message, text.place(token.start()))
            case "directive":
                error = InputError if piece != "#theory" else UnsupportedError
                raise error(f"`{piece}` is refused: {_REMEDIES[piece]}", text.place(token.start()))
            case "primed":  # clingo would take it for a name with primes, which matches no text.
                message = f'text stands in double quotes in a rule. Write "{piece[1:-1]}".'
                raise InputError(message, text.place(token.start()))
            case "stray":
                raise InputError(_stray(piece), text.place(token.start()))
        pieces.append(piece)
    return "".join(pieces) + content[position:]


def on_one_line(code: str) -> str:
    """Code without its comments, and with single spaces outside its strings."""
    blanked = screen(Text(code, "rules"))
    kept = "".join(" " if mask == " " else own for own, mask in zip(code, blanked, strict=True))
    return re.sub(rf"({STRING})|\s+", lambda found: found[1] or " ", kept).strip()


def definitions(text: Text) -> dict[str, str]:
    """The term of each `#const`, as it was typed."""
    if "#const" not in text.content:
        return {}
    found = [one for one in _DEFINITION.finditer(screen(text)) if one[1]]
    found.sort(key=lambda one: bool(one["override"]))
    return {one[1]: on_one_line(text.content[slice(*one.span(2))]) for one in found}


def block_end(text: Text, start: int) -> int:
    """Where the comment ends that `%*` opens at `start`. Such comments nest."""
    depth = 0
    for mark in re.compile(r"%\*|\*%").finditer(text.content, start):
        depth += 1 if mark.group() == "%*" else -1
        if not depth:
            return mark.end()
    raise InputError("this comment never ends. Close it with `*%`.", text.place(start))


def _stray(character: str) -> str:
    if character == '"':
        return r"this string does not end on its line, or has an escape other than \", \\ and \n."
    return f'{character!r} may stand only inside a string. Put text in straight quotes: "…".'
