import pandas as pd
import pytest

import asp_explain as ax


def test_a_function_sees_every_digit():
    data = pd.DataFrame({"id": [2**53 + 1, 2**53 + 2, 2**53 + 3], "x": [0.5, 1, 2]})
    explainer = ax.Explainer(lambda rows: rows.id % 2, data)
    assert explainer.shap(data[:1]).values[0] == pytest.approx([1 / 3, 0])
    assert explainer.counterfactuals(data[:1]).changes == [{"id": 2**53 + 2}]
