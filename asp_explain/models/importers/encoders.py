"""The columns that encoders and boosters inside a black box take for categories."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from asp_explain.arrays import Floats
from asp_explain.models.importers.pipelines import ENCODERS, ColumnTracer, PipelineColumn
from asp_explain.models.importers.structure import Opaque, booster_library, is_a, parts, reader_of
from asp_explain.models.space import locate

_PROBES = 200
_LISTED = 0.5  # With less of a column listed, unknown code changes it on its way to the encoder.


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


def passed_to_encoders(
    model: Any, columns: Sequence["pd.Series[Any]"], names: Sequence[str] | None
) -> dict[int, list[Any]]:
    """By position, the categories of the numeric columns that reach an encoder unchanged.

    A step may drop or change the names, so the columns are told by their values. Each is drawn on
    its own, which parts those that are equal in the data. A booster encodes its native categories,
    and `CategoricalNB` all of its columns.
    """
    if not _has_encoder(model) or any(column.empty for column in columns):
        return {}
    random = np.random.default_rng(0)
    drawn = [column.iloc[random.integers(len(column), size=_PROBES)].array for column in columns]
    table = pd.DataFrame(dict(zip(names or range(len(drawn)), drawn, strict=True)))
    numbers = {
        at: _as_floats(drawn[at])
        for at, column in enumerate(columns)
        if column.infer_objects().dtype.kind in "iuf" and table.iloc[:, at].nunique() > 1
    }
    found = {}
    for cells, categories in _encoder_inputs(model, table if names else table.to_numpy(), set()):
        taken, listed = _as_floats(cells), _as_floats(categories)
        for at, values in numbers.items():
            present = ~np.isnan(values)  # A step may fill the gaps.
            unchanged = len(taken) == _PROBES and np.array_equal(taken[present], values[present])
            if unchanged and np.isin(values[present], listed).mean() > _LISTED:
                found[at] = _in_terms_of(columns[at].infer_objects(), listed)
    return found


def _has_encoder(model: Any) -> bool:
    found = (part for part, _ in parts(model, True, set()))
    kinds = *ENCODERS, "CategoricalNB"
    return any(is_a(part, "sklearn", *kinds) or _native_categories(part) for part in found)


def _native_categories(part: Any) -> dict[int, str]:
    if booster_library(part):
        with suppress(Exception):  # Ensembles also keep their parts unfitted.
            return dict(reader_of(part).categorical_inputs(part))
    return {}


def _encoder_inputs(
    part: Any, table: Any, seen: set[int], certain: bool = True
) -> Iterator[tuple[Any, Any]]:
    """Each column that an encoder gets while a part works on a table, with its categories.

    Unless it is `certain` that the part gets this table, only names find a booster's columns.
    """
    if id(part) in seen or not _has_encoder(part):
        return
    seen.add(id(part))
    with suppress(Exception):  # A part may be unfitted, or get another table than its owner.
        if isinstance(part, list | tuple):
            for inner in part:
                yield from _encoder_inputs(inner, table, seen, certain)
        elif native := _native_categories(part):
            cells = np.asarray(table, dtype=object).T
            by_name = locate(list(native.values()), list(getattr(table, "columns", ())))
            positions = list(native) if certain and None in by_name else by_name
            yield from ((cells[at], cells[at]) for at in positions if at is not None)
        elif is_a(part, "sklearn", *ENCODERS):
            yield from zip(np.asarray(table, dtype=object).T, part.categories_, strict=True)
        elif is_a(part, "sklearn", "CategoricalNB"):
            codes = [range(count) for count in part.n_categories_]
            if np.shape(table)[1] == len(codes):
                yield from zip(np.asarray(table, dtype=object).T, codes, strict=True)
        elif is_a(part, "sklearn", "BaseBagging"):
            for member, chosen in zip(part.estimators_, part.estimators_features_, strict=True):
                yield from _encoder_inputs(member, np.asarray(table)[:, chosen], seen, certain)
        elif is_a(part, "sklearn", "Pipeline"):
            for _, step in part.steps:
                yield from _encoder_inputs(step, table, seen, certain)
                table = step.transform(table) if hasattr(step, "transform") else table
        elif is_a(part, "sklearn", "ColumnTransformer"):
            for name, inner, _ in part.transformers_:
                chosen = part._transformer_to_input_indices[name]
                taken = table.iloc[:, chosen] if hasattr(table, "iloc") else table[:, chosen]
                yield from _encoder_inputs(inner, taken, seen, certain)
        elif not is_a(part, "sklearn", "KBinsDiscretizer"):  # Its encoder gets the bins.
            selects = is_a(part, "sklearn", "RFE")
            passes_on = type(part).__module__.startswith("sklearn.") and not selects
            for inner in vars(part).values():
                yield from _encoder_inputs(inner, table, seen, certain and passes_on)


def _as_floats(values: Any) -> Floats:
    """A step may have spelt the numbers as text."""
    numbers = pd.to_numeric(pd.Series(np.asarray(values, dtype=object)), errors="coerce")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def _in_terms_of(column: "pd.Series[Any]", listed: Floats) -> list[Any]:
    """The column's own values, and for integers the encoder's other ones too."""
    whole = listed[np.isfinite(listed) & (np.floor(listed) == listed)].astype(int).tolist()
    return [*column.dropna().unique().tolist(), *(whole if column.dtype.kind in "iu" else ())]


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
