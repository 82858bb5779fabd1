"""What an aggregate or a window function can have besides its arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.translation.arithmetic import selected
from asp_explain.translation.casts import as_interval
from asp_explain.translation.collations import order_keys, require_plain_equality
from asp_explain.translation.comparisons import truth
from asp_explain.translation.parser import require_only, unknown
from asp_explain.translation.refusals import untranslatable
from asp_explain.translation.scopes import Scope
from asp_explain.translation.values import NUMBERS, Value


@dataclass
class CallModifiers:
    scope: Scope
    value: Callable[[exp.Expr], Value]
    distinct: bool = False
    order: list[exp.Expr] = field(default_factory=list)
    nulls: str = ""  # IGNORE or RESPECT.
    where: exp.Expr | None = None
    window: exp.Window | None = None
    limit: int = 0  # Of the elements that BigQuery's `array_agg` keeps.
    default_frame: str = ""

    @property
    def are_given(self) -> bool:
        return bool(self.distinct or self.order or self.nulls or self.where or self.window)

    @property
    def frame(self) -> exp.Expr | None:
        return self._definition(self.window).get("spec") if self.window else None

    def taken_from(self, node: exp.Expr) -> list[exp.Expr]:
        """What is left of an argument once the modifiers around it are noted."""
        match node:
            case exp.Order():
                self.order = node.expressions
            case exp.IgnoreNulls() | exp.RespectNulls():
                self.nulls = "IGNORE" if isinstance(node, exp.IgnoreNulls) else "RESPECT"
            case exp.Limit() if node.expression.is_int and node.expression.to_py() > 0:
                self.limit = node.expression.to_py()
            case exp.Distinct():
                self.distinct = True
                return [inner for one in node.expressions for inner in self.taken_from(one)]
            case _:
                return [node]
        return self.taken_from(node.this)

    def within_group(self) -> Value:
        """What a percentile is taken of."""
        [ordered, *others], self.order = self.order, []
        if others or ordered.args.get("desc"):
            raise unknown(ordered)
        return self.value(ordered.this)

    def __call__(self, name: str, arguments: str) -> str:
        inside = f"DISTINCT {arguments}" if self.distinct else arguments
        if self.order:
            inside += f" ORDER BY {self._order(self.order)}"
        if self.nulls and not name.startswith("quantile"):
            inside += f" {self.nulls} NULLS"
        sql = f"{name}({inside})"
        if self.where:
            sql += f" FILTER (WHERE {truth(self.scope.source, self.value(self.where)).sql})"
        return f"{sql} OVER ({self._over(self.window)})" if self.window else sql

    def _order(self, terms: Sequence[exp.Expr]) -> str:
        written = []
        for term in terms:
            require_only(term, "this", "desc", "nulls_first")
            if term.this.is_number and self.window is None:  # MySQL takes it for a position.
                raise unknown(term)
            [key] = order_keys(
                self.scope.source, [selected(self.scope.source, self.value(term.this))]
            )
            direction = " DESC" if term.args.get("desc") else ""
            nulls = " NULLS FIRST" if term.args.get("nulls_first") else ""
            written.append(f"{key.sql}{direction}{nulls}")
        return ", ".join(written)

    def _over(self, window: exp.Window) -> str:
        parts, clauses = self._definition(window), []
        if partition := [self.value(one) for one in parts.get("partition_by", ())]:
            for key in partition:
                require_plain_equality(self.scope.source, [key], "PARTITION BY")
            clauses.append(f"PARTITION BY {', '.join(key.sql for key in partition)}")
        if order := parts.get("order"):
            clauses.append(f"ORDER BY {self._order(order.expressions)}")
            if _has_offset(parts.get("spec")):
                self._require_offsets(self.value(order.expressions[0].this))
        clauses.append(self._frame(parts["spec"]) if "spec" in parts else self.default_frame)
        return " ".join(filter(None, clauses))

    def _require_offsets(self, key: Value) -> None:
        source = self.scope.source
        if source.dialect == "sqlite" and key.kind not in NUMBERS:
            raise untranslatable("SQLite ignores a RANGE offset over dates and text")
        if key.kind == "instant" and source.tables.time_zone():
            raise untranslatable("a RANGE offset over timestamptz depends on the session's zone")

    def _definition(self, window: exp.Window, depth: int = 0) -> dict[str, Any]:
        """A window's own clauses, and those of the window that it names."""
        require_only(window, "this", "partition_by", "order", "spec", "alias", "over")
        own = {key: value for key, value in window.args.items() if value}
        if not window.alias:
            return own
        base = self.scope.windows.get(window.alias.lower())
        if base is None or depth > len(self.scope.windows):
            raise InputError(f"no window is called `{window.alias}`.", self.scope.text.name)
        return self._definition(base, depth + 1) | own

    def _frame(self, frame: exp.Expr) -> str:
        require_only(frame, "kind", "start", "start_side", "end", "end_side", "exclude")
        bounds = []
        for key in "start", "end":
            bound = frame.args.get(key) or "CURRENT ROW"
            if not isinstance(bound, str):
                bound = as_interval(self.scope.source, self.value(bound)).sql
            bounds.append(f"{bound} {frame.text(f'{key}_side')}".strip())
        excluded = f" EXCLUDE {frame.text('exclude')}" if frame.args.get("exclude") else ""
        return f"{frame.text('kind')} BETWEEN {' AND '.join(bounds)}{excluded}"


def _has_offset(frame: exp.Expr | None) -> bool:
    """Whether it is a RANGE frame with a bound such as `3 PRECEDING`."""
    if frame is None or frame.text("kind").upper() != "RANGE":
        return False
    return any(isinstance(frame.args.get(key), exp.Expr) for key in ("start", "end"))


def unwrapped(
    node: exp.Expr, scope: Scope, value: Callable[[exp.Expr], Value]
) -> tuple[exp.Expr, CallModifiers]:
    """The bare call. sqlglot wraps some modifiers around it, and others around its arguments."""
    modifiers = CallModifiers(scope, value)
    while True:
        match node:
            case exp.Window():
                modifiers.window = node
            case exp.Filter():
                modifiers.where = node.expression.this
            case exp.WithinGroup():
                modifiers.order = node.expression.expressions
            case exp.IgnoreNulls() | exp.RespectNulls():
                modifiers.nulls = "IGNORE" if isinstance(node, exp.IgnoreNulls) else "RESPECT"
            case _:
                return node, modifiers
        node = node.this
