"""The repair program of denials, keys and functional dependencies."""

from collections.abc import Iterator, Mapping, Sequence

from asp_explain.asp.printer import to_text
from asp_explain.asp.program import render
from asp_explain.asp.syntax import Clause, Comparison, Term, fits_clingo
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.kinds import Constraints, Dependency, Stated
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.disjunctive.atoms import (
    Names,
    as_term,
    fixed_tables,
    not_covered,
    one_must_go,
    require_apart,
    signatures,
    table_atoms,
    with_whole_rows,
)
from asp_explain.relational.exogenous import Exogenous


def repair_rules(
    constraints: Constraints, exogenous: Exogenous, weights: Mapping[str, str | float]
) -> str:
    schema, fixed = constraints.datalog.schema, fixed_tables(exogenous.written)
    violations: dict[Stated, list[Clause]] = {stated: [] for stated in constraints.stated}
    for dependency in constraints.dependencies:
        violations[dependency.stated].append(_violation(dependency))
    for denial in constraints.denials:
        violations[denial.stated].append(with_whole_rows(denial.rule, schema))
    beyond = {denial.stated for denial in constraints.general}
    for stated, clauses in violations.items():
        if not clauses or stated in beyond:
            raise not_covered("other constraints than denials, keys and dependencies", stated.place)
    strata = constraints.datalog.under(denial.rule for denial in constraints.denials).strata
    helpers = [with_whole_rows(rule, schema) for stratum in strata for rule in stratum.rules]
    denials = [clause for clauses in violations.values() for clause in clauses]
    require_apart([*helpers, *denials], ours=["deleted"])
    commented = [
        (" ".join(stated.text.split()), [one_must_go(c, "deleted", schema, fixed) for c in clauses])
        for stated, clauses in violations.items()
    ]
    return render(
        "disjunctive/repairs",
        tables=signatures(denials, schema),
        helpers=map(to_text, helpers),
        constraints=commented,
        costs=list(_costs(denials, weights, schema, constraints.catalog)) if weights else [],
    )


def _costs(
    denials: Sequence[Clause], weights: Mapping[str, str | float], schema: Schema, catalog: Catalog
) -> Iterator[tuple[str, str]]:
    """For each table, a row of variables and what deleting it costs."""
    by_table = {catalog.table(name).name: weight for name, weight in weights.items()}
    tables = (schema.read(atom).table for atom in table_atoms(denials, schema))
    for table in {one.name: one for one in tables if one}.values():
        row, weight = Names().row_of(table), by_table.get(table.name, 1)
        if isinstance(weight, str):
            column = table.column(weight)
            is_whole = kind_of(table.columns[column]) == "whole number"
            cost = to_text(row.arguments[list(table.columns).index(column)])
        else:
            is_whole, cost = weight == int(weight) and fits_clingo(int(weight)), str(int(weight))
        if not is_whole:
            raise not_covered("weights that are no whole numbers", "weights")
        yield to_text(row), cost


def _violation(dependency: Dependency) -> Clause:
    """Two rows that agree on the left, and differ on the right or, for a key, anywhere."""
    names, table = Names(), dependency.table
    shared: dict[str, Term] = {column: names.fresh(column) for column in dependency.left}
    first, second = names.row_of(table, shared), names.row_of(table, shared)
    apart: tuple[Term, Term] = as_term(first), as_term(second)
    if not dependency.is_key:
        position = list(table.columns).index(dependency.right)
        apart = first.arguments[position], second.arguments[position]
    return Clause((), (first, second, Comparison("<", apart)))
