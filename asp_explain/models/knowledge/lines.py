"""The statements of rule files, as the user wrote them and as programs hold them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeVar

from asp_explain.asp.entity_rules import Lifting
from asp_explain.asp.lexer import screen
from asp_explain.asp.parser import Constants, parse_rules
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.syntax import Statement
from asp_explain.asp.terms import Atom, Value
from asp_explain.errors import InputError, notify
from asp_explain.models.knowledge import checks, ranges
from asp_explain.models.knowledge.flow import (
    DECLARATIONS,
    GIVEN,
    LABEL,
    ORIG,
    Flow,
    atoms,
    signature,
)
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

Key = TypeVar("Key")

_STATEMENT = re.compile(r'(?:"(?:\\.|[^"\\])*"|\.\.|[^."])*+\.')


@dataclass(frozen=True, eq=False)
class RuleLine:
    number: int  # Among all the files' statements.
    statement: Statement
    written: str
    lifted: str = ""

    @property
    def place(self) -> str:
        return self.statement.place.rpartition(":")[0]


def as_texts(sources: Any) -> tuple[Text, ...]:
    """No source, one, or a list of them."""
    single = isinstance(sources, str | PathLike) or not isinstance(sources, Sequence)
    listed = [] if sources is None else [sources] if single else sources
    return tuple(one if isinstance(one, Text) else Text.of(one, "knowledge") for one in listed)


def read_lines(texts: Iterable[Text], constants: Constants | None, labels: bool) -> list[RuleLine]:
    """The rules of some files, with their predicates checked. With `labels`, of a classifier."""
    lines: list[RuleLine] = []
    empty = set()
    for text in texts:
        rules = parse_rules(text, constants)
        empty |= set(re.findall(r"^#defined (.*)\.$", rules.program(), re.MULTILINE))
        if text.path and not rules.statements:
            notify(f"{text.name} holds no rules.")
        code = screen(text)
        starts = [0, *(newline.end() for newline in re.finditer("\n", code))]
        for statement in filter(checks.is_rule, rules.statements):
            row, column = map(int, statement.place.rsplit(":", 2)[1:])
            written = _STATEMENT.match(code, starts[row - 1] + column - 1)
            assert written
            lines.append(RuleLine(len(lines) + 1, statement, " ".join(written[0].split())))
    outputs = (*DECLARATIONS, LABEL) if labels else DECLARATIONS
    flow = flow_of(lines)
    checks.check_predicates(flow, outputs, empty)
    ranges.require_numbers(flow)
    return lines


def flow_of(lines: Iterable[RuleLine]) -> Flow:
    return Flow([line.statement for line in lines])


def independent(lines: Sequence[RuleLine]) -> list[set[RuleLine]]:
    """Groups of lines that share no helper predicate but settled ones, which every group holds."""
    settled = flow_of(lines).settled
    common, helpers = set(), []
    for line in lines:
        heads = set(map(signature, line.statement.head))
        if heads and heads <= settled:
            common.add(line)
        else:
            used = heads.union(map(signature, atoms(line.statement))) - settled - set(GIVEN)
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


def lift(
    lines: Sequence[RuleLine], synonyms: Mapping[str, str], labels: bool
) -> tuple[RuleLine, ...]:
    shared = {ORIG, *flow_of(lines).settled}
    lifting = (
        Lifting("model_", set(), shared - {LABEL}, synonyms)
        if labels
        else Lifting("user_", set(GIVEN), shared, synonyms)
    )
    return tuple(replace(one, lifted=lifting.rule(one.statement.text, one.number)) for one in lines)


def declared_facts(
    lines: Sequence[RuleLine], original: Sequence[tuple[Value, Value]], budget: Budget
) -> frozenset[Atom]:
    """The declarations, which rules may derive from the entity's `original` values."""
    needed = flow_of(lines).behind(*DECLARATIONS)
    rules = [one for one in lines if needed & set(map(signature, one.statement.head))]
    if not rules:
        return frozenset()
    with Solver(render("knowledge/declarations", rules=rules, original=original), budget) as solver:
        outcome = solver.models(limit=2)
    if not outcome.finished:
        budget.check("reading the declarations")
    if len(outcome.models) != 1:
        message = "the declarations do not have one reading. Derive them with plain rules."
        raise InputError(message, rules[0].place)
    return outcome.models[0].atoms
