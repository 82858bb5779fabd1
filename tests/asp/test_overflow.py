import operator
import random

import pytest

from asp_explain import InputError
from asp_explain.asp.program import Program
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.asp.vocabulary import PlainVocabulary
from tests.seeds import seeds

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "**": operator.pow}
NEAR_EDGES = [0, 1, 2, 3, 19, 20, 30, 31, 1290, 1291, 46340, 46341, 2**30, 2**31 - 2, 2**31 - 1]


def shown(rules):
    control = Program("#show.", vocabulary=PlainVocabulary(())).with_rules(rules).control()
    with control.solve(yield_=True) as models:
        return [symbol.number for symbol in next(iter(models)).symbols(shown=True)]


@pytest.mark.parametrize("seed", seeds(8))
def test_an_operation_is_right_or_refused_only_if_it_must_be(seed):
    draw = random.Random(seed)
    for sign, operation in OPERATIONS.items():
        for _ in range(4):
            a, b = (draw.choice(NEAR_EDGES) * draw.choice([1, -1]) for _ in "ab")
            b = min(abs(b), 40) if sign == "**" else b
            rules = f"p({a},{b}). #show A{sign}B : p(A,B)."
            if abs(operation(a, b)) <= LARGEST_INTEGER:
                assert shown(rules) == [operation(a, b)]
            else:
                with pytest.raises(InputError, match="wrap around"):
                    shown(rules)


@pytest.mark.parametrize(
    ("rules", "column"),
    [
        (":- p(X), X*X > 5, X*X*1 > 6.", "(10|19)"),  # Each wrapped test would hide the other.
        (":- Z > 5, Z = X*X, p(X).", 15),
        (":- p(X), #count { Y : p(Y), Y*X > 0 } > 0.", 29),
        (":- q(Y) : p(X), Y = X*X. q(1).", 21),
        ("{ q(X*X) : p(X) }.", 5),
        (":- 1 { p(X) : X*X > 0 }.", 15),
        (":- p(X*X) : p(X).", 6),
        (":- 49999 < X < 50001, Y = X*X, Y > 0.", 27),
        ("{ q(1..50000) }. :- p(X), #sum { X,K : q(K) } > 9.", 27),
        (":- 49999 < X < 50001, X*X > 0.", 23),
        (":~ p(X), K = 1..25000. [X,K] :~ p(X), K = 1..25000. [X,-K]", 1),
    ],
)
def test_overflow_is_located_wherever_it_stands(rules, column):
    with pytest.raises(InputError, match=f"rules:1:{column}: .*wrap around"):
        shown(f"{rules} p(50000).")


def test_terms_that_bind_variables_still_do():
    rules = "p(7,9). #show Y : p(2*X+1,X*X), Y = X-1."
    assert shown(rules) == [2]


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("D = 2..6, 2 { q(I,J) : D = I+J }", [4]),  # The diagonals of n queens.
        ("D = 2..6, 2 { q(D-J,J) }", [4]),
        ("D = { q(X+1,_) : X > 0 }", [2]),
        ("D = 1..3; q(X+1,D+1) : D > 0", [1, 2]),
        ("0 < X < 3, D = X+1, D > 2", [3]),
        ("0 < X < Y, Y < 3, D = X+Y, D != X", [3]),
        ("0 < D, 0 < X, D+X < 4, q(D*X,2)", [1, 2]),
    ],
)
def test_watching_leaves_no_variable_without_a_value(body, values):
    assert sorted(shown(f"q(1,3). q(2,2). q(3,1). #show D : {body}.")) == values
