"""The statements of rule files, as the user wrote them and as programs hold them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeVar

from asp_explain.asp.parser import Constants, parse_among
from asp_explain.asp.syntax import Kind, Statement
from asp_explain.asp.worlds import Worlds
from asp_explain.errors import notify
from asp_explain.models.knowledge.checks import check_statements
from asp_explain.models.knowledge.flow import DECLARATIONS, GIVEN, LABEL, ORIG, Flow
from asp_explain.models.knowledge.vocabulary import FeatureNames
from asp_explain.text import Text

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False)
class RuleLine:
    number: int  # Among all the files' statements.
    statement: Statement
    per_world: str = ""  # Its text in a generated program: see `asp.worlds`.

    @property
    def written(self) -> str:
        return self.statement.written

    @property
    def place(self) -> str:
        """The file and the line, without the column."""
        return self.statement.place.rpartition(":")[0]


def as_texts(sources: Any) -> tuple[Text, ...]:
    """No source, one, or a list of them."""
    if sources is None:
        return ()
    if isinstance(sources, str | PathLike) or not isinstance(sources, Sequence):
        sources = [sources]
    return tuple(one if isinstance(one, Text) else Text.of(one, "knowledge") for one in sources)


def read_lines(texts: Sequence[Text], constants: Constants | None, labels: bool) -> list[RuleLine]:
    """The checked rules and weak constraints of some files. With `labels`, of a classifier."""
    statements: list[Statement] = []
    for text in texts:
        own = parse_among(text, texts, constants).statements
        if text.path and not own:
            notify(f"{text.name} holds no rules.")
        statements += own
    check_statements(statements, outputs=(*DECLARATIONS, LABEL) if labels else DECLARATIONS)
    kept = (statement for statement in statements if statement.kind in (Kind.RULE, Kind.WEAK))
    return [RuleLine(number, statement) for number, statement in enumerate(kept, 1)]


def flow_of(lines: Iterable[RuleLine]) -> Flow:
    return Flow([line.statement for line in lines])


def for_programs(lines: Sequence[RuleLine], names: FeatureNames, labels: bool) -> list[RuleLine]:
    """The lines with one spelling for each feature, and with their text for any world."""
    shared = {ORIG, *flow_of(lines).settled}
    if labels:
        worlds = Worlds("model_", given=set(), shared=shared - {LABEL})
    else:
        worlds = Worlds("user_", given=set(GIVEN), shared=shared)
    respelt = (replace(line, statement=names.respell(line.statement)) for line in lines)
    return [
        replace(line, per_world=worlds.text(line.statement.clauses, line.number))
        for line in respelt
    ]


def independent(lines: Sequence[RuleLine]) -> list[set[RuleLine]]:
    """Groups of lines that share no helper predicate but settled ones, which every group holds."""
    settled = flow_of(lines).settled
    common, helpers = set(), []
    for line in lines:
        heads = {head.signature for head in line.statement.head}
        if heads and heads <= settled:
            common.add(line)
        else:
            read = {literal.signature for literal in line.statement.literals}
            used = (heads | read) - settled - set(GIVEN)
            helpers.append(({name.lstrip("-") for name, _ in used}, {line}))
    return [members | common for _, members in linked(helpers)]


def linked(sets: Iterable[tuple[set[Key], set[RuleLine]]]) -> list[tuple[set[Key], set[RuleLine]]]:
    """Sets of lines, united wherever their keys overlap."""
    groups: list[tuple[set[Key], set[RuleLine]]] = []
    for keys, members in sets:
        touched = [group for group in groups if group[0] & keys]
        groups = [group for group in groups if not group[0] & keys]
        all_keys, all_members = zip((keys, members), *touched, strict=True)
        groups.append((set().union(*all_keys), set().union(*all_members)))
    return groups
