"""The columns that XGBoost and LightGBM take only as pandas categories, which a file has not."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from asp_explain.errors import InputError, suggest
from asp_explain.models.features import Feature, as_text
from asp_explain.models.importers.categories import is_declared, listed_feature
from asp_explain.models.importers.columns import Given, as_numbers
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.structure import PredictMethod, booster_library, parts, reader_of
from asp_explain.models.space import locate


def as_pandas_category(feature: Feature, levels: Sequence[Any], only_levels: bool) -> Feature:
    """With the model's categories first, in its order."""
    categories = list(dict.fromkeys([*levels, *(feature.categories or ())]))
    if only_levels and (unseen := categories[len(levels) :]):
        raise InputError(
            f"`{feature.name}` has the category `{unseen[0]}`, which this model was not "
            "fitted on and cannot take. Correct or empty those cells. "
            + suggest(str(unseen[0]), map(str, levels))
        )
    return replace(feature, dtype=pd.CategoricalDtype(categories))


def with_pandas_categories(feed: Feed, model: Any, predict: PredictMethod, given: Given) -> Feed:
    """With the categories of the boosters inside a black box, unless it does without.

    It may have a step that makes the categories itself, and expects the plain column.
    """
    boosters = list(_fitted_boosters(model))
    if not boosters or given.data is None:
        return feed
    with suppress(InputError):
        feed.ask(predict, feed.space.typical[None])
        return feed
    features, names = list(feed.space.features), list(feed.space.names)
    for booster in boosters:
        columns = given.columns(names)
        positions = _positions(reader_of(booster).input_names(booster), names)
        inputs = [None if at is None else columns[at] for at in positions]
        for index, levels in reader_of(booster).pandas_levels(booster, inputs).items():
            at = positions[index]
            if at is None or is_declared(columns[at]) or not _has_any(columns[at], levels):
                continue
            feature = listed_feature(names[at], given.respelt(columns[at], levels), levels)
            features[at] = as_pandas_category(feature, levels, booster_library(booster) == "xgb")
    return replace(feed, space=replace(feed.space, features=tuple(features)))


def _fitted_boosters(model: Any) -> Iterator[Any]:
    """Each estimator holds its booster. Ensembles also keep their members unfitted."""
    for part, _ in parts(model, True, set()):
        unfitted = hasattr(part, "__sklearn_is_fitted__") and not part.__sklearn_is_fitted__()
        if booster_library(part) in ("xgb", "lgbm") and not unfitted:
            yield part


def _positions(inputs: Sequence[str], names: list[str]) -> list[int | None]:
    """Of a booster's inputs among the features. A `ColumnTransformer` prefixes their names."""
    unprefixed = locate([name.partition("__")[2] for name in inputs], names)
    pairs = zip(locate(inputs, names), unprefixed, strict=True)
    return [other if at is None else at for at, other in pairs]


def _has_any(column: "pd.Series[Any]", levels: Sequence[Any]) -> bool:
    """If not, a step has put other values under the column's name, such as its bins."""
    values = {*column.dropna().unique(), *as_numbers(column).dropna().unique()}
    return not values or not set(map(as_text, levels)).isdisjoint(map(as_text, values))
