"""Models and data that come from files."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow
import pytest
import skops.io
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import asp_explain as ax
from asp_explain.errors import Notice
from tests.models.zoo import fitted, saved


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        ("xgboost", "json"),
        ("xgboost regressor", "ubj"),
        ("lightgbm", "txt"),
        ("lightgbm regressor", "txt"),
        ("forest", "skops"),
        ("histogram", "skops"),
        ("xgboost of 3", "skops"),
        ("lightgbm of 3", "skops"),
        ("boosting", "skops"),
        ("logistic", "joblib"),
        ("extra trees", "pkl"),
    ],
)
def test_files_give_what_the_objects_give(name, suffix, tmp_path):
    model, data = fitted(name)
    opened = ax.Explainer(*saved(name, suffix, tmp_path), allow_pickle=suffix in ("pkl", "joblib"))
    np.testing.assert_allclose(
        opened.shap(data).values, ax.Explainer(model, data).shap(data).values
    )


@pytest.mark.parametrize(("name", "suffix"), [("xgboost", "json"), ("lightgbm", "txt")])
def test_files_saved_on_windows(name, suffix, tmp_path):
    path, data = saved(name, suffix, tmp_path)
    expected = ax.Explainer(path, data).shap(fitted(name)[1]).values
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert (ax.Explainer(path, data).shap(fitted(name)[1]).values == expected).all()


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        ("xgboost", "json"),
        ("xgboost", "ubj"),
        ("lightgbm", "txt"),
        ("tree", "skops"),
        ("tree", "pkl"),
    ],
)
def test_a_truncated_file_is_named(name, suffix, tmp_path):
    path, data = saved(name, suffix, tmp_path)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(ax.InputError, match=f"model.{suffix}"):
        ax.Explainer(path, data, allow_pickle=True)


def test_files_that_could_run_code_need_consent(tmp_path):
    with pytest.raises(ax.InputError, match="--allow-pickle"):
        ax.Explainer(*saved("tree", "pkl", tmp_path))
    foreign = make_pipeline(FunctionTransformer(json.dumps), fitted("tree")[0])
    skops.io.dump(foreign, tmp_path / "model.skops")
    with pytest.raises(ax.InputError, match=r"json\.dumps.*--allow-pickle"):
        ax.Explainer(tmp_path / "model.skops", tmp_path / "data.csv")


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize("final", [LogisticRegression(), KNeighborsClassifier()], ids=str)
@pytest.mark.parametrize(
    ("names", "dtype"),
    [
        (["true", "false"], object),
        (["2020-01-01", "2021-01-01"], object),
        (["1.1", "1.10"], object),
        (["a", "", "NA"], object),
        (["a", "b", None], object),
        ([1, 2], object),
        ([True, False], "category"),
        (["a", "b"], pd.ArrowDtype(pyarrow.string())),
    ],
    ids=str,
)
def test_categories_reach_the_model_as_it_was_fitted_on_them(names, dtype, final, tmp_path):
    column = pd.Series(names * 12, dtype=dtype)
    data = pd.DataFrame({"x": np.arange(len(column)) % 5, "c": column})
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    model = make_pipeline(make_column_transformer((encoder, ["c"]), remainder="passthrough"), final)
    model.fit(data, np.arange(len(data)) % len(names) == len(names) - 1)
    data.to_csv(tmp_path / "data.csv", index=False)
    from_file = isinstance(names[0], str) and dtype is object
    for source in [data, *[tmp_path / "data.csv"] * from_file]:
        explainer = ax.Explainer(model, source)
        result = explainer.shap(explainer._data[:6], output="probability")
        outputs = result.values.sum(axis=1) + result.base_values
        assert outputs == pytest.approx(model.predict_proba(data[:6])[:, 1])


def _encoded(first="passthrough"):
    encoder = OneHotEncoder(handle_unknown="ignore"), ["c"]
    return make_pipeline(first, make_column_transformer(encoder), LogisticRegression())


READERS = {
    "opened": lambda: _encoded()[1:],
    "voting": lambda: VotingClassifier([("one", _encoded()[1:])], voting="soft"),
    "own step": lambda: _encoded(FunctionTransformer(pd.DataFrame.copy)),
    "catboost": lambda: CatBoostClassifier(
        2, cat_features=["c"], one_hot_max_size=9, verbose=0, allow_writing_files=False
    ),
    "lightgbm": lambda: LGBMClassifier(n_estimators=2, min_child_samples=1, verbose=-1),
    "numbers": LogisticRegression,
}


def _fitted_on_csv(reader, cells, dtype, path):
    path.write_text("c,x\n" + "".join(f"{cell},1\n" for cell in cells.split(",") * 6))
    data = pd.read_csv(path, dtype={"c": dtype} if dtype in (str, "category") else None)
    if dtype == "astype(str)":  # As pandas 2 does it.
        data["c"] = data.c.astype(object).map(str)
    return READERS[reader]().fit(data, np.arange(len(data)) % 3 == 0), data


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize(
    ("reader", "cells", "dtype"),
    [
        ("opened", "01,02,10", None),
        ("opened", "True,False,", None),
        ("voting", "NA,a,b", None),
        ("voting", "1,2,3", str),
        ("own step", "None,a,b", None),
        ("own step", "2024-01-01,2024-01-02,2024-01-03", None),
        ("catboost", "01,02,10", None),
        ("catboost", "01,02,10", str),
        ("catboost", "1.0,1.5,2.0", str),
        ("catboost", "NA,a,b", "astype(str)"),
        ("catboost", ",1,2", "astype(str)"),
        ("voting", "NA,a,b", "astype(str)"),
        ("opened", ",1,2", "astype(str)"),
        ("lightgbm", "2024-01-01,2024-01-02,2024-01-03", "category"),
        ("numbers", "01,02,10", None),
    ],
)
def test_a_file_reaches_the_model_as_pandas_read_it_for_fitting(reader, cells, dtype, tmp_path):
    model, data = _fitted_on_csv(reader, cells, dtype, tmp_path / "data.csv")
    explainer = ax.Explainer(model, tmp_path / "data.csv")
    result = explainer.shap(explainer._data[:3], output="probability")
    outputs = result.values.sum(axis=1) + result.base_values
    assert outputs == pytest.approx(model.predict_proba(data[:3])[:, 1])
    assert explainer._model.space.features[0].categorical == (reader != "numbers")


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize(
    ("reader", "values"),
    [
        ("opened", [date(2024, 1, 1), date(2024, 1, 2), None]),
        ("opened", pd.to_timedelta([1, 2, 3], "D").as_unit("ns")),
        ("opened", [b"a", b"b", b"c"]),
        ("voting", pd.period_range("2024-01", periods=3, freq="M")),
        ("voting", pd.Series([None, "a", "b"], dtype=object)),
        ("own step", [Decimal("0.10"), Decimal("0.35"), Decimal("1.15")]),
        ("numbers", [Decimal("0.10"), Decimal("0.35"), Decimal("1.15")]),
    ],
)
def test_parquet_reaches_the_model_as_it_was_fitted(reader, values, tmp_path):
    data = pd.DataFrame({"c": values}).iloc[[0, 1, 2] * 4]
    data.to_parquet(tmp_path / "data.parquet")
    model = READERS[reader]().fit(data, data.index == 0)
    explainer = ax.Explainer(model, tmp_path / "data.parquet")
    result = explainer.shap(explainer._data[:3], output="probability")
    outputs = result.values.sum(axis=1) + result.base_values
    assert outputs == pytest.approx(model.predict_proba(data[:3])[:, 1])
    assert explainer._model.space.features[0].categorical == (reader != "numbers")


@pytest.mark.parametrize(
    "function", [lambda d: d.day == date(2024, 1, 2), lambda d: d.day.dt.day == 2]
)
def test_a_function_gets_the_dates_of_a_parquet_file_in_a_type_that_it_takes(function, tmp_path):
    pd.DataFrame({"day": [date(2024, 1, 1), date(2024, 1, 2)]}).to_parquet(tmp_path / "d.parquet")
    explainer = ax.Explainer(function, tmp_path / "d.parquet")
    assert explainer.shap(explainer._data).values.ravel().tolist() == [-0.5, 0.5]


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize("reader", ["voting", "own step"])
def test_integers_that_a_black_box_encodes_are_categories(reader):
    data = pd.DataFrame({"c": [1, 3, 20] * 4})
    model = READERS[reader]().fit(data, data.c == 1)
    assert ax.Explainer(model, data)._model.space.features[0].categories == (1, 3, 20)


def test_catboost_with_an_infinite_threshold_is_asked_itself(tmp_path):
    data = pd.DataFrame({"x": [-np.inf, 1, 2, np.inf] * 9})
    model = READERS["catboost"]().set_params(cat_features=None).fit(data, data.x < 0)
    model.save_model(tmp_path / "model.cbm")
    with pytest.warns(Notice, match="infinite threshold"):
        result = ax.Explainer(tmp_path / "model.cbm", data).shap(data[:4], output="probability")
    outputs = result.values.sum(axis=1) + result.base_values
    assert outputs == pytest.approx(model.predict_proba(data[:4])[:, 1])


@pytest.mark.parametrize("function", [False, True])
def test_a_column_that_a_black_box_leaves_open_gets_a_notice(function, tmp_path):
    _, data = _fitted_on_csv("numbers", "01,02,10", None, tmp_path / "data.csv")
    model = KNeighborsClassifier().fit(data, data.c > 1)
    with pytest.warns(Notice) as notices:
        ax.Explainer(model.predict if function else model, tmp_path / "data.csv")
    assert any("`c` as text, with its leading zeros" in str(one.message) for one in notices)


def test_a_constant_circuit_needs_no_features(tmp_path):
    (tmp_path / "true.bdd").write_text("0 0 1\n")
    data = pd.DataFrame({"x1": [0, 1]})
    assert ax.Explainer(tmp_path / "true.bdd", data).shap(data).base_values.tolist() == [1, 1]


def test_parquet_tells_an_empty_category_from_a_missing_one(tmp_path):
    data = pd.DataFrame({"c": ["a", "", np.nan] * 4})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(data, data.c.isna())
    data.to_parquet(tmp_path / "data.parquet")
    result = ax.Explainer(model, tmp_path / "data.parquet").shap(data[:1])
    assert result.base_values == pytest.approx([model.decision_function(data).mean()])


def test_two_kinds_of_missing_category_are_refused():
    data = pd.DataFrame({"c": pd.Series(["a", None, np.nan] * 4, dtype=object)})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(data, [0, 1, 0] * 4)
    with pytest.raises(ax.InputError, match="`c` has both None and NaN"):
        ax.Explainer(model, data)


def test_a_constant_that_no_rule_uses_gets_a_note():
    rules = "#const cut=3. label(1) :- val(x,V), V > cut. label(0) :- not label(1)."
    with pytest.warns(Notice, match="constant `cutt`.*Did you mean `cut`"):
        ax.Explainer(rules, pd.DataFrame({"x": [1, 5]}), constants={"cutt": 1})


def test_rules_over_many_combinations_of_values_are_asked_before_they_are_grounded():
    rules = """label(1) :- val(a,A), val(b,B), val(c,C), val(d,D), (A - B) * C > D.
               label(0) :- not label(1)."""
    explainer = ax.Explainer(rules, pd.DataFrame(dict.fromkeys("abcd", range(300))))
    result = explainer.counterfactuals({"a": 10, "b": 10, "c": 2, "d": 100})
    assert result.status == "exact"
    assert result.to_frame()[["feature", "new"]].to_numpy().tolist() == [["a", 61]]
