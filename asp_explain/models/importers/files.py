"""Models in files. Those that can run code are opened only on request."""

import json
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asp_explain.errors import Error, InputError
from asp_explain.models.importers import catb, ubjson, wellformed
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.worker import Hosted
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
        ".cbm": _catboost_binary,
        ".json": _json,
        ".ubj": _ubjson,
        ".txt": _lightgbm,
        ".lgb": _lightgbm,
        ".skops": lambda path: _skops(path, allow_pickle),
        **dict.fromkeys(_PICKLES, _pickle),
    }
    if suffix not in loaders:
        raise InputError(
            "this is no known kind of model file. Give XGBoost .json or .ubj, LightGBM .txt, "
            "CatBoost .cbm or .json, .skops, .pkl or .joblib, rules in .lp, or a circuit or "
            "network.",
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
        reason = f"it lacks {reason}" if isinstance(error, KeyError) else reason
        message = f"this cannot be read as a model ({reason}). Save the model again."
        raise InputError(message, str(path)) from None


def _json(path: Path) -> Any:
    document = json.loads(Text.read(path).content)
    if "features_info" in document:
        return _catboost(document)
    return _xgboost(path, document, json.dumps(document, ensure_ascii=False).encode())


def _ubjson(path: Path) -> Any:
    content = path.read_bytes()
    return _xgboost(path, ubjson.loads(content), content)


def _catboost(document: Any) -> Any:
    wellformed.check_catboost(document)
    with tempfile.TemporaryDirectory() as folder:
        checked = Path(folder, "model.json")
        checked.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
        return catb.load(fname=str(checked), format="json")


def _catboost_binary(path: Path) -> Any:
    """Only CatBoost can read this format. It tries first in a process that may crash."""
    import catboost  # noqa: F401 (If it is missing, the trial would blame the file.)

    content = path.read_bytes()
    with Hosted(catb.TrialLoad) as trial:
        try:
            fault = trial.call("fault", content, budget=Budget(), doing="reading the model")
        except Error:
            fault = "CatBoost crashes on it"
    if fault:
        raise ValueError(fault)
    return catb.load(blob=content)


def _xgboost(path: Path, document: Any, content: bytes) -> Any:
    if "learner" not in document:
        message = "this is no model of XGBoost or CatBoost. Write one with `save_model`."
        raise InputError(message, str(path))
    import xgboost

    from asp_explain.models.importers.xgb import first_rounds

    wellformed.check_xgboost(document)
    booster = xgboost.Booster(model_file=bytearray(content))
    if (best := booster.attr("best_iteration")) and booster.attr("scikit_learn"):
        return first_rounds(booster, int(best) + 1)  # As the saved estimator would predict.
    return booster


def _lightgbm(path: Path) -> Any:
    import lightgbm

    # With `tree_sizes`, LightGBM reads in threads, where a damaged tree ends the process.
    lines = map(str.rstrip, Text.read(path).content.strip().splitlines())
    text = "".join(f"{line}\n" for line in lines if not line.startswith("tree_sizes="))
    wellformed.check_lightgbm(text)
    return lightgbm.Booster(model_str=text)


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
    _check_boosters_in(path)
    return skops.io.load(path, trusted=types)


def _check_boosters_in(path: Path) -> None:
    """A skops archive holds each booster in its library's own format."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".bin") and (content := archive.read(name)).startswith(b"{"):
                document = ubjson.loads(content)
                wellformed.check_xgboost(document.get("Model", document))
        json.loads(archive.read("schema.json"), object_hook=_check_lightgbm_in)


def _check_lightgbm_in(node: dict[str, Any]) -> dict[str, Any]:
    for handle in filter(None, map(node.get, ("_handle", "handle"))):
        if isinstance(text := json.loads(handle.get("content", "null")), str):
            wellformed.check_lightgbm(text)
    return node


def _pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)
