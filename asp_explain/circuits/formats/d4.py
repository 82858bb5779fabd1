"""d4's `.nnf`: lines that declare nodes, and lines for edges, which may carry literals."""

from collections import defaultdict

from asp_explain.circuits.draft import Draft, GateName
from asp_explain.circuits.formats.lines import CUT_SHORT, lines, malformed, numbers, require_ids
from asp_explain.circuits.gates import AND, EITHER

KINDS = {"o": EITHER, "a": AND, "t": AND, "f": EITHER}

_FORM = "`o NODE 0` (or a, t, f), or `FROM TO LITERALS… 0`"


def read_d4(content: str, draft: Draft) -> None:
    nodes: list[tuple[int, str, int]] = []
    edges: dict[int, list[GateName]] = defaultdict(list)
    reached = set()
    for words in lines(content, draft):
        declares = words[0] in KINDS
        line = numbers(words[1:] if declares else words, draft, _FORM)
        values = line[:-1]
        complete = len(values) == 1 if declares else len(values) >= 2
        if not complete or line[-1] != 0 or 0 in values[2:]:
            raise malformed(draft, _FORM)
        require_ids(draft, values[:2])
        if declares:
            nodes.append((values[0], words[0], draft.line))
        else:
            source, target, *literals = values
            edges[source].append(draft.part(source, AND, [*map(draft.literal, literals), target]))
            reached.add(target)

    for node, letter, declared_at in nodes:
        draft.line = declared_at
        if letter in "oa" and node not in edges:
            raise draft.error(f"gate {node} has no edges. {CUT_SHORT}")
        draft.define(node, KINDS[letter], edges.pop(node) if letter in "oa" else [])
    if edges:
        source, [edge, *_] = next(iter(edges.items()))
        raise draft.fault(edge, f"has an edge, but no `o` or `a` line. Declare node {source}.")
    _pick_root(draft, [node for node, letter, _ in nodes if letter in "oa"], reached)
    if draft.root is None:
        draft.root = nodes[0][0]


def _pick_root(draft: Draft, gates: list[int], reached: set[int]) -> None:
    """d4 writes an edge after all that lies below it, so a cut leaves a second gate on top."""
    tops = [gate for gate in gates if gate not in reached]
    if len(tops) > 1:
        raise draft.fault(tops[1], f"has no edge into it, and nor has gate {tops[0]}. {CUT_SHORT}")
    draft.root = next(iter(tops or gates), None)
