"""Repairs against brute force from its definition, on seeded random instances."""

import ast
import re

import pytest

import asp_explain as ax
from asp_explain.questions.repairs.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.repairs.oracle import (
    DENIALS,
    INCLUSIONS,
    POOLS,
    RULES,
    SEMANTICS,
    Case,
    seeds_from,
)
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")


def listed(result):
    assert result.status == "exact"
    assert len(set(map(frozenset, result.deletions))) == len(result.deletions)
    return set(map(frozenset, result.deletions))


def names_in(atoms):
    return frozenset(ast.literal_eval(str(atom)[len(atom.name) :]) for atom in atoms)


def in_stock_clingo(program):
    minimal = ["--heuristic=Domain", "--enum-mode=domRec"] if "domRec" in program.text else []
    control = program.control(["0", "--opt-mode=optN", *minimal])
    with control.solve(yield_=True) as models:
        return {
            names_in(model.symbols(shown=True))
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
    assert names_in(every.program.brave()) == frozenset.union(*true)
    assert names_in(every.program.cautious()) == frozenset.intersection(*true)
    for limit, engine in (1, "auto"), (2, "clingo"):
        some = listed(database.repairs(case.constraints, semantics, limit, engine=engine, **terms))
        assert some <= true
        assert len(some) == min(limit, len(true))


@pytest.mark.parametrize("seed", seeds(15))
def test_repairs(seed):
    case = Case.draw(seed, POOLS[seed % 3])
    for semantics in SEMANTICS:
        check_repairs(case, semantics, case.repairs(semantics))


@pytest.mark.parametrize("seed", seeds_from(105, 10))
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


@pytest.mark.parametrize("seed", seeds_from(200, 8))
def test_cell_repairs(seed):
    case = Case.draw(seed, POOLS[seed % 2], [(3, 1), (2, 2)][seed % 3 == 0], cells=True)
    for semantics in SEMANTICS:
        check_repairs(case, semantics, case.repairs(semantics), cells=True)


@pytest.mark.parametrize("seed", seeds_from(300, 6))
def test_highs_takes_over_where_clingo_stalls(seed):
    case = Case.draw(seed, DENIALS, (3, 1) if seed % 2 else (6, 3), cells=seed % 2)
    with only(METHODS, "highs"):
        result = case.database.repairs(case.constraints, limit=None, cells=case.cells)
    assert listed(result) == case.repairs("cardinality")


@pytest.mark.parametrize("seed", seeds_from(900, 10))
def test_without_any_solver_there_is_still_a_consistent_subset(seed):
    case = Case.draw(seed, DENIALS | INCLUSIONS, cells=seed % 4 == 0)
    with only(METHODS, "greedy"):
        result = case.database.repairs(case.constraints, cells=case.cells)
    [gone] = result.deletions
    assert case.cells or result.bounds[0] <= len(min(case.repairs("cardinality")))
    assert case.satisfied(gone)
    assert not any(case.satisfied(gone - {one}) for one in gone)


def through_clingo(constraint):
    """The same denials, with an aggregate that is always true, so that clingo grounds them."""
    return re.sub(r"(^|\. ):- ", r"\1:- #count{ 1 : 1 = 1 } = 1, ", constraint)


@pytest.mark.parametrize("seed", seeds_from(1300, 8))
def test_both_grounders_give_a_denial_one_meaning(seed):
    rules = [one for one in DENIALS | RULES if ":- " in one and "{" not in one]
    case = Case.draw(seed, rules)
    case.constraints = [rules[seed % len(rules)]]
    rewritten = through_clingo(case.constraints[0])
    assert case.database.violations(rewritten).methods == ["clingo"]
    assert listed(case.database.repairs(rewritten, "subset", None)) == case.repairs("subset")
