"""Witnesses, probability, possible answers, support and cascades, each against its definition."""

import copy
from fractions import Fraction as F
from math import prod
from pathlib import Path
from random import Random

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.questions.why.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.why import oracle
from tests.questions.why.grammar import Grammar
from tests.seeds import seeds

PROGRAMS = Path(__file__).parents[3] / "programs" / "queries"


def values(result, score):
    return {(line.table, line.row): getattr(line, score) for line in result.to_frame().itertuples()}


def case(seed, monotone=False):
    random = Random(f"theory {seed}")
    tables, sql = oracle.random_tables(random, rows=6), Grammar(random, monotone).query()
    players = [(name, row) for name, rows in tables.items() for row in range(len(rows))]
    worlds = oracle.run_everywhere(tables, sql, players)
    if " AS v " in sql:
        games = [{row[:-1]: oracle.meant(row[-1]) for row in rows} for rows in worlds]
    else:
        games = [dict.fromkeys(rows, 1) for rows in worlds]
    return oracle.database(tables), sql, players, games


def minimal_sets(players, games, answer):
    masks = [mask for mask, game in enumerate(games) if answer in game]
    minimal = [mask for mask in masks if not any(mask & other == other != mask for other in masks)]
    return {frozenset(one for k, one in enumerate(players) if mask >> k & 1) for mask in minimal}


def method(seed):
    return only(METHODS, "replay" if seed % 3 == 2 else "tracing")


@pytest.mark.parametrize("seed", seeds(9))
def test_possible_answers_with_their_witnesses_and_probabilities(seed):
    database, sql, players, games = case(seed)
    with method(seed):
        result = database.why(sql, possible=True, scores=oracle.SCORES, fractions=True)
    assert sorted(result.answers, key=repr) == sorted(set().union(*games), key=repr)
    lines = oracle.lines_of(result)
    for answer in result.answers:
        worth, holds = [game.get(answer, 0) for game in games], [answer in game for game in games]
        assert result.probability(answer) == F(sum(worth), len(games))
        assert set(map(frozenset, result.witnesses(answer))) == minimal_sets(players, games, answer)
        for number, player in enumerate(players):
            truth, line = oracle.scores(worth, holds, number), lines.get((answer, *player), {})
            assert [line.get(name, 0) for name in oracle.SCORES] == [
                truth[name] for name in oracle.SCORES
            ]
    result.verify()


@pytest.mark.parametrize("seed", seeds(6))
def test_support(seed):
    database, sql, players, games = case(seed, monotone=True)
    with method(seed):
        result = database.why(sql, scores="support", fractions=True)
    lines = oracle.lines_of(result)
    for answer in games[-1]:
        witnesses = minimal_sets(players, games, answer)
        for player in players:
            truth = sum(F(1, len(witness)) for witness in witnesses if player in witness)
            assert lines.get((answer, *player), {}).get("support", 0) == truth
    result.verify()


def test_the_support_of_the_stores():
    folder = PROGRAMS / "stores"
    result = ax.Database(folder / "data.lp").why(
        rules=folder / "query.lp", scores="support", fractions=True
    )
    assert values(result, "support") == {
        ("s", 2): F(5, 6),
        ("r", 2): F(1, 2),
        ("s", 0): F(1, 3),
        ("r", 0): F(1, 3),
    }
    assert result.witnesses(limit=1) == [{("r", 2), ("s", 2)}]


def test_support_follows_a_recursion_with_cycles():
    edges = ax.Database({"e": pd.DataFrame({"a": [0, 1, 1, 2, 0], "b": [1, 2, 0, 1, 2]})})
    rules = "p(0). p(Y) :- p(X), e(X,Y). answer :- p(2)."
    scores = values(edges.why(rules=rules, scores="support"), "support")
    assert scores == {("e", 4): 1, ("e", 0): 0.5, ("e", 1): 0.5}


def test_support_needs_a_monotone_query():
    database = ax.Database({"t": pd.DataFrame({"x": [1, 2, 3]})})
    pairs = database.why("SELECT 1 FROM t HAVING count(*) > 1", scores="support")
    assert list(pairs.to_frame().support) == [1, 1, 1]
    with pytest.raises(ax.UnsupportedError, match="support is defined where"):
        database.why("SELECT 1 FROM t HAVING count(*) <> 2", scores="support")


def test_a_lineage_drops_witnesses_that_contain_others():
    result = ax.Lineage([[1, 2], [2, 1], [1, 2, 3], [4]]).why("support", fractions=True)
    assert result.witnesses() == [{("", 4)}, {("", 1), ("", 2)}]
    assert result.probability() == F(5, 8)


def test_the_probability_uses_the_rows_own_chances():
    chances = [0.5, 0.25, 0.1]
    database = ax.Database({"t": pd.DataFrame({"p": chances, "x": [4, 8, 10]})})
    some = database.why("SELECT DISTINCT 1 FROM t", probability={"t": "p"})
    assert some.probability() == pytest.approx(1 - prod(1 - p for p in chances))
    assert database.why(
        "SELECT sum(x) FROM t", probability={"t": "p"}
    ).probability() == pytest.approx(5)


def test_a_possible_answer_says_what_brings_it_in():
    database = ax.Database({"t": pd.DataFrame({"x": range(20)})})
    result = database.why(
        "SELECT x FROM t WHERE x = (SELECT max(x) FROM t)", possible=True, answer=2
    )
    assert str(result).startswith("2 is not returned, but would be after deleting 17 rows.")
    document = copy.deepcopy(result.to_dict())
    result.verify()
    document["answers"][0]["returned_without"].pop()
    with pytest.raises(ax.VerificationError, match="does not return"):
        result._audit(document, result._call.subject, Audit())


def test_the_courses_cascade():
    database = ax.Database(PROGRAMS / "courses" / "data.lp")
    result = database.why(
        rules='answer :- dep(_,"john").',
        constraints="dep[c1, c2] <= course[c3, c2]",
        cascade=True,
        fractions=True,
    )
    assert values(result, "shapley") == {
        ("dep", 0): F(2, 3),
        ("course", 0): F(1, 6),
        ("course", 4): F(1, 6),
    }
    assert "brute force" in str(result.verify())


@pytest.mark.parametrize("seed", seeds(6))
def test_cascades_through_chains_and_cycles(seed):
    random = Random(seed)
    keys = [random.randrange(3) for _ in range(3)]
    tables = {
        "s": [(key, random.choice([*keys, None])) for key in keys],
        "r": [(random.randrange(1, 9), random.choice([*keys, None])) for _ in range(3)],
        "t": [],
    }
    links = [("r", 1), ("s", 1)][: 1 + seed % 2]
    players = [
        (name, row)
        for name in "rs"
        for row in range(3)
        if seed % 4 or name == "r" or keys[row] != keys[0]
    ]

    def total(mask):
        kept = {one for k, one in enumerate(players) if mask >> k & 1} | (
            {("s", row) for row in range(3)} - set(players)
        )
        for _ in players:
            offered = {None} | {tables["s"][row][0] for name, row in kept if name == "s"}
            kept -= {
                (t, row)
                for t, row in players
                if (t, 1) in links and tables[t][row][1] not in offered
            }
        return sum(tables["r"][row][0] for name, row in kept if name == "r")

    with method(seed):
        result = oracle.database(tables).why(
            "SELECT sum(a) FROM r",
            constraints=["r[b] <= s[b]", "s[c] <= s[b]"][: len(links)],
            cascade=True,
            exogenous={} if seed % 4 else {"s": f"b = {keys[0]}"},
            fractions=True,
        )
    worth, ours = [total(mask) for mask in range(2 ** len(players))], values(result, "shapley")
    for number, player in enumerate(players):
        assert ours.get(player, 0) == oracle.scores(worth, worth, number)["shapley"]
    result.verify()


def test_a_cascade_needs_an_inclusion_dependency():
    with pytest.raises(ax.InputError, match="follows inclusion dependencies"):
        ax.Database({"t": pd.DataFrame({"x": [1]})}).why("FROM t", cascade=True)


def test_an_answer_that_no_subset_returns_is_an_error():
    database = ax.Database({"t": pd.DataFrame({"x": [1, 2]})})
    with pytest.raises(ax.InputError, match=r"no subset|does not return"):
        database.why("FROM t WHERE x NOT IN (FROM t)", possible=True, answer=1)
