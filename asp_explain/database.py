"""The user's tables, and the questions that can be asked of them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Unpack

from asp_explain.asp.parser import Constants, note_unused
from asp_explain.errors import require_choice
from asp_explain.questions.blame.findings import ask_blame
from asp_explain.questions.blame.question import BlameQuestion
from asp_explain.questions.blame.result import Blame
from asp_explain.questions.compare.findings import ask_compare
from asp_explain.questions.compare.question import CompareQuestion, Snapshots, periods_of
from asp_explain.questions.compare.result import Compare
from asp_explain.questions.consistent_answers.findings import ask_consistently
from asp_explain.questions.consistent_answers.question import ConsistentQuestion
from asp_explain.questions.consistent_answers.result import ConsistentAnswers
from asp_explain.questions.ranges.findings import ask_ranges
from asp_explain.questions.ranges.result import Ranges
from asp_explain.questions.repairs.findings import ask_repairs
from asp_explain.questions.repairs.question import RepairQuestion, RowWeights
from asp_explain.questions.repairs.result import Repairs
from asp_explain.questions.result import Call
from asp_explain.questions.segments.findings import ask_segments
from asp_explain.questions.segments.result import SegmentWhy
from asp_explain.questions.updates.findings import ask_updates
from asp_explain.questions.updates.result import Updates
from asp_explain.questions.violations.findings import ask_violations
from asp_explain.questions.violations.question import ViolationsQuestion
from asp_explain.questions.violations.result import Violations
from asp_explain.questions.why.methods import explain
from asp_explain.questions.why.question import Scoring, WhyQuestion
from asp_explain.questions.why.result import Why
from asp_explain.questions.why_not.methods import find_missing
from asp_explain.questions.why_not.question import WhyNotQuestion
from asp_explain.questions.why_not.result import WhyNot
from asp_explain.relational.answers import shape_of
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.reader import ConstraintSources, read_constraints, texts_of
from asp_explain.relational.exogenous import Exogenous, ExogenousRows
from asp_explain.relational.policies.knowledge import RepairKnowledge, given_predicates
from asp_explain.relational.programs.fact_catalog import FactCatalog, catalog_for
from asp_explain.relational.queries import read_query
from asp_explain.relational.segments import Segmentation, SegmentSource, take_as_tables
from asp_explain.relational.selection import Selection
from asp_explain.relational.sql.dialects import DIALECTS
from asp_explain.runtime.budget import Budget, Options
from asp_explain.runtime.files import InputFile
from asp_explain.tables import ReadOptions
from asp_explain.text import Text, TextSource


class Database:
    """A folder, file or URL, a list of them, or {"name": frame or path}. Nothing is modified.

    `dialect` is that of the queries. The other keywords settle how text tables are read where that
    is ambiguous: `delimiter`, `decimal`, `date_format`, `encoding`, `header_row`, `null` and
    `text`.
    """

    def __init__(self, sources: Any, *, dialect: str = "duckdb", **reading: Any) -> None:
        require_choice("dialect", dialect, DIALECTS)
        self._catalog = Catalog(sources, ReadOptions.of(**reading), dialect)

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
        constraints: ConstraintSources | None = None,
        ranked: bool = False,
        possible: bool = False,
        cascade: bool = False,
        cells: bool = False,
        probability: Mapping[str, str] | None = None,
        weights: Sequence[Any] | None = None,
        epsilon: float | None = None,
        delta: float = 0.05,
        fractions: bool = False,
        engine: str = "auto",
        constants: Constants | None = None,
        players: SegmentSource | None = None,
        reasoning: str | None = None,
        **options: Unpack[Options],
    ) -> Why:
        """Which rows make the query's answers true, and how much each matters.

        `answer` picks answers, by column or as a tuple, and `column` the aggregate to explain.
        `exogenous` rows are always present: tables, or {"table": "SQL condition"}.
        `constraints` must hold before and after a cause is deleted. With `cells`, the players
        are cells, which become NULL. `probability` maps tables to a column, for the causal
        effect; `weights` by coalition size give a semivalue. `epsilon` and `delta` ask that
        any sampled Shapley value has that relative error, with probability 1 − delta.
        `players`, such as "flights.carrier", makes whole segments of one table the players.

        `ranked` makes the outermost ORDER BY and LIMIT part of the query. `possible` also scores
        answers that only some subset of the rows returns. With `cascade`, the counting scores let
        deletions follow the inclusion dependencies among the `constraints`.

        `rules` may be any program. Its answers are those of every optimal answer set, or with
        `reasoning="brave"` those of some.
        """
        budget = Budget.start(**options)
        with self._catalog.for_question() as catalog:
            if rules is not None:
                text = Text.of(rules, "rules")
                catalog = catalog_for([text], catalog, constants, budget, reasoning is not None)
            take_as_tables(catalog, players)
            query = read_query(catalog, sql, rules, constants, budget, ranked, reasoning)
            stated = (
                read_constraints(constraints, catalog, constants, budget) if constraints else None
            )
            shape = shape_of(query, catalog, column, budget)
            scoring = Scoring.of(
                scores,
                aggregate=shape.aggregate is not None,
                by_chance=bool(probability),
                fractions=fractions,
                weights=weights,
                epsilon=epsilon,
                delta=delta,
                engine=engine,
            )
            question = WhyQuestion(
                catalog=catalog,
                query=query,
                shape=shape,
                answer=answer,
                scoring=scoring,
                exogenous=Exogenous.of(exogenous, catalog, budget),
                constraints=stated,
                possible=possible,
                cascade=cascade,
                cells=cells,
                probability=probability,
                constants=constants,
            )
            if players is not None:
                by = Segmentation.of(players, catalog, query.tables, "players", budget)
                found = ask_segments(question, by, budget)
                arguments = {**question.arguments, "players": by.written}
                return SegmentWhy(_call(catalog, arguments, question.texts, budget), found)
            explanation = explain(question, budget)
            return Why(_call(catalog, question.arguments, question.texts, budget), explanation)

    def compare(
        self,
        sql: TextSource | None = None,
        *,
        rules: TextSource | None = None,
        before: "Mapping[str, str] | Database",
        after: Mapping[str, str] | None = None,
        by: SegmentSource | None = None,
        answer: Selection = None,
        column: str | None = None,
        share: float = 0.5,
        fractions: bool = False,
        engine: str = "auto",
        constants: Constants | None = None,
        **options: Unpack[Options],
    ) -> Compare:
        """Why a value differs between two periods, two groups or two snapshots of the data.

        `before` and `after` are {"table": "SQL condition"}; or `before` is an earlier `Database`.
        `by` names the segments, as "table.column" or "table: expression", or a list of these.
        Without it the table's columns are searched. The result also names the fewest segments
        whose reversal undoes `share` of the change.
        """
        budget = Budget.start(**options)
        with ExitStack() as stack:
            catalog = stack.enter_context(self._catalog.for_question())
            earlier: Catalog | Mapping[str, str]
            if isinstance(before, Database):
                earlier = stack.enter_context(before._catalog.for_question())
            else:
                earlier = before
            take_as_tables(catalog, by, before, after)
            query = read_query(catalog, sql, rules, constants, budget)
            question = CompareQuestion(
                query=query,
                periods=periods_of(earlier, after, catalog, query, budget),
                shape=shape_of(query, catalog, column, budget),
                by=None if by is None else Segmentation.of(by, catalog, query.tables, "by", budget),
                answer=answer,
                share=share,
                fractions=fractions,
                engine=engine,
                constants=constants,
            )
            change = ask_compare(question, budget)
            call = _call(catalog, question.arguments, [query.text], budget)
            if isinstance(earlier, Catalog):
                call = Snapshots(earlier, catalog).as_subject_of(call)
            return Compare(call, change)

    def why_not(
        self,
        sql: TextSource | None = None,
        answer: Selection = None,
        *,
        rules: TextSource | None = None,
        exogenous: ExogenousRows = None,
        constants: Constants | None = None,
        **options: Unpack[Options],
    ) -> WhyNot:
        """Which joins and filters exclude an answer, and which deletions would bring it in.

        With no `answer`, what each join and filter drops, and which joins inflate a sum or a
        count. No `exogenous` row is deleted.
        """
        budget = Budget.start(**options)
        with self._catalog.for_question() as catalog:
            if rules is not None:
                catalog = catalog_for([Text.of(rules, "rules")], catalog, constants, budget)
            query = read_query(catalog, sql, rules, constants, budget)
            fixed = Exogenous.of(exogenous, catalog, budget)
            question = WhyNotQuestion(catalog, query, answer, fixed, constants)
            missing = find_missing(question, budget)
            return WhyNot(_call(catalog, question.arguments, [query.text], budget), missing)

    def violations(
        self,
        constraints: ConstraintSources,
        *,
        constants: Constants | None = None,
        **options: Unpack[Options],
    ) -> Violations:
        """The rows that break each constraint. Nothing is repaired, so this is quick."""
        budget = Budget.start(**options)
        with self._catalog.for_question() as catalog:
            stated, catalog = _read_with_own_facts(constraints, catalog, constants, budget)
            question = ViolationsQuestion(stated, constants)
            findings = ask_violations(question, budget)
            return Violations(_call(catalog, question.arguments, question.texts, budget), findings)

    def repairs(
        self,
        constraints: ConstraintSources,
        semantics: str = "cardinality",
        limit: int | None = 1,
        *,
        weights: RowWeights | None = None,
        exogenous: ExogenousRows = None,
        knowledge: ConstraintSources | None = None,
        cells: bool = False,
        update: bool = False,
        engine: str = "auto",
        constants: Constants | None = None,
        **options: Unpack[Options],
    ) -> Repairs | Updates:
        """The least that must go for the constraints to hold: up to `limit` repairs, or all.

        `semantics` is "cardinality" (the least weight) or "subset" (nothing can be spared).
        `weights` maps tables to a column or a number, and no repair deletes an `exogenous` row.
        With `cells`, a repair sets cells to NULL. With `update`, it suggests new values for them.
        `knowledge` are rules over the tables and `deleted/2` that forbid or prefer repairs.
        """
        budget = Budget.start(**options)
        with self._catalog.for_question() as catalog:
            stated, catalog = _read_with_own_facts(constraints, catalog, constants, budget)
            question = RepairQuestion(
                constraints=stated,
                semantics=semantics,
                limit=limit,
                weights=weights,
                exogenous=Exogenous.of(exogenous, catalog, budget),
                knowledge=RepairKnowledge.read(
                    knowledge, catalog, given_predicates(cells, update), constants, budget
                ),
                cells=cells,
                update=update,
                engine=engine,
                constants=constants,
            )
            if update:
                updates = ask_updates(question, budget)
                return Updates(_call(catalog, question.arguments, question.texts, budget), updates)
            findings = ask_repairs(question, budget)
            return Repairs(_call(catalog, question.arguments, question.texts, budget), findings)

    def blame(
        self,
        constraints: ConstraintSources,
        measure: str = "violations",
        *,
        scores: str | Sequence[str] = "shapley",
        fractions: bool = False,
        constants: Constants | None = None,
        **options: Unpack[Options],
    ) -> Blame:
        """Each row's Shapley value for "violations", "rows", "drastic" or "deletions".

        `scores` may also name "responsibility", for the inconsistency as such.
        """
        budget = Budget.start(**options)
        with self._catalog.for_question() as catalog:
            stated, catalog = _read_with_own_facts(constraints, catalog, constants, budget)
            question = BlameQuestion(
                constraints=stated,
                measure=measure,
                scores=(scores,) if isinstance(scores, str) else tuple(scores),
                fractions=fractions,
                constants=constants,
            )
            findings = ask_blame(question, budget)
            return Blame(_call(catalog, question.arguments, question.texts, budget), findings)

    def consistent_answers(
        self,
        constraints: ConstraintSources,
        sql: TextSource | None = None,
        *,
        rules: TextSource | None = None,
        semantics: str = "subset",
        weights: RowWeights | None = None,
        exogenous: ExogenousRows = None,
        knowledge: ConstraintSources | None = None,
        ranges: bool = False,
        constants: Constants | None = None,
        **options: Unpack[Options],
    ) -> ConsistentAnswers | Ranges:
        """The answers that every repair returns, and those that some repair does.

        With `ranges`, the least and the greatest value of the query's aggregate, by group.
        """
        budget = Budget.start(**options)
        with self._catalog.for_question() as catalog:
            stated, catalog = _read_with_own_facts(constraints, catalog, constants, budget)
            repairs = RepairQuestion(
                constraints=stated,
                semantics=semantics,
                weights=weights,
                exogenous=Exogenous.of(exogenous, catalog, budget),
                knowledge=RepairKnowledge.read(
                    knowledge, catalog, given_predicates(), constants, budget
                ),
                constants=constants,
            )
            query = read_query(catalog, sql, rules, constants, budget)
            question = ConsistentQuestion(query, repairs, ranges)
            if ranges:
                found = ask_ranges(question, budget)
                return Ranges(_call(catalog, question.arguments, question.texts, budget), found)
            findings = ask_consistently(question, budget)
            call = _call(catalog, question.arguments, question.texts, budget)
            return ConsistentAnswers(call, findings)

    @classmethod
    def _subject(cls, recipe: Any, _allow_pickle: bool) -> Catalog:
        return (FactCatalog if "facts" in recipe else Catalog).reopen(recipe)


def _read_with_own_facts(
    sources: ConstraintSources, catalog: Catalog, constants: Constants | None, budget: Budget
) -> tuple[Constraints, Catalog]:
    """Constraints that are a whole program bring their data with them."""
    texts = texts_of(sources, "constraint")
    catalog = catalog_for(texts, catalog, constants, budget)
    return read_constraints(texts, catalog, constants, budget), catalog


def _call(
    catalog: Catalog, arguments: Mapping[str, Any], texts: Sequence[Text], budget: Budget
) -> Call:
    note_unused(arguments.get("constants"), texts)
    inputs = [*catalog.inputs, *(InputFile.at(text.path) for text in texts if text.path)]
    source = catalog.source and {"database": catalog.source}
    return Call(catalog, source, arguments, inputs, budget)
