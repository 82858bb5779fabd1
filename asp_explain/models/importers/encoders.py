"""The columns that scikit-learn's encoders take inside a black box, and their categories."""

from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from asp_explain.models.importers.pipelines import ColumnTracer, PipelineColumn
from asp_explain.models.importers.structure import Opaque, parts


class Encoded(NamedTuple):
    categories: list[Any]
    direct: bool  # No code that we cannot read comes between the column and its encoder.


def encoded_numbers(model: Any, columns: dict[str, "pd.Series[Any]"]) -> dict[str, list[Any]]:
    """The categories of the numeric columns that an encoder inside the model takes.

    A step that we cannot read may have put other values under a column's name, such as its bins.
    """
    return {
        name: categories
        for name, (categories, direct) in encoded_columns(model).items()
        if name in columns
        and columns[name].dtype.kind in "iuf"
        and (direct or columns[name].dropna().isin(categories).all())
    }


def encoded_columns(model: Any) -> dict[str, Encoded]:
    found: dict[str, Encoded] = {}
    for part, direct in parts(model, True, set()):
        names, wiring = list(getattr(part, "feature_names_in_", ())), ColumnTracer()
        with suppress(Opaque, AttributeError):  # Ensembles also keep their parts unfitted.
            wiring.follow([part] if names else [], list(map(PipelineColumn, range(len(names)))))
        for at, categories in wiring.categories.items():
            if categories and not (names[at] in found and found[names[at]].direct):
                found[names[at]] = Encoded(categories, direct)
    return found
