"""From users' texts, in any mix of notations, to `Constraints`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike

from asp_explain.asp.lexer import block_end
from asp_explain.asp.parser import Constants, parse_among
from asp_explain.asp.syntax import Kind, Statement
from asp_explain.asp.vocabulary import idle_rules
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import Catalog, Table
from asp_explain.relational.constraints.advice import right_form
from asp_explain.relational.constraints.checks import end_of_check, read_check, read_not_null
from asp_explain.relational.constraints.classification import sort_rules
from asp_explain.relational.constraints.declared import read_declared
from asp_explain.relational.constraints.holoclean import read_holoclean
from asp_explain.relational.constraints.kinds import (
    Check,
    Constraints,
    Denial,
    Dependency,
    Inclusion,
    Stated,
)
from asp_explain.relational.constraints.notations import NotationLine, read_line
from asp_explain.relational.datalog.program import is_directive
from asp_explain.relational.programs.fact_catalog import FactCatalog, without_own_facts
from asp_explain.runtime.budget import Budget
from asp_explain.tables.postgres_remarks import require_same_equality
from asp_explain.text import Text, TextSource

ConstraintSources = TextSource | Text | Iterable[TextSource | Text]
Constraint = Dependency | Inclusion | Check | Denial

LINE_LIMIT = 2_000  # For a constraint in one of the one-line notations, other than a check.

_PIECE = re.compile(
    r"""(?P<block>%\*) | %.* | (?P<remark>(?:\#(?![a-z])|--(?!\S)).*)
      | (?P<code>(?=\S)(?:"(?:[^"\\\n]|\\.)*"|[^%\n])+)""",
    re.VERBOSE,
)
_LINE_END = " \t\xa0.;"
_AFTER_CHECK = re.compile(rf"[{_LINE_END}]*(?:--.*)?")
_GOES_ON = re.compile(r"[ \t]*(?:,[ \t]*\w|(?:and|or)[ \t(])", re.IGNORECASE)


@dataclass
class _Sorted:
    """A text, sorted into the constraints in our notations and the rest, which is ASP."""

    rest: Text  # With everything else blanked, so that places stay right.
    constraints: list[Constraint] = field(default_factory=list)
    rule_starts: list[NotationLine] = field(default_factory=list)  # Each first line of a rule.


def read_constraints(
    sources: ConstraintSources, catalog: Catalog, constants: Constants | None, budget: Budget
) -> Constraints:
    texts = texts_of(sources, "constraint")
    parts = [_sort_lines(text, catalog, budget) for text in texts]
    found: list[Constraint] = []
    helpers: list[Statement] = []
    stated: list[Stated] = []
    statements: list[Statement] = []
    with _showing_the_right_form([line for part in parts for line in part.rule_starts]):
        for part in parts:
            parsed = parse_among(part.rest, [one.rest for one in parts], constants)
            statements += parsed.statements
            rules = list(filter(_counts, _rules_of(parsed.statements, catalog)))
            found += part.constraints
            found += (Denial(Stated.of(rule), rule) for rule in rules if not rule.head)
            helpers += (rule for rule in rules if rule.head)
            own = [*(one.stated for one in part.constraints), *map(Stated.of, rules)]
            stated += sorted(own, key=_line_and_column)
        denials = [one for one in found if isinstance(one, Denial)]
        constraints = sort_rules(denials, helpers, idle_rules(statements), catalog, budget)
    if not found and not constraints.embedded:
        raise InputError(
            "there is no constraint here. Write a dependency (`table: a -> b`), an inclusion "
            "(`child[a] <= parent[b]`), a check (`table: check(a > 0)`) or a denial "
            "(`:- p(X), q(X).`).",
            texts[0].name if texts else "constraints",
        )
    constraining = {*(one.stated for one in found), *constraints.stated}
    dependencies = (one for one in found if isinstance(one, Dependency))
    constraints = replace(
        constraints,
        texts=texts,
        stated=tuple(one for one in dict.fromkeys(stated) if one in constraining),
        dependencies=(*dependencies, *constraints.dependencies),
        inclusions=tuple(one for one in found if isinstance(one, Inclusion)),
        checks=tuple(one for one in found if isinstance(one, Check)),
    )
    _require_own_equality(constraints, budget)
    return constraints


def _require_own_equality(constraints: Constraints, budget: Budget) -> None:
    """Keys, dependencies and inclusions must group the rows as their own database does."""
    places: dict[tuple[tuple[Table, tuple[str, ...]], ...], str] = {}
    for one in constraints.dependencies:
        for columns in [one.left] if one.is_key else [one.left, (*one.left, one.right)]:
            places.setdefault(((one.table, columns),), one.stated.place)
    for link in constraints.inclusions:
        places[(link.child, link.columns), (link.parent, link.targets)] = link.stated.place
    for sides, place in places.items():
        require_same_equality(sides, place, budget)


def texts_of(sources: ConstraintSources, noun: str) -> tuple[Text, ...]:
    """One text or file, or several. Messages call typed ones by the noun and their number."""
    if isinstance(sources, str | PathLike) or not isinstance(sources, Iterable):
        sources = [sources]
    return tuple(
        source if isinstance(source, Text) else Text.of(source, f"{noun} {number}")
        for number, source in enumerate(sources, 1)
    )


def rules_in(texts: Sequence[Text], catalog: Catalog, budget: Budget) -> list[Text]:
    """The texts with all that is not ASP blanked."""
    return [_sort_lines(text, catalog, budget).rest for text in texts]


def _sort_lines(text: Text, catalog: Catalog, budget: Budget) -> _Sorted:
    found, content = _Sorted(text), text.content
    rest: list[str] = []
    position, within_rule = 0, False
    while piece := _PIECE.search(content, position):
        budget.check("reading the constraints")
        start, end = piece.span()
        constraints: Sequence[Constraint] | None = None
        if piece["block"]:
            end = block_end(text, start)
        elif code := piece["code"]:
            if not within_rule and (closed := end_of_check(text, start)):
                after = _AFTER_CHECK.match(content, closed)
                assert after
                if _GOES_ON.match(content, closed):
                    raise InputError(
                        "a check ends at its `)`. Put the whole condition inside `check(…)`, and "
                        "each constraint on a line of its own.",
                        text.place(closed),
                    )
                line = NotationLine(content[start:closed], text, start, catalog, budget)
                constraints, end = [read_check(line)], after.end()
            elif len(code) <= LINE_LIMIT:
                line = NotationLine(code.rstrip(_LINE_END), text, start, catalog, budget)
                constraints = _read(line)
                if constraints is None and not within_rule:
                    found.rule_starts.append(replace(line, content=code))
            within_rule = constraints is None and not code.rstrip().endswith((".", "]"))
        found.constraints += constraints or ()
        is_ours = constraints is not None or piece["remark"]
        rest.append(content[position:start])
        rest.append(re.sub(r"[^\n]", " ", content[start:end]) if is_ours else content[start:end])
        position = end
    found.rest = replace(text, content="".join(rest) + content[position:])
    return found


def _read(line: NotationLine) -> Sequence[Constraint] | None:
    if denial := read_holoclean(line):
        return [denial]
    return read_declared(line) or read_not_null(line) or read_line(line)


@contextmanager
def _showing_the_right_form(rule_starts: Sequence[NotationLine]) -> Iterator[None]:
    """If the rules are refused and some line was not meant as one, speak of that line instead."""
    try:
        yield
    except InputError:
        for line in rule_starts:
            if advice := right_form(line.content, line.catalog):
                raise InputError(advice, line.place()) from None
        raise


def _line_and_column(stated: Stated) -> list[int]:
    return list(map(int, stated.place.split(":")[-2:]))


def _rules_of(statements: Sequence[Statement], catalog: Catalog) -> Sequence[Statement]:
    """Where a whole program is the data, its preferences have no bearing on its consistency."""
    if not isinstance(catalog, FactCatalog):
        return statements
    return [one for one in without_own_facts(statements, catalog) if one.kind == Kind.RULE]


def _counts(statement: Statement) -> bool:
    if re.match(r":~|#(external|heuristic|project|edge)", statement.text):
        raise UnsupportedError(
            "a constraint says what is consistent, and this steers the solver. "
            "Remove it; to prefer some rows, give them weights.",
            statement.place,
        )
    return not is_directive(statement)
