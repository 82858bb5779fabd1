"""Models that predict something else than the trees in them would."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import asp_explain as ax
from asp_explain.errors import Notice


class AdultsOnly(DecisionTreeClassifier):
    def predict(self, X):
        return super().predict(X) & (np.asarray(X)[:, 0] >= 18)


class BlankingMinors(StandardScaler):
    def transform(self, X, copy=None):
        return super().transform(X * (np.asarray(X)[:, :1] >= 18))


def patched(model):
    model.predict = lambda X: type(model).predict(model, X) & (np.asarray(X)[:, 0] >= 18)
    return model


@pytest.mark.parametrize(
    "model",
    [
        AdultsOnly(),
        patched(DecisionTreeClassifier()),
        make_pipeline("passthrough", patched(DecisionTreeClassifier())),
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


def test_lightgbm_turns_below_zero_under_cross_entropy_lambda():
    data = pd.DataFrame({"x": np.repeat([0, 1], 40)})
    labels = np.arange(80) % 40 < np.where(data.x, 18, 4)
    model = LGBMClassifier(objective="cross_entropy_lambda", verbose=-1).fit(data, labels)
    assert model.predict(data[-1:], raw_score=True) < 0 and model.predict(data[-1:])
    assert ax.Explainer(model, data).counterfactuals({"x": 0}).changes == [{"x": 1}]


@pytest.mark.parametrize("stopping", [None, 50])
def test_the_file_of_a_logitraw_classifier_turns_where_the_classifier_does(tmp_path, stopping):
    data = pd.DataFrame({"x": np.repeat([0, 1, 2], 40)})
    labels = np.arange(120) % 40 < np.repeat([4, 23, 38], 40)
    options = {"n_estimators": 20, "eval_metric": "auc", "learning_rate": 1}
    model = XGBClassifier(objective="binary:logitraw", early_stopping_rounds=stopping, **options)
    model.fit(data, labels, eval_set=[(data, labels)], verbose=False)
    model.save_model(path := tmp_path / "model.json")
    assert model.predict(data[40:41], output_margin=True) > 0 and not model.predict(data[40:41])
    assert ax.Explainer(path, data).counterfactuals({"x": 0}).changes == [{"x": 2}]


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_black_boxes_get_nullable_numbers_as_the_data_has_them(dtype):
    data = pd.DataFrame({"x": pd.array([1, 2, 3, None], dtype)})
    spelt = ax.Explainer(lambda rows: rows.x.astype(str).eq("2"), data)
    assert spelt.counterfactuals({"x": 1}).changes == [{"x": 2}]
    for of_floats in (lambda rows: np.where(rows.x > 2, 1, 0), lambda rows: rows.x > 2):
        assert ax.Explainer(of_floats, data).shap({"x": 3}).values[0] == pytest.approx([3 / 4])
    filled = ax.Explainer(lambda rows: rows.x.fillna(0) > 2, data)
    assert filled.shap({"x": 2.5}).values[0] == pytest.approx([3 / 4])

    as_text = FunctionTransformer(lambda rows: rows.astype(str))
    model = make_pipeline(as_text, OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier())
    with pytest.warns(Notice, match="black box"):
        explainer = ax.Explainer(model.fit(data, [0, 1, 0, 0]), data)
    assert explainer.shap(data[1:2]).values[0] == pytest.approx([3 / 4])


INCOMES = pd.DataFrame({"income": range(10, 110, 10), "debt": [3, 1] * 5})


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize(
    "model",
    [
        lambda rows: rows.income > rows.income.median(),
        lambda rows: np.where(rows.income.rank(pct=True) > 0.8, "top", "rest"),
        lambda rows: rows.income / rows.income.sum(),
        lambda rows: np.arange(len(rows)) % 2,
        lambda rows: 10**6 + rows.income - rows.income.mean(),
        lambda rows: np.vectorize(lambda income: 0 if income < 20 else income / 7)(rows.income),
        lambda rows: (rows.debt.astype("category").cat.codes == 1) ^ (rows.income > 50),
        lambda rows: (rows.income == 100) & (rows.debt == 3) & (rows.debt.nunique() > 1),
        make_pipeline(
            FunctionTransformer(lambda rows: rows - rows.mean()), DecisionTreeClassifier()
        ).fit(INCOMES, INCOMES.income > 50),
    ],
)
def test_a_prediction_that_reads_its_batch_is_refused(model):
    with pytest.raises(ax.UnsupportedError, match="depend on its own row alone"):
        ax.Explainer(model, INCOMES)


def test_gaps_that_are_filled_from_the_batch_are_refused():
    data = pd.DataFrame({"income": [np.nan, *range(1000)]})
    with pytest.raises(ax.UnsupportedError, match="depend on its own row alone"):
        ax.Explainer(lambda rows: rows.income.fillna(rows.income.median()) > 100, data)


def test_a_step_that_reads_its_batch_is_refused_though_no_label_shows_it():
    codes = FunctionTransformer(
        lambda rows: rows.assign(debt=rows.debt.astype("category").cat.codes)
    )
    model = make_pipeline(codes, DecisionTreeClassifier(max_depth=1))
    model.fit(INCOMES.assign(income=0), [1] + [0] * 9)
    with pytest.warns(Notice), pytest.raises(ax.UnsupportedError, match="its own row alone"):
        ax.Explainer(model, INCOMES)


def test_a_rare_dependence_on_the_batch_gets_a_notice():
    with pytest.warns(Notice, match="depend on its own row alone"):
        ax.Explainer(lambda rows: (rows.income > 50) ^ (rows.index == 99), INCOMES)


def test_a_function_that_tells_none_from_nan_is_refused():
    data = pd.DataFrame({"c": pd.Series(["u", "v", None, np.nan], dtype=object)})
    with pytest.raises(ax.UnsupportedError, match=r"\{'c': None\} depends on how the data writes"):
        ax.Explainer(lambda rows: [one is None for one in rows.c], data)
    missing = ax.Explainer(lambda rows: rows.c.isna(), data)
    assert missing.shap({"c": None}).values[0] == pytest.approx([1 / 2])


def shap_totals(model, data):
    shap = ax.Explainer(model, data).shap(data)
    return shap.base_values + shap.values.sum(axis=1)


@pytest.mark.parametrize("step", [StandardScaler(), FunctionTransformer(np.log1p)])
def test_narrow_integers_keep_the_precision_of_the_steps(step):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "age": random.integers(18, 40, 200).astype("int8"),
            "rate": random.choice([*random.random(20), np.nan], 200).astype("float32"),
        }
    )
    steps = [SimpleImputer(), step] if isinstance(step, StandardScaler) else [step]
    model = make_pipeline(*steps, XGBClassifier(n_estimators=5, n_jobs=1))
    model.fit(data, random.integers(2, size=200))
    margins = model.predict(data, output_margin=True)
    assert shap_totals(model, data) == pytest.approx(margins, abs=1e-5)
    explainer = ax.Explainer(model, data)
    for age in (np.nan, 20.5):
        with pytest.raises(ax.UnsupportedError, match="`age` has a value that int8 cannot hold"):
            explainer.shap({"age": age, "rate": 0.5})
    wide = data.assign(age=data.age + 0.5).astype({"age": float})
    margins = model.predict(wide, output_margin=True)
    assert shap_totals(model, wide) == pytest.approx(margins, abs=1e-5)


def test_xgboost_takes_the_zeros_of_sparse_data_for_missing():
    data = csr_matrix(np.tile([[0.0], [1.0], [2.0]], (20, 1)))
    model = XGBClassifier(n_estimators=3, n_jobs=1).fit(data, [1, 0, 1] * 20)
    margins = model.predict(data, output_margin=True)
    assert shap_totals(model, data) == pytest.approx(margins, abs=1e-5)
    plans = ax.Explainer(model, data, knowledge=":- val(x1,2).").counterfactuals(data[1])
    assert plans.changes == [{"x1": 0}]
    with pytest.warns(Notice, match="sparse entities"):
        ax.Explainer(model, data.toarray()).shap(data[0])


@pytest.mark.parametrize(
    ("slopes", "intercepts"),
    [([100], [-0.5e6 + 0.9]), ([-100, 0, 100], [0.5e6 - 5, -1e6, -0.5e6 - 5])],
)
def test_a_threshold_follows_the_loss_where_nearly_all_scores_are_large(slopes, intercepts):
    data = pd.DataFrame({"x": range(10_000)})
    model = SGDClassifier(loss="modified_huber", tol=None).fit(
        data[:6], np.arange(6) % max(len(slopes), 2)
    )
    model.coef_, model.intercept_ = np.array(slopes, float)[:, None], np.array(intercepts)
    threshold = 0.9 if len(slopes) == 1 else 0.3
    nearest = data.x[model.predict_proba(data)[:, 1] >= threshold].min()
    plans = ax.Explainer(model, data).counterfactuals(
        {"x": 0}, target=1, threshold=threshold, cost="distance"
    )
    assert plans.changes == [{"x": nearest}] == [{"x": 5000}]


def test_truth_values_may_be_spelt_as_json_writes_its_keys():
    data, chances = pd.DataFrame({"x": [False, True]}), {"x": {"true": 0.25, "false": 0.75}}
    explainer = ax.Explainer(lambda rows: rows.x, data, distribution=chances)
    assert explainer.shap({"x": True}).values[0] == pytest.approx([0.75])


def test_a_step_that_rounds_nullable_numbers_is_asked_itself():
    data = pd.DataFrame({"x": pd.array(list(range(20)) * 10, "Int8")})
    model = make_pipeline(FunctionTransformer(np.log1p), XGBClassifier(n_estimators=5, n_jobs=1))
    model.fit(data, np.arange(200) % 2)
    with pytest.warns(Notice, match="nullable numbers"):
        assert shap_totals(model, data[:20]) == pytest.approx(model.predict(data[:20]))


@pytest.mark.parametrize("question", ["shap", "resp", "counterfactuals", "reasons"])
@pytest.mark.parametrize("as_function", [False, True])
def test_a_model_that_is_fitted_again_is_refused(question, as_function):
    model = DecisionTreeClassifier().fit(INCOMES, INCOMES.income > 50)
    explainer = ax.Explainer(model.predict if as_function else model, INCOMES)
    model.fit(INCOMES, INCOMES.debt > 2)
    with pytest.raises(ax.InputError, match="Make a new Explainer"):
        getattr(explainer, question)(INCOMES[:1])


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(random_state=0),
        make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=0)),
        XGBClassifier(n_estimators=1, n_jobs=1),
        CatBoostClassifier(1, verbose=0, allow_writing_files=False, thread_count=1),
    ],
)
def test_a_refit_shows_though_no_probe_meets_it(model):
    data = pd.DataFrame({"income": range(200)})
    explainer = ax.Explainer(model.fit(data, data.income > 100), data)
    model.fit(data, data.income > 100)
    assert explainer.shap(data[:1]).status == "exact"
    model.fit(data, data.income > 101)
    with pytest.raises(ax.InputError, match="Make a new Explainer"):
        explainer.shap(data[:1])


@pytest.mark.parametrize(
    ("expression", "spelt"),
    [
        ("income // 10", "1"),
        ("where(income < 20, 1, -debt)", "1"),
        ("income < 20", "1"),
        ("income / 10", "1.0"),
        ("income // 10.0", "1.0"),
    ],
)
def test_a_derived_column_of_whole_numbers_arrives_as_integers(expression, spelt):
    derived = {"band": expression}
    explainer = ax.Explainer(lambda rows: rows.band.astype(str) == spelt, INCOMES, derived=derived)
    assert explainer.shap(INCOMES[:1]).values[0] == pytest.approx([9 / 10, 0])


def test_a_function_gets_numerals_as_text_if_it_knows_them(tmp_path):
    (path := tmp_path / "data.csv").write_text('size,debt\n"1,000",1.5\n"2,000",2\n500,1\n500,2\n')
    with pytest.warns(Notice, match="`size` as text, such as `1,000`"):
        explainer = ax.Explainer(lambda rows: rows["size"] == "1,000", path)
    assert explainer.shap({"size": "1,000", "debt": 1}).values[0] == pytest.approx([3 / 4, 0])
    explainer = ax.Explainer(lambda rows: rows["size"] == 1000, path)
    assert explainer.shap({"size": 1000, "debt": 1}).values[0] == pytest.approx([3 / 4, 0])


def test_line_ends_in_a_file_match_the_categories(tmp_path):
    data = pd.DataFrame({"note": ["a\r\nb", "c", "a\nb"], "debt": 1})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(data[:2], [1, 0])
    data[:2].to_csv(path := tmp_path / "data.csv", index=False)
    assert ax.Explainer(model, path).shap(data[:1]).values[0] == pytest.approx([1 / 2, 0])
    with pytest.raises(ax.InputError, match="differ only in their line ends"):
        ax.Explainer(model.fit(data, [1, 0, 0]), path)


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_a_step_sees_every_digit_that_it_reads():
    data = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2, 2**60 + 3]})
    model = make_pipeline(FunctionTransformer(lambda rows: rows % 2), DecisionTreeClassifier())
    explainer = ax.Explainer(model.fit(data, [1, 0, 1]), data)
    assert explainer.shap(data[:1]).values[0] == pytest.approx([1 / 3])


def test_numbers_as_names_are_not_taken_for_positions():
    data = INCOMES.set_axis([1, 0], axis=1)
    explainer = ax.Explainer(lambda rows: rows[1] > 50, data)
    for entity in ({0: 3, 1: 100}, [{0: 3, 1: 100}], [100, 3], data[-1:]):
        assert explainer.shap(entity).values[0] == pytest.approx([1 / 2, 0])
    with pytest.raises(ax.InputError, match="may be positions or the features' names"):
        explainer.shap(data[[0, 1]])


def test_an_empty_header_is_the_column_that_pandas_calls_unnamed(tmp_path):
    INCOMES.to_csv(path := tmp_path / "data.csv")
    data = pd.read_csv(path)
    model = DecisionTreeClassifier().fit(data, data.debt > 2)
    assert ax.Explainer(model, path).shap(data[:1]).values[0] == pytest.approx([0, 0, 1 / 2])


def test_a_name_that_is_also_a_category_has_no_order():
    data = pd.DataFrame({"a": ["a", "c"], "b": [0, 1]})

    def plans(rule):
        explainer = ax.Explainer(lambda rows: rows.b, data, knowledge=rule)
        return explainer.counterfactuals(data[:1]).changes

    assert plans(":- changed(F), changed(G), F < G.") == [{"b": 1}]
    with pytest.raises(ax.InputError, match="`a` is both a feature and a category"):
        plans(":- changed(F), orig(G,_), F < G.")


def into_one_array(rows, labels=np.zeros(2**16, dtype=int)):  # noqa: B008
    labels[: len(rows)] = rows.income > 50
    return labels[: len(rows)]


@pytest.mark.parametrize(
    "function",
    [
        into_one_array,
        lambda rows: [1 if income > 50 else "declined" for income in rows.income],
        lambda rows: np.squeeze(rows[["income"]].to_numpy() > 50),
    ],
)
def test_labels_are_taken_in_any_container(function):
    explainer = ax.Explainer(function, INCOMES)
    assert explainer.shap(INCOMES[:1], target=1).values[0] == pytest.approx([-1 / 2, 0])
    assert explainer.counterfactuals(INCOMES.iloc[0]).changes == [{"income": 60}]


class OneProbability:
    classes_ = (0, 1)

    def predict_proba(self, rows):
        return np.asarray(rows)[:, 0] / 100

    def predict(self, rows):
        return (self.predict_proba(rows) > 0.5).astype(int)


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_a_single_probability_is_that_of_the_second_class():
    explainer = ax.Explainer(OneProbability(), INCOMES)
    plans = explainer.counterfactuals(INCOMES.iloc[9], target=0, threshold=0.75)
    assert plans.changes == [{"income": 20}]


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_scores_of_pairs_are_not_taken_for_those_of_classes():
    model = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    explainer = ax.Explainer(model.fit(INCOMES, INCOMES.income // 40), INCOMES)
    with pytest.raises(ax.UnsupportedError, match="no raw output"):
        explainer.shap(INCOMES[:1], "raw")


def test_catboost_with_a_class_that_it_never_saw_is_asked_itself():
    model = CatBoostClassifier(2, classes_count=4, verbose=0, allow_writing_files=False)
    model.fit(INCOMES, INCOMES.income // 40 + 1)
    with pytest.warns(Notice, match="saw no row of"):
        shap = ax.Explainer(model, INCOMES).shap(INCOMES[:1], "probability", 1)
    assert shap.base_values + shap.values.sum() == pytest.approx(model.predict_proba(INCOMES)[0, 1])


def test_shap_follows_a_function_that_changes_for_few_entities():
    data, limits = pd.DataFrame({"income": range(5000)}), []
    explainer = ax.Explainer(lambda rows: rows.income >= (limits or [50])[-1], data)
    for limit in (50, 51, 52, 50):
        limits.append(limit)
        assert explainer.shap(data[-1:]).values[0] == pytest.approx([limit / 5000])


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize(
    "step", [np.asarray, lambda rows: rows.to_numpy(str), lambda rows: rows.add_prefix("raw_")]
)
def test_numbers_stay_categories_behind_a_step_that_drops_their_name(step):
    data = pd.DataFrame({"region": [1, 2, 9] * 2, "age": [20] * 3 + [30] * 3})
    encode = make_column_transformer((OneHotEncoder(), [0]), (StandardScaler(), [1]))
    model = make_pipeline(FunctionTransformer(step), encode, DecisionTreeClassifier())
    explainer = ax.Explainer(model.fit(data, data.region > 1), data)
    assert [one.categorical for one in explainer._model.space.features] == [True, False]
