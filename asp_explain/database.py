"""The user's tables, and the questions that can be asked of them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Unpack

from asp_explain.asp.parser import Constants
from asp_explain.errors import require_choice
from asp_explain.questions.blame.findings import ask_blame
from asp_explain.questions.blame.question import BlameQuestion
from asp_explain.questions.blame.result import Blame
from asp_explain.questions.call_texts import CallTexts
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
from asp_explain.relational.constraints.reader import ConstraintSources
from asp_explain.relational.exogenous import Exogenous, ExogenousRows
from asp_explain.relational.policies.knowledge import given_predicates
from asp_explain.relational.programs.fact_catalog import FactCatalog
from asp_explain.relational.queries import read_query
from asp_explain.relational.segments import Segmentation, SegmentSource, take_as_tables
from asp_explain.relational.selection import Selection
from asp_explain.relational.sql.dialects import DIALECTS
from asp_explain.runtime.budget import Budget, Options
from asp_explain.tables import ReadOptions
from asp_explain.text import TextSource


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
            texts = CallTexts.of(catalog, constants, budget, rules, constraints or ())
            catalog = texts.catalog_of_query(catalog, reasoning is not None)
            take_as_tables(catalog, players)
            query = read_query(catalog, sql, rules, texts.in_force, budget, ranked, reasoning)
            stated = texts.read_constraints(catalog) if constraints else None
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
                constants=texts.in_force,
            )
            if players is not None:
                by = Segmentation.of(players, catalog, query.tables, "players", budget)
                found = ask_segments(question, by, budget)
                arguments = {**question.arguments, "players": by.written}
                return SegmentWhy(texts.call(catalog, arguments, question.texts), found)
            explanation = explain(question, budget)
            return Why(texts.call(catalog, question.arguments, question.texts), explanation)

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
            texts = CallTexts.of(catalog, constants, budget, rules)
            take_as_tables(catalog, by, before, after)
            query = read_query(catalog, sql, rules, texts.in_force, budget)
            question = CompareQuestion(
                query=query,
                periods=periods_of(earlier, after, catalog, query, budget),
                shape=shape_of(query, catalog, column, budget),
                by=None if by is None else Segmentation.of(by, catalog, query.tables, "by", budget),
                answer=answer,
                share=share,
                fractions=fractions,
                engine=engine,
                constants=texts.in_force,
            )
            change = ask_compare(question, budget)
            call = texts.call(catalog, question.arguments, [query.text])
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
            texts = CallTexts.of(catalog, constants, budget, rules)
            catalog = texts.catalog_of_query(catalog)
            query = read_query(catalog, sql, rules, texts.in_force, budget)
            fixed = Exogenous.of(exogenous, catalog, budget)
            question = WhyNotQuestion(catalog, query, answer, fixed, texts.in_force)
            missing = find_missing(question, budget)
            return WhyNot(texts.call(catalog, question.arguments, [query.text]), missing)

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
            texts = CallTexts.of(catalog, constants, budget, constraints=constraints)
            stated, catalog = texts.constraints_with_facts(catalog)
            question = ViolationsQuestion(stated, texts.in_force)
            findings = ask_violations(question, budget)
            return Violations(texts.call(catalog, question.arguments, question.texts), findings)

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
            texts = CallTexts.of(catalog, constants, budget, None, constraints, knowledge)
            stated, catalog = texts.constraints_with_facts(catalog)
            question = RepairQuestion(
                constraints=stated,
                semantics=semantics,
                limit=limit,
                weights=weights,
                exogenous=Exogenous.of(exogenous, catalog, budget),
                knowledge=texts.read_knowledge(catalog, given_predicates(cells, update)),
                cells=cells,
                update=update,
                engine=engine,
                constants=texts.in_force,
            )
            if update:
                updates = ask_updates(question, budget)
                return Updates(texts.call(catalog, question.arguments, question.texts), updates)
            findings = ask_repairs(question, budget)
            return Repairs(texts.call(catalog, question.arguments, question.texts), findings)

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
            texts = CallTexts.of(catalog, constants, budget, constraints=constraints)
            stated, catalog = texts.constraints_with_facts(catalog)
            question = BlameQuestion(
                constraints=stated,
                measure=measure,
                scores=(scores,) if isinstance(scores, str) else tuple(scores),
                fractions=fractions,
                constants=texts.in_force,
            )
            findings = ask_blame(question, budget)
            return Blame(texts.call(catalog, question.arguments, question.texts), findings)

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
            texts = CallTexts.of(catalog, constants, budget, rules, constraints, knowledge)
            stated, catalog = texts.constraints_with_facts(catalog)
            repairs = RepairQuestion(
                constraints=stated,
                semantics=semantics,
                weights=weights,
                exogenous=Exogenous.of(exogenous, catalog, budget),
                knowledge=texts.read_knowledge(catalog, given_predicates()),
                constants=texts.in_force,
            )
            query = read_query(catalog, sql, rules, texts.in_force, budget)
            question = ConsistentQuestion(query, repairs, ranges)
            if ranges:
                found = ask_ranges(question, budget)
                return Ranges(texts.call(catalog, question.arguments, question.texts), found)
            findings = ask_consistently(question, budget)
            call = texts.call(catalog, question.arguments, question.texts)
            return ConsistentAnswers(call, findings)

    @classmethod
    def _subject(cls, recipe: Any, _allow_pickle: bool) -> Catalog:
        return (FactCatalog if "facts" in recipe else Catalog).reopen(recipe)
