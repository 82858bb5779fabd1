"""A program that has its facts in the same file, and no answer set."""

from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest

import asp_explain as ax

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
