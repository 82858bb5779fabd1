"""Reasons in random trees of joins, judged by plain DuckDB on the query with filters left out."""

import re
from dataclasses import dataclass
from itertools import combinations
from random import Random

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from tests.seeds import seeds

WRAPPERS = [
    "{}",
    "{}",
    "SELECT DISTINCT * FROM ({})",
    "SELECT *, count(*) FROM ({}) GROUP BY ALL",
    "SELECT *, unnest([1, 2]) FROM ({})",
    "FROM ({}) QUALIFY count(*) OVER () > 0",
]


def random_joins(random, names):
    """A FROM clause in which one equality links each pair of sides."""
    if len(names) == 1:
        return names[0]
    cut = random.choice([len(names) - 1, random.randrange(1, len(names))])
    sides = names[:cut], names[cut:]
    keys = [f"{random.choice(side)}.{random.choice('xy')}" for side in sides]
    if random.random() < 0.2:  # This one lets padded rows find a partner.
        keys[0] = f"COALESCE({keys[0]}, 0)"
    kind = random.choice(["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"])
    left, right = (random_joins(random, side) for side in sides)
    return f"({left} {kind} {right} ON {' = '.join(keys)})"


@dataclass
class Case:
    tables: dict
    joins: str
    filters: list
    answer: dict  # By table, the value of its `v`.

    @classmethod
    def of(cls, random):
        names = list("abcd")[: random.randint(2, 4)]
        tables = {
            name: [(k, *random.choices([0, 1, 2, None], [3, 3, 3, 1], k=4)) for k in range(4)]
            for name in names
        }
        tests = [f"{name}.w {test}" for name in names for test in ("> 0", "< 2", "IS NULL")]
        shown = random.sample(names, random.randint(1, 2))
        answer = {name: random.randrange(3) for name in shown}
        return cls(tables, random_joins(random, names), random.sample(tests, 2), answer)

    @property
    def sql(self):
        items = ", ".join(f"{name}.v AS {name}v" for name in self.answer)
        return f"SELECT {items} FROM {self.joins} WHERE {' AND '.join(self.filters)}"

    def ids(self, table, conditions, rows=None):
        tables = ", ".join(
            f"{name}(id, x, y, v, w) AS (VALUES {', '.join(map(str, cells))})".replace(
                "None", "NULL"
            )
            for name, cells in self.tables.items()
        )
        where = " AND ".join(["true", *conditions])
        select = f"WITH {tables} SELECT {table}.id FROM {rows or self.joins} WHERE {where}"
        return {row for (row,) in duckdb.execute(select).fetchall()}

    def giving_answer(self, table, without):
        wanted = [f"{name}.v = {value}" for name, value in self.answer.items()]
        return self.ids(table, [*wanted, *(one for one in self.filters if one not in without)])

    def least_relaxations(self):
        subsets = (set(one) for size in range(3) for one in combinations(self.filters, size))
        enough = [one for one in subsets if self.giving_answer("a", one)]
        return [one for one in enough if not any(other < one for other in enough)]


def check(seed):
    random = Random(seed)
    while (relaxations := (case := Case.of(random)).least_relaxations()) == [set()]:
        pass
    sql = random.choice(WRAPPERS).format(case.sql)
    exogenous = list(case.tables)  # This spares the search for deletions.
    answer = {f"{name}v": value for name, value in case.answer.items()}
    frames = {
        name: pd.DataFrame(rows, columns=["id", *"xyvw"], dtype="Int64")
        for name, rows in case.tables.items()
    }
    stops = ax.Database(frames).why_not(sql, answer, exogenous=exogenous).to_dict()["stops"]
    reasons = [[one for one in stops if one["reason"] == k] for k in {s["reason"] for s in stops}]
    assert reasons, sql
    found = []
    for reason in reasons:
        conditions = {stop["condition"] for stop in reason}
        if conditions <= set(case.filters):
            found.append(conditions)
        for stop in reason:
            check_stop(case, stop, conditions, (sql, answer, stop))
    assert sorted(map(sorted, found)) == sorted(map(sorted, relaxations)), (sql, answer, stops)


def check_stop(case, stop, reason, shown):
    table, condition, rows = stop["table"], stop["condition"], set(stop["rows"])
    if stop["kind"] == "value":
        wanted = re.sub(r"(\w)v", r"\1.v", condition)
        assert not case.ids(table, [wanted], table), shown
    elif condition.startswith("LEFT JOIN"):
        assert not case.giving_answer("a", case.filters), shown
    elif stop["kind"] == "filter":
        assert condition in case.filters, shown
        if reason <= set(case.filters) and table in case.tables:
            assert rows == case.giving_answer(table, reason), shown
    elif table in case.tables:
        assert rows, shown
        if f"{table}." in condition:  # Otherwise the key is one that a LEFT JOIN brought them.
            assert rows.isdisjoint(case.giving_answer(table, case.filters)), shown


@pytest.mark.parametrize("seed", seeds(2))
def test_reasons_are_what_must_be_left_out(seed):
    check(seed)
