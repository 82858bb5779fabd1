"""Everything against brute force from its definition, on seeded random instances."""

import ast
import itertools
from fractions import Fraction

import pytest

import asp_explain as ax
from asp_explain.questions.blame import deletions
from asp_explain.questions.repairs import methods as search
from tests.questions.repairs.oracle import (
    DENIALS,
    EVERY,
    INCLUSIONS,
    MONOTONE,
    QUERIES,
    RULES,
    Case,
    as_query,
    column,
    minimal,
    shapley,
    subsets,
)

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

POOLS = [DENIALS, DENIALS | INCLUSIONS, EVERY]
SEMANTICS = ["cardinality", "subset"]


def listed(result):
    assert result.status == "exact"
    assert len(set(map(frozenset, result.deletions))) == len(result.deletions)
    return set(map(frozenset, result.deletions))


def in_stock_clingo(program):
    minimal = ["--heuristic=Domain", "--enum-mode=domRec"] if "domRec" in program.text else []
    control = program.control(["0", "--opt-mode=optN", *minimal])
    with control.solve(yield_=True) as models:
        return {
            frozenset(
                ast.literal_eval(str(atom)[len(atom.name) :]) for atom in model.symbols(shown=True)
            )
            for model in models
            if model.optimality_proven or not model.cost
        }


def check_repairs(case, semantics, true, **terms):
    database = case.database
    every = database.repairs(case.constraints, semantics, None, **terms)
    assert listed(every) == true
    assert every.always_deleted == frozenset.intersection(*true)
    assert every.sometimes_deleted == frozenset.union(*true)
    assert in_stock_clingo(every.program) == true
    for limit, engine in (1, "auto"), (2, "clingo"):
        some = listed(database.repairs(case.constraints, semantics, limit, engine=engine, **terms))
        assert some <= true
        assert len(some) == min(limit, len(true))


@pytest.mark.parametrize("seed", range(15))
def test_repairs(seed):
    case = Case.draw(seed, POOLS[seed % 3])
    for semantics in SEMANTICS:
        check_repairs(case, semantics, case.repairs(semantics))


@pytest.mark.parametrize("seed", range(105, 115))
def test_weights_and_exogenous_rows(seed):
    case, semantics = Case.draw(seed, POOLS[seed % 3]), SEMANTICS[seed % 4 == 0]
    protected = {("r", row) for row, values in enumerate(case.tables["r"]) if values[2] == 0}
    terms = {"weights": {"s": 2.5}, "exogenous": {"r": "c = 0"}}
    true = case.repairs(
        semantics, lambda gone: sum(2.5 if t == "s" else 1 for t, _ in gone), protected
    )
    if true:
        check_repairs(case, semantics, true, **terms)
    else:
        with pytest.raises(ax.InputError, match="keeping these exogenous rows"):
            case.database.repairs(case.constraints, semantics, **terms)


@pytest.mark.parametrize("seed", range(200, 208))
def test_cell_repairs(seed):
    case = Case.draw(seed, POOLS[seed % 2], [(3, 1), (2, 2)][seed % 3 == 0], cells=True)
    for semantics in SEMANTICS:
        check_repairs(case, semantics, case.repairs(semantics), cells=True)


@pytest.mark.parametrize("seed", range(300, 306))
def test_highs_takes_over_where_clingo_stalls(seed, monkeypatch):
    monkeypatch.setattr(search, "_with_clingo", lambda *_, **__: search.Found())
    case = Case.draw(seed, DENIALS, (3, 1) if seed % 2 else (6, 3), cells=seed % 2)
    result = case.database.repairs(case.constraints, limit=None, cells=case.cells)
    assert listed(result) == case.repairs("cardinality")


@pytest.mark.parametrize("seed", range(400, 420))
def test_consistent_answers(seed):
    case, query = Case.draw(seed, POOLS[seed // 2 % 3]), list(QUERIES)[seed % len(QUERIES)]
    for semantics in SEMANTICS:
        each = [QUERIES[query](*case.without(gone)) for gone in case.repairs(semantics)]
        found = case.database.consistent_answers(
            case.constraints, semantics=semantics, **as_query(query)
        )
        assert (found.certain, found.possible) == (set.intersection(*each), set.union(*each))
        assert found.status == "exact"


def true_blame(case):
    rows = frozenset(case.players)
    fine = [kept for kept in subsets(case.players) if case.satisfied(rows - kept)]
    violations = minimal(set(subsets(case.players)) - set(fine))
    measures = {
        "violations": lambda kept: sum(one <= kept for one in violations),
        "rows": lambda kept: len({row for one in violations if one <= kept for row in one}),
        "drastic": lambda kept: int(any(one <= kept for one in violations)),
        "deletions": lambda kept: len(kept) - max(len(one) for one in fine if one <= kept),
    }
    return violations, {name: shapley(case.players, value) for name, value in measures.items()}


@pytest.mark.parametrize("seed", range(500, 510))
def test_blame(seed):
    case, fractions = Case.draw(seed, DENIALS), seed % 2 == 0
    violations, true = true_blame(case)
    assert set(map(frozenset, case.database.repairs(case.constraints).conflicts())) == violations
    for measure, values in true.items():
        found = case.database.blame(case.constraints, measure, fractions=fractions)
        expected = {row: value for row, value in values.items() if value}
        assert column(found, "shapley") == (expected if fractions else pytest.approx(expected))
        assert found.status == "exact"


@pytest.mark.parametrize("seed", range(600, 606))
def test_responsibility_for_inconsistency(seed):
    case, expected = Case.draw(seed, DENIALS), {}
    for gone in reversed(subsets(case.players)):
        for row in set(case.players) - gone:
            if not case.satisfied(gone) and case.satisfied(gone | {row}):
                expected[row] = Fraction(1, len(gone) + 1)
    found = case.database.blame(case.constraints, scores=["responsibility"], fractions=True)
    assert column(found, "responsibility") == expected


@pytest.mark.parametrize(("most_repairs", "samples"), [(1000, 4000), (0, 100)])
def test_sampled_blame_has_honest_intervals(monkeypatch, most_repairs, samples):
    monkeypatch.setattr(deletions, "_MOST_SUBSETS", 0)
    monkeypatch.setattr(deletions, "_MOST_REPAIRS", most_repairs)
    tables = {
        "r": [(0, 0, 0), (0, 0, 0), (0, 1, 1), (1, 1, 0), (1, 1, 1), (1, 2, 2)],
        "s": [(0, 0)],
    }
    case = Case(tables, ["r: a -> b", "r: c -> a, b"])
    true = true_blame(case)[1]["deletions"]
    found = case.database.blame(case.constraints, "deletions", samples=samples)
    low, high = column(found, "shapley_low"), column(found, "shapley_high")
    assert found.status == "sampled"
    assert sum(low[row] <= true[row] <= high[row] for row in low) >= 5
    assert max(high[row] - low[row] for row in low) < 2.2 / samples**0.5


def true_responsibility(case, returns, protected=()):
    """All four conditions: the answer holds and then fails, and the constraints hold both times."""
    free, found = [player for player in case.players if player[:2] not in protected], {}
    worlds = {gone: returns(gone) for gone in subsets(free) if case.satisfied(gone)}
    for gone in (gone for gone in reversed(worlds) if worlds[gone]):
        for player in free:
            if worlds.get(gone | {player}) is False:
                found[player] = Fraction(1, 1 + len(gone))
    return found


def check_causes(case, query, answer, protected=(), **terms):
    def returns(gone):
        return answer in QUERIES[query](*case.without(gone))

    asked = {"answer": answer, "scores": ["responsibility"], "fractions": True, **as_query(query)}
    result = case.database.why(constraints=case.constraints or None, **asked, **terms)
    found = {name: share for name, share in column(result, "responsibility").items() if share}
    assert found == true_responsibility(case, returns, protected)
    for name, share in found.items() if not case.cells else ():
        gone = set(result.contingency(*name))
        assert share == Fraction(1, 1 + len(gone))
        assert case.satisfied(gone) and case.satisfied(gone | {name})
        assert returns(gone) and not returns(gone | {name})


def case_with_an_answer(seed, query, pool, **drawing):
    for attempt in itertools.count(1000 * seed):
        case = Case.draw(attempt, pool, **drawing)
        answers = [one for one in QUERIES[query](*case.without(())) if None not in one]
        if answers and case.satisfied(()):
            return case, min(answers)
    raise AssertionError


@pytest.mark.parametrize("seed", range(700, 714))
def test_causes_under_constraints(seed):
    query = list(QUERIES)[seed % len(QUERIES)]
    case, answer = case_with_an_answer(
        seed, query, [INCLUSIONS, INCLUSIONS | RULES, EVERY][seed % 3]
    )
    if seed % 4:
        check_causes(case, query, answer)
    else:
        protected = {("s", row) for row, values in enumerate(case.tables["s"]) if values[0] == 0}
        check_causes(case, query, answer, protected, exogenous={"s": "a = 0"})


@pytest.mark.parametrize("seed", range(800, 810))
def test_causes_among_cells(seed):
    query = MONOTONE[seed % len(MONOTONE)]
    case, answer = case_with_an_answer(seed, query, INCLUSIONS, sizes=(2, 2), cells=True)
    case.constraints = case.constraints[: seed % 2]
    check_causes(case, query, answer, cells=True)


@pytest.mark.parametrize("seed", range(900, 910))
def test_without_any_solver_there_is_still_a_consistent_subset(seed, monkeypatch):
    monkeypatch.setattr(search, "_with_clingo", lambda *_, **__: search.Found())
    monkeypatch.setattr(search, "least_deletions", lambda *_: ())
    case = Case.draw(seed, DENIALS | INCLUSIONS, cells=seed % 4 == 0)
    result = case.database.repairs(case.constraints, cells=case.cells)
    [gone] = result.deletions
    assert case.cells or result.bounds[0] <= len(min(case.repairs("cardinality")))
    assert case.satisfied(gone)
    assert not any(case.satisfied(gone - {one}) for one in gone)
