"""The commands that explain query answers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from asp_explain.cli.app import Common, command, pairs
from asp_explain.cli.choices import Engine
from asp_explain.cli.tables import TableArguments

if TYPE_CHECKING:
    from asp_explain.questions.result import Result

Data = Annotated[list[str], Argument(help="Tables: files, folders or database URLs.")]
Sql = Annotated[str | None, Option(metavar="QUERY", help="A SELECT, or a .sql file.")]
RulesOption = Annotated[
    str | None, Option(metavar="QUERY", help="Rules for answer/n, or a .lp file.")
]
Answer = Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Which answer.")]
ExogenousOption = Annotated[
    list[str] | None, Option(metavar="TABLE[:CONDITION]", help="Rows that are always present.")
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
        Option(metavar="NAME", help="responsibility, shapley, banzhaf or causal_effect."),
    ] = None
    column: Annotated[str | None, Option(metavar="NAME", help="The aggregate to explain.")] = None
    by: Annotated[
        str | None, Option(metavar="TABLE.COLUMN", help="Add up Shapley values by it.")
    ] = None
    constraint: Annotated[list[str] | None, Option(help="What every deletion must respect.")] = None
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
    fractions: Annotated[bool, Option("--fractions", help="Give exact fractions.")] = False
    engine: Annotated[Engine, Option(help="What finds contingency sets.")] = Engine.AUTO


@command
def why(
    data: Data,
    sql: Sql = None,
    rules: RulesOption = None,
    answer: Answer = None,
    exogenous: ExogenousOption = None,
    *,
    scoring: WhyArguments,
    reading: TableArguments,
    common: Common,
) -> "Result":
    """Which rows make a query's answer true, and how much each matters."""
    from asp_explain.database import Database

    require_one_query(sql, rules)
    scores = [name.strip() for item in scoring.score or () for name in item.split(",")]
    if scoring.by:
        scores.append("shapley")
    result = Database(data, **reading.options).why(
        sql,
        rules=rules,
        answer=pairs(answer, "--answer") or None,
        scores=scores or None,
        column=scoring.column,
        exogenous=exogenous_rows(exogenous),
        constraints=scoring.constraint,
        cells=scoring.cells,
        probability=pairs(scoring.probability, "--probability"),
        weights=scoring.weights.split(",") if scoring.weights else None,
        epsilon=scoring.epsilon,
        delta=scoring.delta,
        fractions=scoring.fractions,
        engine=scoring.engine.value,
        constants=common.constants,
        **common.options,
    )
    return result.by(scoring.by) if scoring.by else result


@command
def why_not(
    data: Data,
    sql: Annotated[str, Option(metavar="QUERY", help="A SELECT, or a .sql file.")],
    answer: Answer = None,
    exogenous: ExogenousOption = None,
    *,
    reading: TableArguments,
    common: Common,
) -> "Result":
    """Why an answer is missing; with none named, what each join and filter drops."""
    from asp_explain.database import Database

    return Database(data, **reading.options).why_not(
        sql,
        pairs(answer, "--answer") or None,
        exogenous=exogenous_rows(exogenous),
        **common.options,
    )
