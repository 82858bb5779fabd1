"""The features that `domain/2` names, for a model that comes without data."""

from typing import Any

from asp_explain.asp.parser import Constants
from asp_explain.models.features import ordered
from asp_explain.models.knowledge.lines import as_texts, declared_facts, read_lines
from asp_explain.models.knowledge.vocabulary import plain, unscaled
from asp_explain.runtime.budget import Budget

LOADING_SECONDS = 30  # No call is under way, so there is no time limit of the user's.


def domains(
    sources: Any, constants: Constants | None, labels: bool = False
) -> dict[str, tuple[Any, ...]]:
    """Each feature's values, in the order in which the features are declared."""
    lines = read_lines(as_texts(sources), constants, labels)
    facts = declared_facts(lines, (), Budget.start(time_limit=LOADING_SECONDS))
    decimals = {fact.arguments[0]: fact.arguments[1] for fact in facts if fact.name == "decimals"}
    values: dict[str, list[Any]] = {}
    for name, value in (fact.arguments for fact in facts if fact.name == "domain"):
        listed = values.setdefault(str(name), [])
        if isinstance(value, int) and isinstance(scale := decimals.get(name), int):
            listed.append(float(unscaled(value, scale)))
        else:
            listed.append(plain(value))
    code = "".join(line.statement.text for line in lines).replace('"', "")
    order = sorted(values, key=lambda name: (code.find(f"domain({name},"), name))
    return {name: ordered(values[name]) for name in order}
