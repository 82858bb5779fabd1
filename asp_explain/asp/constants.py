"""The constants of one call. As in clingo, a `#const` of any of its texts holds in all of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from asp_explain.asp.lexer import definitions
from asp_explain.asp.parser import Constants, parse_among
from asp_explain.asp.syntax import Rules
from asp_explain.errors import notify, suggest
from asp_explain.text import Text

#: How the note starts that a constant is not used.
UNUSED = "no rule uses the constant `{}`"


@dataclass(frozen=True)
class CallConstants:
    given: Constants | None = None  # By `-c`, which overrides any `#const`.
    declared: Mapping[str, str] = field(default_factory=dict)  # The last `#const` of each name.
    #: Those that pass from one part of the call to another, as from constraints to knowledge.
    shared: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Constants | None, *parts: Sequence[Text]) -> Self:
        """A part is the query, the constraints or the knowledge. Each is parsed by itself."""
        own = [[pair for text in part for pair in definitions(text).items()] for part in parts]
        pairs = [pair for part in own for pair in part]
        declared = dict(pairs)
        disputed = {name for name, term in pairs if term != declared[name]}
        borrowed = {
            name
            for part, defined in zip(parts, own, strict=True)
            for name in mentioned(declared.keys() - dict(defined), part)
        }
        for name in sorted((borrowed & disputed).difference(given or ())):
            notify(
                f"`#const {name}` has several values, so none of them passes between the query, "
                "the constraints and the knowledge. Keep one, or define it wherever it is used."
            )
        agreed = {name: term for name, term in pairs if name not in disputed}
        return cls(given, declared, agreed if borrowed else {})

    @property
    def in_force(self) -> Constants | None:
        """What each part is parsed with, and what a result records."""
        return {**self.shared, **(self.given or {})} if self.shared else self.given

    @property
    def terms(self) -> Constants:
        return {**self.declared, **(self.given or {})}

    def parse(self, text: Text, added: Sequence[Text]) -> Rules:
        """One of the texts that were added to the program of the call's result."""
        lines = (f"#const {name}={term}." for name, term in self.declared.items())
        return parse_among(text, [Text("\n".join(lines), "constants"), *added], self.given)


def mentioned(names: Iterable[str], texts: Sequence[Text]) -> list[str]:
    code = "\n".join(text.content for text in texts)
    return [name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code)]


def note_unused(constants: Constants | None, texts: Sequence[Text]) -> None:
    """A misspelt constant would leave the rules' own value in force."""
    used = mentioned(constants or (), texts)
    for name in constants or ():
        if name not in used:
            declared = re.findall(r"#const\s+(\w+)", "\n".join(text.content for text in texts))
            hint = suggest(name, declared) if declared else "Leave it out."
            notify(f"{UNUSED.format(name)}, so it has no effect. {hint}")
