"""Random constraints on many random databases of six rows, told apart by the column i."""

from random import Random

import pandas as pd
import pytest

import asp_explain as ax
from tests.questions.repairs.oracle import COLUMNS, SEMANTICS, Case
from tests.seeds import seeds
from tests.volume import CASES

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

SIZES = {"r": 4, "s": 2}
# The oracle's constraints, each confined to the rows of one case.
PER_CASE = {
    "r: a -> b": "r: i, a -> b",
    "r: c -> a, b": "r: i, c -> a, b",
    "r: a, b -> c": "r: i, a, b -> c",
    "s: key(a)": "s: key(i, a)",
    ":- s(X,Y), s(Z,Y), X < Z.": ":- s(I,X,Y), s(I,Z,Y), X < Z.",
    "r: t1&t2&LTE(t1.a,t2.a)&GT(t1.c,t2.c)": "r: t1&t2&EQ(t1.i,t2.i)&LTE(t1.a,t2.a)&GT(t1.c,t2.c)",
    "r: check(a + b < 3 AND c % 3 != 1)": "r: check(a + b < 3 AND c % 3 != 1)",
    ":- r(X,X,2).": ":- r(_,X,X,2).",
    ":- s(_,X), r(X,Y,_), s(Y,_).": ":- s(I,_,X), r(I,X,Y,_), s(I,Y,_).",
    "r[b] <= s[a]": "r[i, b] <= s[i, a]",
    "s[b] <= r[a]": "s[i, b] <= r[i, a]",
    "s[b] <= s[a]": "s[i, b] <= s[i, a]",
    "s[a, b] <= r[c, a]": "s[i, a, b] <= r[i, c, a]",
    ":- s(X,_), not r(_,_,X).": ":- s(I,X,_), not r(I,_,_,X).",
    "p(X,Y) :- s(X,Y). p(X,Z) :- p(X,Y), s(Y,Z). :- p(X,X).": (
        "p(I,X,Y) :- s(I,X,Y). p(I,X,Z) :- p(I,X,Y), s(I,Y,Z). :- p(I,X,X)."
    ),
}


def together(cases):
    def frame(name):
        rows = [(i, *row) for i, case in enumerate(cases) for row in case.tables[name]]
        return pd.DataFrame(rows, columns=["i", *COLUMNS[name]], dtype="Int64")

    return ax.Database({name: frame(name) for name in SIZES})


def of_case(number, rows):
    return {(name, row % SIZES[name]) for name, row in rows if row // SIZES[name] == number}


@pytest.mark.parametrize("seed", seeds(2))
def test_repairs(seed, record_property):
    random = Random(seed)
    constraints, semantics = (
        random.sample(list(PER_CASE), random.randint(1, 3)),
        SEMANTICS[seed % 2],
    )
    tables = [Case.draw(random.random(), PER_CASE, SIZES.values()).tables for _ in range(CASES)]
    cases = [Case(own, constraints) for own in tables]
    result = together(cases).repairs([PER_CASE[one] for one in constraints], semantics)
    assert result.status == "exact"
    [gone], always, sometimes = result.deletions, result.always_deleted, result.sometimes_deleted
    for number, case in enumerate(cases):
        true = case.repairs(semantics)
        assert of_case(number, gone) in true
        assert of_case(number, always) == frozenset.intersection(*true)
        assert of_case(number, sometimes) == frozenset.union(*true)
    record_property("databases repaired", CASES)
    record_property(
        "databases repaired, with a violation", sum(not case.satisfied(()) for case in cases)
    )
