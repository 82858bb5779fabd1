"""`result.rules`, run in stock clingo on other facts, against our own results on those facts."""

import random
from pathlib import Path

import clingo
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.cli import app
from tests.seeds import seeds

PROGRAMS = Path(__file__).parents[3] / "programs"
CONSTRAINTS = [
    "r: a -> b",
    "r: key(b)",
    ":- s(X), r(X,Y), s(Y).",
    ":- r(X,X).",
    "low(1). :- s(X), r(_,X), not low(X).",
    "linked(X) :- r(X,_). linked(X) :- r(_,X). :- linked(X), s(X), X > 2.",
    ":- cell(r,R,a,X), cell(r,R,b,Y), cell(r,S,b,X), R != S, X < Y.",
]
QUERIES = [
    "answer :- s(X), r(X,Y), s(Y).",
    "answer :- r(X,X). answer :- s(X), r(X,_).",
    "pair(X,Y) :- r(X,Y), X < Y. answer(X) :- pair(X,_), s(X). answer(1) :- s(3).",
    "reach(X) :- s(X). reach(Y) :- reach(X), r(X,Y). answer(X) :- reach(X), r(_,X).",
    "answer(X) :- r(X,Y), not s(Y). answer(X) :- s(X), not r(X,_).",
]


class Instance:
    def __init__(self, seed):
        draw = random.Random(seed)
        pairs = [(a, b) for a in (1, 2, 3) for b in (1, 2, 3)]
        rows = {"r": draw.sample(pairs, 5), "s": draw.sample([(1,), (2,), (3,)], 2)}
        frames = {"r": pd.DataFrame(rows["r"], columns=["a", "b"]), "s": pd.DataFrame(rows["s"])}
        self.database = ax.Database(frames)
        self.atoms = {
            (table, at): f"{table}({','.join(map(str, row))})"
            for table, own in rows.items()
            for at, row in enumerate(own)
        }

    def named(self, rows):
        return frozenset(self.atoms[row] for row in rows)

    def models(self, rules, mode):
        return models(rules + "".join(f"{atom}." for atom in self.atoms.values()), mode)


def models(text, mode="optN"):
    """Each model as its causes and its deletions. clingo must have nothing to remark."""
    remarks = []
    control = clingo.Control([f"--opt-mode={mode}", "0"], logger=lambda _, one: remarks.append(one))
    control.add(text)
    control.ground()
    with control.solve(yield_=True) as found:
        shown = [m.symbols(shown=True) for m in found if m.optimality_proven or not m.cost]
    assert not remarks
    return {
        tuple(
            frozenset(str(atom.arguments[0]) for atom in atoms if atom.name == name)
            for name in ("cause", "deleted")
        )
        for atoms in shown
    }


@pytest.mark.parametrize("seed", seeds(8))
def test_a_repair_program_serves_other_facts(seed):
    constraints = random.Random(seed).sample(CONSTRAINTS, 3)
    rules, other = Instance(-1 - seed).database.repairs(constraints).rules, Instance(seed)
    for semantics, mode in ("cardinality", "optN"), ("subset", "ignore"):
        ours = other.database.repairs(constraints, semantics, limit=None).deletions
        assert {gone for _, gone in other.models(rules, mode)} == set(map(other.named, ours))


@pytest.mark.parametrize("weights", [{"r": "a"}, {"R": "b", "s": 4}])
def test_a_repair_program_keeps_the_weights(weights):
    constraints, other = CONSTRAINTS[:3], Instance(1)
    rules = Instance(0).database.repairs(constraints, weights=weights).rules
    ours = other.database.repairs(constraints, limit=None, weights=weights).deletions
    assert {gone for _, gone in other.models(rules, "optN")} == set(map(other.named, ours))


@pytest.mark.parametrize("seed", seeds(10))
def test_a_program_of_causes_finds_the_most_responsible(seed):
    instance, query = Instance(seed), QUERIES[seed % len(QUERIES)]
    exogenous = ["s"] if seed % 3 == 2 else None
    why = instance.database.why(rules=query, scores="responsibility", exogenous=exogenous)
    for answer in why.answers[:1]:
        expected = {
            (instance.named([cause]), instance.named(contingency))
            for cause in why.most_responsible(answer)
            for contingency in why.contingencies(*cause, answer)
            if len(contingency) == len(why.contingency(*cause, answer))
        }
        assert instance.models(why.rules, "optN") == expected


def test_a_truth_value_is_asked_for_as_a_word_too():
    why = ax.Database({"t": pd.DataFrame({"paid": [True]})}).why(rules="answer(B) :- t(B).")
    assert '(true;"true")' in why.rules


def test_an_answer_is_asked_for_as_a_word_and_in_quotes():
    rules = ax.Database({"t": pd.DataFrame({"x": ["ann"]})}).why(rules="answer(X) :- t(X).").rules
    for fact in "t(ann)", 't("ann")':
        assert models(f"{rules} {fact}. t(bob).") == {(frozenset([fact]), frozenset())}


@pytest.mark.parametrize(
    ("constraint", "options", "message"),
    [
        ("r[a] <= r[b]", {}, "other constraints than denials"),
        (":- #count { X : s(X) } > 1.", {}, "other constraints than denials"),
        (":- cell(r,R,a,_), R > 2.", {}, "the position of a row"),
        (":- r(X,_), X > 1.5.", {}, "the number 1.5"),
        ("r: a -> b", {"exogenous": {"r": "a > 5"}}, "SQL condition"),
        ("r: a -> b", {"weights": {"r": 0.5}}, "no whole numbers"),
    ],
)
def test_what_it_cannot_express_is_refused(constraint, options, message):
    repairs = Instance(0).database.repairs(constraint, **options)
    with pytest.raises(ax.UnsupportedError, match=message):
        _ = repairs.rules


def worked_examples():
    for folder in sorted((PROGRAMS / "queries").iterdir()):
        data = folder / "data.lp"
        yield folder / "causes.lp", data, ["why", data, "--rules", folder / "query.lp"]
    for name in "hypergraph", "shared_row", "stores":
        data = PROGRAMS / "repairs" / "sources" / f"{name}.lp"
        command = ["repair", data, "--constraint", data.with_stem(f"{name}_constraints")]
        yield PROGRAMS / "repairs" / f"{name}_rules.lp", data, command


def emit_rules(command, path):
    arguments = map(str, [*command, "--emit-rules", path])
    assert CliRunner().invoke(app.app, list(arguments), catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize(("path", "data", "command"), list(worked_examples()))
def test_the_worked_examples_are_current_and_run_on_their_data(tmp_path, path, data, command):
    emit_rules(command, tmp_path / "rules.lp")
    assert path.read_text() == (tmp_path / "rules.lp").read_text()
    assert models(path.read_text() + data.read_text())


if __name__ == "__main__":
    for example, _, arguments in worked_examples():
        emit_rules(arguments, example)


@pytest.mark.parametrize("values", ["1..2", "(1;2)", "(0..1)+1"])
def test_a_pool_or_an_interval_deletes_only_facts_that_hold(values):
    database = ax.Database({"t": pd.DataFrame({"x": [1]})})
    rules = database.repairs(f":- t({values}).").rules
    assert models(f"{rules} t(2).") == {(frozenset(), frozenset(["t(2)"]))}
