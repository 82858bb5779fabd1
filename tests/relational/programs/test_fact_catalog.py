"""A program that has its facts in the same file, and no answer set."""

from contextlib import nullcontext
from fractions import Fraction
from pathlib import Path

import clingo
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.asp.parser import parse_rules
from asp_explain.errors import Notice
from asp_explain.relational.programs.fact_catalog import FactCatalog
from asp_explain.text import Text

TIMETABLE = Path(__file__).parents[3] / "programs" / "timetable.lp"
AT_FAULT = {("course", 0), ("course", 1), ("teaches", 0), ("teaches", 1), ("away", 0), ("away", 2)}


def test_the_conflicts_are_the_minimal_sets_of_facts_at_fault():
    repairs = ax.Database(TIMETABLE).repairs(TIMETABLE)
    assert repairs.conflicts() == [AT_FAULT]
    repairs.verify()


def test_blame_is_shared_among_them():
    blame = ax.Database(TIMETABLE).blame(TIMETABLE, "drastic", fractions=True).to_frame()
    shares = {(one.table, one.row): one.shapley for one in blame.itertuples() if one.shapley}
    assert shares == dict.fromkeys(AT_FAULT, Fraction(1, 6))


@pytest.mark.parametrize(
    "program",
    [
        "p(1). p(2). q(2). :- p(X), q(X).",
        "p(f(1)). p(a). q(a). :- p(X), q(X).",
        "p(1). p(2). q(2). q(3) :- p(3). :- p(X), q(X). #minimize { X : p(X) }.",
    ],
)
def test_facts_are_rows_whatever_the_rules(tmp_path, program):
    (path := tmp_path / "program.lp").write_text(program)
    assert ax.Database(path).repairs(path).conflicts() == [{("p", 1), ("q", 0)}]


def test_facts_beside_a_table_stay_fixed():
    database = ax.Database({"t": pd.DataFrame({"x": [1, 2]})})
    why = database.why(rules="low(1). { answer } :- t(X), low(X).", reasoning="brave")
    assert why.causes() == {("t", 0)}
    alone = database.why(rules="low(1). answer :- low(_).", reasoning="brave")
    assert alone.causes() == {("low", 0)}


def test_why_not_takes_a_program_with_its_facts(tmp_path):
    (path := tmp_path / "program.lp").write_text("p(1). q(1). answer(X) :- p(X), not q(X).")
    assert "Deleting 1 row brings it in" in str(ax.Database(path).why_not(rules=path, answer=1))


def test_verify_has_clingo_run_the_rules_on_what_a_repair_leaves():
    repairs = ax.Database(TIMETABLE).repairs(TIMETABLE)
    repairs.deletions[0] = {("away", 1)}
    with pytest.raises(ax.VerificationError, match="still violate the rules with aggregates"):
        repairs.verify()


@pytest.mark.parametrize("program", ['p(a). q("a"). :- p(X), q(X).', 'p(1). :- p("1").'])
def test_plain_denials_keep_words_strings_and_numbers_apart(tmp_path, program):
    path = tmp_path / "own.lp"
    path.write_text(program)
    assert not ax.Database(path).violations(path).violated


@pytest.mark.parametrize(
    ("facts", "test", "complaint"),
    [
        ('p(a;"a"). q(a).', "q(X)", '`a` and `"a"` meet'),
        ("p(a;b).", 'X = "a"', '`a` and `"a"` meet'),
        ("p(f(1);b).", "X = f(1)", "cannot match it"),
        ("p(f(9);f(10)).", "p(Y), X < Y", r"puts `f\(9\)` before `f\(10\)`"),
        ('p(a;"b"). q(a).', "q(X), p(Y), X < Y", None),
    ],
)
def test_knowledge_compares_terms_as_clingo_does(tmp_path, facts, test, complaint):
    (path := tmp_path / "own.lp").write_text(f"{facts} :- #count{{X : p(X)}} > 1.")
    knowledge = f":- deleted(p,R), cell(p,R,c1,X), {test}."
    with pytest.raises(ax.UnsupportedError, match=complaint) if complaint else nullcontext():
        assert ax.Database(path).repairs(path, knowledge=knowledge).deletions == [{("p", 1)}]


def test_facts_are_spelt_out_as_clingo_does():
    terms = ["(-7..7)/(-2..2)", "(-7;7)\\(-2..2)", "(-2..2)**(-1..3)", "|-3|", "~5", "-(1..2)"]
    terms += ["6&3", "6?3", "6^3", "-a", "-(-f(a))", "f(1..0;5)", "a+1", "(-1)**99", "2*(1..3)"]
    text = "".join(f"p({at},{term})." for at, term in enumerate(terms)) + "-q(a;b)."

    def atoms(facts):
        control = clingo.Control(["--warn=none"])
        control.add(facts)
        control.ground()
        return {atom.symbol for atom in control.symbolic_atoms}

    catalog = FactCatalog(parse_rules(Text(text, "facts")).statements)
    assert atoms(catalog.source["facts"]) == atoms(text)
    assert sum(map(len, catalog.facts.values())) == len(atoms(text))


def test_facts_of_the_data_are_not_hidden_by_their_names(tmp_path):
    (path := tmp_path / "facts.lp").write_text("isA(a). n(b). -p(b).")
    database = ax.Database(path)
    for rules in "isA(X) :- n(X). answer :- isA(_).", "answer :- n(X), not -p(X).":
        with pytest.raises(ax.InputError, match="do not reach this"):
            database.why(rules=rules, reasoning="brave")
    with pytest.warns(Notice, match="do not exclude `p`"):
        database.violations("p(X) :- n(X). :- p(_).")
    with pytest.raises(ax.InputError, match="no table is called `p`"):
        database.why(rules="answer(X) :- cell(p,_,c1,X).")


def test_data_that_contradicts_itself_is_noted(tmp_path):
    (path := tmp_path / "facts.lp").write_text("p(a;b). -p(b).")
    with pytest.warns(Notice, match="also one of `-p`"):
        database = ax.Database(path)
    with pytest.raises(ax.InputError, match="also one of `-p`"):
        database.why(rules="answer(X) :- p(X).")
    assert database.why("SELECT c1 FROM p").answers == [("a",), ("b",)]
