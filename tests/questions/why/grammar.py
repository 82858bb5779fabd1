"""Random SQL that SQLite and DuckDB read alike. Every relation has the columns x and y.

With `per_case`, every table and relation also has a column i, and rows of different i never meet.
"""

from itertools import count

BASES = ["a AS x, b AS y FROM r", "b AS x, c AS y FROM s", "c AS x, c AS y FROM t"]
COMPARISONS = ["=", "=", "<", "<=", ">", ">=", "<>"]


class Grammar:
    def __init__(self, random, monotone=False, per_case=False):
        self.random, self.monotone, self.per_case = random, monotone, per_case
        self.case_column = "i, " if per_case else ""
        self.aliases = (f"q{number}" for number in count())

    def pick(self, plain, others=()):
        return self.random.choice([*plain, *([] if self.monotone else others)])

    def column(self, aliases):
        return f"{self.random.choice(aliases)}.{self.random.choice('xy')}"

    def case(self, aliases):
        """Either side of an outer join may be missing."""
        columns = ", ".join(f"{alias}.i" for alias in aliases)
        return columns if len(aliases) == 1 else f"coalesce({columns})"

    def and_same_case(self, alias, others):
        return f" AND {alias}.i = {self.case(others)}" if self.per_case else ""

    def select(self, aliases, columns, distinct=""):
        case = f"{self.case(aliases)} AS i, " if self.per_case else ""
        return f"SELECT {distinct} {case}{columns}"

    def group_by(self, aliases, *keys):
        keys = [self.case(aliases), *keys] if self.per_case else keys
        return f" GROUP BY {', '.join(keys)}" if keys else ""

    def value(self, aliases):
        one, other = self.column(aliases), self.column(aliases)
        return self.pick([one, one, one, f"{one} + {other}", f"coalesce({one}, 1)", f"abs({one})"])

    def aggregate(self, aliases):
        value = self.value(aliases)
        calls = [f"{name}({value})" for name in ("sum", "count", "min", "max", "avg")]
        call = self.pick([*calls, "count(*)", f"count(DISTINCT {value})", f"sum(DISTINCT {value})"])
        return self.pick(
            [call] * 5 + [f"{call} * 2 - count(*)", f"coalesce({call}, 4)", f"abs({call})"]
        )

    def source(self, depth):
        alias = next(self.aliases)
        return f"({self.relation(depth)}) AS {alias}", alias

    def sources(self, depth):
        (one, left), (other, right) = self.source(depth), self.source(depth - 1)
        if self.random.random() < 0.45:
            return one, [left]
        kind = self.pick(["JOIN", "JOIN"], ["LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
        test = f"{self.column([left])} {self.pick(['=', '=', '<'])} {self.column([right])}"
        return f"{one} {kind} {other} ON {test}{self.and_same_case(left, [right])}", [left, right]

    def condition(self, aliases, depth):
        compared = f"{self.value(aliases)} {self.pick(COMPARISONS)}"
        if depth <= 0:
            return self.pick(
                [f"{compared} {self.column(aliases)}", f"{compared} 1", "1 = 1", "1 = 1"]
            )
        source, alias = self.source(depth - 1)
        link = self.pick(
            ["1 = 1", f"{self.column([alias])} {self.pick(COMPARISONS)} {self.column(aliases)}"]
        )
        link += self.and_same_case(alias, aliases)
        rows = f"FROM {source} WHERE {link} AND {self.condition([alias, *aliases], depth - 2)}"
        tested, member = self.column(aliases), f"IN (SELECT {self.column([alias])} {rows})"
        plain = [f"EXISTS (SELECT 1 {rows})", f"{tested} {member}", self.condition(aliases, 0)]
        scalar = f"{compared} (SELECT {self.aggregate([alias])} {rows})"
        test = self.pick(
            plain,
            [f"NOT {plain[0]}", f"{tested} NOT {member}", scalar, scalar, f"({plain[1]}) IS NULL"],
        )
        return self.pick([test, test, test, f"({test} OR {tested} = 2)"])

    def having(self, aliases):
        return self.pick(
            [
                "",
                "",
                f" HAVING {self.aggregate(aliases)} {self.pick(COMPARISONS)} {self.pick('012')}",
            ]
        )

    def relation(self, depth):
        if depth <= 0:
            return f"SELECT {self.case_column}{self.pick(BASES)}"
        kind = self.pick(["select", "select", "set"], ["group"])
        if kind == "set":
            operator = self.pick(["UNION", "UNION ALL", "INTERSECT"], ["EXCEPT"])
            sides = (
                f"SELECT {self.case_column}x, y FROM {self.source(depth - 1)[0]}" for _ in range(2)
            )
            return f" {operator} ".join(sides)
        sources, aliases = self.sources(depth - 1)
        rows, key = (
            f"FROM {sources} WHERE {self.condition(aliases, depth - 1)}",
            self.column(aliases),
        )
        if kind == "group":
            select = self.select(aliases, f"{key} AS x, {self.aggregate(aliases)} AS y")
            return f"{select} {rows}{self.group_by(aliases, key)}{self.having(aliases)}"
        distinct = self.pick(["", "DISTINCT"])
        select = self.select(aliases, f"{key} AS x, {self.value(aliases)} AS y", distinct)
        return f"{select} {rows}"

    def query(self):
        sources, aliases = self.sources(self.pick([0, 1, 1, 2]))
        rows, key = (
            f"FROM {sources} WHERE {self.condition(aliases, self.pick([0, 1, 2]))}",
            self.column(aliases),
        )
        value = f"{self.aggregate(aliases)} AS v"
        groups = f"{self.group_by(aliases, key)}{self.having(aliases)}"
        return self.pick(
            [
                f"{self.select(aliases, key, 'DISTINCT')} {rows}",
                f"{self.select(aliases, 1)} {rows}",
            ],
            [
                f"{self.select(aliases, value)} {rows}{self.group_by(aliases)}",
                f"{self.select(aliases, f'{key}, {value}')} {rows}{groups}",
            ],
        )
