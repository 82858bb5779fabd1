"""Models that predict something else than the trees in them would."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import asp_explain as ax
from asp_explain.errors import Notice


class AdultsOnly(DecisionTreeClassifier):
    def predict(self, X):
        return super().predict(X) & (np.asarray(X)[:, 0] >= 18)


class BlankingMinors(StandardScaler):
    def transform(self, X, copy=None):
        return super().transform(X * (np.asarray(X)[:, :1] >= 18))


@pytest.mark.parametrize(
    "model",
    [
        AdultsOnly(),
        make_pipeline(StandardScaler(with_mean=False, with_std=False), AdultsOnly()),
        make_pipeline(
            make_column_transformer((BlankingMinors(), [0, 1])), DecisionTreeClassifier()
        ),
    ],
)
def test_a_subclass_is_asked_itself(model):
    data = pd.DataFrame({"age": range(17, 3017), "income": [10, 80] * 1500})
    model.fit(data[1:], data.income[1:] > 50)
    with pytest.warns(Notice, match="which has its own"):
        explainer = ax.Explainer(model, data, knowledge=":- changed(income).")
    assert explainer.counterfactuals({"age": 30, "income": 80}).changes == [{"age": 17}]


@pytest.mark.parametrize("suffix", ["cbm", "json"])
def test_a_saved_poisson_regressor_predicts_counts(tmp_path, suffix):
    data = pd.DataFrame({"a": [0, 1] * 20})
    options = {"learning_rate": 0.3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostRegressor(50, loss_function="Poisson", **options).fit(data, 1 + 4 * data.a)
    model.save_model(str(path := tmp_path / f"model.{suffix}"), format=suffix)
    assert ax.Explainer(path, data).counterfactuals({"a": 0}, target=(3, None)).changes == [
        {"a": 1}
    ]
