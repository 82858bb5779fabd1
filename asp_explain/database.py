"""The user's tables, and the questions that can be asked of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from asp_explain.asp.parsing import Constants
from asp_explain.budget import Budget, Options
from asp_explain.db.answers import Selection
from asp_explain.db.asking import Asked, ask_why
from asp_explain.db.catalog import Catalog
from asp_explain.db.exogenous import Exogenous, ExogenousRows
from asp_explain.db.queries import read_query
from asp_explain.db.why import choose_accuracy
from asp_explain.files import InputFile
from asp_explain.results.base import Call
from asp_explain.results.why import Why
from asp_explain.tables import ReadOptions
from asp_explain.text import Text, TextSource


class Database:
    """A folder, file or URL, a list of them, or {"name": frame or path}. Nothing is modified.

    The keywords settle how text tables are read where that is ambiguous: `delimiter`, `decimal`,
    `date_format`, `encoding`, `header_row` and `null`.
    """

    def __init__(self, sources: Any, **reading: Any) -> None:
        self._catalog = Catalog(sources, ReadOptions.of(**reading))

    def __repr__(self) -> str:
        return f"<Database of {', '.join(self._catalog.names)}>"

    def why(
        self,
        sql: TextSource | None = None,
        *,
        rules: TextSource | None = None,
        answer: Selection = None,
        scores: str | Iterable[str] | None = None,
        column: str | None = None,
        exogenous: ExogenousRows = None,
        constraints: Any = None,
        cells: bool = False,
        probability: Mapping[str, str] | None = None,
        weights: Sequence[Any] | None = None,
        epsilon: float | None = None,
        delta: float = 0.05,
        fractions: bool = False,
        engine: str = "auto",
        constants: Constants | None = None,
        **options: Unpack[Options],
    ) -> Why:
        """Which rows make the query's answers true, and how much each matters.

        `answer` picks answers, by column or as a tuple, and `column` the aggregate to explain.
        `exogenous` rows are always present: tables, or {"table": "SQL condition"}.
        `constraints` must hold before and after a cause is deleted. With `cells`, the players
        are cells, which become NULL. `probability` maps tables to a column, for the causal
        effect; `weights` by coalition size give a semivalue. `epsilon` and `delta` ask that
        any sampled Shapley value has that relative error, with probability 1 − delta.
        """
        budget, catalog = Budget.start(**options), self._catalog
        query = read_query(catalog, sql, rules, constants, budget)
        asked = Asked(
            query=query,
            answer=answer,
            scores=scores,
            column=column,
            exogenous=Exogenous.of(exogenous, catalog, budget),
            constraints=None,
            cells=cells,
            probability=probability,
            weights=weights,
            accuracy=choose_accuracy(epsilon, delta),
            fractions=fractions,
            engine=engine,
        )
        explanation, naming, arguments = ask_why(catalog, asked, budget)
        call = self._call({**arguments, "constants": constants}, [query.text], budget)
        return Why(call, explanation, naming, query.hierarchical)

    def _call(self, arguments: Mapping[str, Any], texts: Iterable[Text], budget: Budget) -> Call:
        catalog = self._catalog
        inputs = [*catalog.inputs, *(InputFile.at(text.path) for text in texts if text.path)]
        return Call(
            catalog, catalog.source and {"database": catalog.source}, arguments, inputs, budget
        )

    @classmethod
    def _subject(cls, recipe: Any, _allow_pickle: bool) -> Catalog:
        return Catalog.reopen(recipe)
