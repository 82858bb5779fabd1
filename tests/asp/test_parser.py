from decimal import Decimal

import pytest

from asp_explain import Error, InputError
from asp_explain.asp.parser import parse_rules
from asp_explain.asp.syntax import Kind
from asp_explain.text import Text


def parse(content, **constants):
    return parse_rules(Text(content, "f.lp"), constants)


def test_a_plain_rule():
    [rule] = parse('% é\np(X) :- q(X,"é"), not r(X,_), not X < -1.5, X != 3000000000.').statements
    q, r, small, large = rule.body
    assert rule.plain
    assert (rule.head[0].predicate, q.arguments[1].value, r.negated) == ("p", "é", True)
    assert (small.operator, small.arguments[1].value) == (">=", Decimal("-1.5"))
    assert large.arguments[1].value == 3_000_000_000
    assert r.place == "f.lp:2:23"


def test_other_statements_list_what_occurs_in_them():
    [rule] = parse("{ p(X) : q(X) } :- #count { Y : r(Y) } > 1.").statements
    assert not rule.plain
    assert [one.predicate for one in rule.head] == ["p"]
    assert [one.predicate for one in rule.body] == ["q", "r"]


def test_constants_are_filled_in_and_overridden():
    assert parse("#const n=1. #const m=n+1. p(n,m).", n=5).program() == "p(5,(5+1))."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("p(1).\nEmp(1).", "f.lp:2:4: syntax error"),
        ("p(1)", "f.lp:1:5: syntax error"),
        ("p(é).", "f.lp:1:3: 'é' may stand only inside a string"),
        ('p("é\\q").', "f.lp:1:3: this string"),
        ("p(X,X') :- q(X,X','New York').", 'f.lp:1:19: .* Write "New York"'),
        ("p(X) :- q(Y).", "f.lp:1:3: nothing gives the variable `X`"),
        ("#script (python)\nimport os\n#end.", "f.lp:1:1: `#script` is refused"),
        ('#include "other.lp".', "`#include` is refused"),
        ("#program other. p.", "would never apply"),
        ("%* %* *% p.", "never ends"),
        ("#const n=n+1. p(n).", "defined by itself"),
    ],
)
def test_bad_rules_name_the_place(content, message):
    with pytest.raises(Error, match=message):
        parse(content)


@pytest.mark.parametrize("number", ["1.5", "3000000000"])
def test_clingo_never_gets_a_number_that_it_would_misread(number):
    with pytest.raises(InputError, match=f"f.lp:1:3: clingo cannot hold {number}"):
        parse(f"p({number}).").program()


def test_a_priority_is_no_call():
    [weak] = parse(":~ p(X). [1@2,X]").statements
    assert (weak.kind, weak.written) == (Kind.WEAK, ":~ p(X). [1@2,X]")
    with pytest.raises(InputError, match=r"f.lp:1:3: `@` is refused"):
        parse("p(@f(1)).")


def test_a_statement_keeps_its_numbers_and_its_text():
    [rule] = parse(':- p(X,"a  %b"), % Why not?\n   X > 1.5.').statements
    assert rule.text == rule.written == ':- p(X,"a  %b"), X > 1.5.'
