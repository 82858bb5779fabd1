"""From a user's `.lp` text to `Rules`, with an error that names the place."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from asp_explain.asp.lexer import definitions
from asp_explain.asp.pools import unpooled
from asp_explain.asp.syntax import Rules
from asp_explain.errors import LimitError
from asp_explain.text import Text

Constants = Mapping[str, str | int]


def parse_rules(text: Text, constants: Constants | None = None) -> Rules:
    """Parse, fill in `#const` (which `constants` override, as `-c` does) and check safety."""
    return _parsed(text, tuple((name, str(term)) for name, term in (constants or {}).items()))


def parse_among(text: Text, texts: Sequence[Text], constants: Constants | None = None) -> Rules:
    """One of several texts of a program. As in clingo, a `#const` holds in all of them.

    Where several define a name, each keeps its own value, and the others take the last.
    """
    others = [other for other in texts if other != text]
    shared = {name: term for other in others for name, term in definitions(other).items()}
    for name in definitions(text) if shared else ():
        shared.pop(name, None)
    return parse_rules(text, {**shared, **(constants or {})})


@lru_cache(maxsize=8)  # One question may look at a text several times.
def _parsed(text: Text, constants: tuple[tuple[str, str], ...]) -> Rules:
    # Most calls have no rules, and need not wait for clingo to load.
    from asp_explain.asp.clingo_parser import ClingoParser
    from asp_explain.asp.converter import Converter

    parser = ClingoParser(text, dict(constants))
    try:
        statements = map(Converter(parser).statement, parser.statements())
        return Rules(text, tuple(one for whole in statements for one in unpooled(whole)))
    except RecursionError:
        message = "a term is too long, or a `#const` is defined by itself. Simplify it."
        raise LimitError(message, text.name) from None
