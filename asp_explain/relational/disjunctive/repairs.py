"""The repair program of denials, keys and functional dependencies."""

from asp_explain.asp.printer import to_text
from asp_explain.asp.program import render
from asp_explain.asp.syntax import Clause, Comparison, Term
from asp_explain.relational.constraints.kinds import Constraints, Dependency, Stated
from asp_explain.relational.disjunctive.atoms import (
    Names,
    as_term,
    fixed_tables,
    not_covered,
    one_must_go,
    require_apart,
    signatures,
    with_whole_rows,
)
from asp_explain.relational.exogenous import Exogenous


def repair_rules(constraints: Constraints, exogenous: Exogenous) -> str:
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
    )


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
