"""A call of each rule in `translation/calls/`, for each way to fill its parameters."""

from itertools import product
from pathlib import Path

from asp_explain.translation.signatures import rules

PATTERNS = {
    "postgres": ["'YYYY-MM-DD HH24:MI:SS'", "'YY \"Q\"Q Month Day Mon FMMonth Dy FMDay DDD IYYY-IW ID HH12 AM FMDD FMMM MS'"],
    "mysql": ["'%Y %y %m %d %H %S %I %j %a %b %p %f %%'", "'%i %s %h %M %W %T %c %e %k %l %x %v %w'", "'%u %X %V %U %r %%u'"],
    "sqlite": ["'%Y-%m-%d %H:%M:%S %j %w %W %%'"],
    "snowflake": ["'YYYY-MM-DD'"],
    "bigquery": ["'%F %T'"],
}  # fmt: skip
ARGUMENTS = {
    "int": ["i", "g"],
    "whole": ["i", "n"],
    "exact": ["n", "m"],
    "decimal": ["m"],
    "fractional": ["m", "(m / 4)"],
    "unfloated": ["i", "m"],
    "float": ["f"],
    "real": ["CAST(f AS real)"],
    "floating": ["f"],
    "number": ["i", "m", "f", "(m / 7)"],
    "ratio": ["(m / 4)"],
    "rough": ["(m / 7 * 3)"],
    "bool": ["b"],
    "text": ["s", "u", "x"],
    "str": ["s", "u", "i"],
    "cased": ["s", "u", "w"],
    "zone": ["'UTC'", "'America/New_York'"],
    "offset": ["'+00:00'", "'-05:30'"],
    "padded": ["s", "u", "b"],
    "any": ["w", "m"],
    "date": ["d", "e"],
    "timestamp": ["ts"],
    "clock": ["ts"],
    "moment": ["d", "ts", "e"],
    "natural": ["0", "2"],
    "positive": ["1", "3"],
    "plain": ["','", "'a'"],
    "regex": ["'^a'", r"'[A-Z][a-z]+|[[:digit:]]'", "'a.*b'"],
    "extractor": ["'[a-c]+'", "'a.?'"],
    "grouped": ["'a(.)'"],
    "path": ["'$.a'", "'$[0]'"],
    "document": ["j"],
    "variant": ["json_extract(j, '$.a')"],
    "list:text": ["string_to_array(s, ',')"],
    "list": ["string_to_array(s, ',')"],
}
SPANS = {
    "postgres": ["INTERVAL '1 month'", "(ts - e)", "INTERVAL '1 year -2 days 03:00:00'"],
    "days": ["INTERVAL 1 MONTH", "INTERVAL i DAY", "INTERVAL -1 YEAR", "INTERVAL n QUARTER"],
}
TYPES = {"float": "double precision", "instant": "timestamptz", "bool": "boolean"}
MYSQL_TYPES = {"text": "char", "bigint": "signed", "float": "double", "timestamp": "datetime"}
#: Rules that stand for a piece of syntax, or read the clock. `queries.txt` has the former.
UNWRITTEN = (
    *("json_", "rows_of", "try_cast", "current_", "now", "utc_", "curdate", "local", "sysdate"),
    *("like_key", "ascii_like", "text_", "time_value", "modifier", "shifted", "next_", "interval"),
    *(
        "member",
        "has_all",
        "cast_width",
        "cast_json",
        "cast_uuid",
        "grouping",
        "percentile",
        "any_value",
    ),
    *("string_agg", "array_agg", "->", "unnest", "mode", "nocase", "element", "first_of"),
    *("generate_series", "regr_intercept", "zoned_"),
)
INFIX = {"div": "DIV", "glob_match": "GLOB", "regexp": "REGEXP", "iregexp": "~*"}
WINDOWS = ("row_number", "rank", "dense_", "percent_", "cume_", "ntile", "lag", "lead", "_value")


def selects(dialect):
    found = []
    for (own, name), listed in rules().items():
        if own != dialect or (name.startswith(UNWRITTEN) and name != "json_unquote"):
            continue
        for rule in listed:
            options = [choices(dialect, name, one) for one in rule.parameters]
            for arguments in product(*options):
                call = written(dialect, name, arguments)
                if rule.result == "interval" and dialect == "postgres":  # Drivers differ on years.
                    call = f"TIMESTAMP '2000-01-31' + ({call})"
                elif rule.result == "time" and dialect == "mysql":  # Its driver gives a duration.
                    call = f"CAST({call} AS char)"
                elif rule.result == "real":
                    call = f"CAST({call} AS double precision)"
                if not rule.is_aggregate:
                    found.append(f"SELECT id, {call} FROM t")
                elif name.startswith(WINDOWS) or name.endswith(WINDOWS):
                    found.append(f"SELECT id, {call} OVER (ORDER BY n DESC, id) FROM t")
                else:
                    found.append(f"SELECT g, {call} FROM t GROUP BY g")
    return [sql for sql in dict.fromkeys(found) if "'now'" not in sql]


def choices(dialect, name, parameter):
    if parameter == "unit" or parameter.startswith("'"):
        units = "year|quarter|month|week|day|hour|minute|second"
        words = (units if parameter == "unit" else parameter.strip("'")).split("|")
        is_quoted = dialect in ("postgres", "sqlite") and name != "extract"
        return [f"'{w}'" if is_quoted and not w.isdigit() else w for w in words]
    if parameter == "pattern":
        return PATTERNS[dialect]
    if parameter in ("reading", "timed"):
        if dialect in ("postgres", "snowflake"):
            return ["'DD/MM/YYYY'", "'YYYY-MM-DD HH24:MI:SS'"]
        return ["'%d/%m/%Y'", "'%Y-%m-%d %H:%M:%S'" if dialect == "bigquery" else "'%Y-%m-%d %T'"]
    if parameter in ("interval", "span", "days"):
        if dialect in ("postgres", "snowflake"):
            return SPANS["postgres"][: 3 if dialect == "postgres" else 1]
        return SPANS["days"] + ["INTERVAL n HOUR"] * (parameter != "days")
    if parameter.endswith("..."):
        return ["s, i, u", "d, b, f"]
    if parameter == "str" and (dialect == "postgres" or name == "replace") and name != "||":
        return ARGUMENTS["text"][:2]
    return ARGUMENTS.get(parameter, [])


def written(dialect, name, arguments):
    if name.startswith("cast_"):
        kind = name.removeprefix("cast_")
        types = MYSQL_TYPES if dialect == "mysql" else TYPES
        return f"CAST({arguments[0]} AS {types.get(kind, kind)})"
    if name == "regexp" and dialect == "postgres":
        return " ~ ".join(arguments)
    if not name[0].isalpha() or (name in INFIX and (name != "div" or dialect == "mysql")):
        return f" {INFIX.get(name, name)} ".join(arguments)
    inside = {"extract": " FROM ", "position": " IN "}.get(name, ", ").join(arguments)
    if dialect == "mysql" and name.endswith("trim") and len(arguments) == 2:
        side = {"l": "LEADING", "r": "TRAILING", "t": "BOTH"}[name[0]]
        return f"trim({side} {arguments[1]} FROM {arguments[0]})"
    return f"{'-' if name == 'negative' else name}({inside or '*' * (name == 'count')})"


def corpus(dialect):
    """The queries of `queries.txt`."""
    tag = {"postgres": "pg", "sqlite": "lite", "mysql": "my", "snowflake": "sf", "bigquery": "bq"}
    found = []
    for line in Path(__file__).with_name("queries.txt").read_text().splitlines():
        tags, _, text = line.partition(" ")
        if tags == "all" or tag[dialect] in tags.split(","):
            each = [f"SELECT id, {one} FROM t" for one in text.split(" ; ")]
            found += [text] if "SELECT" in text else each
    return found
