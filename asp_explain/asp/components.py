"""The strongly connected components of a graph, by Gabow's path-based search."""

from collections.abc import Callable, Iterable, Iterator


def strong_components(
    nodes: Iterable[int], successors: Callable[[int], Iterable[int]]
) -> Iterator[set[int]]:
    """Each component comes after all those that it reaches."""
    done: set[int] = set()
    for start in nodes:
        if start in done:
            continue
        open_nodes, position = [start], {start: 0}
        boundaries = [0]  # Where each component that is still growing starts in `open_nodes`.
        path = [(start, iter(successors(start)))]
        while path:
            node, rest = path[-1]
            successor = next((one for one in rest if one not in done), None)
            if successor is None:
                path.pop()
                if boundaries[-1] == position[node]:
                    component = set(open_nodes[boundaries.pop() :])
                    del open_nodes[position[node] :]
                    done |= component
                    yield component
            elif successor in position:
                while boundaries[-1] > position[successor]:
                    boundaries.pop()
            else:
                position[successor] = len(open_nodes)
                boundaries.append(len(open_nodes))
                open_nodes.append(successor)
                path.append((successor, iter(successors(successor))))
