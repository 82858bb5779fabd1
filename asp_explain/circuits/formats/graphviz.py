"""Circuits as drawings, in Graphviz's DOT language."""

from collections.abc import Iterator, Sequence

from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, OR, Gates
from asp_explain.circuits.traversal import listed

_SIGNS = {AND: "∧", OR: "∨", EITHER: "∨", NOT: "¬", CHOICE: "if"}
# Graphviz reads HTML entities in any label, and escapes such as \N.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n", "\r": "", "\0": ""})


def dot_lines(gates: Gates, features: Sequence[str]) -> Iterator[str]:
    """The root is on top. A test of a feature has a solid edge for 1 and a dashed one for 0."""
    yield "digraph circuit {"
    reached = {int(gates.roots[0])}
    for node, kind, inputs in reversed(list(listed(gates))):
        if node not in reached:
            continue
        label = _SIGNS[kind] if inputs else str(int(kind == AND))
        styles = ["dotted", "solid", "dashed"] if kind == CHOICE else ["solid"] * len(inputs)
        edges = list(zip(inputs, styles, strict=True))
        if kind == CHOICE and inputs[0] < gates.variables:
            label = features[edges.pop(0)[0]]
        yield _node(node, label, "ellipse" if inputs else "box")
        for child, style in edges:
            reached.add(child)
            yield f"  {node} -> {child} [style={style}];"
    yield from (_node(i, name, "plaintext") for i, name in enumerate(features) if i in reached)
    yield "}"


def _node(node: int, label: str, shape: str) -> str:
    return f'  {node} [label="{label.translate(_ESCAPES)}", shape={shape}];'
