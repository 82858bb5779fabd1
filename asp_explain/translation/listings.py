"""GROUP_CONCAT, where it does more than DuckDB's `string_agg`."""

from collections.abc import Sequence
from dataclasses import replace

from asp_explain.translation.arithmetic import selected
from asp_explain.translation.collations import order_keys, require_plain_equality
from asp_explain.translation.magnitudes import may_meet
from asp_explain.translation.refusals import guarded
from asp_explain.translation.signatures import as_text, call
from asp_explain.translation.values import Source, Value, derived
from asp_explain.translation.windows import CallModifiers

_COMMA = Value("','", "text", constant=",")


def sorted_listing(
    source: Source, keys: Sequence[Value], arguments: Sequence[Value], modifiers: CallModifiers
) -> Value:
    """MySQL finds the DISTINCT values by sorting them, as what they are and not as text."""
    listed, separator, *_ = *arguments, _COMMA
    fields = []
    for number, key in enumerate(selected(source, one) for one in keys):
        require_plain_equality(source, [key], "DISTINCT")
        fields.append(f"key{number} := {order_keys(source, [key])[0].sql}")
    text = as_text(source, selected(source, listed))
    entry = derived(f"struct_pack({', '.join(fields)}, shown := {text.sql})", "other", text)
    direction = "'DESC'" if any(term.args.get("desc") for term in modifiers.order) else "'ASC'"
    own = entry, separator, Value(direction, "text")
    result = call(source, "sorted_entries", *own, modifiers=replace(modifiers, order=[]))
    return replace(result, collation=text.collation)


def windowed_listing(source: Source, arguments: Sequence[Value], modifiers: CallModifiers) -> Value:
    """SQLite gives NULL for an empty result, and a frame that slides loses track of empty text."""
    text, *separator = as_text(source, arguments[0]), *arguments[1:]
    frame = modifiers.frame
    if frame and frame.args.get("exclude"):  # Each such frame is put together anew.
        return call(source, "string_agg", *arguments, modifiers=modifiers)
    if frame and frame.text("start").upper() != "UNBOUNDED" and may_meet(source, text, "v = ''"):
        reason = "SQLite's group_concat over a moving frame meets empty text; use nullif(…, '')"
        text = replace(text, sql=guarded(text.sql, f"{text.operand} = ''", reason))
    result = call(source, "string_agg", text, *separator, modifiers=modifiers)
    return replace(result, sql=f"nullif({result.sql}, '')")
