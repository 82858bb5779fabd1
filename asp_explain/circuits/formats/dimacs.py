"""DIMACS CNF: a header, then clauses that each end with 0, wherever the lines break."""

import re
from itertools import takewhile

from asp_explain.circuits.draft import Draft, GateName
from asp_explain.circuits.formats.lines import (
    CUT_SHORT,
    declared_literal,
    lines,
    malformed,
    numbers,
    require_count,
)
from asp_explain.circuits.gates import AND, EITHER
from asp_explain.errors import notify

_HEADER = "`p cnf VARIABLES CLAUSES`"
#: Comments that model counters read, each with what happens here instead.
_DIRECTIVES = {
    r"c\s+(p\s+show|ind)\s+-?\d": "the projection is ignored: all variables count.",
    r"c\s+p\s+weight\s": "the weights are ignored. Pass them as `chances` or as a `distribution`.",
}


def read_dimacs(content: str, draft: Draft) -> None:
    rows = takewhile(lambda words: words != ["%"], lines(content, draft))  # SATLIB's end mark.
    header = next(rows)
    if header[1:2] != ["cnf"]:
        raise malformed(draft, _HEADER)
    variables, announced = numbers(header[2:], draft, _HEADER, 2)
    draft.require_variables(variables)
    clauses: list[GateName] = []
    literals: list[GateName] = []
    for words in rows:
        for number in numbers(words, draft, "`LITERALS… 0`"):
            if number:
                literals.append(declared_literal(draft, number))
            else:
                clauses.append(draft.define(len(clauses), EITHER, literals))
                literals = []
    if literals:
        raise draft.error(f"the last clause does not end with 0. {CUT_SHORT}")
    require_count(draft, announced, len(clauses), "clause")
    draft.root = draft.define(len(clauses), AND, clauses)
    for directive, instead in _DIRECTIVES.items():
        if found := re.search(rf"^[ \t]*{directive}", content, re.MULTILINE):
            line = content.count("\n", 0, found.start()) + 1
            notify(f"{draft.place(line)}: {instead}")
