"""One random query on many random databases of seven rows, told apart by the column i."""

import sqlite3
from collections import defaultdict
from math import comb
from random import Random

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from tests.questions.why.grammar import Grammar
from tests.questions.why.oracle import COLUMNS, SCORES, random_tables
from tests.seeds import seeds
from tests.volume import CASES

ROWS = 7
MASKS = np.arange(2**ROWS)
SIZES = np.array([int(mask).bit_count() for mask in MASKS])


def random_frames(random):
    """Each row has its case, and its bit among the rows of that case."""
    rows = defaultdict(list)
    for case in range(CASES):
        bits = iter(range(ROWS))
        for name, own in random_tables(random, ROWS).items():
            rows[name] += [(case, *row, next(bits)) for row in own]
    return {
        name: pd.DataFrame(rows[name], columns=["i", *columns, "bit"], dtype="Int64")
        for name, columns in COLUMNS.items()
    }


def in_sqlite(frames):
    connection = sqlite3.connect(":memory:")
    for name, frame in frames.items():
        frame.to_sql(f"all_{name}", connection, index=False)
        connection.execute(f"CREATE TABLE {name} AS SELECT * FROM all_{name}")
        connection.execute(f"CREATE INDEX cases_of_{name} ON {name} (i)")
    return connection


def fruitful_query(random, connection):
    """Many random queries return next to nothing, which would leave no score to compare."""
    while True:
        sql = Grammar(random, monotone=random.random() < 0.25, per_case=True).query()
        if len({row[0] for row in connection.execute(sql)}) >= CASES / 5:
            return sql


def true_games(connection, sql):
    """For each answer, whether each subset of its case's rows gives it, and with what value."""
    games = defaultdict(lambda: (np.zeros(len(MASKS), bool), np.zeros(len(MASKS))))
    for mask in range(len(MASKS)):
        for name in COLUMNS:
            connection.execute(f"DELETE FROM {name}")
            connection.execute(
                f"INSERT INTO {name} SELECT * FROM all_{name} WHERE {mask} >> bit & 1"
            )
        for row in connection.execute(sql):
            answer, value = (row[:-1], row[-1] or 0) if " AS v " in sql else (row, 1)
            holds, values = games[answer]
            holds[mask], values[mask] = True, value
    return {answer: (holds, values) for answer, (holds, values) in games.items() if holds[-1]}


def true_scores(holds, values):
    scores = []
    for bit in range(ROWS):
        without = MASKS[MASKS >> bit & 1 == 0]
        within = without + 2**bit
        gains = values[within] - values[without]
        kept = SIZES[within[holds[within] & ~holds[without]]]
        responsibility = 1 / (1 + ROWS - kept.max()) if len(kept) else 0
        shapley = gains @ [1 / (ROWS * comb(ROWS - 1, size)) for size in SIZES[without]]
        scores.append([responsibility, shapley, gains.mean()])
    return scores


@pytest.mark.parametrize("seed", seeds(1))
def test_queries(seed, record_property):
    random = Random(seed)
    frames = random_frames(random)
    connection = in_sqlite(frames)
    print(sql := fruitful_query(random, connection))
    result = ax.Database(frames).why(sql, scores=SCORES)
    games = true_games(connection, sql)
    assert result.status == "exact"
    assert set(result.answers) == set(games)

    places = {name: frame[["i", "bit"]].to_numpy(int) for name, frame in frames.items()}
    ours = defaultdict(lambda: np.zeros((ROWS, len(SCORES))))
    for line in result.to_frame().to_dict("records"):
        case, bit = places[line["table"]][line["row"]]
        scores = [float(line[name]) for name in SCORES]
        if case == line["answer"][0]:
            ours[line["answer"]][bit] = scores
        else:
            assert not any(scores)
    for answer, game in games.items():
        assert np.allclose(ours[answer], true_scores(*game), rtol=0, atol=1e-10), answer
    record_property("databases queried", CASES)
    record_property("databases queried, with an answer", len({answer[0] for answer in games}))
