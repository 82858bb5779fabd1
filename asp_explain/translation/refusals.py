"""Refusing a construct when it is translated, or a rare value when DuckDB meets it."""

import re

from sqlglot import exp

from asp_explain.errors import UnsupportedError

#: How the text starts that a guard fails on.
GUARD = "refused: "
_OPENING = "this cannot be translated faithfully"
_ADVICE = "Write that part otherwise, or give the query in DuckDB's SQL."


def untranslatable(reason: str, place: str | None = None) -> UnsupportedError:
    return UnsupportedError(f"{_OPENING}: {reason}. {_ADVICE}", place)


def guarded(sql: str, condition: str, reason: str) -> str:
    """An expression that ends the call on any row, of any sub-instance, where `condition` holds.

    It does so by a cast that fails, as DuckDB allows no `error()` in the order of a window.
    """
    alarm = f"CAST(CASE WHEN {condition} THEN {string(f'{GUARD}{reason}.')} END AS BOOLEAN)"
    return f"CASE WHEN {alarm} THEN NULL ELSE {sql} END"


def without_guards(expression: exp.Expr) -> exp.Expr:
    """An expression to show to the user, who wrote none of them."""
    if not expression.find(exp.Case):
        return expression
    holder = exp.Paren(this=expression.copy())
    for case in reversed(list(holder.find_all(exp.Case))):
        test = case.args["ifs"][0].this
        if isinstance(test, exp.Cast) and isinstance(test.this, exp.Case):
            message = test.this.args["ifs"][0].args["true"]
            if message.is_string and message.name.startswith(GUARD):
                value = case.args["default"]
                is_enclosed = isinstance(case.parent, exp.Paren) and case.parent is not holder
                needs_none = is_enclosed and isinstance(value, exp.Column | exp.Func | exp.Var)
                (case.parent if case.parent and needs_none else case).replace(value)
    bare: exp.Expr = holder.this
    return bare


def refusal_in(error: str) -> UnsupportedError | None:
    """What a guard has to say, if DuckDB's error comes from one."""
    found = re.match(rf"Could not convert string '{GUARD}(.*?)\.' to BOOL", error)
    return untranslatable(found[1]) if found else None


def string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
