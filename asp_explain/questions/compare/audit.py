"""Set up the check of a saved `compare`: its game is played by the query itself."""

from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.check.audit import Audit
from asp_explain.check.compare import (
    ReplayedChange,
    check_breakdown,
    check_rate_and_mix,
    check_summary,
)
from asp_explain.questions.compare.comparison import ComparisonProblem
from asp_explain.questions.compare.findings import player_names
from asp_explain.questions.compare.game import ChangeGame
from asp_explain.questions.compare.precision import value_type
from asp_explain.questions.compare.question import CompareQuestion, Snapshots, periods_of
from asp_explain.questions.document import plain
from asp_explain.relational.answers import shape_of
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.queries import bound_of, reread_query
from asp_explain.relational.replay import audit_runs
from asp_explain.relational.segments import Segmentation, take_as_tables
from asp_explain.runtime.budget import Budget


def audit_compare(document: Mapping[str, Any], subject: Catalog | Snapshots, audit: Audit) -> None:
    arguments, budget = document["arguments"], Budget()
    later = subject.after if isinstance(subject, Snapshots) else subject
    before = subject.before if isinstance(subject, Snapshots) else arguments["before"]
    with later.for_question() as catalog, catalog.scratch() as scratch:
        take_as_tables(catalog, arguments["by"], arguments["before"], arguments["after"])
        query = reread_query(catalog, arguments, budget)

        def split(written: list[str]) -> Segmentation:
            return Segmentation.of(written, catalog, query.tables, "by", budget)

        question = CompareQuestion(
            query=query,
            shape=shape_of(query, catalog, arguments["column"], budget),
            periods=periods_of(before, arguments["after"], catalog, query, budget),
            by=split(arguments["by"]) if arguments["by"] else None,
            answer=arguments["answer"],
            constants=arguments["constants"],
        )
        comparison = ComparisonProblem.of(question, scratch, budget)
        listed = [breakdown["by"] for breakdown in document["breakdowns"]]
        fits = listed == [arguments["by"]] if question.by else listed
        audit.require(fits, "the segments are not those that were asked for.")
        for number, breakdown in enumerate(document["breakdowns"]):
            game = comparison.game(split(breakdown["by"]), budget)
            same_answer = plain(game.table.listed.keys[0]) == document["answer"]
            audit.require(same_answer, f"the compared answer is not {document['answer']}.")
            bare = game.unrounded(budget) or game
            game = bare if document["unrounded"] else game
            if number == 0:
                check_summary(document, _replayed(game), audit)
                check_rate_and_mix(document, _replayed(bare), audit)
            check_breakdown(breakdown, _replayed(game), audit)
    if document["search"]:
        audit.trusted.append("that the search found the best columns.")


def _replayed(game: ChangeGame) -> ReplayedChange:
    def play(coalitions: Bools) -> Floats:
        return game.play(coalitions, Budget()).astype(float)

    def play_alone(segments: Ints, side: int) -> Floats:
        return game.play_alone(segments, side, Budget()).astype(float)

    runs = audit_runs(game.table.query)
    names, in_singles = plain(player_names(game)), _computes_in_singles(game)
    return ReplayedChange(names, game.changed, play, play_alone, runs, in_singles)


def _computes_in_singles(game: ChangeGame) -> bool:
    """Whether the query casts to FLOAT, or its value is one."""
    bound = bound_of(game.table.query)
    casts = bound.parsed.tree.find_all(exp.Cast) if bound else ()
    return (
        any(cast.to.is_type("float") for cast in casts)
        or value_type(game.table, Budget()) == "FLOAT"
    )
