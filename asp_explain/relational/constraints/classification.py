"""Which way of finding violations suits each denial."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from asp_explain.asp.syntax import Function, Operation, Rules, Statement, subterms, walk
from asp_explain.asp.vocabulary import has_two_arities
from asp_explain.relational.catalog import ROW, Catalog
from asp_explain.relational.constraints.inline_helpers import unfold
from asp_explain.relational.constraints.kinds import Constraints, Denial, Dependency, Stated
from asp_explain.relational.datalog.join import RuleJoin
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.datalog.schema import Schema, dependencies
from asp_explain.relational.datalog.values import NeedsClingo, kind_of
from asp_explain.relational.programs.fact_catalog import FactCatalog
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import VACANT
from asp_explain.text import Text

_MIRRORED = {"<": ">", ">": "<"}


def sort_rules(
    denials: Sequence[Denial],
    helpers: Sequence[Statement],
    idle: Sequence[Statement],
    catalog: Catalog,
    budget: Budget,
) -> Constraints:
    """The `idle` rules stand for `#defined`, which says nothing new of a table."""
    rules = [*helpers, *(denial.rule for denial in denials)]
    schema = Schema((), catalog, budget)
    idle = [rule for rule in idle if not schema.holds_data(rule.head[0])]
    needs_terms = isinstance(catalog, FactCatalog) and not catalog.are_tables_to(rules)
    # In SQL, a predicate has one arity, and takes its types from the rules that derive it.
    if idle or has_two_arities(helpers) or needs_terms:
        return _all_embedded([*idle, *rules], catalog, budget)
    Schema(rules, catalog, budget)
    reads = dependencies(helpers)
    hard = {head.predicate for rule in helpers if not _is_plain(rule, reads) for head in rule.head}
    try:
        plain = _plain_rules(rules, reads, hard)
        datalog = _datalog(plain, catalog, budget)
    except NeedsClingo:  # It gets every helper, and the denials that read one or need it too.
        direct = _plain_rules([denial.rule for denial in denials], reads, set(reads))
        plain = tuple(rule for rule in direct if not _needs_clingo(rule, catalog, budget))
        datalog = _datalog(plain, catalog, budget)
    left_out = set(rules) - set(plain)
    solved = [rule for rule in rules if rule in left_out]
    found: list[Dependency | Denial] = []
    general = []
    for denial in (denial for denial in denials if denial.rule not in left_out):
        if (joins := as_joins(denial.rule, datalog)) is None:
            general.append(denial)
        for rule in joins or ():
            found.append(_as_dependency(denial, datalog.join(rule)) or replace(denial, rule=rule))
    used = {name for rule in solved for name in _cone(rule, reads)}
    # No answer set holds both `p` and `-p`, so a rule for `-p` reads `p` as a denial would.
    for head in (head for rule in solved for head in rule.head):
        if head.predicate.startswith("-"):
            opposite = head.predicate.removeprefix("-")
            used |= {opposite, *reads.get(opposite, ())}
    shared = [rule for rule in plain if rule.head and rule.head[0].predicate in used]
    return Constraints(
        catalog,
        texts=(),
        stated=tuple(Stated.of(one) for one in solved if not _is_plain(one, reads)),
        dependencies=tuple(one for one in found if isinstance(one, Dependency)),
        inclusions=(),
        datalog=datalog,
        denials=tuple(one for one in found if isinstance(one, Denial)),
        general=tuple(general),
        embedded=_if_constraining([*shared, *solved], reads),
    )


def _datalog(rules: tuple[Statement, ...], catalog: Catalog, budget: Budget) -> Datalog:
    return Datalog(Rules(Text("", "constraints"), rules), catalog, budget)


def _needs_clingo(denial: Statement, catalog: Catalog, budget: Budget) -> bool:
    try:
        _datalog((denial,), catalog, budget)
    except NeedsClingo:
        return True
    return False


def _can_fail(rule: Statement, reads: dict[str, set[str]]) -> bool:
    return not (rule.head and _is_plain(rule, reads))


def _if_constraining(
    rules: Sequence[Statement], reads: dict[str, set[str]]
) -> tuple[Statement, ...]:
    """Plain helpers alone have an answer set on any rows, so clingo need not see them."""
    return tuple(rules) if any(_can_fail(rule, reads) for rule in rules) else ()


def _plain_rules(
    rules: Sequence[Statement], reads: dict[str, set[str]], hard: set[str]
) -> tuple[Statement, ...]:
    """Those that SQL can evaluate without the `hard` predicates."""
    return tuple(one for one in rules if _is_plain(one, reads) and not _cone(one, reads) & hard)


def _all_embedded(rules: Sequence[Statement], catalog: Catalog, budget: Budget) -> Constraints:
    reads = dependencies(rules)
    return Constraints(
        catalog,
        texts=(),
        stated=tuple(Stated.of(rule) for rule in rules if _can_fail(rule, reads)),
        dependencies=(),
        inclusions=(),
        datalog=_datalog((), catalog, budget),
        denials=(),
        general=(),
        embedded=_if_constraining(rules, reads),
    )


def as_joins(rule: Statement, datalog: Datalog) -> list[Statement] | None:
    """The rule as a union of joins of tables, or None if it recurs or negates what they hold.

    None too if a helper's cast bears on the result, since the joins would read the values uncast.
    """
    rules = [rule for stratum in datalog.strata for rule in stratum.rules]
    reads = dependencies(rules)
    fixed = {name for name in reads if reads[name] <= reads.keys()}  # They read no table.
    cone = _cone(rule, reads) - fixed
    helpers = {
        name: [one for one in rules if one.head[0].predicate == name]
        for name in cone & reads.keys()
    }
    if any(name in reads[name] for name in helpers):
        return None
    definitions = [one for own in helpers.values() for one in own]
    joins = unfold(rule, helpers)
    if joins is None or (helpers and _casts_matter(rule, definitions, joins, datalog)):
        return None
    negated = {one.predicate for join in joins for one in join.literals if one.negated}
    return joins if negated <= fixed else None


def _casts_matter(
    rule: Statement,
    definitions: Sequence[Statement],
    unfolded: Sequence[Statement],
    datalog: Datalog,
) -> bool:
    """A value is cast where a helper unites it with a wider one, or a variable joins them."""
    nodes = walk(rule, *definitions)
    operators = {node.operator for node in nodes if isinstance(node, Operation)} - {"..", ";"}
    joins = list(map(datalog.join, (rule, *definitions, *unfolded)))
    casts = {types for join in joins for types in join.casts}
    casts.update(*map(datalog.casts, definitions))
    sides = (side for join in joins for _, *sides in join.tests for side in sides)
    decimals = any(side.computed and side.type.startswith("DECIMAL") for side in sides)
    return any(_cast_matters(*types, operators, decimals) for types in casts)


def _cast_matters(own: str, united: str, operators: set[str], decimals: bool) -> bool:
    """Whether a value may compare, or compute under these operators, otherwise once it is cast."""
    if own == VACANT:
        return False
    if "FLOAT" in (own, united) or kind_of(own) == "text":  # It rounds, or gains a collation.
        return True
    if kind_of(own) == "whole number":
        divides = kind_of(united) == "number" and not operators.isdisjoint({"/", "**"})
        return divides or (united == "DOUBLE" and decimals)  # 3 * 0.1 is 0.3, unlike 3e0 * 0.1.
    return united == "DOUBLE" and bool(operators)


def _cone(rule: Statement, reads: dict[str, set[str]]) -> set[str]:
    """Every predicate that a rule reads, at any depth."""
    names = {literal.predicate for literal in rule.literals}
    return names.union(*(reads.get(name, ()) for name in names))


def _is_plain(rule: Statement, reads: dict[str, set[str]]) -> bool:
    """Whether SQL can evaluate it: no compound term, and no negation of its own head."""
    terms = (term for part in (*rule.head, *rule.body) for term in subterms(part))
    negated = (reads.get(one.predicate, ()) for one in rule.literals if one.negated)
    return (
        rule.plain
        and not any(isinstance(term, Function) and term.arguments for term in terms)
        and not any(head.predicate in names for names in negated for head in rule.head)
    )


def _as_dependency(denial: Denial, join: RuleJoin) -> Dependency | None:
    """The functional dependency that a denial spells out, so that no pairs need be listed."""
    tables = [source.table for source in join.positive]
    if len(tables) != 2 or tables[0] is None or tables[0] is not tables[1] or join.negated:
        return None
    tests = set(_crosswise(join))
    if None in tests:
        return None
    left = sorted(test[1] for test in tests if test and test[0] == "=")
    apart = sorted((test for test in tests if test and test[0] != "="), key=lambda t: t[1] == ROW)
    operators = {operator for operator, _ in apart}
    if not operators <= {"!=", "<", ">"} or ROW in left:
        return None
    match [column for _, column in apart]:
        case [right]:
            return Dependency(denial.stated, tables[0], tuple(left), right)
        # Rows that differ in a column are different rows, and one of them comes first.
        case [right, last] if last == ROW and "!=" in operators:
            return Dependency(denial.stated, tables[0], tuple(left), right)
    return None


def _crosswise(join: RuleJoin) -> Iterator[tuple[str, str] | None]:
    """Each test as (operator, column) if it compares that column of two rows, else None.

    The operator always has the same row on its left, so `A < B, B < A` are two tests.
    """
    for operator, left, right in join.tests:
        one, other = left.column, right.column
        if one and other and one[0] != other[0] and one[1] == other[1]:
            yield _MIRRORED.get(operator, operator) if one > other else operator, one[1]
        else:
            yield None
