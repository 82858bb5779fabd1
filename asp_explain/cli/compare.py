"""The command that explains a change."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from asp_explain.cli.app import Common, command, pairs
from asp_explain.cli.choices import Engine
from asp_explain.cli.queries import Answer, Data, RulesOption, Sql, require_one_query
from asp_explain.cli.tables import DatabaseArguments

if TYPE_CHECKING:
    from asp_explain.questions.result import Result


@dataclass(frozen=True)
class CompareArguments:
    before: Annotated[
        list[str],
        Option(metavar="TABLE:CONDITION", help="The earlier rows; without --after, earlier DATA."),
    ]
    after: Annotated[
        list[str] | None, Option(metavar="TABLE:CONDITION", help="The later rows.")
    ] = None
    by: Annotated[
        list[str] | None,
        Option(metavar="TABLE.COLUMN", help="Or TABLE:EXPRESSION.  [default: search the columns]"),
    ] = None
    column: Annotated[str | None, Option(metavar="NAME", help="The aggregate to compare.")] = None
    share: Annotated[float, Option(help="Of the change, for the fewest segments to undo.")] = 0.5
    fractions: Annotated[bool, Option("--fractions", help="Give exact fractions.")] = False
    engine: Annotated[Engine, Option(help="What finds the fewest segments.")] = Engine.AUTO


@command
def compare(
    data: Data,
    sql: Sql = None,
    rules: RulesOption = None,
    answer: Answer = None,
    *,
    asked: CompareArguments,
    reading: DatabaseArguments,
    common: Common,
) -> "Result":
    """Why a value differs between two periods, two groups or two snapshots."""
    from asp_explain.database import Database

    require_one_query(sql, rules)
    database = Database(data, **reading.options)
    before: Database | dict[str, str]
    if asked.after:
        before, after = _conditions(asked.before, "--before"), _conditions(asked.after, "--after")
    elif any(
        item.startswith(f"{name}:") for name in database._catalog.names for item in asked.before
    ):
        raise BadParameter("a condition in --before needs one in --after.")
    else:
        before, after = Database(asked.before, **reading.options), None
    return database.compare(
        sql,
        rules=rules,
        before=before,
        after=after,
        by=asked.by or None,
        answer=pairs(answer, "--answer") or None,
        column=asked.column,
        share=asked.share,
        fractions=asked.fractions,
        engine=asked.engine.value,
        constants=common.constants,
        **common.options,
    )


def _conditions(items: list[str], option: str) -> dict[str, str]:
    """Several conditions on one table must all hold."""
    conditions: dict[str, list[str]] = {}
    for item in items:
        table, _, condition = map(str.strip, item.partition(":"))
        if not condition or condition.startswith("/"):
            raise BadParameter(
                "write TABLE:CONDITION, such as 'orders: month = 5'.", param_hint=option
            )
        conditions.setdefault(table, []).append(condition)
    return {
        table: own[0] if len(own) == 1 else " AND ".join(f"({one})" for one in own)
        for table, own in conditions.items()
    }
