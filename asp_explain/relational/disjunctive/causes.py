"""The program of causes of a query in rules.

For a union of conjunctive queries it is the repair program of "the answer is not returned". With
negation or recursion, it guesses a cause and a contingency set, and runs the query on what is left.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from asp_explain.asp.printer import conjunction, to_text
from asp_explain.asp.program import render
from asp_explain.asp.syntax import (
    Clause,
    Constant,
    Function,
    Literal,
    Located,
    Operation,
    Rules,
    Statement,
    Term,
    Variable,
    fits_clingo,
    transform,
    variables,
)
from asp_explain.errors import UnsupportedError
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.classification import as_joins
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.disjunctive.atoms import (
    Names,
    as_term,
    fixed_tables,
    is_word,
    not_covered,
    one_must_go,
    require_apart,
    signatures,
    table_atoms,
    with_whole_rows,
)
from asp_explain.relational.programs.fact_catalog import without_own_facts
from asp_explain.relational.programs.table_program import answer_head
from asp_explain.runtime.budget import Budget

_ASKED = "asked"
_OURS = (_ASKED, "cause", "deleted")


def cause_rules(
    rules: Rules, answer: Sequence[Any], catalog: Catalog, exogenous: Mapping[str, str]
) -> str:
    predicate = answer_head(rules).predicate
    statements = without_own_facts(rules.statements, catalog)
    try:
        datalog = Datalog(replace(rules, statements=tuple(statements)), catalog, Budget())
    except UnsupportedError:
        raise not_covered("more than plain, stratified rules", rules.source.name) from None
    for denial in datalog.denials:
        raise not_covered("a query with a denial", denial.place)
    defining = [
        one for s in datalog.strata for one in s.rules if one.head[0].predicate == predicate
    ]
    unfolded = [as_joins(rule, datalog) for rule in defining]
    asked = to_text(Clause((Literal(_ASKED, tuple(map(_value, answer))),), ())) if answer else ""
    if defining and None not in unfolded:
        joins = [join for joins in unfolded for join in joins or ()]
        parts = _by_repairs(joins, datalog, fixed_tables(exogenous))
    else:
        parts = _by_guessing(predicate, len(answer), datalog, fixed_tables(exogenous))
    return render("disjunctive/causes", asked=asked, **parts)


def _by_repairs(joins: list[Statement], datalog: Datalog, fixed: Collection[str]) -> dict[str, Any]:
    schema = datalog.schema
    helpers = [with_whole_rows(one, schema) for s in datalog.under(joins).strata for one in s.rules]
    clauses = [with_whole_rows(join, schema) for join in joins]
    require_apart([*helpers, *(replace(one, head=()) for one in clauses)], (*_OURS, "removed"))
    witnesses = []
    for clause in clauses:
        [head] = clause.head
        assert isinstance(head, Literal)
        asked = [Literal(_ASKED, head.arguments)] if head.arguments else []
        witnesses.append(replace(clause, body=(*asked, *clause.body)))
    return {
        "tables": signatures(clauses, schema),
        "helpers": map(to_text, helpers),
        "rules": [one_must_go(witness, "removed", schema, fixed) for witness in witnesses],
        "goal": None,
    }


def _by_guessing(
    predicate: str, arity: int, datalog: Datalog, fixed: Collection[str]
) -> dict[str, Any]:
    schema = datalog.schema
    clauses = [with_whole_rows(rule, schema) for one in datalog.strata for rule in one.rules]
    atoms = list(table_atoms(clauses, schema))
    ours = (*_OURS, "row", "world", "gone", "holds", "returned")
    require_apart([Clause((), tuple(atoms))], ours)
    tables = {atom.predicate: schema.read(atom).table for atom in atoms}
    world = Variable("World")
    rows = [Names([world]).row_of(table) for table in tables.values() if table]
    arguments = tuple(Variable(f"X{at + 1}") for at in range(arity))
    goal = [Literal("holds", (world, Function(predicate, arguments)))]
    if arguments:
        goal.append(Literal(_ASKED, arguments))
    return {
        "tables": signatures(clauses, schema),
        "helpers": (),
        "rows": list(map(to_text, rows)),
        "endogenous": [to_text(row) for row in rows if row.predicate not in fixed],
        "rules": [to_text(_in_each_world(clause)) for clause in clauses],
        "goal": conjunction(goal),
    }


def _in_each_world(clause: Clause) -> Clause:
    world = Names(variables(clause)).fresh("world")

    def held(node: Located) -> Located:
        if isinstance(node, Literal):
            return replace(node, predicate="holds", arguments=(world, as_term(node)))
        return node

    rule = transform(clause, held)
    if any(isinstance(part, Literal) and part.positive for part in rule.body):
        return rule
    return replace(rule, body=(Literal("world", (world,)), *rule.body))


def _value(value: Any) -> Term:
    """Facts may write text as a word or in quotes, so both are asked for."""
    if isinstance(value, bool):
        value = str(value).lower()
    if isinstance(value, str) and is_word(value):
        return Operation(";", (Function(value), Constant(value)))
    if isinstance(value, date):
        return Constant(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, str | int) and fits_clingo(value):
        return Constant(value)
    raise not_covered(f"the answer {value}")
