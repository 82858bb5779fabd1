"""One rule text has one meaning, whether DuckDB or clingo grounds it."""

import datetime
import random
from decimal import Decimal

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.asp.parser import parse_rules
from asp_explain.asp.program import Program
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.programs.bound_rules import bind
from asp_explain.relational.programs.vocabulary import TableVocabulary
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text
from tests.seeds import seeds

NOON = datetime.datetime(2024, 1, 1, 12)
#: For each kind of column: its values, and constants as rules may write them.
KINDS = {
    "whole": ([5, 9, 10, -3], ["5", '"5"', "9.5", '"10"', "3000000000"]),
    "large": ([2**40, 2**40 + 1, 7], ["1099511627777", "7", '"7"']),
    "real": ([0.1, 9.5, 10.0, -0.0, 0.0], ["0.1", "10", '"9.5"', "0"]),
    "exact": ([Decimal("1.50"), Decimal("12.25")], ["1.5", "2", '"12.25"']),
    "text": (["5", "10", "a", "é"], ['"5"', "a", '"b"']),
    "day": ([NOON.date(), datetime.date(2024, 2, 1)], ['"2024-01-01"', '"2024-1-1 12:00"']),
    "moment": ([NOON, datetime.datetime(2024, 1, 1)], ['"2024-01-01"', '"2024-01-01T12:00:00"']),
    "flag": ([True, False], ["true", '"false"']),
}
SHAPES = [
    "hit(R) :- cell(t,R,A,CONSTANT).",
    "hit(R) :- cell(t,R,A,X), X OP CONSTANT.",
    "hit(R) :- cell(t,R,A,X), cell(t,R,B,Y), X OP Y.",
    "hit(R) :- cell(t,R,A,X), cell(t,S,B,X), R != S.",
    "hit(R) :- cell(t,R,A,X), not cell(t,_,B,X).",
    "hit(R) :- cell(t,R,B,_), not cell(t,R,A,_).",
    "h(R,X) :- cell(t,R,A,X). hit(R) :- h(R,_).",
    "h(X) :- cell(t,_,B,X). hit(R) :- cell(t,R,A,X), not h(X).",
    "h(X) :- cell(t,_,B,X). hit(R) :- cell(t,R,A,X), h(X).",
    "h(R,X) :- cell(t,R,A,X). hit(R) :- h(R,X), Y = X, not Y OP CONSTANT.",
]


@pytest.fixture(scope="module")
def catalog():
    draw = random.Random(0)
    columns = {
        f"{kind}_{side}": pd.Series([None, *draw.choices(values, k=5)], dtype=object)
        for kind, (values, _) in KINDS.items()
        for side in "ab"
    }
    return Catalog({"T": pd.DataFrame(columns)})


def statements(text):
    return parse_rules(Text(text, "rules")).statements


def by_clingo(catalog, text):
    joined = bind(statements(f"{text} #show hit/1."), catalog, Budget()).text("", Budget())
    control = Program(f"#show. {joined}").control()
    with control.solve(yield_=True) as models:
        return {atom.arguments[0].number for atom in next(iter(models)).symbols(shown=True)}


def by_duckdb(catalog, text):
    datalog = Datalog(parse_rules(Text(text, "rules")), catalog, Budget())
    tables = {name: stored.sql for name, stored in datalog.load(Budget()).items()}
    with catalog.scratch() as scratch:
        relation = evaluate(datalog, tables, scratch, Budget())["hit"]
        return {row for (row,) in catalog.run(f"FROM {relation}", Budget()).fetchall()}


@pytest.mark.parametrize("seed", seeds(60))
def test_both_grounders_agree(catalog, seed):
    draw = random.Random(seed)
    kind = draw.choice(list(KINDS))
    alike = (["whole", "large", "real", "exact"], ["day", "moment"], [kind])
    other = draw.choice(next(group for group in alike if kind in group))
    text = draw.choice(SHAPES).replace(",A,", f",{kind}_a,").replace(",B,", f",{other}_b,")
    text = text.replace("OP", draw.choice(["=", "!=", "<", ">="]))
    text = text.replace("CONSTANT", draw.choice(KINDS[kind][1]))
    assert by_clingo(catalog, text) == by_duckdb(catalog, text), text


def deletions(constraint, **columns):
    [repair] = ax.Database({"t": pd.DataFrame(columns)}).repairs(constraint).deletions
    return len(repair)


def test_constants_in_aggregates_take_the_columns_type():
    days = pd.to_datetime(["2024-01-01"] * 3)
    assert deletions(':- #count{A : t(A,"2024-01-01")} > 1.', a=[1, 2, 3], d=days) == 2
    assert deletions(':- #count{A : t(A,"5")} > 1.', a=[1, 2, 3], n=[5, 5, 6]) == 1
    assert deletions(":- #max{P : t(_,P)} > 9.5.", a=[1, 2, 3], p=[10.25, 9.25, None]) == 1


def test_braces_count_whole_atoms():
    assert deletions(":- 2 { t(A,1) }.", a=[1, 2, 3], n=[1, 1, 1]) == 2


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (":- #sum{Q*P : t(Q,P,_,_)} > 1000000.", "1:9: .*wrap around"),
        (":- #sum{Q*40000,K : t(Q,_,_,_), K = 1..2} > 1.", "1:4: .*wrap around"),
        (":- #count{Q : t(Q,_,_,_), |~2147483647| > Q} > 0.", "wrap around"),
        (":- #sum{X : t(_,_,X,_)} > 1.", r"`t.x` holds 0.5"),
        (":- #sum{S : t(_,_,_,S)} > 1.", r"`t.s` \(text\) is no number"),
        (":- #count{Q : t(Q,_,_,5)} > 1.", "cannot be matched"),
        (":- #count{Q : t(Q,_,_,_), Q > most} > 1.", '"most" is none'),
        (":- #count{Q : t(Q,_,_,_)} > 1.5.", "this is 1.5"),
    ],
)
def test_what_clingo_would_get_wrong_is_refused(constraint, message):
    with pytest.raises((ax.InputError, ax.UnsupportedError), match=message):
        deletions(constraint, q=[50000], p=[50000], x=[0.5], s=["5"])


@pytest.fixture
def program(catalog):
    text = '{ deleted("T",0..5) } = 1. #show deleted/2.'
    return Program(text, vocabulary=TableVocabulary(catalog))


def test_added_rules_read_the_tables_in_any_spelling(program):
    kept = program.with_rules("name(R) :- cell(t,R,flag_a,_), R < 5. :- deleted(t,R), name(R).")
    assert set(map(str, kept.brave())) == {'deleted("T",5)'}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (":- delted(t,1).", "Did you mean `deleted/2`"),
        (':- deleted("tt",1).', "1:12: no table is called `tt`"),
        ("keep(tt). :- deleted(T,_), keep(T).", "1:6: no table is called `tt`"),
        (":- deleted(t,first).", '"first" is none'),
        (":- deleted(t,R), cell(t,R,txet_a,a).", "Did you mean `text_a`"),
        (":- cel(t,R,text_a,a).", "Did you mean `cell`"),
        ("deleted(t,1).", "may only read it"),
    ],
)
def test_mistakes_in_added_rules_are_named(program, rules, message):
    with pytest.raises(ax.InputError, match=message):
        program.with_rules(rules)
