"""Every score from its definition, with a real engine running the query on every sub-instance."""

import sqlite3
from fractions import Fraction
from math import comb, inf, prod

import duckdb
import pandas as pd
import pytest

import asp_explain as ax

COLUMNS = {"r": ["a", "b"], "s": ["b", "c"], "t": ["c"]}
SCORES = ["responsibility", "shapley", "banzhaf"]


def random_tables(random, rows=7, values=(0, 1, 1, 2, 2, 3, -2, None)):
    names = ["r", "s", *random.choices("rrsst", k=rows - 2)]
    return {
        name: [tuple(random.choices(values, k=len(columns))) for _ in range(names.count(name))]
        for name, columns in COLUMNS.items()
    }


def database(tables):
    frames = {
        n: pd.DataFrame(rows, columns=COLUMNS[n], dtype="Int64") for n, rows in tables.items()
    }
    return ax.Database(frames)


def run_everywhere(tables, sql, players, engine="sqlite"):
    """The query's rows on each subset of the players, by bit mask."""
    connection = (
        sqlite3.connect(":memory:") if engine == "sqlite" else duckdb.connect(config={"threads": 1})
    )
    connection.execute("CREATE TABLE world (mask INTEGER)")
    connection.execute("INSERT INTO world VALUES (0)")
    for name, rows in tables.items():
        columns = COLUMNS[name]
        connection.execute(
            f"CREATE TABLE all_{name} (bit BIGINT, {' BIGINT, '.join(columns)} BIGINT)"
        )
        for position, row in enumerate(rows):
            bit = 1 << players.index((name, position)) if (name, position) in players else 0
            connection.execute(f"INSERT INTO all_{name} VALUES (?{', ?' * len(row)})", [bit, *row])
        connection.execute(
            f"CREATE VIEW {name} AS SELECT {', '.join(columns)} FROM all_{name}, world WHERE bit & mask = bit"
        )
    worlds = []
    for mask in range(2 ** len(players)):
        connection.execute("UPDATE world SET mask = ?", [mask])
        worlds.append(connection.execute(sql).fetchall())
    return worlds


def semivalue(values, player, weight):
    bit = 1 << player
    return sum(
        weight(mask) * (values[mask | bit] - value)
        for mask, value in enumerate(values)
        if not mask & bit and values[mask | bit] != value
    )


def contingency_sets(holds, player):
    everyone, bit = len(holds) - 1, 1 << player
    return [
        everyone - mask
        for mask, there in enumerate(holds)
        if there and mask & bit and not holds[mask - bit]
    ]


def scores(values, holds, player, chances=None):
    n = len(values).bit_length() - 1
    size = min((gone.bit_count() for gone in contingency_sets(holds, player)), default=inf)

    def chance(mask):
        return prod(p if mask >> i & 1 else 1 - p for i, p in enumerate(chances) if i != player)

    return {
        "responsibility": 0 if size == inf else Fraction(1, 1 + size),
        "shapley": semivalue(
            values, player, lambda mask: Fraction(1, n * comb(n - 1, mask.bit_count()))
        ),
        "banzhaf": semivalue(values, player, lambda _: Fraction(2, 2**n)),
        **({"causal_effect": semivalue(values, player, chance)} if chances else {}),
    }


def meant(value):
    """A float as the simple fraction that it stands for, if there is one."""
    exact = Fraction(value or 0)
    simple = exact.limit_denominator(10**6)
    return simple if abs(simple - exact) < 1e-12 else exact


def lines_of(result):
    return {
        (line["answer"], line["table"], line["row"]): line
        for line in result.to_frame().to_dict("records")
    }


def assert_matches(result, worlds, players, aggregate=False):
    """With `aggregate`, the last column is explained, if the others tell the query's rows apart."""
    aggregate = aggregate and len({row[:-1] for row in worlds[-1]}) == len(worlds[-1])
    games = [
        {row[:-1]: meant(row[-1]) for row in rows} if aggregate else dict.fromkeys(rows, 1)
        for rows in worlds
    ]
    assert set(result.answers) == set(games[-1])
    assert result.status == "exact"
    lines = lines_of(result)
    assert {key[1:] for key in lines} <= set(players)
    for answer in result.answers:
        values, holds = [game.get(answer, 0) for game in games], [answer in game for game in games]
        for number, player in enumerate(players):
            line = lines.get((answer, *player), {})
            for name, truth in scores(values, holds, number).items():
                ours = line.get(name, 0)
                assert ours == (
                    pytest.approx(float(truth), abs=1e-10) if type(ours) is float else truth
                ), (answer, player, name)
            if line.get("responsibility"):
                gone = sum(1 << players.index(row) for row in result.contingency(*player, answer))
                assert gone in contingency_sets(holds, number)
                assert 1 + gone.bit_count() == round(1 / line["responsibility"])
        fewest = min(
            (len(players) - m.bit_count() for m, there in enumerate(holds) if not there),
            default=None,
        )
        assert result.resilience(answer) == fewest


def check(tables, sql, random, engine="sqlite", rules=None):
    """A query whose last column is called `v` is an aggregate."""
    fixed = random.choice([{}, {}, {}, {"t": None}, {"r": "a = 1"}])
    players = [
        (name, position)
        for name, rows in tables.items()
        for position, row in enumerate(rows)
        if name not in fixed or (name == "r" and row[0] != 1)
    ]
    result = database(tables).why(
        **{"rules": rules} if rules else {"sql": sql},
        scores=SCORES,
        exogenous=fixed,
        fractions=random.random() < 0.5,
        engine="auto" if " / " in sql or "sign(" in sql else random.choice(["auto", "clingo"]),
    )
    assert_matches(result, run_everywhere(tables, sql, players, engine), players, " AS v " in sql)
    return result
