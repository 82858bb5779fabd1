import clingo
import pytest

from asp_explain.asp.parser import parse_rules
from asp_explain.asp.printer import to_text
from asp_explain.text import Text


def optimal_models(text):
    control = clingo.Control(["--warn=none", "--opt-mode=optN", "0"])
    control.add(text)
    control.ground()
    with control.solve(yield_=True) as models:
        proved = (model for model in models if model.optimality_proven or not model.cost)
        return {(frozenset(model.symbols(shown=True)), *model.cost) for model in proved}


@pytest.mark.parametrize(
    "text",
    [
        "a ; -b. c :- not not a. d :- not -b.",
        "n(1..3). 1 { p(X) : n(X), not 1 < X < 3 } 1. q :- p(X) : n(X), X > 2; n(1).",
        "n(-2..2). p(-X, X-(-1), (X+1)*2, |X-1|, ~X, 2**X, X\\2) :- n(X).",
        'p((1,), (1,2), (), f(g(a)), "a\\"b", #inf, -a). q(1;2,3). r :- not q(5;1).',
        "{a;b;c}. :- not 2 <= #sum { 1,x : a; 1,y : b; -1 : c } < 3. s(N) :- N = #count { : a }.",
        "n(1..3). 2 < #sum { X : p(X) : n(X) } <= 3. m(M) :- M = #max { X : p(X) }.",
        "n(1..2). p(X) : n(X); q. :~ q. [2@1] :~ q. [3,a] #maximize { X@0,a : p(X) }.",
        "{ a(1..2) }. #show f(X) : a(X). #show a/1. #external e. [true] b :- e, #true.",
        "{ a(1..2) }. #edge (X,3-X) : a(X). #heuristic a(X) : X = 1..2. [1,false] c :- #false.",
    ],
)
def test_printed_clauses_mean_what_the_text_means(text):
    statements = parse_rules(Text(text, "rules")).statements
    pieces = (
        one.text if one.signature else " ".join(map(to_text, one.clauses)) for one in statements
    )
    expected = optimal_models(text)
    assert expected
    assert optimal_models("\n".join(pieces)) == expected
