"""Columns that are recomputed from the others."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.cli.app import app
from asp_explain.errors import Notice
from asp_explain.models.expressions import Expression
from asp_explain.questions.shap.methods import METHODS
from asp_explain.runtime.methods import only
from asp_explain.verification import verify_file
from tests.models.zoo import xgb
from tests.questions.shap.oracle import assert_matches, brute_force

BURDEN = {"burden": "debt / income"}


def loans(rows=80):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "debt": random.choice([0, 10, 35, 60], rows),
            "income": random.choice([30, 50, 70], rows),
            "age": random.choice([20, 40, 60], rows),
        }
    )
    return data, (data.debt / data.income + random.normal(0, 0.2, rows) > data.age / 80).astype(int)


def with_burden(frame):
    return frame.assign(burden=frame.debt / frame.income)


@pytest.mark.parametrize("taken", [["debt", "burden", "income", "age"], ["age", "burden"]])
@pytest.mark.parametrize(("stored", "method"), [(False, "enumeration"), (True, "factoring")])
@pytest.mark.parametrize("kind", [GradientBoostingClassifier, LogisticRegression])
def test_a_derived_column_is_recomputed_and_is_no_player(kind, stored, method, taken):
    data, labels = loans()
    model = kind().fit(with_burden(data)[taken], labels)
    explainer = ax.Explainer(model, with_burden(data) if stored else data, derived=BURDEN)
    with only(METHODS, method):
        result = explainer.shap(data[:1].assign(burden=99, debt=17))
    assert sorted(result.feature_names) == ["age", "debt", "income"]
    players = data[result.feature_names]

    def margin(frame):
        return model.decision_function(with_burden(frame)[taken])

    assert_matches(result, 0, brute_force(margin, players, players[:1].assign(debt=17), "marginal"))
    result.verify()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a / b * 100", lambda d: d.a / d.b * 100),
        ("100 * a / b", lambda d: 100 * d.a / d.b),
        ("a + b - b", lambda d: d.a + d.b - d.b),
        ("n // 4 % 3 - n ** 2", lambda d: d.n // 4 % 3 - d.n**2),
        ("-n / (n - 7)", lambda d: -d.n / (d.n - 7)),
        ("`a b` / 3", lambda d: d["a b"] / 3),
        ("`a b` * (n < 0) / 3", lambda d: d["a b"] * (d.n < 0) / 3),
        ("((a > 1) | (n < 0)) == 1", lambda d: (d.a > 1) | (d.n < 0)),
        ("round(log1p(a), 2)", lambda d: np.log1p(d.a).round(2)),
        ("(kind == '`x`') + (a > 1 and n > 1)", lambda d: (d.kind == "`x`") * 1 + (d.a > 1) * 1),
        ("-9 < n <= 7 != n", lambda d: (d.n > -9) & (d.n < 7)),
        ("day == '2020-01-02' or day > '2020-06-01'", lambda d: d.day.notna()),
        ("where(a < b, max(a, 0.2), 1)", lambda d: np.where(d.a < d.b, d.a.clip(0.2), 1)),
        ("6 / (n - 7 or 2)", lambda data: [6 / (n - 7 or 2) for n in data.n]),
        ("n > 0 and n or 5", lambda data: [5, 7, 2]),
    ],
)
def test_expressions_round_as_they_are_written(text, expected):
    data = pd.DataFrame({"a": [0.1, 7.3, np.nan], "b": [0.3, 1e17, 1], "n": [-9, 7, 2]})
    data["a b"], data["kind"] = data.a.astype(np.float32), ["`x`", "y", None]
    data["day"] = pd.to_datetime(["2020-01-02", "2021-01-01", None])
    np.testing.assert_array_equal(Expression.of(text, "").evaluate(data, 3), expected(data))


@pytest.mark.parametrize(
    ("derived", "message"),
    [
        ({"burden": "debt / incme"}, "derived `burden`: no column.*Did you mean `income`"),
        ({"burdn": "debt / income"}, "takes no such column. Did you mean `burden`"),
        ({"burden": "debt /"}, "is no expression"),
        ({"burden": "debt.__class__"}, "is not allowed"),
        ({"burden": "debt < 1 & income > 2"}, "bind more tightly"),
        ({"burden": "debt < 1 & (income > 2)"}, "bind more tightly"),
        ({"burden": "(debt < 1) | income > 2"}, "bind more tightly"),
        ({"burden": "debt & 2"}, "join conditions"),
        ({"burden": "debt & income"}, "join conditions"),
        ({"burden": "~debt"}, "join conditions"),
        ({"burden": "open('x')"}, "no function is called `open`"),
        ({"burden": "9 ** 9 ** 9"}, "cannot be computed"),
        ({"burden": "share", "share": "burden"}, "depends on itself"),
        ({"burden": len}, "Give text"),
        ("debt / income", "as a mapping"),
    ],
)
def test_bad_expressions_are_named(derived, message):
    data, labels = loans()
    model = LogisticRegression().fit(with_burden(data), labels)
    with pytest.raises(ax.InputError, match=message):
        ax.Explainer(model, with_burden(data), derived=derived)


def test_an_ordered_category_is_not_compared_by_the_alphabet():
    data = pd.DataFrame({"grade": pd.Categorical(["high", "low"], ["low", "high"], ordered=True)})
    with pytest.raises(ax.InputError, match="order of its categories"):
        ax.Explainer(lambda rows: rows.good, data, derived={"good": "grade > 'low'"})


def test_a_stored_column_that_differs_gets_a_notice():
    data, labels = loans()
    model = LogisticRegression().fit(with_burden(data), labels)
    chained = {"burden": "percent / 100", "percent": "100 * debt / income"}
    with pytest.warns(Notice, match="`burden` differs from its expression"):
        result = ax.Explainer(model, with_burden(data).round(1), derived=chained).shap(data)
    margin = model.decision_function(with_burden(data))
    assert result.values.sum(axis=1) + result.base_values == pytest.approx(margin)


def test_the_command_takes_expressions_and_its_result_verifies(tmp_path):
    data, labels = loans()
    xgb().fit(with_burden(data), labels).save_model(tmp_path / "model.json")
    data.to_csv(tmp_path / "data.csv", index=False)
    arguments = ["shap", str(tmp_path / "model.json"), "--data", str(tmp_path / "data.csv")]
    arguments += ["--derived", "burden = debt / income", "--row", "3", "--format", "json"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert list(json.loads(printed)["entities"][0]["entity"]) == list(data)
    (tmp_path / "result.json").write_text(printed)
    assert "by brute force" in str(verify_file(tmp_path / "result.json"))


def test_rows_of_the_array_that_the_model_was_fitted_on_are_entities():
    data, labels = loans()
    rows = with_burden(data).to_numpy()
    model = GradientBoostingClassifier(n_estimators=5).fit(rows, labels)
    explainer = ax.Explainer(model, rows, derived={"x4": "x1 / x2"})
    whole, players = rows[:2], rows[:2, :3]
    assert explainer.shap(whole).values.tolist() == explainer.shap(players).values.tolist()
    assert explainer.reasons(whole[0]).features == explainer.reasons(players[0]).features


def test_a_division_by_zero_that_the_model_refuses_is_named():
    data = pd.DataFrame({"a": [1, 2, 3], "b": [2, 3, 1]})
    model = LogisticRegression().fit(data.assign(r=1 / (data.a - data.b)), [0, 0, 1])
    with pytest.raises(ax.InputError, match=r"derived `r`: .* no finite value at a = (\d), b = \1"):
        ax.Explainer(model, data, derived={"r": "1 / (a - b)"}).shap(data)
    guarded = ax.Explainer(model, data, derived={"r": "where(a == b, 0, 1 / (a - b))"})
    assert guarded.shap(data).status == "exact"


@pytest.mark.parametrize(
    ("condition", "note"),
    [
        ('job == "Clerk"', "with 'Clerk', which is none of its values. Did you mean `clerk`?"),
        ('"yung" != band', "Did you mean `young`?"),
        ('job == "pilot"', "with 'pilot', which is none of its values. Choose from"),
        ('age == "20"', "It holds no text."),
        ("job == 1", "Put a category in quotes."),
    ],
)
def test_a_category_that_its_column_never_has_is_noted(condition, note):
    data = pd.DataFrame({"job": ["clerk", "1"], "age": [20, 60]})
    derived = {"band": 'where(age < 30, "young", "old")', "fits": condition}
    with pytest.warns(Notice, match="none of its values"):
        explainer = ax.Explainer(lambda rows: rows.fits, data, derived=derived)
    for result in (explainer.shap(data[:1]), explainer.reasons(data[:1])):
        assert note in " ".join(str(result).split())


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
def test_a_listed_category_is_no_misspelling():
    data, listed = pd.DataFrame({"job": ["A11", "A12"]}), {"job": ["A11", "A12", "A13"]}
    derived = {"fits": 'job == "A13"'}
    explainer = ax.Explainer(lambda rows: rows.fits, data, derived=derived, categories=listed)
    assert explainer.shap({"job": "A13"}).values.tolist() == [[1]]


DAYS = pd.to_datetime(["2024-01-01", "2024-01-02"])


@pytest.mark.parametrize(
    ("column", "derived"),
    [
        ([2**53 + 1, 2**53 + 2], {"r": "x % 2"}),
        (pd.array([2**62 + 1, None], "Int64"), {"r": f"x == {2**62 + 1}"}),
        ([2**60 + 1, 2**60], {"r": f"max(round(x, 0), 5) - {2**60}"}),
        ([10**9 + 1, 10**9], {"square": "x * x", "r": "square % 10"}),
        (pd.array([0.1, 0.2], "Float32"), {"r": "x <= 0.1"}),
        (DAYS.date, {"r": 'x == "2024-01-01"'}),
        (DAYS, {"r": '"2024-01-01" == where(1, x, x)'}),
    ],
)
def test_an_expression_keeps_digits_precision_and_dates(column, derived):
    data, model = pd.DataFrame({"x": column}), LinearRegression()
    model.fit(pd.DataFrame({"r": [0, 1]}), [0, 1])
    result = ax.Explainer(model, data, derived=derived).shap(data)
    np.testing.assert_allclose(result.values, [[0.5], [-0.5]])


def test_digits_that_the_model_rounds_are_refused_only_where_they_matter():
    data = pd.DataFrame({"x": [2**53 + 1, 2**54 + 2]})
    model = GradientBoostingClassifier(n_estimators=1).fit(data.assign(r=[1, 0]), [1, 0])
    with pytest.raises(ax.UnsupportedError, match="every digit of `x`"):
        ax.Explainer(model, data, derived={"r": "x % 2"})
    assert ax.Explainer(model, data, derived={"r": "x / 1e9"}).shap(data).status == "exact"


def test_a_source_may_have_its_distribution_as_a_series():
    data = pd.DataFrame({"a": [1, 2]})
    given = {"a": pd.Series([1, 2, 2, 2]).value_counts(normalize=True)}
    explainer = ax.Explainer(lambda rows: rows.r, data, derived={"r": "a > 1"}, distribution=given)
    assert explainer.shap(data).values.tolist() == [[-0.75], [0.25]]
