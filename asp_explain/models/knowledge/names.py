"""Misspelt features and categories in a rule file, which clingo would pass over in silence."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Real

from asp_explain.asp.syntax import (
    Comparison,
    Literal,
    Located,
    Signature,
    Statement,
    Term,
    Variable,
    transform,
    walk,
)
from asp_explain.asp.terms import Atom, term
from asp_explain.errors import InputError, notify, suggest
from asp_explain.models.features import Feature
from asp_explain.models.knowledge.flow import (
    DECIMALS,
    DECLARATIONS,
    DOMAIN,
    GIVEN,
    ORIG,
    VAL,
    Flow,
    Use,
    is_by_size,
)
from asp_explain.models.knowledge.vocabulary import FeatureNames, ground, spellings, texts


def features_of(
    literal: Literal, statement: Statement, flow: Flow, vocabulary: FeatureNames
) -> set[int]:
    """The features that a literal such as `val(F,V)` can be about."""
    names = [ground(one) for one in flow.possible(literal.arguments[0], statement) or ()]
    if not names or None in names:
        return set(range(len(vocabulary.space)))
    return {vocabulary.features[name] for name in names if name in vocabulary.features}


def features_read(flow: Flow, vocabulary: FeatureNames, *predicates: Signature) -> frozenset[int]:
    """The features that any atom of these predicates can be about."""
    about = (features_of(*use, flow, vocabulary) for use in flow.uses(*predicates))
    return frozenset().union(*about)


def check_names(flow: Flow, vocabulary: FeatureNames) -> None:
    """Every feature and category that the rules name exists."""
    check_variables(flow, vocabulary.space.names)
    for subject, statement in _subjects(flow):
        for name in flow.meets(subject, statement):
            if (word := ground(name)) is not None or name is subject:
                vocabulary.feature(word, name.place)
    _check_values(flow, vocabulary)
    _check_name_order(flow, vocabulary)


def _check_name_order(flow: Flow, vocabulary: FeatureNames) -> None:
    """A name that is also a category is a string in programs, and so sorts after every word."""
    moved = [name for name in vocabulary.names if isinstance(name, str) and name[:1].islower()]
    moved = [name for name in moved if len(spellings(name)) > 1]
    for subject, statement in _subjects(flow) if moved else ():
        for other in _bounds(subject, statement):
            if not _is_symmetric(statement, subject, other):
                raise InputError(
                    f"`{moved[0]}` is both a feature and a category, so features have no order "
                    "here. Number them with facts such as `rank(FEATURE,1).`",
                    statement.place,
                )


def _is_symmetric(statement: Statement, one: Term, other: Term) -> bool:
    """Whether `F < G` only picks one of two equal instances, for which any order serves."""
    test = {one, other}
    rest = {part for part in statement.body if not is_by_size(part) or set(part.arguments) != test}
    swap: dict[Located, Located] = {one: other, other: one}
    return statement.plain and all(
        {transform(part, lambda node: swap.get(node, node)) for part in parts} == parts
        for parts in (rest, set(statement.head))
    )


def _check_values(flow: Flow, vocabulary: FeatureNames) -> None:
    direct = ((one.arguments[1], rule, [(one, rule)]) for one, rule in flow.uses(ORIG, VAL, DOMAIN))
    for value, statement, uses in (*direct, *flow.relayed(1)):
        features = features_about(uses, flow, vocabulary)
        _check_value_variable(value, statement, features)
        if isinstance(ground(value), int) and DECIMALS not in flow.definitions:
            _check_code(value, features)
        bounds = list(_bounds(value, statement))
        known = (one for bound in bounds for one in flow.possible(bound, statement) or ())
        if features:
            for node in (*flow.meets(value, statement), *known):
                _check_value(node, features)
        if any(not isinstance(ground(bound), int) for bound in bounds):
            named = len(features) < len(vocabulary.space)
            _check_order(features, named, statement.place)


def _subjects(flow: Flow) -> Iterator[tuple[Term, Statement]]:
    """The terms that stand for a feature."""
    yield from ((one.arguments[0], rule) for one, rule in flow.uses(*GIVEN, *DECLARATIONS))
    yield from ((subject, rule) for subject, rule, _ in flow.relayed(0))


def features_about(uses: list[Use], flow: Flow, vocabulary: FeatureNames) -> list[Feature]:
    about = set[int]().union(*(features_of(*use, flow, vocabulary) for use in uses))
    return [vocabulary.space.features[index] for index in sorted(about)]


def _bounds(value: Term, statement: Statement) -> Iterator[Term]:
    """What a value is compared with by size."""
    for test in statement.body:
        if is_by_size(test) and value in test.arguments:
            yield test.arguments[1 - test.arguments.index(value)]


def _check_order(features: list[Feature], named: bool, place: str) -> None:
    """A rule that has not `named` its features is most likely meant for the numeric ones."""
    only_text = all(map(texts, features))
    for feature in filter(texts, features):
        message = f"categories of `{feature.name}` compare by the alphabet"
        remedy = "Number them with facts such as `rank(CATEGORY,1).`"
        has_order = getattr(feature.dtype, "ordered", False)
        levels = feature.dtype.categories.tolist() if has_order else []
        misordered = levels != sorted(levels, key=str)
        if misordered and only_text:
            raise InputError(f"{message}, which is not their order. {remedy}", place)
        if misordered or (not has_order and (named or only_text)):
            notify(f"{place}: {message}. Is another order meant? {remedy}")


def check_variables(flow: Flow, features: Sequence[str]) -> None:
    """No feature's name has become a variable through a capital letter."""
    names = [name.lower() for name in features]
    for subject, statement in _subjects(flow):
        for variable in _open_variables(subject, statement, flow):
            signs_of_a_name = [
                variable.name.lower() in names,
                len(variable.name) > 2,  # `F` is meant as a variable; `Age` may not be.
                statement.plain and _occurs_once(variable, statement),
            ]
            if signs_of_a_name.count(True) >= 2:
                raise InputError(
                    f"`{variable.name}` starts with a capital, so it is a variable and stands for "
                    f"every feature. {suggest(variable.name, names or [variable.name.lower()])} "
                    "For any feature, write `_` or `F`.",
                    variable.place,
                )


def _open_variables(subject: Term, statement: Statement, flow: Flow) -> list[Variable]:
    """The subject and the variables compared with it, as in `F = Age`, if they range freely."""
    pairs = (one.arguments for one in statement.body if isinstance(one, Comparison))
    terms = [subject, *(side for pair in pairs if subject in pair for side in pair)]
    return [one for one in terms if isinstance(one, Variable) and not flow.meets(one, statement)]


def _check_value_variable(value: Term, statement: Statement, features: list[Feature]) -> None:
    if isinstance(value, Variable) and _occurs_once(value, statement):
        for category in _categories(features):
            if category.lower() == value.name.lower():
                raise InputError(
                    f"`{value.name}` is a variable, and stands for every value. Did you mean "
                    f"`{term(category)}`? For any value, write `_`.",
                    value.place,
                )


def _occurs_once(variable: Variable, statement: Statement) -> bool:
    return all(list(walk(clause)).count(variable) <= 1 for clause in statement.clauses)


def _check_value(node: Term, features: list[Feature]) -> None:
    value, categories = ground(node), _categories(features)
    if value is None or value in categories or value in (Atom("#inf"), Atom("#sup")):
        return
    if isinstance(value, int) and any(map(has_numbers, features)):
        return
    subject = f"`{features[0].name}`" if len(features) == 1 else "the feature"
    if not categories:
        message = f"{subject} holds numbers, which `{term(value)}` is not."
        remedy = "Write a bare number (1 for true, 0 for false), or define it with `#const`."
        raise InputError(f"{message} {remedy}", node.place)
    hint = suggest(f'"{value}"', map(term, categories))
    quotes = "" if isinstance(value, str) else " A category stands in double quotes."
    raise InputError(f"{subject} has no category `{term(value)}`.{quotes} {hint}", node.place)


def _check_code(node: Term, features: list[Feature]) -> None:
    """A number that stands for a category is one of the feature's categories."""
    codes = features[0].categories if len(features) == 1 else None
    if not codes:
        return
    if ground(node) not in ((0, 1) if isinstance(codes[0], bool) else codes):
        written = (term(one) if isinstance(one, str) else str(one) for one in codes)
        hint = suggest(str(ground(node)), written)
        raise InputError(
            f"`{features[0].name}` has no category `{ground(node)}`. {hint}", node.place
        )


def _categories(features: Iterable[Feature]) -> list[str]:
    return [category for feature in features for category in texts(feature)]


def has_numbers(feature: Feature) -> bool:
    return feature.categories is None or any(isinstance(one, Real) for one in feature.categories)
