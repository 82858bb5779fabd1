"""Models in files. Those that can run code are opened only on request."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asp_explain.errors import Error, InputError
from asp_explain.models.importers import ubjson
from asp_explain.text import Text

_PICKLES = (".pkl", ".pickle", ".joblib")

# skops asks about these parts of the models that we open. None of them runs the file's own code.
_TRUSTED = {
    "collections.OrderedDict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRFClassifier",
    "xgboost.sklearn.XGBRegressor",
}


def load(path: Path, allow_pickle: bool) -> Any:
    suffix = path.suffix.lower()
    if suffix in _PICKLES and not allow_pickle:
        raise InputError(
            "opening a pickle runs any code in it. If you trust the file, pass --allow-pickle "
            "(in Python, allow_pickle=True).",
            str(path),
        )
    loaders: dict[str, Callable[[Path], Any]] = {
        ".json": _xgboost,
        ".ubj": _xgboost,
        ".txt": _lightgbm,
        ".lgb": _lightgbm,
        ".skops": lambda path: _skops(path, allow_pickle),
        **dict.fromkeys(_PICKLES, _pickle),
    }
    if suffix not in loaders:
        raise InputError(
            "this is no known kind of model file. Give XGBoost .json or .ubj, LightGBM .txt, "
            ".skops, .pkl or .joblib, rules in .lp, or a circuit or network.",
            str(path),
        )
    try:
        return loaders[suffix](path)
    except Error:
        raise
    except ModuleNotFoundError as error:
        remedy = "Install it; `pip install 'asp-explain[models]'` has the common ones."
        raise InputError(
            f"this model needs the package {error.name}. {remedy}", str(path)
        ) from None
    except Exception as error:  # Each library has its own ways to fail on a damaged file.
        reason = f"{error}\n".splitlines()[0][:200] or type(error).__name__
        message = f"this cannot be read as a model ({reason}). Save the model again."
        raise InputError(message, str(path)) from None


def _xgboost(path: Path) -> Any:
    import xgboost

    if path.suffix.lower() == ".json":
        document = json.loads(Text.read(path).content)
        content = json.dumps(document, ensure_ascii=False).encode()
    else:
        content = path.read_bytes()
        document = ubjson.loads(content)  # XGBoost itself crashes on a truncated file.
    if "learner" not in document:
        raise InputError("this is no XGBoost model. Write one with `save_model`.", str(path))
    booster = xgboost.Booster(model_file=bytearray(content))
    if (best := booster.attr("best_iteration")) and booster.attr("scikit_learn"):
        return booster[: int(best) + 1]  # As the estimator that was saved would predict.
    return booster


def _lightgbm(path: Path) -> Any:
    import lightgbm

    text = Text.read(path).content
    if "\nend of trees" not in text:
        raise InputError("this is not a whole LightGBM model. Save the model again.", str(path))
    # With `tree_sizes`, LightGBM reads in threads, where a damaged tree ends the process.
    lines = (line for line in text.splitlines() if not line.startswith("tree_sizes="))
    return lightgbm.Booster(model_str="\n".join(lines).strip() + "\n")


def _skops(path: Path, trust_all: bool) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(file=path)
    foreign = [name for name in types if name not in _TRUSTED]
    if foreign and not trust_all:
        raise InputError(
            f"this file holds `{foreign[0]}`, which could run any code. If you trust the file, "
            "pass --allow-pickle (in Python, allow_pickle=True).",
            str(path),
        )
    return skops.io.load(path, trusted=types)


def _pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)
