"""DuckDB's `x.round(1)`, read as `round(x, 1)`.

sqlglot takes all that stands before such a call for the name of a schema, and so loses its columns.
"""

from collections.abc import Callable

from sqlglot import exp

#: Before a call, these say where the function is.
_SCHEMAS = frozenset(["main", "system", "pg_catalog"])

#: Given a call and a value, the call with that value as its first argument.
Apply = Callable[[exp.Expr, exp.Expr], exp.Expr]


class MethodCall(exp.Expression):
    """Holds a call after a dot while it is parsed. To sqlglot it is a name like any other."""


def as_plain_calls(chain: exp.Expr, apply: Apply) -> exp.Expr:
    """`chain` is a value with the dots, brackets and casts that follow it."""
    for node in reversed(list(chain.find_all(exp.Column, exp.Dot))):
        keys = ("catalog", "db", "table", "this", "expression")
        value, *steps = (node.args[key] for key in keys if node.args.get(key))
        if not any(isinstance(step, MethodCall) for step in steps):
            continue
        if isinstance(node, exp.Column):
            path = [value]
            while not isinstance(steps[0], MethodCall):
                path.append(steps.pop(0))
            value = exp.Column(**dict(zip(("this", "table", "db"), path[::-1], strict=False)))
        for step in steps:
            value = _followed_by(value, step, apply)
        chain = value if node is chain else chain
        node.replace(value)
    return chain


def _followed_by(value: exp.Expr, step: exp.Expr, apply: Apply) -> exp.Expr:
    if not isinstance(step, MethodCall):
        return exp.Dot(this=value, expression=step)
    if isinstance(value, exp.Column) and all(one.name.lower() in _SCHEMAS for one in value.parts):
        return exp.Dot(this=value.to_dot(), expression=step.this)
    call = apply(step.this, value)
    call.meta["is_method"] = True
    return call


def has_method_call(node: exp.Expr) -> bool:
    return any(one.meta.get("is_method") for one in node.walk())
