"""The facts of a program that has its data in the same file, as tables."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from asp_explain.asp.ground_terms import GroundTerms, in_order
from asp_explain.asp.parser import Constants, parse_among, parse_rules
from asp_explain.asp.printer import to_text
from asp_explain.asp.syntax import (
    Clause,
    Constant,
    Function,
    Literal,
    Signature,
    Statement,
    Term,
    require_clingo_numbers,
    walk,
)
from asp_explain.asp.vocabulary import written
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.datalog.schema import derived_columns, predicate_of
from asp_explain.relational.programs.sorts import Column, Sort, Sorts
from asp_explain.runtime.budget import Budget
from asp_explain.tables.facts import NotFacts
from asp_explain.text import Text

_TERMS = GroundTerms(limit=100_000)


class FactCatalog(Catalog):
    """Each predicate is a table, and its facts are the rows, in the order of the text.

    Rules over these tables go to clingo as they are written, so they mean just what they do there.
    """

    def __init__(self, statements: Sequence[Statement]) -> None:
        import pandas as pd

        by_signature: dict[Signature, dict[Literal, None]] = {}
        for fact in (fact for statement in statements for fact in facts_of(statement)):
            by_signature.setdefault(fact.signature, {})[fact] = None
        names = [name for name, _ in by_signature]
        #: By table. A name that has several arities makes the tables `p/1` and `p/2`.
        self.facts = {
            signature[0] if names.count(signature[0]) == 1 else written(signature): list(facts)
            for signature, facts in by_signature.items()
        }
        super().__init__({name: pd.DataFrame(_columns(own)) for name, own in self.facts.items()})

    def are_tables_to(self, rules: Sequence[Statement]) -> bool:
        """Whether plain rules read the facts, and the facts are rows as a database has them."""
        derived = {head.predicate for rule in rules for head in rule.head}
        return (
            all(rule.plain for rule in rules)
            and derived.isdisjoint(self.facts)
            and all(name == predicate_of(name) for name in self.facts)
            and all(map(_are_rows, self.facts.values()))
            and not self._kinds_meet(rules)
        )

    def _kinds_meet(self, rules: Sequence[Statement]) -> bool:
        """Whether a word, a string or a number meets another kind, which clingo keeps apart."""
        samples = (Clause((facts[0],), ()) for facts in self.facts.values())
        clauses = [*samples, *(clause for rule in rules for clause in rule.clauses)]
        sorts = Sorts(clauses, None, ())
        for sort in set(filter(None, map(sorts.of_term, walk(*clauses)))):
            kinds = set(map(_kind, sort.constants)) | ({"number"} if sort.computed else set())
            if len(kinds) > 1:
                return True
        return False

    def require_faithful_cells(self, sort: Sort) -> None:
        """Knowledge reads the facts as cells, which must compare as clingo's terms do."""
        columns = list(filter(None, map(self._terms, sort.columns)))
        if sort.computed or any(set(map(_kind, terms)) == {"number"} for terms in columns):
            _require_no_quoted_numbers(sort.constants)
        if not (held := dict.fromkeys(itertools.chain(*columns))):
            return
        place, terms = next(iter(sort.columns.values())), held | dict.fromkeys(sort.constants)
        _require_no_twins(terms, place)
        for text in (to_text(one) for one in held if _kind(one) == "compound"):
            if sort.fields or text in ("#inf", "#sup"):
                raise UnsupportedError(
                    f"knowledge reads `{text}` as text, so the term here cannot match it. Give "
                    "the fact words, numbers or strings as its arguments.",
                    place,
                )
        if sort.ordered and any(_kind(one) != "number" for one in held):
            _require_order_of_text(terms, sort.ordered)

    def _terms(self, column: Column) -> list[Term]:
        table, name = column
        facts = self.facts[table]
        names = derived_columns(len(facts[0].arguments))
        return [fact.arguments[names.index(name)] for fact in facts] if name in names else []

    @classmethod
    def reopen(cls, recipe: Any) -> Self:
        return cls(parse_rules(Text(recipe["facts"], "facts")).statements)

    @property
    def source(self) -> dict[str, Any]:
        return {"facts": " ".join(f"{to_text(one)}." for own in self.facts.values() for one in own)}


def catalog_for(
    texts: Sequence[Text],
    catalog: Catalog,
    constants: Constants | None,
    budget: Budget,
    is_program: bool = False,
) -> Catalog:
    """The facts of the texts if their rules read no other table, and else the user's catalog.

    Beside a database that they do not read, plain rules keep their facts as fixed helpers, unless
    the caller knows that they are meant as a program.
    """
    try:
        parsed = [parse_among(text, texts, constants) for text in texts]
    except InputError:  # Constraints in another notation, or a mistake that their reader reports.
        return catalog
    statements = [one for rules in parsed for one in rules.statements]
    derived = {head.predicate for statement in statements for head in statement.head}
    named = derived | {atom.predicate for one in statements for atom in one.literals}
    tables = [name for name in catalog.names if not named.isdisjoint({name, predicate_of(name)})]
    if "cell" in named - derived or not all(_is_from(texts, t, catalog, budget) for t in tables):
        return catalog
    is_program = is_program or bool(tables) or not all(one.plain for one in statements if one.head)
    return FactCatalog(statements) if is_program and any(map(is_fact, statements)) else catalog


def _is_from(texts: Sequence[Text], table: str, catalog: Catalog, budget: Budget) -> bool:
    """Whether the user gave one of the texts as the data too, and this table is among its facts."""
    try:
        catalog.table(table, budget=budget)
    except NotFacts as refusal:
        return any(text.content == refusal.content for text in texts)
    return False


def without_own_facts(statements: Sequence[Statement], catalog: Catalog) -> list[Statement]:
    """The statements other than the facts that the catalog was made of."""
    if not isinstance(catalog, FactCatalog):
        return list(statements)
    own = {fact for facts in catalog.facts.values() for fact in facts}
    return [one for one in statements if own.isdisjoint(facts_of(one))]


def is_fact(statement: Statement) -> bool:
    return next(facts_of(statement), None) is not None


def facts_of(statement: Statement) -> Iterator[Literal]:
    """The atoms that a fact stands for, once its pools and intervals are spelt out."""
    match statement.clauses:
        case [clause] if not clause.body and not clause.layout and len(clause.head) == 1:
            [atom] = clause.head
        case _:
            return
    if isinstance(atom, Literal) and atom.positive:
        require_clingo_numbers(statement)
        yield from (Literal(atom.predicate, one) for one in _TERMS.tuples(atom.arguments))


def _require_no_quoted_numbers(beside_numbers: Iterable[Term]) -> None:
    for term in (one for one in beside_numbers if _kind(one) == "string"):
        raise UnsupportedError(
            f"`{to_text(term)}` and a number meet here. It is a string in clingo, but a number in "
            "knowledge. Write it without quotes.",
            term.place,
        )


def _require_no_twins(terms: Iterable[Term], place: str) -> None:
    by_text: dict[str, Term] = {}
    for term in terms:
        if (twin := by_text.setdefault(str(_cell(term)), term)) != term:
            raise UnsupportedError(
                f"`{to_text(twin)}` and `{to_text(term)}` meet here. They differ in clingo, but "
                "are one value in knowledge. Write them alike, or rename one of them.",
                place,
            )


def _require_order_of_text(terms: Iterable[Term], place: str) -> None:
    for first, second in itertools.pairwise(in_order(terms)):
        if str(_cell(first)) > str(_cell(second)):
            raise UnsupportedError(
                f"clingo puts `{to_text(first)}` before `{to_text(second)}`, but knowledge "
                "compares them as text. Give the facts a number to compare.",
                place,
            )


def _are_rows(facts: list[Literal]) -> bool:
    """Whether there are arguments, and each is always a number, a word or a string."""
    columns = list(zip(*(fact.arguments for fact in facts), strict=True))
    kinds = [set(map(_kind, column)) for column in columns]
    return bool(columns) and all(len(own) == 1 and "compound" not in own for own in kinds)


def _kind(term: Term) -> str:
    if isinstance(term, Constant):
        return "string" if isinstance(term.value, str) else "number"
    is_word = isinstance(term, Function) and not term.arguments and term.name[:1] not in "#("
    return "word" if is_word else "compound"


def _columns(facts: list[Literal]) -> dict[str, list[Any]]:
    columns = zip(*(fact.arguments for fact in facts), strict=True)
    names = derived_columns(len(facts[0].arguments))
    return dict(zip(names, map(_cells, columns), strict=True)) or {"holds": [True]}


def _cell(term: Term) -> object:
    return term.value if isinstance(term, Constant) else to_text(term)


def _cells(terms: Sequence[Term]) -> list[Any]:
    values = list(map(_cell, terms))
    return values if all(isinstance(value, int) for value in values) else list(map(str, values))
