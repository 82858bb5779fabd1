"""The commands about constraints: `violations`, `repair`, `blame` and `answers`."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from asp_explain.cli.app import Common, command, pairs
from asp_explain.cli.choices import Engine, Semantics
from asp_explain.cli.output import say
from asp_explain.cli.queries import (
    Data,
    ExogenousOption,
    RulesOption,
    Sql,
    exogenous_rows,
    require_one_query,
)
from asp_explain.cli.tables import DatabaseArguments, TableArguments

if TYPE_CHECKING:
    from asp_explain.questions.result import Result

ConstraintsOption = Annotated[
    list[str], Option("--constraint", metavar="TEXT|FILE", help="Constraints, or a file of them.")
]
Kind = Annotated[Semantics, Option(help="Smallest repairs, or all minimal ones.")]


class BlameMeasure(StrEnum):
    VIOLATIONS = "violations"
    ROWS = "rows"
    DRASTIC = "drastic"
    DELETIONS = "deletions"


@dataclass(frozen=True)
class Preferences:
    """Which rows a repair should spare."""

    weight: Annotated[
        list[str] | None,
        Option(metavar="TABLE=COLUMN|NUMBER", help="What deleting a row of the table costs."),
    ] = None
    exogenous: ExogenousOption = None
    knowledge: Annotated[
        list[str] | None,
        Option(metavar="TEXT|FILE", help="Rules on which deletions are admissible or preferred."),
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        weights = {table: _number(given) for table, given in pairs(self.weight, "--weight").items()}
        return {
            "weights": weights or None,
            "exogenous": exogenous_rows(self.exogenous),
            "knowledge": self.knowledge,
        }


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@command
def violations(
    data: Data,
    constraints: ConstraintsOption,
    reading: TableArguments,
    common: Common,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Write the offending rows.")] = None,
) -> "Result":
    """Count and show the rows that break each constraint. Exits with 5 if there are any."""
    from asp_explain.database import Database
    from asp_explain.relational.table_files import require_room

    database = Database(data, **reading.options)
    if out:
        require_room(database._catalog, out)
    result = database.violations(constraints, constants=common.constants, **common.options)
    if out:
        say(f"note: wrote {', '.join(map(str, result.write(out)))}.", sys.stderr)
    return result


@command
def repair(
    data: Data,
    constraints: ConstraintsOption,
    preferences: Preferences,
    reading: TableArguments,
    common: Common,
    semantics: Kind = Semantics.CARDINALITY,
    limit: Annotated[int, Option("--limit", "-n", min=0, help="How many repairs; 0 for all.")] = 1,
    cells: Annotated[bool, Option("--cells", help="Set cells to NULL; delete no row.")] = False,
    update: Annotated[bool, Option("--update", help="Suggest new values; delete no row.")] = False,
    fates: Annotated[bool, Option("--fates", help="Add what all and some repairs delete.")] = False,
    engine: Annotated[Engine, Option(help="What finds repairs.")] = Engine.AUTO,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Write the repaired tables.")] = None,
) -> "Result":
    """Find the least that must go, or change, for the constraints to hold."""
    from asp_explain.database import Database
    from asp_explain.questions.repairs.result import Repairs
    from asp_explain.relational.table_files import require_room

    if fates and update:
        raise BadParameter("it is about deletions. Leave out --update.", param_hint="--fates")
    database = Database(data, **reading.options)
    if out:
        require_room(database._catalog, out, out / ("changes" if update else "deleted"))
    result = database.repairs(
        constraints,
        semantics.value,
        limit or None,
        cells=cells,
        update=update,
        engine=engine.value,
        constants=common.constants,
        **preferences.options,
        **common.options,
    )
    if isinstance(result, Repairs):
        if fates:
            result._find_fates(result._call.budget)
        if not result.deletions:  # No repair exists, so there is nothing to write.
            return result
    if out:
        written = ", ".join(map(str, result.write(out)))
        say(f"note: checked the repair again, and wrote {written}.", sys.stderr)
    return result


@command
def blame(
    data: Data,
    constraints: ConstraintsOption,
    reading: TableArguments,
    common: Common,
    measure: Annotated[BlameMeasure, Option(help="What the rows share.")] = BlameMeasure.VIOLATIONS,
    score: Annotated[
        list[str] | None, Option(metavar="shapley|responsibility", help="[default: shapley]")
    ] = None,
    fractions: Annotated[bool, Option("--fractions", help="Give exact fractions.")] = False,
) -> "Result":
    """Rank rows by their share in the violations."""
    from asp_explain.database import Database

    return Database(data, **reading.options).blame(
        constraints,
        measure.value,
        scores=score or ["shapley"],
        fractions=fractions,
        constants=common.constants,
        **common.options,
    )


@command
def answers(
    data: Data,
    constraints: ConstraintsOption,
    preferences: Preferences,
    reading: DatabaseArguments,
    common: Common,
    sql: Sql = None,
    rules: RulesOption = None,
    semantics: Kind = Semantics.SUBSET,
    ranges: Annotated[bool, Option("--ranges", help="Give the aggregate's extremes.")] = False,
) -> "Result":
    """Find the answers that hold in every repair, or in some."""
    from asp_explain.database import Database

    require_one_query(sql, rules)
    return Database(data, **reading.options).consistent_answers(
        constraints,
        sql=sql,
        rules=rules,
        semantics=semantics.value,
        ranges=ranges,
        constants=common.constants,
        **preferences.options,
        **common.options,
    )
