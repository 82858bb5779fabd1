"""The commands that change an entity, and the one that checks their knowledge files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from asp_explain.cli.app import Common, app, command, pairs
from asp_explain.cli.choices import Engine, PlanCost, Semantics
from asp_explain.cli.classifiers import ModelArguments
from asp_explain.cli.output import say
from asp_explain.cli.tables import TableArguments
from asp_explain.errors import InputError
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
    target: Annotated[
        str | None,
        Option(metavar="CLASS|LOW..HIGH", help="The label to reach, or a regressor's range."),
    ] = None,
    cost: Annotated[
        PlanCost, Option(help="Count the changes, or add up how far they go.")
    ] = PlanCost.CHANGES,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="The probability that the target must reach.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Summarise by this column.")] = None,
    margin: Annotated[float, Option(min=0, help="How far past the boundary, in raw score.")] = 0,
    engine: EngineOption = Engine.AUTO,
) -> "Result":
    """The least that must change for a model to decide otherwise."""
    explainer, rows = classifier.open(common, reading)
    return explainer.counterfactuals(
        rows,
        limit or None,
        semantics.value,
        _target(target, explainer._model.classes),
        cost=cost.value,
        threshold=threshold,
        by=by,
        margin=margin,
        engine=engine.value,
        **common.options,
    )


def _target(text: str | None, classes: Sequence[Any]) -> Any:
    """`200000..` is a range with an open end."""
    if text is None or ".." not in text or text in map(str, classes):
        return text
    try:
        return tuple(float(end) if end.strip() else None for end in text.split(".."))
    except ValueError:
        raise InputError(f"--target is `{text}`. Write a range as in 150000..200000.") from None


@command
def reasons(
    classifier: ModelArguments,
    common: Common,
    reading: TableArguments,
    limit: Annotated[int, Option("-n", "--limit", min=0, help="How many reasons; 0 for all.")] = 1,
    smallest: Annotated[
        bool, Option("--smallest", help="Only reasons with the fewest features.")
    ] = False,
    engine: EngineOption = Engine.AUTO,
) -> "Result":
    """The features whose values are enough to guarantee a model's decision."""
    explainer, rows = classifier.open(common, reading)
    return explainer.reasons(rows, limit or None, smallest, engine=engine.value, **common.options)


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
    from asp_explain.questions.resp.question import SCORES

    explainer, rows = classifier.open(common, reading)
    return explainer.resp(
        rows, score or SCORES, fractions=fractions, engine=engine.value, **common.options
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

    budget = Budget.start(time_limit=time_limit)
    frame = None if data is None else TableFile(data, budget=budget).frame()
    texts = [Text.read(file) for file in files]
    for line in review(texts, frame, pairs(const, "-c"), budget):
        say(line)
