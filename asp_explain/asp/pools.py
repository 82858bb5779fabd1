"""The pools that cannot stay in one plain rule."""

from collections.abc import Iterator

from asp_explain.asp.syntax import (
    Literal,
    Located,
    Operation,
    Statement,
    Term,
    transform,
    variables,
    walk,
)


def unpooled(statement: Statement, keep_order: bool = True) -> Iterator[Statement]:
    """A plain rule for each term of a pool with variables, so that a NULL stops only its own.

    Also for each table or column in a pool of `cell/4`, since an atom reads one column. And for
    a pool with a term that may have no value, or which two links of a chain like `A < (1;2) < B`
    share. With `keep_order`, a fact is split only if its rows stay in their order.
    """
    nodes = list(walk(*statement.head, *statement.body)) if statement.plain else []
    cells = (one for one in nodes if isinstance(one, Literal) and one.signature == ("cell", 4))
    names = {id(name) for cell in cells for name in cell.arguments[::2]}
    choices = [x for x in nodes if isinstance(x, Operation) and x.operator in (";", "..")]

    def needs_rules(pool: Operation) -> bool:
        may_be_empty = any(isinstance(one, Operation) for one in pool.arguments)
        may_split = not keep_order or bool(statement.body) or pool is choices[0]
        is_shared = sum(_is_same(one, pool) for one in choices) > 1
        has_variables = bool(variables(pool))
        return has_variables or id(pool) in names or is_shared or (may_be_empty and may_split)

    pool = next((one for one in choices if one.operator == ";" and needs_rules(one)), None)
    if pool is None:
        yield statement
        return
    for term in pool.arguments:
        yield from unpooled(_with_term(statement, pool, term), keep_order)


def _with_term(statement: Statement, old: Term, new: Term) -> Statement:
    return transform(statement, lambda node: new if _is_same(node, old) else node)


def _is_same(node: Located, term: Term) -> bool:
    """Whether both are one piece of the text, of which a chain of comparisons has two copies."""
    return node.place == term.place and node == term
