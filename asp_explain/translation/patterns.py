"""The small languages inside literals: date patterns, regular expressions and units of time."""

import re

from asp_explain.translation.refusals import untranslatable

_ISO = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d", "MI": "%M", "SS": "%S"}
_ISO |= {"HH24": "%H", "HH12": "%I"}
_ISO |= {key.lower(): value for key, value in _ISO.items()}
#: For each element of a date pattern, DuckDB's.
_ELEMENTS = {
    "postgres": {
        **_ISO,
        "Mon": "%b",
        "FMMonth": "%B",
        "Dy": "%a",
        "FMDay": "%A",
        "DDD": "%j",
        "HH": "%I",
        "IYYY": "%G",
        "IW": "%V",
        "ID": "%u",
        "AM": "%p",
        "PM": "%p",
        "US": "%f",
        "MS": "%g",
        "FMMM": "%-m",
        "FMDD": "%-d",
    },
    "snowflake": {
        **_ISO,
        "MON": "%b",
        "Mon": "%b",
        "MMMM": "%B",
        "DY": "%a",
        "AM": "%p",
        "PM": "%p",
    },
    "mysql": {
        **{f"%{letter}": f"%{letter}" for letter in "YymdHSIjabpf%"},
        "%i": "%M",
        "%s": "%S",
        "%h": "%I",
        "%M": "%B",
        "%W": "%A",
        "%T": "%H:%M:%S",
        "%c": "%-m",
        "%e": "%-d",
        "%k": "%-H",
        "%l": "%-I",
        "%x": "%G",
        "%v": "%V",
        "%w": "%w",
        "%U": "%U",
        "%r": "%I:%M:%S %p",
    },
    "sqlite": {f"%{letter}": f"%{letter}" for letter in "YmdHMSjwW%"},
    "bigquery": {
        **{f"%{letter}": f"%{letter}" for letter in "YymdHMSIjaAbBpuwUWGV%"},
        "%F": "%Y-%m-%d",
        "%T": "%H:%M:%S",
        "%R": "%H:%M",
        "%E4Y": "%Y",
    },
}
#: Elements that `strftime` lacks, in the group. What comes before it only looks like one.
_COMPUTED = {
    "postgres": r'"[^"]*"|FM(?:Month|Day)|(Q|Month|Day)',
    "mysql": "%%|(%[uXV])",
    "bigquery": "%%|(%[Qe])",
}
#: Elements that all systems read alike in text. Two-digit years have other pivots.
_READABLE = re.compile(r"(%-?[YmdHMSbB]|[^%])*")
#: What means the same in RE2, ICU and POSIX, on ASCII text that has no line break.
_PLAIN_REGEX = re.compile(
    r"""(?: \\[dswDSW.^$|?*+()\[\]{}\\/-]
          | \[\^? (?: \[:(?:alpha|digit|alnum|upper|lower|space):\] | \\[dsw.-] | [^][\\&{] )+ \]
          | \((?!\?) | \(\?:
          | (?: [*+?] | \{\d{1,2}(?:,\d{0,2})?\} ) (?![*+?{])
          | [^][\\(*+?{}]
        )*""",
    re.VERBOSE,
)
_UNITS = {
    "year": "y yy yyyy yr yrs",
    "quarter": "q qtr",
    "month": "mm mon mons",
    "week": "w wk",
    "day": "d dd dayofmonth",
    "hour": "h hh hr hrs",
    "minute": "mi min mins",
    "second": "s sec secs",
}
_UNIT_OF = {word: unit for unit, short in _UNITS.items() for word in (unit + "s", *short.split())}


def unit(word: str) -> str:
    """The usual name of a unit of time. Other words come in lower case, and formats unchanged."""
    if word.startswith("%"):
        return word
    return _UNIT_OF.get(word.lower(), word.lower())


def is_unit(word: str) -> bool:
    return unit(word) in _UNITS


def date_pattern(pattern: str, dialect: str) -> str:
    elements = _ELEMENTS[dialect]
    known = "|".join(map(re.escape, sorted(elements, key=len, reverse=True)))
    is_worded = dialect in ("postgres", "snowflake")
    plain = r'[-/:., _]|"[\w ]*"' if is_worded else "[^%]"
    parts, rest = [], pattern
    while rest:
        found = re.match(f"{known}|{plain}", rest)
        if not found or rest.upper().startswith(("SSSS", "MONTH", "IDDD") if is_worded else ()):
            word = re.match(r"%.|\w+|.", rest, re.DOTALL)
            raise untranslatable(f"the date's pattern has `{word[0] if word else rest}`")
        parts.append(elements.get(found[0], found[0].strip('"') if is_worded else found[0]))
        rest = rest[found.end() :]
    if not parts:
        raise untranslatable("the date's pattern is empty")
    return "".join(parts)


def around_computed(pattern: str, dialect: str) -> tuple[str, str, str] | None:
    """The first element that needs a rule of its own, between the text before and after it."""
    for found in re.finditer(_COMPUTED[dialect], pattern) if dialect in _COMPUTED else ():
        if found[1]:
            return pattern[: found.start()], found[1], pattern[found.end() :]
    return None


def reading_pattern(pattern: str, dialect: str) -> str:
    """A pattern for reading a date. Systems fill in missing parts differently."""
    own = date_pattern(pattern, dialect)
    needed = ["Y", "[mbB]", "d"] if dialect == "mysql" else ["Y"]
    if not _READABLE.fullmatch(own) or not all(re.search(f"%-?{one}", own) for one in needed):
        raise untranslatable(f"DuckDB reads dates otherwise by the pattern `{pattern}`")
    return own


def regex(pattern: str, dialect: str, extracts: bool) -> str:
    """If the pattern `extracts` text, it matters which of several matches is taken."""
    if dialect == "bigquery":  # It uses RE2, as DuckDB does.
        return pattern
    if not pattern.isascii() or not pattern or not _PLAIN_REGEX.fullmatch(pattern):
        raise untranslatable(f"DuckDB may read the regular expression `{pattern}` otherwise")
    if extracts:
        outline = re.sub(r"\\.|\[\^?(\[:\w+:\]|[^]])+\]", "x", pattern).replace("(?:", "(")
        is_longest = dialect == "mysql" or not re.search(r"\||\)[*+?{]", outline)
        may_be_empty = re.fullmatch(re.sub(r"[^()|*+?{},\d^$]", "x", outline), "")
        is_anchored = outline.startswith("^") and "|" not in outline
        if not is_longest or (may_be_empty and not is_anchored):
            raise untranslatable(f"DuckDB may take another match of `{pattern}`")
    return pattern
