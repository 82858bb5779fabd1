"""Each form of expression that is understood, in DuckDB's SQL and with its kind."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlglot import exp

from asp_explain.translation.arithmetic import operate, selected
from asp_explain.translation.casts import as_interval, cast, interval
from asp_explain.translation.comparisons import (
    BLURRED,
    alike,
    as_reals,
    compare,
    keys,
    like,
    merged,
    truth,
)
from asp_explain.translation.functions import Functions, choice
from asp_explain.translation.magnitudes import as_in_sqlite, with_measured_size
from asp_explain.translation.parser import require_only, unknown, without_parentheses
from asp_explain.translation.refusals import string, untranslatable
from asp_explain.translation.scopes import Columns, Scope
from asp_explain.translation.signatures import call, number
from asp_explain.translation.values import Source, Value, derived, unknown_domain, without_affinity

_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_COMPARISONS = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_ROW_CONNECTIVES = {"=": "AND", "IS NOT DISTINCT FROM": "AND", "<>": "OR", "IS DISTINCT FROM": "OR"}
#: Operators that `calls/` has rules for.
_OPERATORS = {
    exp.DPipe: "||",
    exp.IntDiv: "div",
    exp.Pow: "power",
    exp.Glob: "glob_match",
    exp.RegexpLike: "regexp",
    exp.RegexpILike: "iregexp",
    exp.BitwiseAnd: "&",
    exp.ArrayContainsAll: "has_all",
}
_TESTS = (*_COMPARISONS, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.RegexpLike)


@dataclass(frozen=True)
class Expressions:
    scope: Scope
    #: Translates a subquery in place, and gives its outputs.
    subquery: Callable[[exp.Expr, Scope], Columns]

    @property
    def source(self) -> Source:
        return self.scope.source

    def __call__(self, node: exp.Expr) -> Value:
        _require_clear_precedence(node, self.source.dialect)
        value = self._translated(node)
        if self.source.dialect == "sqlite" and not isinstance(node, exp.Paren):
            value = as_in_sqlite(self.source, value)
        is_by_row = not value.aggregated and not node.find(exp.Query)
        if is_by_row and not isinstance(node, exp.Column | exp.Paren):
            crosses = value.kind == "text" and self.source.dialect == "mysql"
            by_row, chosen = self.scope.domain(value.sql, _columns(node), crosses), value.domain
            value = replace(value, domain=lambda: chosen() or by_row())
        is_power = isinstance(node, exp.Anonymous) and node.name.lower() in ("power", "pow", "exp")
        if is_power or isinstance(node, exp.Pow):
            *_, last = node.iter_expressions()
            return with_measured_size(self.source, value, last.to_py() if last.is_int else 1)
        return value

    def condition(self, node: exp.Expr) -> Value:
        return truth(self.source, self(node))

    def _translated(self, node: exp.Expr) -> Value:
        source, kind = self.source, type(node)
        if kind in _ARITHMETIC:
            left, right = self(node.this), self(node.expression)
            if kind is exp.Add and {left.kind, right.kind} & {"timestamp", "instant"}:
                left, right = as_interval(source, left), as_interval(source, right)
            return operate(source, _ARITHMETIC[kind], left, right)
        if kind in _COMPARISONS:
            return self._comparison(_COMPARISONS[kind], node.this, node.expression)
        if kind in _OPERATORS:
            return call(source, _OPERATORS[kind], self(node.this), self(node.expression))
        match node:
            case exp.Paren():
                return self(node.this)
            case exp.Anonymous(this="+", expressions=[operand]):  # It drops SQLite's affinity.
                return without_affinity(self(operand))
            case exp.Column() if isinstance(node.this, exp.Identifier):
                require_only(node, "this", "table", "db", "catalog", "shadow")
                return self.scope.resolve(node)
            case exp.Literal() if node.is_number:
                return number(source, node.name)
            case exp.Literal() | exp.RawString():
                return self._text(node.name)
            case exp.ByteString() if source.dialect == "postgres" and "\\" not in node.name:
                return self._text(node.name)
            case exp.Null():
                return Value("NULL", "null")
            case exp.Boolean():
                return Value(node.sql(), "bool")
            case exp.Neg() if isinstance(node.this, exp.Literal) and node.this.is_number:
                return number(source, f"-{node.this.name}")
            case exp.Neg():
                return call(source, "negative", selected(source, self(node.this)))
            case exp.Not():
                return _negated(self.condition(node.this))
            case exp.And() | exp.Or():
                return _connected(node.key.upper(), list(map(self.condition, node.flatten())))
            case exp.Cast():
                require_only(node, "this", "to", "safe", "requires_string")
                return cast(source, self(node.this), node.to, isinstance(node, exp.TryCast))
            case exp.Interval() if not isinstance(node.args.get("unit"), exp.IntervalSpan):
                return interval(source, self(node.this), node.text("unit"))
            case exp.AtTimeZone() if not node.this.unnest().is_string:
                return call(source, "timezone", self(node.args["zone"]), self(node.this))
            case exp.Case() | exp.If():
                return self._case(node)
            case exp.Subquery() | exp.Select():
                sql, [value, *_] = self._query(node)
                return replace(value, sql=sql, constant=None, stored=False)
            case exp.Array() if node.expressions:
                items = alike(source, list(map(self, node.expressions)))
                result = merged(source, f"[{', '.join(one.sql for one in items)}]", items)
                return replace(result, kind="list", element=result.kind, domain=unknown_domain)
            case exp.ArrayContainedBy():
                return call(source, "has_all", self(node.expression), self(node.this))
            case exp.Bracket():
                return self._element(node)
            case exp.JSONExtract() | exp.JSONExtractScalar():
                name = "->" if isinstance(node, exp.JSONExtract) else "->>"
                return call(source, name, self(node.this), _json_path(node.expression))
        if isinstance(node, exp.Predicate | exp.Escape):
            result = self._test(node)
            is_negated = (node.this if isinstance(node, exp.Escape) else node).args.get("negate")
            return _negated(result) if is_negated else result
        return Functions(self.scope, self).translated(node)

    def _text(self, text: str) -> Value:
        if "\0" in text:
            raise untranslatable("a literal holds a NUL character")
        size = len(re.split(r"\D", text.lstrip(" +-"))[0])  # The digits, if it is read as a number.
        return Value(string(text), "text", constant=text, size=lambda: 10.0 ** min(size, 99) / 10)

    def _query(self, node: exp.Expr) -> tuple[str, list[Value]]:
        query = without_parentheses(node).copy()
        holder, query.meta["is_operand"] = exp.Subquery(this=query), True
        values = [value for _, value in self.subquery(query, self.scope)]
        plain = [replace(one, fraction=None, rounding=None, constant=None) for one in values]
        return holder.sql("duckdb", comments=False), plain

    def _comparison(self, operator: str, left: exp.Expr, right: exp.Expr) -> Value:
        quantifier, members = _quantifier(right)
        if quantifier:
            return self._quantified(operator, quantifier, left, members)
        if isinstance(left, exp.Tuple) and isinstance(right, exp.Tuple):
            return self._of_rows(operator, left, right)
        if is_nocase(left) or is_nocase(right):
            sides = (self(one.this if is_nocase(one) else one) for one in (left, right))
            return compare(self.source, operator, *(call(self.source, "nocase", s) for s in sides))
        return compare(self.source, operator, self(left), self(right))

    def _of_rows(self, operator: str, left: exp.Tuple, right: exp.Tuple) -> Value:
        """As in `(a, b) < (c, d)`, which the first pair that differs or holds a NULL decides."""
        pairs = list(zip(left.expressions, right.expressions, strict=False))
        has_rule = operator == "=" or self.source.dialect in ("postgres", "sqlite")
        is_nested = any(isinstance(one.unnest(), exp.Tuple) for pair in pairs for one in pair)
        if is_nested and self.source.dialect == "postgres":  # Inside a field, NULL equals NULL.
            has_rule = False
        if not (has_rule and len(left.expressions) == len(right.expressions) > 0):
            raise unknown(left)
        if connective := _ROW_CONNECTIVES.get(operator):
            return _connected(connective, [self._comparison(operator, *pair) for pair in pairs])
        result = self._comparison(operator, *pairs[-1])
        for pair in reversed(pairs[:-1]):
            tied = _connected("AND", [self._comparison("=", *pair), result])
            result = _connected("OR", [self._comparison(operator[0], *pair), tied])
        return result

    def _quantified(self, operator: str, quantifier: str, left: exp.Expr, right: exp.Expr) -> Value:
        if isinstance(right, exp.Query):
            return self._against_query(f"{operator} {quantifier}", operator, left, right)
        if isinstance(right, exp.Cast) and right.to.sql() == "ARRAY<TEXT>":
            right = right.this.unnest()
        if not isinstance(right, exp.Array) or not right.expressions:
            if (operator, quantifier) == ("=", "ANY"):
                return call(self.source, "member", self(left), self(right))
            raise unknown(right)
        members = [exp.cast(one, "text") if one.is_string else one for one in right.expressions]
        tests = [self._comparison(operator, left, one) for one in members]
        return _connected("OR" if quantifier == "ANY" else "AND", tests)

    def _against_query(self, test: str, operator: str, left: exp.Expr, query: exp.Expr) -> Value:
        sql, theirs = self._query(query)
        ours = list(map(self, left.expressions if isinstance(left, exp.Tuple) else [left]))
        names = [f"c{k}" for k in range(len(theirs))]
        pairs = [
            keys(self.source, operator, [one, replace(other, sql=name)])
            for one, other, name in zip(ours, theirs, names, strict=False)
        ]
        if any(one.kind == "rough" for pair in pairs for one in pair):
            raise untranslatable(f"`{test}` may hang on the last digits of {BLURRED}")
        if (wanted := [pair[1].sql for pair in pairs]) != names:
            sql = f"(SELECT {', '.join(wanted)} FROM {sql} AS members({', '.join(names)}))"
        row = ", ".join(pair[0].operand for pair in pairs)
        return derived(f"{f'({row})' if len(pairs) > 1 else row} {test} {sql}", "bool", *ours)

    def _test(self, node: exp.Expr) -> Value:
        match node:
            case exp.Is(expression=exp.Null()):
                if isinstance(node.this.unnest(), exp.Tuple):
                    raise untranslatable("DuckDB's IS NULL does not look into a row")
                value = self(node.this)
                if value.kind == "variant" and self.source.dialect == "sqlite":
                    value = call(self.source, "json_shown", value)
                return derived(f"{value.operand} IS NULL", "bool", value)
            case exp.Is(expression=exp.Boolean()):
                value = self.condition(node.this)
                return derived(f"{value.operand} IS {node.expression.sql()}", "bool", value)
            case exp.Exists():
                return Value(f"EXISTS {self._query(node.this)[0]}", "bool")
            case exp.Between():
                require_only(node, "this", "low", "high")
                bounds = (">=", node.args["low"]), ("<=", node.args["high"])
                return _connected("AND", [self._comparison(o, node.this, b) for o, b in bounds])
            case exp.In():
                return self._in(node)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                if not node.expression.is_string:
                    raise unknown(node)
                return self._like(node.this, node.expression.name)
            case exp.Like() | exp.ILike():
                return self._like(node, None)
        raise unknown(node)

    def _in(self, node: exp.In) -> Value:
        require_only(node, "this", "expressions", "query", "unnest")
        if query := node.args.get("query"):
            return self._against_query("IN", "=", node.this, query)
        if unnest := node.args.get("unnest"):
            return self._quantified("=", "ANY", node.this, unnest.expressions[0])
        if not node.expressions:
            return Value("FALSE", "bool")
        if not isinstance(node.this, exp.Tuple):
            # In SQLite, the members of a list do not convert what they are compared with.
            members = [without_affinity(self(one)) for one in node.expressions]
            value = self(node.this)
            if self.source.dialect == "postgres" and any(
                one.kind == "real" for one in (value, *members)
            ):
                return self._among_reals(value, members)
            if self.source.dialect == "postgres" and any(one.columns for one in members):
                return _connected("OR", [compare(self.source, "=", value, one) for one in members])
            value, *members = keys(self.source, "=", [value, *members])
            if all(one.kind != "rough" for one in (value, *members)):
                sql = f"{value.operand} IN ({', '.join(one.sql for one in members)})"
                return derived(sql, "bool", value, *members)
        return _connected("OR", [self._comparison("=", node.this, one) for one in node.expressions])

    def _among_reals(self, value: Value, members: list[Value]) -> Value:
        """Two or more members that read no column take the common type with the value."""
        fixed = [one for one in members if not one.columns]
        if len(fixed) > 1:
            members = [one for one in members if one.columns]
            members += as_reals(self.source, [value, *fixed])[1:]
        return _connected("OR", [compare(self.source, "=", value, one) for one in members])

    def _like(self, node: exp.Expr, escape: str | None) -> Value:
        value, given = self(node.this), [node.expression]
        quantifier, members = _quantifier(node.expression)
        if quantifier and (not node.args.get("negate") or self.source.dialect == "postgres"):
            given = members.expressions if isinstance(members, exp.Tuple | exp.Array) else [members]
        folds = isinstance(node, exp.ILike)
        # The caller negates the whole: NOT LIKE ALL is the opposite of LIKE ANY.
        connective = "AND" if (quantifier == "ALL") != bool(node.args.get("negate")) else "OR"
        tests = [like(self.source, value, self(one), escape, folds) for one in given]
        return _connected(connective, tests)

    def _case(self, node: exp.Case | exp.If) -> Value:
        if isinstance(node, exp.If):
            branches, subject, default = [node], None, node.args.get("false")
        else:
            branches, subject, default = node.args["ifs"], node.this, node.args.get("default")
        tests = [
            self._comparison("=", subject, one.this) if subject else self.condition(one.this)
            for one in branches
        ]
        results = [self(one.args["true"]) for one in branches]
        return choice(self.source, tests, [*results, self(default or exp.Null())])

    def _element(self, node: exp.Bracket) -> Value:
        items, [index, *others] = self(node.this), node.expressions
        if others or not index.is_int or items.kind != "list":
            raise unknown(node)
        first = node.args.get("offset", node.args.get("source_offset"))
        if first is None:
            first = 1 if self.source.dialect == "postgres" else 0
        if (position := index.to_py() - first + 1) < 1:
            raise untranslatable("DuckDB counts an index before a list's start from its end")
        kind = "variant" if self.source.dialect == "snowflake" else items.element
        sql = f"list_extract({items.sql}, {position})"
        width = items.scale if kind == "text" else 0
        return derived(f"to_json({sql})" if kind == "variant" else sql, kind, items, scale=width)


def _quantifier(node: exp.Expr) -> tuple[str, exp.Expr]:
    """ANY or ALL and what it ranges over, or else an empty word and the node."""
    is_call = isinstance(node, exp.Anonymous)
    word = (node.name if is_call else node.key).upper()
    if word not in ("ANY", "ALL"):
        return "", node
    return word, without_parentheses(node.expressions[0] if is_call else node.this)


def is_nocase(node: exp.Expr) -> bool:
    """Whether it ends in SQLite's COLLATE NOCASE."""
    return isinstance(node, exp.Collate) and node.expression.name.lower() == "nocase"


def _columns(node: exp.Expr) -> list[exp.Column]:
    """Those that an expression reads. A unit such as `day` is parsed as one too."""
    return [one for one in node.find_all(exp.Column) if not one.meta.get("is_word")]


def _negated(value: Value) -> Value:
    return derived(f"NOT {value.operand}", "bool", value)


def _connected(connective: str, tests: list[Value]) -> Value:
    parts = [one.operand if " OR " in one.sql else one.sql for one in tests]
    return derived(f" {connective} ".join(parts), "bool", *tests)


def _json_path(path: exp.Expr) -> Value:
    steps = []
    for step in path.expressions[1:] if isinstance(path, exp.JSONPath) else [path]:
        if isinstance(step, exp.JSONPathKey) and isinstance(step.this, str):
            steps.append(f".{step.this}" if re.fullmatch(r"\w+", step.this) else "?")
        elif isinstance(step, exp.JSONPathSubscript) and isinstance(step.this, int):
            steps.append(f"[{step.this}]")
        else:
            raise unknown(path)
    text = "$" + "".join(steps)
    return Value(string(text), "text", constant=text)


def _require_clear_precedence(node: exp.Expr, dialect: str) -> None:
    """Systems differ in how they group `a = b < c`, `a = b IS NULL` and `a & b + c`."""
    if isinstance(node, exp.Func) and not isinstance(node, exp.Binary):
        return
    for part in node.this, node.args.get("expression"), node.args.get("high"):
        is_chain = isinstance(node, _TESTS) and isinstance(part, (*_TESTS, exp.Not, exp.Escape))
        is_mixed = isinstance(node, exp.BitwiseAnd | exp.DPipe) and (
            isinstance(part, exp.Binary) and type(part) is not type(node)
        )
        is_settled = isinstance(part, exp.JSONExtractScalar) or dialect == "postgres"
        if is_chain or (is_mixed and not is_settled):
            raise untranslatable(f"systems group `{node.sql()[:60]}` differently; add parentheses")
