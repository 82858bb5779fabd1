"""Small random instances, and the definitions run on every subset in plain Python."""

import itertools
import math
import operator
import random
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import pandas as pd

import asp_explain as ax
from tests.seeds import seeds

COLUMNS = {"r": "abc", "s": "ab"}


def seeds_from(first, count):
    """Seeds of a test's own, so that the tests do not all draw the same tables."""
    return [first + seed for seed in seeds(count)]


def holds(test, x, y):
    return x is not None and y is not None and test(x, y)


def eq(x, y):
    return holds(operator.eq, x, y)


def ne(x, y):
    return holds(operator.ne, x, y)


def pairs(rows):
    return itertools.permutations(rows, 2)


def lacks(values, offered):
    return bool(set(values) - set(offered) - {None})


def reach(s):
    found = set(s)
    for _ in s:
        found |= {(x, z) for x, y in found for w, z in s if eq(y, w)}
    return found


# Each constraint with the test for its violation.
DENIALS = {
    "r: a -> b": lambda r, s: any(eq(x[0], y[0]) and ne(x[1], y[1]) for x, y in pairs(r)),
    "r: c -> a, b": lambda r, s: any(
        eq(x[2], y[2]) and (ne(x[0], y[0]) or ne(x[1], y[1])) for x, y in pairs(r)
    ),
    "r: a, b -> c": lambda r, s: any(
        eq(x[0], y[0]) and eq(x[1], y[1]) and ne(x[2], y[2]) for x, y in pairs(r)
    ),
    "s: key(a)": lambda r, s: any(eq(x[0], y[0]) for x, y in pairs(s)),
    ":- s(X,Y), s(Z,Y), X < Z.": lambda r, s: any(
        eq(x[1], y[1]) and ne(x[0], y[0]) for x, y in pairs(s)
    ),
    "r: t1&t2&LTE(t1.a,t2.a)&GT(t1.c,t2.c)": lambda r, s: any(
        holds(operator.le, x[0], y[0]) and holds(operator.gt, x[2], y[2]) for x, y in pairs(r)
    ),
    "r: check(a + b < 3 AND c % 3 != 1)": lambda r, s: any(
        holds(lambda a, b: a + b >= 3, x[0], x[1]) or x[2] == 1 for x in r
    ),
    ":- r(X,X,2).": lambda r, s: any(eq(x[0], x[1]) and x[2] == 2 for x in r),
    ":- s(_,X), r(X,Y,_), s(Y,_).": lambda r, s: any(
        eq(u[1], x[0]) and eq(x[1], v[0]) for x in r for u in s for v in s
    ),
    "h(X,Y) :- r(X,Y,0). h(X,Y+1) :- r(X,Y,1). ok(0). :- h(X,Y), s(X,1), not ok(X).": (
        lambda r, s: any(
            eq(x[0], y[0]) and y[1] == 1 and x[0] != 0
            for x in r
            for y in s
            if x[2] == 0 or (x[2] == 1 and x[1] is not None)
        )
    ),
}
INCLUSIONS = {
    "r[b] <= s[a]": lambda r, s: lacks([x[1] for x in r], [y[0] for y in s]),
    "s[b] <= r[a]": lambda r, s: lacks([y[1] for y in s], [x[0] for x in r]),
    "s[b] <= s[a]": lambda r, s: lacks([y[1] for y in s], [y[0] for y in s]),
    "s[a, b] <= r[c, a]": lambda r, s: lacks(
        [y for y in s if None not in y], [(x[2], x[0]) for x in r]
    ),
}
RULES = {
    ":- s(X,_), not r(_,_,X).": lambda r, s: any(not any(eq(y[0], x[2]) for x in r) for y in s),
    "p(X,Y) :- s(X,Y). p(X,Z) :- p(X,Y), s(Y,Z). :- p(X,X).": lambda r, s: any(
        eq(x, y) for x, y in reach(s)
    ),
    "some :- r(1,_,_). :- s(0,_), not some.": lambda r, s: (
        any(y[0] == 0 for y in s) and not any(x[0] == 1 for x in r)
    ),
    ":- r(X,_,_), #count{R: cell(r,R,a,X)} = 2.": lambda r, s: (
        2 in Counter(x[0] for x in r if x[0] is not None).values()
    ),
    "1 { colour(X,(red;blue)) } 1 :- s(X,_). :- s(X,Y), colour(X,C), colour(Y,C).": lambda r, s: (
        not any(
            all(c[x] != c[y] for x, y in s if x is not None and y in {z for z, _ in s} - {None})
            for c in itertools.product((0, 1), repeat=3)
        )
    ),
}
EVERY = DENIALS | INCLUSIONS | RULES
POOLS = [DENIALS, DENIALS | INCLUSIONS, EVERY]
SEMANTICS = ["cardinality", "subset"]

QUERIES = {
    "answer(X) :- r(X,_,_).": lambda r, s: {(x[0],) for x in r},
    "answer(Y) :- r(X,_,_), s(X,Y).": lambda r, s: {
        (y[1],) for x in r for y in s if eq(x[0], y[0])
    },
    "answer :- s(_,X), r(_,X,_).": lambda r, s: {() for x in r for y in s if eq(y[1], x[1])},
    "h(X,Y) :- r(X,Y,_). answer(1) :- h(X,_), s(X,_). answer(X+1) :- h(X,X).": lambda r, s: (
        {(1,) for x in r for y in s if eq(x[0], y[0])} | {(x[0] + 1,) for x in r if eq(x[0], x[1])}
    ),
    "SELECT c FROM r JOIN s USING (a) WHERE r.b IN (0, 2) OR s.b NOTNULL UNION SELECT b FROM s": (
        lambda r, s: (
            {
                (x[2],)
                for x in r
                for y in s
                if eq(x[0], y[0]) and (x[1] in (0, 2) or y[1] is not None)
            }
            | {(y[1],) for y in s}
        )
    ),
    "answer(X) :- s(X,_), not r(X,_,_).": lambda r, s: {
        (y[0],) for y in s if not any(eq(y[0], x[0]) for x in r)
    },
    "answer(X,Y) :- s(X,Y). answer(X,Z) :- answer(X,Y), s(Y,Z).": lambda r, s: reach(s),
    "SELECT c FROM r EXCEPT SELECT b FROM s": lambda r, s: (
        {(x[2],) for x in r} - {(y[1],) for y in s}
    ),
    "SELECT a FROM r GROUP BY a HAVING count(*) > 1": lambda r, s: {
        (a,) for a, count in Counter(x[0] for x in r).items() if count > 1
    },
}


MONOTONE = list(QUERIES)[:5]


def as_query(text):
    return {"sql" if text.startswith("SELECT") else "rules": text}


def subsets(items):
    sizes = range(len(items) + 1)
    return [frozenset(one) for size in sizes for one in itertools.combinations(items, size)]


def minimal(sets):
    return {one for one in sets if not any(other < one for other in sets)}


def shapley(players, value):
    values, n = {kept: value(kept) for kept in subsets(players)}, len(players)
    return {
        player: sum(
            Fraction(values[kept | {player}] - values[kept], n * math.comb(n - 1, len(kept)))
            for kept in values
            if player not in kept
        )
        for player in players
    }


@dataclass
class Case:
    tables: dict
    constraints: list
    cells: bool = False

    @classmethod
    def draw(cls, seed, pool, sizes=(5, 3), cells=False):
        draw = random.Random(seed)
        values = [0, 1, 2][: draw.choice((2, 3))] * 5 + [None]
        tables = {
            name: [tuple(draw.choices(values, k=len(columns))) for _ in range(size)]
            for (name, columns), size in zip(COLUMNS.items(), sizes, strict=True)
        }
        return cls(tables, draw.sample(list(pool), draw.randint(1, 3)), cells)

    @cached_property
    def database(self):
        return ax.Database(
            {
                name: pd.DataFrame(rows, columns=list(COLUMNS[name]), dtype="Int64")
                for name, rows in self.tables.items()
            }
        )

    @cached_property
    def players(self):
        rows = [(name, row) for name, own in self.tables.items() for row in range(len(own))]
        return [(*row, one) for row in rows for one in COLUMNS[row[0]]] if self.cells else rows

    def without(self, gone):
        return [
            [
                tuple(
                    None if (name, row, column) in gone else value
                    for column, value in zip(COLUMNS[name], values, strict=True)
                )
                for row, values in enumerate(rows)
                if (name, row) not in gone
            ]
            for name, rows in self.tables.items()
        ]

    def satisfied(self, gone):
        tables = self.without(gone)
        return not any(EVERY[constraint](*tables) for constraint in self.constraints)

    def repairs(self, semantics, cost=len, protected=()):
        free = [player for player in self.players if player[:2] not in protected]
        found = set()
        for gone in subsets(free):
            if not any(smaller < gone for smaller in found) and self.satisfied(gone):
                found.add(gone)
        least = min(map(cost, found), default=0)
        return {one for one in found if semantics == "subset" or cost(one) == least}


def column(result, name):
    """A column of a result's frame, by row or cell."""
    frame = result.to_frame()
    return frame.set_index([key for key in ("table", "row", "column") if key in frame])[
        name
    ].to_dict()
