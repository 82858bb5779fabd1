"""`why` on any program, against stock clingo on every subset of the facts."""

import itertools
import json
import math
import pickle
import random
from fractions import Fraction

import clingo
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.cli import app
from asp_explain.errors import Notice
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore:.*(nothing defines|no answer set|no table or)")

EXAMPLE = "x :- not y. y :- not x. answer :- x, f(a). answer :- y, f(b). answer :- f(c)."
STRATIFIED = [
    "p(X) :- f(X), not g(X).",
    "p(X) :- g(X), #count { Y : f(Y) } >= 2.",
    "p(N) :- N = #sum { X : f(X); -X,g : g(X) }, f(N).",
    "q(X) :- p(X). q(X+1) :- q(X), g(X), not f(X+1).",
    "q(M) :- M = #max { X : p(X) }, g(M).",
    "q(X) :- f(X), g(Y) : p(Y).",
    "-q(X) :- g(X), not f(X).",
    "r(t(X,1)) :- f(X), not not g(X). q(X) :- r(t(X,_)).",
    ":- f(1), g(2), not p(3).",
]
GUESSING = [
    "{ p(X) } :- f(X).",
    "1 { p(X) : g(X) } 2 :- f(1).",
    "p(X); q(X) :- g(X).",
    "p(X) :- f(X), not q(X). q(X) :- g(X), not p(X).",
    "q(X) :- p(X), g(X). p(X) :- q(X), f(X).",
    "odd :- g(1), not odd, not p(1).",
    "u :- f(3), not v. v :- g(2), not u.",
    "q(3) :- #sum { X : q(X); -1,f : f(2) } != 1.",
    ":- p(X), q(X), f(2).",
    ":~ p(X). [X@1,X]",
    ":~ g(X), not q(X). [1@2,X]",
    "{ w } :- f(2). :~ not w. [5]",
    "#edge (X,3-X) : p(X).",
]
FACTS = [("f", 1), ("f", 2), ("f", 3), ("g", 1), ("g", 2)]


def consequences(text, reasoning):
    control = clingo.Control(["--warn=none", "--opt-mode=optN", "0"])
    control.add(f"{text} #show answer/1.")
    control.ground()
    with control.solve(yield_=True) as models:
        optimal = (model for model in models if model.optimality_proven or not model.cost)
        found = [{one.arguments[0].number for one in m.symbols(shown=True)} for m in optimal]
    return (set.union if reasoning == "brave" else set.intersection)(*found or [set()])


def written(facts):
    return " ".join(f"{name}({value})." for name, value in facts)


def by_definition(rules, reasoning):
    """Shapley value and responsibility by (answer, table, row), where they are not both 0."""
    subsets = (one for k in range(len(FACTS) + 1) for one in itertools.combinations(FACTS, k))
    returned = {frozenset(one): consequences(written(one) + rules, reasoning) for one in subsets}
    scores, n = {}, len(FACTS)
    for answer, fact in itertools.product(returned[frozenset(FACTS)], FACTS):
        gains = {
            present: (answer in returned[present | {fact}]) - (answer in returned[present])
            for present in returned
            if fact not in present
        }
        shapley = sum(Fraction(gain, n * math.comb(n - 1, len(s))) for s, gain in gains.items())
        causes = [Fraction(1, n - len(s)) for s, gain in gains.items() if gain == 1]
        if shapley or causes:
            scores[(answer,), fact[0], fact[1] - 1] = shapley, max(causes, default=0)
    return returned[frozenset(FACTS)], scores


def scored(why):
    lines = why.to_frame().itertuples()
    scores = {(one.answer, one.table, one.row): (one.shapley, one.responsibility) for one in lines}
    return {key: pair for key, pair in scores.items() if any(pair)}


@pytest.fixture(scope="module")
def database():
    return ax.Database({"f": pd.DataFrame({"x": [1, 2, 3]}), "g": pd.DataFrame({"x": [1, 2]})})


@pytest.fixture(scope="module")
def letters():
    return ax.Database({"f": pd.DataFrame({"x": list("abc")})})


@pytest.mark.parametrize("seed", seeds(16))
def test_random_programs_agree_with_stock_clingo(database, tmp_path, seed):
    draw = random.Random(seed)
    lines = draw.sample(STRATIFIED, 3) + draw.sample(GUESSING, draw.choice([0, 2, 3, 4]))
    lines += draw.sample(
        ["answer(X) :- p(X).", "answer(X) :- q(X), X < 4.", "answer(1) :- not p(2)."], 2
    )
    rules, reasoning = "\n".join(lines), draw.choice(["brave", "cautious"])
    answers, expected = by_definition(rules, reasoning)
    if seed % 2:
        (path := tmp_path / "program.lp").write_text(f"{written(FACTS)}\n{rules}")
        database, rules = ax.Database(path), path
    why = database.why(rules=rules, reasoning=reasoning, fractions=True)
    assert (why.status, why.answers) == ("exact", [(one,) for one in sorted(answers)]), lines
    assert scored(why) == expected, lines


@pytest.mark.parametrize(
    ("reasoning", "shapley", "responsibility"),
    [("brave", ["1/3"] * 3, ["1/3"] * 3), ("cautious", ["1/6", "1/6", "2/3"], ["1/2"] * 3)],
)
def test_the_example(letters, reasoning, shapley, responsibility):
    why = letters.why(rules=EXAMPLE, reasoning=reasoning, fractions=True)
    frame = why.to_frame().sort_values("row")
    assert list(map(str, frame.shapley)) == shapley
    assert list(map(str, frame.responsibility)) == responsibility
    assert why.methods[0] == "clingo"
    pickle.loads(pickle.dumps(why)).verify()


@pytest.mark.parametrize(
    ("rules", "answers"),
    [
        ("p(a). answer(-X) :- p(X). {i}.", ["-a"]),
        ("p(a;1). q(-X) :- p(X). answer(-X) :- q(X). {i}.", ["1", "a"]),
        ("p(1). answer(-X) :- p(X). {i}.", [-1]),
        ("p(-g(1)) :- f(a). answer(X) :- p(-X).", ["g(1)"]),
    ],
)
def test_a_minus_sign_can_stand_before_any_term(letters, rules, answers):
    assert letters.why(rules=rules).answers == [(one,) for one in answers]


def test_a_program_with_its_facts_is_saved_and_verified(tmp_path):
    (path := tmp_path / "p.lp").write_text(
        "#const n=2. on. -off(lamp(1..n+1)). v(1). v(a). v(1,2).\n"
        "{ lit(L) } :- -off(L), on, v(a). #show lit/1."
    )
    why = ax.Database(path).why(rules=path, reasoning="brave", answer="lamp(2)")
    assert why.counterfactual_causes() == {("on", 0), ("-off", 1), ("v/1", 1)}
    (saved := tmp_path / "why.json").write_text(json.dumps(why.to_dict()))
    assert CliRunner().invoke(app.app, ["verify", str(saved)]).exit_code == 0
    with pytest.raises(ax.InputError, match="holds only facts"):
        ax.Database(path).why(sql="SELECT * FROM v")


def test_a_stratified_program_is_traced_at_any_size():
    database = ax.Database({"vote": pd.DataFrame({"by": range(41)})})
    why = database.why(rules="answer :- #count { X : vote(X) } > 20.", fractions=True)
    assert (why.methods[0], set(why.to_frame().shapley)) == ("tracing", {Fraction(1, 41)})


def test_facts_that_cannot_matter_do_not_count():
    database = ax.Database({"f": pd.DataFrame({"x": range(100)})})
    rules = "p(X); q(X) :- f(X). :~ q(X). [1,X] answer :- p(3), p(5)."
    why = database.why(rules=rules)
    assert (why.status, why.to_frame().shapley.tolist()) == ("exact", [0.5, 0.5])


def test_past_sixteen_facts_there_are_bounds_and_samples():
    database = ax.Database({"f": pd.DataFrame({"x": range(20)})})
    rules = "{ p(X) } :- f(X). answer :- 2 { p(X) }."
    frame = database.why(rules=rules, reasoning="brave", samples=200).to_frame()
    assert set(frame.shapley_status) == {"sampled"}
    assert frame.shapley.sum() == pytest.approx(1)
    assert (frame.responsibility_low <= 1 / 19).all()
    assert (frame.responsibility_high >= 1 / 19).all()
    few = database.why(rules=rules, reasoning="brave", exogenous={"f": "x >= 12"})
    assert (few.status, few.causes()) == ("exact", set())


def test_answers_keep_the_types_of_their_columns():
    table = {"day": pd.to_datetime(["2024-01-01", "2024-01-02"]), "price": [9.5, None]}
    database = ax.Database({"t": pd.DataFrame(table)})
    plain = database.why(rules="answer(D,P) :- t(D,P).")
    guessed = database.why(rules="{ answer(D,P) } :- t(D,P).", reasoning="brave")
    assert guessed.answers == plain.answers


def test_a_program_without_an_answer_set_points_to_the_conflicts(letters):
    with pytest.warns(Notice, match="no answer set.*conflicts"):
        assert letters.why(rules="answer :- f(a). :- f(b).").answers == []


@pytest.mark.parametrize(
    ("rules", "reasoning", "message"),
    [
        (EXAMPLE, "bravely", "Did you mean `brave`"),
        ("{ p(X) } :- f(X).", "brave", "no rule derives `answer`"),
        ("{ p; q } :- f(a). #show p/0. #show q/0.", "brave", "several predicates"),
        ("{ answer } :- f(a,b).", "brave", "takes 1 argument"),
        ("{ answer } :- f(a). f(d).", "brave", "holds data"),
    ],
)
def test_mistakes_are_named(letters, rules, reasoning, message):
    with pytest.raises(ax.InputError, match=message):
        letters.why(rules=rules, reasoning=reasoning)


@pytest.mark.parametrize("choice", ["", "{ z }. :- z, not e(1,2)."])
def test_segments_are_not_mistaken_for_the_rows_of_another_table(choice):
    tables = {"e": pd.DataFrame({"x": [1, 2], "y": [2, 3]}), "f": pd.DataFrame({"x": [1, 2, 3]})}
    rules = f"answer(X) :- f(X), f(Y) : e(X,Y). {choice}"
    for split, expected in ("f.x", {(1,): 0.5, (2,): 0.5}), ("e.x", {}):
        why = ax.Database(tables).why(rules=rules, players=split, answer=(1,))
        scored = why.to_frame().query("shapley != 0")
        assert dict(zip(scored.segment, scored.shapley, strict=True)) == pytest.approx(expected)
    change = ax.Database(tables).compare(
        rules=rules, before={"f": "x = 1"}, after={"f": "x < 3"}, by="f.x", answer=(1,)
    )
    assert change.change == 1
    assert change.to_frame().segment[0] == (2,)
    change.verify()


@pytest.mark.parametrize(
    ("rules", "causes"),
    [
        ("#external e(X) : t(X). [true] answer :- e(2).", {("t", 1)}),
        ("#external e. [true] e :- t(1). answer :- e, t(2).", {("t", 1)}),
        ("#const n=2. [override] #const n=1. answer :- t(n).", {("t", 1)}),
        ("p(X) :- t(X). #show p/2.", None),
    ],
)
def test_directives_mean_what_they_do_in_clingo(rules, causes):
    why = ax.Database({"t": pd.DataFrame({"x": [1, 2]})}).why(rules=rules)
    assert (why.causes() if why.answers else None) == causes


def test_both_links_of_a_chain_take_the_same_value_of_an_interval():
    db = ax.Database({"t": pd.DataFrame({"low": [1, 2], "high": [2, 5]})})
    assert db.why(rules="answer(A) :- t(A,B), A < (1..9) < B.").answers == [(2,)]
