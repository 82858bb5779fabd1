"""`.lp` files of facts. A predicate is a table with the columns c1…cn."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path

from asp_explain.asp import syntax
from asp_explain.asp.ground_terms import GroundTerms
from asp_explain.asp.lexer import definitions
from asp_explain.errors import Error, InputError, UnsupportedError, notify
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import Store
from asp_explain.tables.table import OfferedTable, Table
from asp_explain.tables.text_rows import from_texts
from asp_explain.text import Text, counted

_GROUND_TERMS = GroundTerms(limit=1_000_000, strict=True)

FactValue = str | int | Decimal
Fact = tuple[FactValue, ...]

_WORD = r"_*[a-z][A-Za-z0-9_']*"
_TERM = re.compile(rf'"(?:[^\\"\n\0]|\\["\\n])*"|-?(?:0|[1-9][0-9]{{0,99}})(?:\.[0-9]+)?|{_WORD}')
_SPACE_AND_COMMENTS = r"(?:\s|%(?!\*).*)*+"
_ARGUMENTS = rf"(?:(?:{_TERM.pattern})\s*(?:,\s*(?!\))|(?=\))))++"
#: The next fact, as its predicate and its arguments, or else the end of the text.
_PLAIN_FACT = re.compile(rf"{_SPACE_AND_COMMENTS}(?:({_WORD})\s*\(\s*({_ARGUMENTS})\)\s*\.|\Z)")


class _Word(str):
    """A bare word, which clingo would replace by a constant of its name."""

    __slots__ = ()


class NotFacts(InputError):
    """The file holds rules."""

    content = ""  # The file's text, where it is offered as a program: see `program_entries`.


def fact_entries(store: Store, path: Path) -> list[OfferedTable]:
    text = Text.read(path)
    tables: dict[str, list[Fact]] = defaultdict(list)
    for predicate, row in _plain_facts(text) or _parsed_facts(text):
        tables[predicate].append(row)
    clashes = {
        name: f"{path}: a fact of `{name}` is also one of `-{name}`, so clingo would find no "
        "answer set. Remove one of the two facts."
        for name, rows in tables.items()
        if (denied := tables.get(f"-{name}")) and not set(denied).isdisjoint(rows)
    }
    for clash in clashes.values():
        notify(clash)
    declared = definitions(text)
    if names := ", ".join(f"`{name}`" for name in declared):
        notify(f"{path}: a `#const` of data holds only in its own file. Rules do not see {names}.")
    opener = partial(_open, store, declared, str(path))
    return [
        OfferedTable(predicate, str(path), partial(opener, rows, clashes.get(predicate)), [path])
        for predicate, rows in tables.items()
    ]


def program_entries(path: Path, refusal: NotFacts) -> list[OfferedTable]:
    """The predicates of a program's facts. Only a question about that program reads them.

    It takes them from the program's text, so opening one as a table is still refused.
    """
    from asp_explain.asp.parser import parse_rules

    text = Text.read(path)
    facts = (one for one in parse_rules(text).statements if one.plain and not one.body)
    predicates = dict.fromkeys(head.predicate for fact in facts for head in fact.head)
    if not predicates:
        raise refusal
    opener = partial(_refuse, str(refusal), text.content)
    return [OfferedTable(predicate, str(path), opener, [path]) for predicate in predicates]


def _refuse(message: str, content: str, _name: str, _budget: Budget) -> Table:
    refusal = NotFacts(message)
    refusal.content = content
    raise refusal


def holds_facts(path: Path) -> bool:
    """Whether a file is data, rather than a query, constraints or a generated program."""
    try:
        text = Text.read(path)
        return bool(_plain_facts(text) or next(_parsed_facts(text), None))
    except Error:
        return False


def _plain_facts(text: Text) -> list[tuple[str, Fact]] | None:
    """The facts of a file that has nothing but simple ones. clingo's AST is 100 times slower."""
    facts: list[tuple[str, Fact]] = []
    position = 0
    while found := _PLAIN_FACT.match(text.content, position):
        if not found[1]:
            return facts
        facts.append((found[1], tuple(map(_value, _TERM.findall(found[2])))))
        position = found.end()
    return None


def _value(term: str) -> FactValue:
    if term[0] == '"':
        return re.sub(r"\\(.)", lambda escape: escape[1].replace("n", "\n"), term[1:-1])
    if term[0] in "-0123456789":
        return Decimal(term) if "." in term else int(term)
    return _Word(term)


def _parsed_facts(text: Text) -> Iterator[tuple[str, Fact]]:
    from asp_explain.asp.parser import parse_rules

    parsed = parse_rules(text).statements
    statements = [one for one in parsed if not one.text.startswith(("#show", "#defined"))]
    for statement in statements:
        # clingo prints a disjunction with "; ", and a pool without the space.
        guess = re.search(r"[{:]|; ", _TERM.sub("", statement.text))
        if not statement.head or statement.body or guess:
            message = "a file of data holds only facts. Give rules as the query or as constraints."
            raise NotFacts(message, statement.place)
    for atom in (atom for statement in statements for atom in statement.head):
        for row in _GROUND_TERMS.tuples(atom.arguments):
            yield atom.predicate, tuple(map(_cell, row))


def _cell(term: syntax.Term) -> FactValue:
    if isinstance(term, syntax.Constant):
        return term.value
    if isinstance(term, syntax.Function) and not term.arguments:
        return _Word(term.name)
    message = "a table's cell is a number, a word or a string. Put this term in quotes."
    raise UnsupportedError(message, term.place)


def _open(
    store: Store,
    declared: Mapping[str, str],
    place: str,
    facts: Sequence[Fact],
    clash: str | None,
    name: str,
    _budget: Budget,
) -> Table:
    rows = list(dict.fromkeys(facts))
    if len(rows) < len(facts):
        repeats = counted(len(facts) - len(rows), "fact")
        notify(f"{place}: skipped {repeats} of `{name}` stated before; in ASP a fact holds once.")
    if len(arities := sorted(set(map(len, rows)))) > 1:
        message = f"`{name}` has facts with {arities[0]} and with {arities[1]} arguments."
        raise InputError(f"{message} Give each table its own predicate.", place)
    types = {f"c{i + 1}": _kind(column) for i, column in enumerate(zip(*rows, strict=True))}
    for column, values in zip(types, zip(*rows, strict=True), strict=True):
        words = [value for value in values if isinstance(value, str)]
        if 0 < len(words) < len(values):
            notify(
                f"{place}: `{name}.{column}` is read as text, because of values like {words[0]!r}. "
                "Its numbers sort by the alphabet, 10 before 9."
            )
        if types[column] == "DOUBLE" and (lost := _rounded(values)) is not None:
            notify(f"{place}: `{name}.{column}` is read as doubles, which round {lost}.")
    texts = [tuple(map(str, row)) for row in rows]
    bare = {str(one): str(one) for fact in facts for one in fact if isinstance(one, _Word)}
    read = partial(_read, store, types, texts)
    return Table(name, types, read, words={**bare, **declared}, clash=clash)


def _read(
    store: Store,
    types: dict[str, str],
    texts: Sequence[Sequence[str]],
    _columns: Sequence[str],
    scratch: str,
    _budget: Budget,
) -> str:
    return from_texts(store, scratch, types, texts)


def _rounded(numbers: Sequence[FactValue]) -> FactValue | None:
    """The first that comes back from a double as another number."""
    return next((one for one in numbers if Decimal(repr(float(one))) != one), None)


def _kind(column: Sequence[FactValue]) -> str:
    numbers = [value for value in column if not isinstance(value, str)]
    largest = max((abs(int(number)) for number in numbers), default=0)
    if len(numbers) < len(column) or largest >= 2**127:
        return "VARCHAR"
    if any(isinstance(number, Decimal) for number in numbers):
        return "DOUBLE"
    return "BIGINT" if largest < 2**63 else "HUGEINT"
