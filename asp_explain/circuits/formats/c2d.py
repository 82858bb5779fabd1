"""c2d's `.nnf`: a header, then a node a line, numbered from 0. The last is the root."""

import json
import re
from collections.abc import Iterator, Sequence

from asp_explain.circuits.draft import Draft, default_features
from asp_explain.circuits.formats.lines import (
    CUT_SHORT,
    declared_literal,
    lines,
    malformed,
    numbers,
    require_count,
    require_ids,
)
from asp_explain.circuits.gates import AND, EITHER, NOT, Gates
from asp_explain.circuits.traversal import listed

_HEADER = "`nnf NODES EDGES VARIABLES`"
_NODE = "`L LITERAL`, `A COUNT INPUTS…` or `O VARIABLE COUNT INPUTS…`"
_NAMES = "c asp-explain 1 features "  # A comment, which other tools skip; 1 is its version.


def read_c2d(content: str, draft: Draft) -> None:
    rows = lines(content, draft)
    announced, _, variables = numbers(next(rows)[1:], draft, _HEADER, 3)
    draft.require_variables(variables)
    node = -1
    for node, (letter, *words) in enumerate(rows):
        values = numbers(words[1:] if letter == "O" else words, draft, _NODE)
        if letter == "L" and len(values) == 1:
            draft.define(node, AND, [declared_literal(draft, values[0])])
        elif letter in ("A", "O") and values and values[0] == len(values) - 1:
            require_ids(draft, values)
            draft.define(node, AND if letter == "A" else EITHER, values[1:])
        else:
            raise malformed(draft, _NODE)
    require_count(draft, announced, node + 1, "node")
    draft.root = node if node >= 0 else None
    _read_names(content, draft)


def c2d_lines(gates: Gates, features: Sequence[str]) -> Iterator[str]:
    """A circuit in negation normal form, whose root is its last gate or a variable."""
    read = {int(gates.roots[0])}
    for _, kind, inputs in listed(gates):
        read.update(inputs if kind != NOT else ())
    variables = sorted(node for node in read if node < gates.variables)
    positions = {variable: position for position, variable in enumerate(variables)}
    shift = len(variables) - gates.variables
    edges = len(gates.inputs) - int((gates.kinds == NOT).sum())
    yield f"nnf {gates.nodes + shift} {edges} {gates.variables}"
    yield from (f"L {variable + 1}" for variable in variables)
    for _, kind, inputs in listed(gates):
        if kind == NOT:
            yield f"L {-inputs[0] - 1}"
        else:
            numbered = (str(positions.get(child, child + shift)) for child in inputs)
            yield " ".join(["A" if kind == AND else "O 0", str(len(inputs)), *numbered])
    if tuple(features) != default_features(gates.variables):
        yield _NAMES + json.dumps(list(features))


def _read_names(content: str, draft: Draft) -> None:
    if not (found := re.search(r"^c asp-explain .*", content, re.MULTILINE)):
        return
    draft.line = content.count("\n", 0, found.start()) + 1
    if not found[0].startswith(_NAMES):
        raise draft.error("this version cannot read these feature names. Upgrade asp-explain.")
    try:
        names = json.loads(found[0].removeprefix(_NAMES))
    except (ValueError, RecursionError):
        raise draft.error(f"the list of feature names is not whole. {CUT_SHORT}") from None
    draft.name_features(names)
