"""From users' texts, in any mix of notations, to `Constraints`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike

from asp_explain.asp.parser import Constants, parse_rules
from asp_explain.asp.syntax import Statement
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.classification import sort_rules
from asp_explain.relational.constraints.notations import NotationLine, read_line
from asp_explain.relational.constraints.holoclean import read_holoclean
from asp_explain.relational.constraints.kinds import (
    Constraints,
    Denial,
    Dependency,
    Inclusion,
    Stated,
)
from asp_explain.relational.datalog.program import is_directive
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text, TextSource

ConstraintSources = TextSource | Text | Iterable[TextSource | Text]

LINE_LIMIT = 2_000  # For a constraint in one of the one-line notations.

_PIECE = re.compile(
    r"""(?s:%\*.*?\*%) | %.* | (?P<remark>\#(?![a-z]).*)
      | (?P<code>[^\s%](?:"(?:[^"\\\n]|\\.)*"|[^%\n])*)""",
    re.VERBOSE,
)


def read_constraints(
    sources: ConstraintSources, catalog: Catalog, constants: Constants | None, budget: Budget
) -> Constraints:
    texts = _texts(sources)
    found: list[Dependency | Inclusion | Denial] = []
    rules: list[Statement] = []
    for text in texts:
        rest, lines = _take_lines(text, catalog, budget)
        found += lines
        rules += filter(_counts, parse_rules(rest, constants).statements)
    found += (Denial(Stated.of(rule), rule) for rule in rules if not rule.head)
    denials = [one for one in found if isinstance(one, Denial)]
    constraints = sort_rules(denials, [rule for rule in rules if rule.head], catalog, budget)
    if not found and not constraints.embedded:
        raise InputError(
            "there is no constraint here. Write a dependency (`table: a -> b`), an inclusion "
            "(`child[a] <= parent[b]`) or a denial (`:- p(X), q(X).`).",
            texts[0].name if texts else "constraints",
        )
    declared = (one for one in found if isinstance(one, Dependency))
    constraints = replace(
        constraints,
        texts=texts,
        stated=tuple(dict.fromkeys([*(one.stated for one in found), *constraints.stated])),
        dependencies=(*declared, *constraints.dependencies),
        inclusions=tuple(one for one in found if isinstance(one, Inclusion)),
    )
    for name in filter(catalog.view, constraints.columns):
        raise InputError(f"`{name}` is a view. State constraints on the tables that it reads.")
    return constraints


def _texts(sources: ConstraintSources) -> tuple[Text, ...]:
    single = isinstance(sources, str | PathLike) or not isinstance(sources, Iterable)
    listed: Sequence[TextSource | Text] = [sources] if single else list(sources)  # type: ignore
    return tuple(
        source if isinstance(source, Text) else Text.of(source, f"constraint {number}")
        for number, source in enumerate(listed, 1)
    )


def _take_lines(
    text: Text, catalog: Catalog, budget: Budget
) -> tuple[Text, list[Dependency | Inclusion | Denial]]:
    """The constraints in one-line notations, and the text with those lines blanked."""
    found: list[Dependency | Inclusion | Denial] = []

    def take(piece: re.Match[str]) -> str:
        if code := piece["code"]:
            budget.check("reading the constraints")
            line = NotationLine(code.rstrip(" \t\xa0.;"), text, piece.start(), catalog, budget)
            constraints = _read(line) if len(code) <= LINE_LIMIT else None
            if constraints is None:
                return code
            found.extend(constraints)
        return " " * len(piece[0]) if code or piece["remark"] else piece[0]

    return replace(text, content=_PIECE.sub(take, text.content)), found


def _read(line: NotationLine) -> Sequence[Dependency | Inclusion | Denial] | None:
    denial = read_holoclean(line)
    return [denial] if denial else read_line(line)


def _counts(statement: Statement) -> bool:
    if re.match(r":~|#(external|heuristic|project|edge)", statement.text):
        raise UnsupportedError(
            "a constraint says what is consistent, and this steers the solver. "
            "Remove it; to prefer some rows, give them weights.",
            statement.place,
        )
    return not is_directive(statement)
