import psutil
import pytest

from asp_explain import Error, InputError, LimitError
from asp_explain.asp.program import Program
from asp_explain.asp.solver import SUBSET_MINIMAL, Solver
from asp_explain.asp.terms import Atom, term
from asp_explain.runtime import worker
from asp_explain.runtime.budget import Budget

COVER = "{ a(1..3) }. :- not a(1), not a(2). :- not a(3). :~ a(X). [1,X]"
ENDLESS = "n(0). n(X+1) :- n(X)."
PIGEONS = (
    "{ in(P,1..13) } 1 :- P = 1..14. :- H = 1..13, 2 { in(P,H) }."
    "out(P) :- P = 1..14, not in(P,_). :~ out(P). [1,P]"
)


def a(number):
    return Atom("a", (number,))


def test_each_optimum_comes_once():
    with Solver(COVER, Budget()) as solver:
        outcome = solver.optimum(limit=None)
        assert sorted(model.values("a") for model in outcome.models) == [[1, 3], [2, 3]]
        assert (outcome.optimal, outcome.finished, outcome.lower) == (True, True, (2,))
        assert solver.optimum({a(1): False}).best.values("a") == [2, 3]
        assert solver.optimum({a(1): True, a(2): True}).best.cost == (3,)
        assert len(solver.models(limit=None).models) == 3


def test_a_program_without_weak_constraints_is_optimal():
    with Solver("{ a(1) }.", Budget()) as solver:
        assert solver.optimum().optimal


def test_impossible_assumptions_give_a_core():
    with Solver(COVER, Budget()) as solver:
        outcome = solver.optimum({a(3): False})
        assert outcome.impossible
        assert outcome.core == (a(3),)
        assert solver.optimum({a(9): True}).impossible
        assert solver.optimum({a(9): False}).optimal


def test_subset_minimal_models():
    text = (
        "{ a(1..3) }. :- not a(1), not a(2). :- not a(1), not a(3). #heuristic a(1..3). [1,false]"
    )
    with Solver(text, Budget(), SUBSET_MINIMAL) as solver:
        assert sorted(m.values("a") for m in solver.models(limit=None).models) == [[1], [2, 3]]


def test_consequences_range_over_optimal_models():
    program = Program(COVER).with_rules("{ a(4) }.")
    assert set(map(str, program.brave())) == {"a(1)", "a(2)", "a(3)"}
    assert set(map(str, program.cautious())) == {"a(3)"}
    assert program.control().solve().satisfiable


def test_an_unfinished_search_is_not_called_optimal():
    with Solver(PIGEONS, Budget(), ()) as solver:
        outcome = solver.optimum(seconds=0.5)
        assert not outcome.optimal
        assert not outcome.finished
        assert solver.models().best


def test_endless_grounding_stops_and_leaves_no_process():
    worker._stop_idle()
    before = set(psutil.Process().children())
    with pytest.raises(LimitError, match="time ran out"):
        Solver(ENDLESS, Budget.start(time_limit=1))
    assert set(psutil.Process().children()) <= before


def test_endless_grounding_meets_the_memory_limit(monkeypatch):
    monkeypatch.setattr(worker, "MEMORY_LIMIT", 100 * 2**20)
    with pytest.raises(LimitError, match="ever new values"):
        Solver(ENDLESS, Budget())


def test_a_crash_is_an_error():
    with Solver(COVER, Budget()) as solver:
        solver._session._process.child.kill()
        with pytest.raises(Error, match="crashed"):
            solver.optimum()


@pytest.mark.parametrize("text", ['"). b. a("', "back\\slash", "two\nlines", "é %* ☃"])
def test_text_stays_text(text):
    with Solver(f"a({term(text)}).", Budget()) as solver:
        assert solver.models().best.atoms == {a(text)}


def test_values_that_clingo_would_change_are_refused():
    with pytest.raises(InputError, match="NUL"):
        term("a\0b")
    with pytest.raises(Error, match="32-bit"):
        term(3_000_000_000)


def test_a_search_stopped_by_its_conflict_limit_proves_nothing():
    with Solver(f"{PIGEONS} :- out(_).", Budget(), ["--solve-limit=50"]) as solver:
        assert not solver.optimum().impossible
