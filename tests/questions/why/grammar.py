"""Random SQL that SQLite and DuckDB read alike. Every relation has the columns x and y."""

from itertools import count

BASES = [
    "SELECT a AS x, b AS y FROM r",
    "SELECT b AS x, c AS y FROM s",
    "SELECT c AS x, c AS y FROM t",
]
COMPARISONS = ["=", "=", "<", "<=", ">", ">=", "<>"]


class Grammar:
    def __init__(self, random, monotone=False):
        self.random, self.monotone = random, monotone
        self.aliases = (f"q{number}" for number in count())

    def pick(self, plain, others=()):
        return self.random.choice([*plain, *([] if self.monotone else others)])

    def column(self, aliases):
        return f"{self.random.choice(aliases)}.{self.random.choice('xy')}"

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
        return f"{one} {kind} {other} ON {test}", [left, right]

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
            return self.pick(BASES)
        kind = self.pick(["select", "select", "set"], ["group"])
        if kind == "set":
            operator = self.pick(["UNION", "UNION ALL", "INTERSECT"], ["EXCEPT"])
            sides = (f"SELECT x, y FROM {self.source(depth - 1)[0]}" for _ in range(2))
            return f" {operator} ".join(sides)
        sources, aliases = self.sources(depth - 1)
        rows, key = (
            f"FROM {sources} WHERE {self.condition(aliases, depth - 1)}",
            self.column(aliases),
        )
        if kind == "group":
            return f"SELECT {key} AS x, {self.aggregate(aliases)} AS y {rows} GROUP BY {key}{self.having(aliases)}"
        return f"SELECT {self.pick(['', 'DISTINCT'])} {key} AS x, {self.value(aliases)} AS y {rows}"

    def query(self):
        sources, aliases = self.sources(self.pick([0, 1, 1, 2]))
        rows, key = (
            f"FROM {sources} WHERE {self.condition(aliases, self.pick([0, 1, 2]))}",
            self.column(aliases),
        )
        value = f"{self.aggregate(aliases)} AS v"
        return self.pick(
            [f"SELECT DISTINCT {key} {rows}", f"SELECT 1 {rows}"],
            [
                f"SELECT {value} {rows}",
                f"SELECT {key}, {value} {rows} GROUP BY {key}{self.having(aliases)}",
            ],
        )
