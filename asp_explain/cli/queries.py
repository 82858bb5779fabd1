"""The commands that explain query answers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from asp_explain.cli.app import Common, command, pairs
from asp_explain.cli.choices import Engine
from asp_explain.cli.tables import DatabaseArguments

if TYPE_CHECKING:
    from asp_explain.questions.result import Result
    from asp_explain.questions.why.follow_ups import FollowUps

Data = Annotated[list[str], Argument(help="Tables: files, folders or database URLs.")]
Sql = Annotated[str | None, Option(metavar="QUERY", help="A SELECT, or a .sql file.")]
RulesOption = Annotated[
    str | None, Option(metavar="QUERY", help="Rules for answer/n, or a .lp file.")
]
Answer = Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Which answer.")]
ExogenousOption = Annotated[
    list[str] | None, Option(metavar="TABLE[:CONDITION]", help="Rows that are always present.")
]
RankedOption = Annotated[
    bool, Option("--ranked", help="Make the outermost ORDER BY and LIMIT part of the query.")
]


def require_one_query(sql: str | None, rules: str | None) -> None:
    if (sql is None) == (rules is None):
        raise BadParameter("give the query with either --sql or --rules.")


def exogenous_rows(items: list[str] | None) -> dict[str, str]:
    conditions: dict[str, list[str]] = {}
    for item in items or ():
        table, _, condition = item.partition(":")
        conditions.setdefault(table.strip(), []).append(f"({condition.strip() or 'true'})")
    return {table: " OR ".join(own) for table, own in conditions.items()}


@dataclass(frozen=True)
class WhyArguments:
    score: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="responsibility, shapley, banzhaf, causal_effect or support."),
    ] = None
    column: Annotated[str | None, Option(metavar="NAME", help="The aggregate to explain.")] = None
    ranked: RankedOption = False
    possible: Annotated[
        bool, Option("--possible", help="Also score answers that only some subset returns.")
    ] = False
    by: Annotated[
        list[str] | None, Option(metavar="TABLE.COLUMN", help="Add up Shapley values by it.")
    ] = None
    players: Annotated[
        list[str] | None,
        Option(metavar="TABLE.COLUMN", help="Score whole segments, by it or by TABLE:EXPRESSION."),
    ] = None
    constraint: Annotated[list[str] | None, Option(help="What every deletion must respect.")] = None
    cascade: Annotated[
        bool, Option("--cascade", help="Let deletions follow the inclusion dependencies.")
    ] = False
    cells: Annotated[bool, Option("--cells", help="Score cells, which become NULL.")] = False
    probability: Annotated[
        list[str] | None, Option(metavar="TABLE=COLUMN", help="Rows' chances, for causal_effect.")
    ] = None
    weights: Annotated[
        str | None, Option(metavar="W0,W1,…", help="A semivalue's weights by size.")
    ] = None
    epsilon: Annotated[
        float | None, Option(help="The relative error of sampled Shapley values.")
    ] = None
    delta: Annotated[float, Option(help="The chance of a larger error than epsilon.")] = 0.05
    reasoning: Annotated[
        str | None, Option(metavar="MODE", help="For a program: cautious (the default) or brave.")
    ] = None
    fractions: Annotated[bool, Option("--fractions", help="Give exact fractions.")] = False
    engine: Annotated[Engine, Option(help="What finds contingency sets.")] = Engine.AUTO


@dataclass(frozen=True)
class FollowUpArguments:
    witnesses: Annotated[
        bool, Option("--witnesses", help="List each answer's minimal witnesses.")
    ] = False
    answer_probability: Annotated[
        bool, Option("--answer-probability", help="Give each answer's probability.")
    ] = False
    contingencies: Annotated[
        str | None, Option(metavar="TABLE:ROW", help="List a row's minimal contingency sets.")
    ] = None
    responsibility_above: Annotated[
        str | None, Option(metavar="TABLE:ROW=X", help="Ask if a row's responsibility exceeds X.")
    ] = None

    def parsed(self, cells: bool) -> "FollowUps":
        from asp_explain.questions.why.follow_ups import FollowUps

        row = above = None
        if self.contingencies is not None:
            row = _row(self.contingencies, cells, "--contingencies")
        if self.responsibility_above is not None:
            name, _, threshold = self.responsibility_above.rpartition("=")
            above = *_row(name, cells, "--responsibility-above"), _threshold(threshold)
        return FollowUps(self.witnesses, self.answer_probability, row, above)


def _row(text: str, cells: bool, option: str) -> tuple[str, int | tuple[int, str]]:
    """`orders:3`, or for a cell `orders:3:amount`."""
    found = re.fullmatch(r"(.+):(\d+):(.+)" if cells else r"(.+):(\d+)", text.strip())
    if found is None:
        example = "orders:3:amount" if cells else "orders:3"
        raise BadParameter(f"name the row by its position, as in {example}.", param_hint=option)
    return found[1], (int(found[2]), found[3]) if cells else int(found[2])


def _threshold(text: str) -> Fraction:
    with suppress(ValueError, ZeroDivisionError):
        if 0 <= (threshold := Fraction(text)) <= 1:
            return threshold
    message = f"after = give a number from 0 to 1, such as 1/3, not `{text}`."
    raise BadParameter(message, param_hint="--responsibility-above")


@command
def why(
    data: Data,
    sql: Sql = None,
    rules: RulesOption = None,
    answer: Answer = None,
    exogenous: ExogenousOption = None,
    *,
    scoring: WhyArguments,
    further: FollowUpArguments,
    reading: DatabaseArguments,
    common: Common,
) -> "Result":
    """Which rows make a query's answer true, and how much each matters."""
    from asp_explain.database import Database

    require_one_query(sql, rules)
    scores = [name.strip() for item in scoring.score or () for name in item.split(",")]
    if scoring.by:
        scores.append("shapley")
        if further != FollowUpArguments():
            raise BadParameter("--by adds rows up, and the other option is about single rows.")
    follow_ups = further.parsed(scoring.cells)
    result = Database(data, **reading.options).why(
        sql,
        rules=rules,
        answer=pairs(answer, "--answer") or None,
        scores=scores or None,
        column=scoring.column,
        exogenous=exogenous_rows(exogenous),
        constraints=scoring.constraint,
        cascade=scoring.cascade,
        ranked=scoring.ranked,
        possible=scoring.possible,
        cells=scoring.cells,
        players=scoring.players or None,
        probability=pairs(scoring.probability, "--probability"),
        weights=scoring.weights.split(",") if scoring.weights else None,
        epsilon=scoring.epsilon,
        delta=scoring.delta,
        fractions=scoring.fractions,
        engine=scoring.engine.value,
        reasoning=scoring.reasoning,
        constants=common.constants,
        **common.options,
    )
    return result.by(scoring.by) if scoring.by else result._followed_up(follow_ups)


@command
def why_not(
    data: Data,
    sql: Sql = None,
    rules: RulesOption = None,
    answer: Answer = None,
    exogenous: ExogenousOption = None,
    *,
    reading: DatabaseArguments,
    common: Common,
) -> "Result":
    """Why an answer is missing; with none named, what each join and filter drops or repeats."""
    from asp_explain.database import Database

    require_one_query(sql, rules)
    return Database(data, **reading.options).why_not(
        sql,
        pairs(answer, "--answer") or None,
        rules=rules,
        exogenous=exogenous_rows(exogenous),
        constants=common.constants,
        **common.options,
    )
