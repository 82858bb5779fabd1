"""The right form for a line that was meant as a constraint, but is SQL or a misspelt notation."""

import difflib
import re

from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.notations import TABLE_PREFIX

_OVERVIEW = (
    "`{table}: a -> b`, `{table}: key(a)`, `{table}: not null(a)`, `{table}: check(a > 0)` or "
    "`{table}[a] <= parent[b]`"
)
_COLUMN = r'(?:\w+|"[^"]*")'
_COLUMNS = r"\s*\(?(?P<columns>[^()]*?)\)?\s*"

_LEAD = re.compile(
    rf"(?:alter\s+table\s+(?P<altered>{_COLUMN})\s+(?:add\s+)?|{TABLE_PREFIX}\s*)"
    rf"(?:constraint\s+{_COLUMN}\s+)?",
    re.I,
)
_CALL = re.compile(r"(?P<word>[A-Za-z][\w -]*?)\s*[(\[](?P<inside>.*)[)\]]")
_SPELLINGS = {
    "key": "key",
    "primary key": "key",
    "pk": "key",
    "unique": "key",
    "not null": "not null",
    "required": "not null",
    "check": "check",
    "assert": "check",
}

#: What a line may look like, and the form that was meant.
_FORMS = (
    (
        rf"(?:foreign\s+key)?{_COLUMNS}references\s+(?P<parent>{_COLUMN})\s*\((?P<targets>.*)\)",
        "{table}[{columns}] <= {parent}[{targets}]",
    ),
    (rf"(?:primary\s+key|unique|key)\s{_COLUMNS}", "{table}: key({columns})"),
    (rf"(?P<columns>{_COLUMN})\s+(?:is\s+)?(?:primary\s+key|unique)", "{table}: key({columns})"),
    (rf"not\s+null\s{_COLUMNS}", "{table}: not null({columns})"),
    (
        rf"(?:alter\s+(?:column\s+)?)?(?P<columns>{_COLUMN})\s+(?:is\s+|set\s+)?not\s+null",
        "{table}: not null({columns})",
    ),
    (r"(?P<left>[\w ,]+?)\s*(?:[=–—−]>|determines)\s*(?P<right>.+)", "{table}: {left} -> {right}"),
    (r"(?:select|create|alter|foreign\s+key)\s.*", None),
    (
        r"(?:check\s+|where\s+)?(?P<condition>.*(?:[<>=]|\s(?:in|between|like|is)\b).*)",
        "{table}: check({condition})",
    ),
)


def right_form(code: str, catalog: Catalog) -> str | None:
    """What to tell the author of a line that is in no notation; None if it may be a rule."""
    if re.search(r":-|:~|[{}]|^#", re.sub(r"'[^']*'|\"[^\"]*\"", "", code)):
        return None
    lead = _LEAD.match(code)
    assert lead
    named = (lead["altered"] or lead["table"] or "").strip()
    table = named or (catalog.names[0] if len(catalog.names) == 1 else "table")
    rest = code[lead.end() :].rstrip(" \t.;,")
    overview = f"this is no constraint that is known here. Write {_OVERVIEW.format(table=table)}."
    may_be_a_fact = not named and code.rstrip().endswith((".", ","))
    if (call := _CALL.fullmatch(rest)) and not may_be_a_fact:
        word = re.sub(r"[\s_-]+", " ", call["word"].lower())
        if close := difflib.get_close_matches(word, _SPELLINGS, n=1, cutoff=0.65):
            return f"write this as `{table}: {_SPELLINGS[close[0]]}({call['inside']})`."
    for pattern, form in _FORMS:
        if found := re.fullmatch(pattern, rest, re.I):
            if form is None:
                return overview
            return f"write this as `{form.format(table=table, **found.groupdict())}`."
    return overview if named else None
