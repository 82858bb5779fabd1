"""ORDER BY and LIMIT, and the keys that they share with GROUP BY and DISTINCT ON."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from asp_explain.errors import InputError, UnsupportedError
from asp_explain.translation.collations import order_keys, require_plain_equality
from asp_explain.translation.expressions import Expressions, is_nocase
from asp_explain.translation.from_clause import verbatim
from asp_explain.translation.parser import require_only, unknown
from asp_explain.translation.refusals import untranslatable
from asp_explain.translation.signatures import call
from asp_explain.translation.values import Source, Value


def translated_term(
    term: exp.Expr,
    value: Expressions,
    by_alias: bool = True,
    key_of: Callable[[Value], Value] = lambda key: key,
) -> Value:
    """Translate a key in place. A number is an output's position, and a name may be its alias."""
    scope, bare, position = value.scope, term.unnest(), None
    if isinstance(bare, exp.Literal) and bare.is_int:
        if not 0 <= (position := int(bare.name) - 1) < len(scope.outputs):
            raise InputError(f"the query has no column {position + 1}.", scope.place(bare))
    elif by_alias and isinstance(bare, exp.Column) and not bare.table:
        position = scope.position(bare.this)
    result = value(term) if position is None else scope.outputs[position][1]
    key = key_of(result)
    if position is None:  # It may be an output all the same, which is written otherwise there.
        same = (k for k, (_, one) in enumerate(scope.outputs) if one.sql == result.sql)
        is_rewritten = result.rounding or (result.kind == "text" and result.scale)
        position = next(same, None) if is_rewritten or result.kind == "variant" else None
    is_kept = position is not None and key.sql == result.sql
    if not is_kept and re.fullmatch(r"[-(]*[\d.]+(e[-+]?\d+)?\)*|'[^']*'", key.sql):
        key = replace(key, sql=f"coalesce({key.sql}, NULL)")  # DuckDB would see a position.
    term.replace(exp.Literal.number((position or 0) + 1) if is_kept else verbatim(key.sql))
    return result


def order_and_limit(node: exp.Expr, value: Expressions) -> None:
    scope = value.scope
    # Without a LIMIT, the outermost order only arranges the answers.
    matters = not node.meta.get("is_outermost") or any(
        node.args.get(clause) for clause in ("limit", "offset", "distinct")
    )

    def key_of(key: Value) -> Value:
        return order_keys(scope.source, [key])[0] if matters else key

    keys = []
    for ordered in node.args["order"].expressions if node.args.get("order") else ():
        require_only(ordered, "this", "desc", "nulls_first")
        if is_nocase(ordered.this):
            ordered.set("this", ordered.this.this)
            translated_term(ordered.this, value, key_of=partial(call, scope.source, "nocase"))
        else:
            keys.append(key_of(translated_term(ordered.this, value, key_of=key_of)))
    for clause in "limit", "offset":
        if (bound := node.args.get(clause)) is None:
            continue
        options = bound.args.get("limit_options")
        if options and options.args.get("percent"):
            raise unknown(bound)
        require_only(bound, "expression", "count", "direction", "limit_options")
        count = bound.args.get("expression") or bound.args.get("count") or exp.Literal.number(1)
        count = count.unnest()  # PostgreSQL stores a view's count in parentheses.
        is_negative = isinstance(count, exp.Neg) and count.is_int
        if count == exp.var("ALL") or (is_negative and scope.source.dialect == "sqlite"):
            node.set(clause, None)
        elif not (isinstance(count, exp.Literal) and count.is_int):
            raise unknown(bound)
        elif options and options.args.get("with_ties"):
            _keep_ties(node, scope.source, keys, count.name)


def _keep_ties(node: exp.Expr, source: Source, keys: list[Value], count: str) -> None:
    """FETCH FIRST n ROWS WITH TIES keeps the rows of rank n or less."""
    if source.dialect != "postgres" or not keys or not isinstance(node, exp.Select):
        raise untranslatable("WITH TIES needs one SELECT of PostgreSQL's, with an ORDER BY")
    if node.meta.get("is_outermost"):  # A filter is part of the game, which that LIMIT is not.
        raise UnsupportedError(
            "an outermost WITH TIES cannot just pick the answers. Use LIMIT for that, or write "
            "`SELECT * FROM (…) AS top` to explain the ranking too."
        )
    if any(map(node.args.get, ("distinct", "offset", "qualify"))):
        raise untranslatable("there is no rule for WITH TIES beside DISTINCT or OFFSET")
    makes_rows = any("unnest(" in item.sql().lower() for item in node.expressions)
    if makes_rows or any(" OVER (" in key.sql for key in keys):
        raise untranslatable("there is no rule for WITH TIES over a window or an `unnest`")
    terms = [one.copy() for one in node.args["order"].expressions]
    for term, key in zip(terms, keys, strict=True):
        require_plain_equality(source, [key], "WITH TIES")
        term.set("this", verbatim(key.sql))
    order = ", ".join(term.sql("duckdb") for term in terms)
    node.set("qualify", exp.Qualify(this=verbatim(f"rank() OVER (ORDER BY {order}) <= {count}")))
    node.set("limit", None)
