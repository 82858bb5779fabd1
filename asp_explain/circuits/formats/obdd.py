"""Ordered binary decision diagrams, in DDDMP (CUDD, dd, OxiDD) and as BuDDy saves them."""

from collections.abc import Iterator
from itertools import takewhile

from asp_explain.circuits.draft import Draft, GateName
from asp_explain.circuits.formats.lines import (
    CUT_SHORT,
    lines,
    malformed,
    numbers,
    require_count,
    require_ids,
)
from asp_explain.circuits.gates import AND, CHOICE, EITHER
from asp_explain.errors import UnsupportedError

_CONSTANTS = {"T": AND, "1": AND, "F": EITHER, "0": EITHER}
_DDDMP_NODE = "`ID [NAME] VARIABLE THEN ELSE`"
_BUDDY_NODE = "`ID VARIABLE ELSE THEN`"


class _Header:
    """DDDMP's `.field values…` lines."""

    def __init__(self, rows: Iterator[list[str]], draft: Draft) -> None:
        self._draft = draft
        fields = takewhile(lambda words: words[0] != ".nodes", rows)
        self._fields = {words[0]: (words[1:], draft.line) for words in fields}

    def words(self, field: str) -> list[str]:
        return self._fields.get(field, ([], 0))[0]

    def numbers(self, field: str, count: int) -> list[int]:
        if field not in self._fields:
            raise self._draft.error(f"the header has no `{field}`. {CUT_SHORT}")
        words, self._draft.line = self._fields[field]
        return numbers(words, self._draft, f"`{field}`, then numbers: {count:,} of them", count)


def read_dddmp(content: str, draft: Draft) -> None:
    """A negative number stands for the complement of a node."""

    def edge(number: int) -> GateName:
        return number if number >= 0 else draft.negation(-number)

    rows = lines(content, draft)
    header = _Header(rows, draft)
    if header.words(".mode") == ["B"] or len(header.words(".rootids")) > 1:
        message = "only a single BDD in text mode can be read. Save one root, as ASCII."
        raise UnsupportedError(message, draft.place(0))
    [announced] = header.numbers(".nnodes", 1)
    support = _support(header, draft)
    draft.root = draft.define("root", AND, [edge(*header.numbers(".rootids", 1))])
    found = 0
    for words in takewhile(lambda words: words != [".end"], rows):
        if len(words) not in (4, 5):
            raise malformed(draft, _DDDMP_NODE)
        node, then, otherwise = numbers([words[0], *words[-2:]], draft, _DDDMP_NODE)
        require_ids(draft, [node])
        if then == otherwise == 0 and words[-3] in _CONSTANTS:
            draft.define(node, _CONSTANTS[words[-3]], [])
        elif words[-3] in support:
            draft.define(node, CHOICE, [support[words[-3]], edge(then), edge(otherwise)])
        else:
            raise malformed(draft, _DDDMP_NODE)
        found += 1
    require_count(draft, announced, found, "node")
    if ".end" not in content:
        raise draft.error(f"`.end` is missing. {CUT_SHORT}")


def read_buddy(content: str, draft: Draft) -> None:
    """Nodes 0 and 1 are false and true, the second line is the order, and the root comes last."""
    rows = lines(content, draft)
    draft.define(0, EITHER, [])
    draft.define(1, AND, [])
    if (header := next(rows)) in (["0", "0", "0"], ["0", "0", "1"]):
        draft.root = int(header[2])
        return
    announced, variables = numbers(header, draft, "`NODES VARIABLES`", 2)
    draft.require_variables(variables)
    numbers(next(rows, []), draft, "the level of each variable", variables)
    for words in rows:
        node, variable, otherwise, then = numbers(words, draft, _BUDDY_NODE, 4)
        require_ids(draft, [node, then, otherwise])
        draft.root = draft.define(node, CHOICE, [_variable(draft, variable), then, otherwise])
    require_count(draft, announced, len(draft.gates) - 2, "node")


def _support(header: _Header, draft: Draft) -> dict[str, GateName]:
    """The variables as nodes refer to them: by their rank in the order, among those in use."""
    draft.require_variables(*header.numbers(".nvars", 1))
    [used] = header.numbers(".nsuppvars", 1)
    levels, ids = header.numbers(".permids", used), header.numbers(".ids", used)
    ranked = [_variable(draft, index) for _, index in sorted(zip(levels, ids, strict=True))]
    if names := _names(header, ids, draft.variables):
        draft.name_features(names)
    return {str(rank): variable for rank, variable in enumerate(ranked)}


def _names(header: _Header, ids: list[int], variables: int) -> list[str]:
    """Only version 3 lists all names by id. Earlier ones do so for the variables in use."""
    listed, in_order = header.words(".varnames"), header.words(".orderedvarnames")
    if listed and header.words(".ver") != ["DDDMP-1.0"]:
        return listed
    used = dict(zip(ids, listed or header.words(".suppvarnames"), strict=False))
    if len(used) != len(ids) or not (used or in_order):
        return []
    taken = set(used.values())
    unused = (name for name in in_order if name not in taken)
    return [
        used.get(id_) or next(unused, None) or _new_name(id_, taken) for id_ in range(variables)
    ]


def _new_name(index: int, taken: set[str]) -> str:
    return f"unused_{index}" if f"x{index + 1}" in taken else f"x{index + 1}"


def _variable(draft: Draft, index: int) -> GateName:
    if not 0 <= index < draft.variables:
        declared = f"the variables are numbered from 0 to {draft.variables - 1:,}"
        raise draft.error(f"there is no variable {index}: {declared}. Correct the number.")
    return draft.variable(index)
