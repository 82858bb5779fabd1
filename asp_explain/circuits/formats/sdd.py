"""Sentential decision diagrams as the SDD library writes them, with their vtrees."""

from typing import NamedTuple

from asp_explain.circuits.draft import Draft
from asp_explain.circuits.formats.lines import (
    lines,
    malformed,
    numbers,
    require_count,
    require_ids,
)
from asp_explain.circuits.gates import AND, EITHER
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

_VTREE_NODE = "`L ID VARIABLE` or `I ID LEFT RIGHT`"
_NODE = "`F ID`, `T ID`, `L ID VTREE LITERAL` or `D ID VTREE COUNT PRIME SUB…`"


class Vtree(NamedTuple):
    name: str
    variables: dict[int, int]  # By vtree node; 0 for an inner one.


def read_vtree(text: Text, budget: Budget) -> Vtree:
    draft = Draft(text.name, budget)
    rows = lines(text.content, draft)
    header = next(rows, [""])
    if header[0] != "vtree":
        raise malformed(draft, "`vtree NODES`")
    [announced] = numbers(header[1:], draft, "`vtree NODES`", 1)
    variables: dict[int, int] = {}
    for letter, *words in rows:
        node, *values = numbers(words, draft, _VTREE_NODE, 2 if letter == "L" else 3)
        if letter not in ("L", "I") or (letter == "L" and values[0] < 1):
            raise malformed(draft, _VTREE_NODE)
        if letter == "I" and not all(child in variables for child in values):
            raise draft.error(f"a child of node {node} is missing. Put children before parents.")
        variables[node] = values[0] if letter == "L" else 0
    require_count(draft, announced, len(variables), "node")
    return Vtree(text.name, variables)


def read_sdd(content: str, draft: Draft, vtree: Vtree | None) -> None:
    """The last node is the root. Without a vtree, the variables go up to the highest one read."""
    rows = lines(content, draft)
    [announced] = numbers(next(rows)[1:], draft, "`sdd NODES`", 1)
    if vtree:
        draft.require_variables(max(vtree.variables.values(), default=0))
    found = 0
    for letter, *words in rows:
        values = numbers(words, draft, _NODE)
        require_ids(draft, values[:2] if letter == "L" else values)
        match letter, values:
            case "T" | "F", [node]:
                draft.define(node, AND if letter == "T" else EITHER, [])
            case "L", [node, place, literal] if literal:
                _require_place(draft, vtree, place, abs(literal))
                draft.define(node, AND, [draft.literal(literal)])
            case "D", [node, place, count, *ends] if len(ends) == 2 * count:
                _require_place(draft, vtree, place, 0)
                elements = zip(ends[::2], ends[1::2], strict=True)
                draft.define(node, EITHER, [draft.part(node, AND, pair) for pair in elements])
            case _:
                raise malformed(draft, _NODE)
        draft.root = node
        found += 1
    require_count(draft, announced, found, "node")


def _require_place(draft: Draft, vtree: Vtree | None, place: int, variable: int) -> None:
    if vtree and vtree.variables.get(place) != variable:
        expected = f"the leaf of variable {variable}" if variable else "an inner node"
        remedy = "Give the vtree that was saved with this SDD."
        raise draft.error(f"node {place} of {vtree.name} is not {expected}. {remedy}")
