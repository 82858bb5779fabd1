import pytest

from asp_explain import InputError
from asp_explain.asp.program import Program
from asp_explain.asp.vocabulary import PlainVocabulary

TEXT = "witness(1..2). 1 { deleted(W) : witness(W) }. :~ deleted(W). [1,W] #show deleted/1."
PROGRAM = Program(TEXT, vocabulary=PlainVocabulary({("deleted", 1)}))


def brave(program):
    return set(map(str, program.brave()))


def test_added_predicates_do_not_meet_the_programs_own():
    assert brave(PROGRAM.with_rules("witness(3). :- deleted(1), witness(3).")) == {"deleted(2)"}


def test_added_rules_read_earlier_ones_and_show_their_own_names():
    program = PROGRAM.with_rules("low :- deleted(1).").with_rules(":- not low. #show low/0.")
    assert brave(program) == {"deleted(1)", "low"}


def test_an_added_cost_adds_to_an_equal_one_of_the_program():
    assert brave(PROGRAM.with_rules(":~ deleted(1). [1,1]")) == {"deleted(2)"}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (":- delted(1).", "rules:1:4: nothing defines `delted/1`. Did you mean `deleted/1`"),
        (":- witness(1).", "nothing defines `witness/1`"),
        ("deleted(1).", "may only read it"),
        (":- deleted(X), X > 1.5.", "cannot hold 1.5"),
    ],
)
def test_mistakes_are_named(rules, message):
    with pytest.raises(InputError, match=message):
        PROGRAM.with_rules(rules)


def test_consequences_of_subset_minimal_models():
    text = "{ a(1..3) }. :- not a(1), not a(2). :- not a(1). #heuristic a(1..3). [1,false]"
    assert brave(Program(text, minimal=True)) == {"a(1)"}
