"""The features that `domain/2` names, for a model that comes without data."""

from collections.abc import Iterable, Mapping
from typing import Any

from asp_explain.asp.parser import Constants
from asp_explain.asp.syntax import Statement
from asp_explain.asp.terms import Atom, Value
from asp_explain.models.features import ordered
from asp_explain.models.knowledge.declarations import declared_facts
from asp_explain.models.knowledge.flow import DECIMALS, DOMAIN, Flow
from asp_explain.models.knowledge.lines import as_texts, read_lines
from asp_explain.models.knowledge.vocabulary import ground, plain, respell, spellings, unscaled
from asp_explain.runtime.budget import Budget

LOADING_SECONDS = 30  # No call is under way, so there is no time limit of the user's.


def domains(
    sources: Any, constants: Constants | None, labels: bool = False
) -> dict[str, tuple[Any, ...]]:
    """Each feature's values, in the order in which the features are declared."""
    budget = Budget.start(time_limit=LOADING_SECONDS)
    statements = [line.statement for line in read_lines(as_texts(sources), constants, labels)]
    facts = declared_facts(statements, (DOMAIN, DECIMALS), (), budget)
    # The names are known only now, and one declaration may read another in any spelling.
    synonyms = _synonyms(fact.arguments[0] for fact in facts)
    respelt = [respell(statement, synonyms) for statement in statements]
    if respelt != statements:
        facts = declared_facts(respelt, (DOMAIN, DECIMALS), (), budget)
    decimals = {fact.arguments[0]: fact.arguments[1] for fact in facts if fact.name == "decimals"}
    values: dict[Value, list[Any]] = {}
    for name, value in (fact.arguments for fact in facts if fact.name == "domain"):
        if isinstance(value, int) and isinstance(scale := decimals.get(name), int):
            values.setdefault(name, []).append(float(unscaled(value, scale)))
        else:
            values.setdefault(name, []).append(plain(value))
    return {str(name): ordered(values[name]) for name in _in_declared_order(values, respelt)}


def merged(*declared: Mapping[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
    """The domains of several files, of which one may write `age` and another `"Age"`."""
    synonyms = _synonyms(spellings(name)[0] for domain in declared for name in domain)
    pairs = (pair for domain in declared for pair in domain.items())
    return {str(synonyms[name]): values for name, values in pairs}


def _synonyms(names: Iterable[Value]) -> dict[Value, Value]:
    """One spelling for each feature. A word is the feature that is quoted with capitals."""
    names = set(names)
    quoted = {name for name in names if isinstance(name, str)}
    synonyms: dict[Value, Value] = {}
    for name in sorted(names, key=repr):
        alike = [one for one in quoted if one.lower() == str(name)]
        same = alike[0] if isinstance(name, Atom) and len(alike) == 1 else str(name)
        synonyms |= dict.fromkeys(spellings(str(name)), spellings(same)[0])
    for name in quoted:
        if sum(one.lower() == name.lower() for one in quoted) == 1:
            synonyms.setdefault(spellings(name.lower())[0], synonyms[name])
    return synonyms


def _in_declared_order(names: Iterable[Value], statements: list[Statement]) -> list[Value]:
    """Names that only a variable stands for come first, by the alphabet."""
    written = [ground(literal.arguments[0]) for literal, _ in Flow(statements).uses(DOMAIN)]
    return sorted(names, key=lambda one: (written.index(one) if one in written else -1, str(one)))
