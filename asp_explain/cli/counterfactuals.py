"""The commands that change an entity, and the one that checks their knowledge files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from asp_explain.cli.app import Common, app, command, pairs
from asp_explain.cli.choices import Engine, Semantics
from asp_explain.cli.classifiers import ModelArguments
from asp_explain.cli.output import say
from asp_explain.cli.tables import TableArguments
from asp_explain.runtime.budget import Budget

if TYPE_CHECKING:
    from asp_explain.questions.result import Result


EngineOption = Annotated[Engine, Option(help="With clingo, the solver finds every change.")]


@command
def counterfactual(
    classifier: ModelArguments,
    common: Common,
    reading: TableArguments,
    limit: Annotated[int, Option("-n", "--limit", min=0, help="How many plans; 0 for all.")] = 1,
    semantics: Annotated[
        Semantics, Option(help="The cheapest plans, or all that have no needless change.")
    ] = Semantics.CARDINALITY,
    target: Annotated[str | None, Option(metavar="CLASS", help="The label to reach.")] = None,
    margin: Annotated[float, Option(min=0, help="How far past the boundary, in raw score.")] = 0,
    engine: EngineOption = Engine.AUTO,
) -> "Result":
    """The least that must change for a model to decide otherwise."""
    from asp_explain.questions.intervention_result import DataRows

    explainer, rows = classifier.open(common, reading)
    return explainer.counterfactuals(
        DataRows(rows),
        limit or None,
        semantics.value,
        target,
        margin=margin,
        engine=engine.value,
        **common.options,
    )


@command
def resp(
    classifier: ModelArguments,
    common: Common,
    reading: TableArguments,
    score: Annotated[
        list[str] | None, Option(metavar="NAME", help="x_resp or resp.  [default: both]")
    ] = None,
    fractions: Annotated[bool, Option("--fractions", help="Give exact fractions.")] = False,
    engine: EngineOption = Engine.AUTO,
) -> "Result":
    """How responsible each feature is for a model's decision."""
    from asp_explain.questions.intervention_result import DataRows
    from asp_explain.questions.resp.contingencies import SCORES

    explainer, rows = classifier.open(common, reading)
    return explainer.resp(
        DataRows(rows), score or SCORES, fractions=fractions, engine=engine.value, **common.options
    )


@app.command()
def check(
    files: Annotated[list[Path], Argument(help="Knowledge files, and classifiers' rules.")],
    data: Annotated[
        Path | None, Option(metavar="FILE", help="The table whose features they name.")
    ] = None,
    const: Annotated[
        list[str] | None,
        Option("--const", "-c", metavar="NAME=TERM", help="Set a constant of the rules."),
    ] = None,
    time_limit: Annotated[float | None, Option(min=0, help="Seconds for the check.")] = None,
) -> None:
    """Find the mistakes in rule files that clingo would pass over."""
    from asp_explain.models.knowledge.review import review
    from asp_explain.tables import TableFile
    from asp_explain.text import Text

    frame = None if data is None else TableFile(data).frame()
    texts = [Text.read(file) for file in files]
    for line in review(texts, frame, pairs(const, "-c"), Budget.start(time_limit=time_limit)):
        say(line)
