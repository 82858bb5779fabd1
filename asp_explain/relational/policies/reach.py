"""The rows for which an atom of the knowledge can matter: those that join with its context."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.asp.syntax import ANONYMOUS, Constant, Literal, Term, Variable
from asp_explain.relational.catalog import ROW, literal, quote
from asp_explain.relational.policies.occurrences import Occurrence
from asp_explain.relational.programs.bound_rules import BoundRules
from asp_explain.runtime.budget import Budget


class _MatchedRelation(NamedTuple):
    """A relation, and the terms that its columns must match."""

    table: str
    relation: str
    terms: Sequence[tuple[str, Term]]

    @property
    def variables(self) -> set[Term]:
        return {term for _, term in self.terms if isinstance(term, Variable) and term != ANONYMOUS}


@dataclass(frozen=True)
class Reach:
    rules: BoundRules
    deletable: Mapping[str, str]  # By table, a relation of the `ROW` of those that may go.
    budget: Budget

    @classmethod
    @contextmanager
    def of(cls, rules: BoundRules, rows: Mapping[str, Ints], budget: Budget) -> Iterator[Self]:
        with rules.catalog.scratch() as scratch:
            relations = {table: scratch() for table in rows}
            for table, name in relations.items():
                rules.catalog.register(name, {ROW: np.ascontiguousarray(rows[table])})
            yield cls(rules, relations, budget)

    def rows(self, deletion: Occurrence) -> Iterator[tuple[str, Ints]]:
        """For an atom about the repair: each table that it may name, with the rows."""
        catalog, (named, row, *_) = self.rules.catalog, deletion.atom.arguments
        tables = [str(named.value)] if isinstance(named, Constant) else self.deletable
        for table in tables:
            target = _MatchedRelation(table, catalog.load(table, self.budget, ()).sql, [(ROW, row)])
            found = catalog.run(self._joined(target, deletion.context), self.budget).fetchnumpy()
            yield table, np.asarray(found[ROW], dtype=np.int64)

    def select(self, reading: Occurrence) -> str:
        """For an atom of a table: a SELECT of the `ROW` of those that matter."""
        target = self._source(reading.atom)
        assert target
        return self._joined(target, [atom for atom in reading.context if atom is not reading.atom])

    def _joined(self, target: _MatchedRelation, context: Sequence[Literal]) -> str:
        sources = _connected(target, list(filter(None, map(self._source, context))))
        first: dict[Term, str] = {}
        tests = ["true"]
        for number, source in enumerate(sources):
            for column, term in source.terms:
                value = f"s{number}.{quote(column)}"
                if term in source.variables and first.setdefault(term, value) != value:
                    tests.append(f"{first[term]} = {value}")
                elif isinstance(term, Constant) and self._is_plain(source.table, column, term):
                    written = literal(term.value) if isinstance(term.value, str) else term.value
                    tests.append(f"{value} = {written}")
        listed = ", ".join(f"{source.relation} AS s{n}" for n, source in enumerate(sources))
        return f"SELECT DISTINCT s0.{ROW} FROM {listed} WHERE {' AND '.join(tests)}"

    def _source(self, atom: Literal) -> _MatchedRelation | None:
        if view := self.rules.view_of(atom):
            stored = self.rules.catalog.load(
                view.table.name, self.budget, set(view.columns) - {ROW}
            )
            terms = list(zip(view.columns, atom.arguments, strict=True))
            return _MatchedRelation(view.table.name, stored.sql, terms)
        named, row, *_ = atom.arguments
        if not isinstance(named, Constant):
            return None
        table, no_rows = str(named.value), f"(SELECT 0 AS {ROW} WHERE false)"
        return _MatchedRelation(table, self.deletable.get(table, no_rows), [(ROW, row)])

    def _is_plain(self, table: str, column: str, constant: Constant) -> bool:
        """Whether clingo knows the column's values as they are, and the constant is one such."""
        if column == ROW:
            return isinstance(constant.value, int)
        encoding = self.rules.encodings[table, column]
        is_text = encoding.type == "VARCHAR"
        return encoding.terms is None and is_text == isinstance(constant.value, str)


def _connected(target: _MatchedRelation, others: list[_MatchedRelation]) -> list[_MatchedRelation]:
    """The target, and the sources that variables link to it. The rest would only multiply rows."""
    found, variables = [target], target.variables
    while linked := [source for source in others if source.variables & variables]:
        others = [source for source in others if source not in linked]
        found += linked
        variables = variables.union(*(source.variables for source in linked))
    return found
