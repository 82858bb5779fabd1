"""The `shap` command, and the arguments of every command that explains a model."""

import csv
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from asp_explain.cli.app import Common, command, pairs
from asp_explain.cli.tables import TableArguments
from asp_explain.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from asp_explain.explainer import Explainer
    from asp_explain.questions.result import Result


@dataclass(frozen=True)
class ModelArguments:
    """A model, its data, and the rows to explain."""

    model: Annotated[Path, Argument(help="A model file, a circuit, a network or rules.")]
    data: Annotated[Path, Option(metavar="FILE", help="A table with the model's features.")]
    row: Annotated[
        list[int] | None, Option(min=0, metavar="N", help="A row to explain, counted from 0.")
    ] = None
    knowledge: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Rules that entities must obey.")
    ] = None
    distribution: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="marginal (the default), uniform, background, empirical, path, or a JSON file.",
        ),
    ] = None
    derived: Annotated[
        list[str] | None,
        Option(metavar="NAME=EXPRESSION", help="A column that follows from the others."),
    ] = None
    class_name: Annotated[
        list[str] | None, Option(metavar="LABEL=NAME", help="What to call a class, as 0=declined.")
    ] = None
    entity_name: Annotated[
        str | None, Option(metavar="NOUN", help="What to call a row, such as applicant.")
    ] = None
    categories: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=A,B,…", help="A column's categories, where the model file lacks them."
        ),
    ] = None
    allow_pickle: Annotated[
        bool, Option("--allow-pickle", help="Open a pickled model, which can run any code.")
    ] = False

    def open(self, common: Common, reading: TableArguments) -> tuple["Explainer", "pd.DataFrame"]:
        """The explainer, and the chosen rows: all, if none is named."""
        from asp_explain.explainer import Explainer

        categories = _by_name("--categories", self.categories, "grade=1,2,3")
        explainer = Explainer(
            self.model,
            self.data,
            self.knowledge,
            self.distribution,
            derived=_by_name("--derived", self.derived, "burden=debt / income"),
            categories={
                name: next(csv.reader([listed], skipinitialspace=True))
                for name, listed in categories.items()
            },
            class_names=pairs(self.class_name, "--class-name"),
            entity_name=self.entity_name,
            constants=common.constants,
            allow_pickle=self.allow_pickle,
            time_limit=common.time_limit,
            **reading.options,
        )
        data = explainer._data
        assert data is not None
        if self.row and max(self.row) >= len(data):
            message = f"there is no row {max(self.row)}. Choose from 0 to {len(data) - 1}."
            raise InputError(message, str(self.data))
        return explainer, data.iloc[self.row] if self.row else data


def _by_name(flag: str, options: list[str] | None, example: str) -> dict[str, str]:
    entries = {}
    for option in options or ():
        name, equals, entry = option.partition("=")
        if not equals or name.strip() in entries:
            raise InputError(
                f"{flag} is `{option}`. Write it once for a column, as in '{example}'."
            )
        entries[name.strip()] = entry
    return entries


class ShapOutput(StrEnum):
    RAW = "raw"
    PROBABILITY = "probability"
    LABEL = "label"


@command
def shap(
    classifier: ModelArguments,
    common: Common,
    reading: TableArguments,
    output: Annotated[
        ShapOutput | None, Option(help="What to explain.  [default: raw, else label]")
    ] = None,
    target: Annotated[str | None, Option(metavar="CLASS", help="The class to explain.")] = None,
    conditioned: Annotated[
        bool, Option("--conditioned", help="Average only over what the knowledge admits.")
    ] = False,
    weights: Annotated[
        str, Option(metavar="NAME|W0,W1,…", help="shapley, banzhaf, or a weight by coalition size.")
    ] = "shapley",
    interactions: Annotated[
        bool, Option("--interactions", help="Also give the interaction of each two features.")
    ] = False,
    fractions: Annotated[bool, Option("--fractions", help="Give exact fractions.")] = False,
) -> "Result":
    """How much each feature adds to a model's output."""
    explainer, rows = classifier.open(common, reading)
    return explainer.shap(
        rows,
        output and output.value,
        target,
        conditioned,
        weights=weights if weights.isalpha() else weights.split(","),
        interactions=interactions,
        fractions=fractions,
        **common.options,
    )
