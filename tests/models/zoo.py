"""A small table with every kind of column, and models of every family fitted on it."""

import pickle
from functools import cache

import joblib
import numpy as np
import pandas as pd
import skops.io
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, naive_bayes, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

NUMBERS, WORDS = ["debt", "age"], ["home", "job"]


@cache
def table(form="text", classes=2):
    """The form is `text`, `native` (pandas categoricals), `numeric` or `complete` (no gaps)."""
    random = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "debt": random.choice([-0.3, 0.0, 0.1, 2.7, np.nan], 120),
            "home": random.choice(["rent", "own", "other"], 120),
            "age": random.choice([0, 30, 41], 120),
            "job": random.choice(["fixed", "part time"], 120),
        }
    )
    score = data.debt.fillna(2) * (data.home != "own") + (data.age == 30) * 1.5
    score += (data.job == "fixed") - 2 * (data.debt == 0) + random.normal(0, 0.5, 120)
    if form == "native":
        data = data.astype(
            {"home": pd.CategoricalDtype(["rent", "own", "other"]), "job": "category"}
        )
        data.loc[::11, "home"] = np.nan
    elif form != "text":
        data[WORDS] = data[WORDS].apply(lambda column: column.factorize()[0])
    if form == "complete":
        data["debt"] = data.debt.factorize()[0] + 1
    return data, pd.qcut(score, classes, labels=False) if classes else score


def encoded(estimator, *scaling, encoder=None, **options):
    steps = [(encoder or preprocessing.OneHotEncoder(), WORDS)]
    steps.append((make_pipeline(*scaling) if scaling else "passthrough", NUMBERS))
    return make_pipeline(make_column_transformer(*steps, **options), estimator)


def filled(**options):
    return SimpleImputer(**options), preprocessing.StandardScaler()


def xgb(kind=XGBClassifier, **options):
    return kind(n_estimators=5, max_depth=3, n_jobs=1, min_child_weight=0.1, **options)


def lgbm(kind=LGBMClassifier, **options):
    small = {"min_child_samples": 3, "min_data_per_group": 1, "cat_smooth": 0, "num_leaves": 6}
    return kind(n_estimators=5, n_jobs=1, verbose=-1, **small, **options)


FEW = {"n_estimators": 5, "random_state": 0}
HISTOGRAM = {"max_iter": 5, "min_samples_leaf": 3, "max_depth": 4}
ORDINAL = preprocessing.OrdinalEncoder()

# Each name gives the table's form, the number of classes (0 for a regressor) and the model.
MODELS = {
    "tree": ("numeric", 2, tree.DecisionTreeClassifier(random_state=0)),
    "tree regressor": ("numeric", 0, tree.DecisionTreeRegressor(max_depth=5, random_state=0)),
    "forest": ("text", 2, encoded(ensemble.RandomForestClassifier(**FEW), *filled())),
    "shallow forest": ("numeric", 3, ensemble.RandomForestClassifier(max_depth=2, **FEW)),
    "forest of 3": ("numeric", 3, ensemble.RandomForestClassifier(**FEW)),
    "extra trees": (
        "text",
        2,
        encoded(
            ensemble.ExtraTreesClassifier(**FEW),
            SimpleImputer(add_indicator=True),
            preprocessing.MinMaxScaler(),
            encoder=preprocessing.OneHotEncoder(drop="first"),
        ),
    ),
    "boosting": (
        "text",
        2,
        encoded(ensemble.GradientBoostingClassifier(**FEW), *filled(), encoder=ORDINAL),
    ),
    "xgboost, target encoded": ("text", 3, encoded(xgb(), encoder=preprocessing.TargetEncoder())),
    "boosting of 3": ("complete", 3, ensemble.GradientBoostingClassifier(**FEW)),
    "boosting, exponential": (
        "complete",
        2,
        ensemble.GradientBoostingClassifier(loss="exponential", **FEW),
    ),
    "boosting regressor": ("complete", 0, ensemble.GradientBoostingRegressor(**FEW)),
    "histogram": ("native", 2, ensemble.HistGradientBoostingClassifier(**HISTOGRAM)),
    "histogram of 3": (
        "numeric",
        3,
        ensemble.HistGradientBoostingClassifier(categorical_features=[1, 2], **HISTOGRAM),
    ),
    "xgboost": ("native", 2, xgb(enable_categorical=True, max_cat_to_onehot=1)),
    "xgboost of 3": ("text", 3, encoded(xgb(), preprocessing.RobustScaler())),
    "xgboost, sparse": ("text", 2, encoded(xgb(), sparse_threshold=1)),
    "xgboost, sparse and scaled": (
        "text",
        2,
        encoded(
            xgb(),
            SimpleImputer(add_indicator=True),
            preprocessing.MaxAbsScaler(),
            sparse_threshold=1,
        ),
    ),
    "xgboost, missing=0": ("complete", 2, xgb(missing=0)),
    "xgboost, dart": ("numeric", 2, xgb(booster="dart", rate_drop=0.5)),
    "xgboost, forest": ("numeric", 2, xgb(num_parallel_tree=2, subsample=0.7)),
    "xgboost regressor": ("numeric", 0, xgb(XGBRegressor)),
    "lightgbm": ("native", 2, lgbm()),
    "lightgbm of 3": ("text", 3, encoded(lgbm(), *filled())),
    "lightgbm, zero as missing": ("numeric", 2, lgbm(zero_as_missing=True)),
    "lightgbm regressor": ("numeric", 0, lgbm(LGBMRegressor)),
    "logistic": (
        "text",
        2,
        encoded(linear_model.LogisticRegression(), *filled(add_indicator=True)),
    ),
    "logistic of 3": (
        "complete",
        3,
        make_pipeline(SelectKBest(k=3), linear_model.LogisticRegression(max_iter=999)),
    ),
    "linear svm": ("complete", 2, make_pipeline(preprocessing.PowerTransformer(), svm.LinearSVC())),
    "ridge regressor": ("text", 0, encoded(linear_model.Ridge(), *filled())),
    "categorical bayes": ("complete", 3, naive_bayes.CategoricalNB()),
    "bernoulli bayes": ("text", 2, encoded(naive_bayes.BernoulliNB(), *filled())),
    "gaussian bayes": ("complete", 2, naive_bayes.GaussianNB()),
}


@cache
def fitted(name):
    from sklearn.base import clone

    form, classes, model = MODELS[name]
    data, labels = table(form, classes)
    return clone(model).fit(data, labels), data


def raw(name, target):
    """The additive score, through the library's own methods."""
    model, classes = fitted(name)[0], MODELS[name][1]

    def output(frame):
        if "xgboost" in name or "lightgbm" in name:
            scores = model.predict(
                frame, **{"output_margin" if "xg" in name else "raw_score": True}
            )
        elif "bayes" in name:
            scores = (model.predict_joint_log_proba if classes > 2 else model.predict_log_proba)(
                frame
            )
            scores = scores if classes > 2 else scores[:, 1] - scores[:, 0]
        elif not classes:
            scores = model.predict(frame)
        else:
            scores = getattr(model, "decision_function", None) or model.predict_proba
            scores = scores(frame)
        return scores[:, target] if scores.ndim == 2 else -scores if target == 0 else scores

    return output


def tolerance(name):
    return 2e-6 if "xgboost" in name else 1e-9  # XGBoost adds up its own output in float32.


SAVERS = {
    "json": lambda model, path: model.save_model(path),
    "ubj": lambda model, path: model.save_model(path),
    "txt": lambda model, path: model.booster_.save_model(path),
    "skops": skops.io.dump,
    "joblib": joblib.dump,
    "pkl": lambda model, path: path.write_bytes(pickle.dumps(model)),
}


def saved(name, suffix, folder):
    model, data = fitted(name)
    SAVERS[suffix](model, folder / f"model.{suffix}")
    data.to_csv(folder / "data.csv", index=False)
    return folder / f"model.{suffix}", folder / "data.csv"
