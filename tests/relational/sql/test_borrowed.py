import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice

TABLE = pd.DataFrame({"name": ["ada"], "seen": [pd.Timestamp("2024-01-31 10:00:00.7")]})


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ("initcap(name)", "Ada"),
        ("charindex('d', name)", 2),
        ("endswith(name, 'a')", True),
        ("equal_null(name, NULL)", False),
        ("day_of_month(add_months(seen, 1))", 29),
    ],
)
def test_what_the_first_release_read_is_still_read(call, value):
    with pytest.warns(Notice, match="the query is read as"):
        result = ax.Database({"t": TABLE}).why(f"SELECT {call} FROM t")
    assert result.to_frame().answer.tolist() == [(value,)]


@pytest.mark.parametrize("name", ["day_of_week", "unix_seconds"])
def test_a_misread_function_is_refused(name):
    with pytest.raises(ax.UnsupportedError, match=f"`{name}`"):
        ax.Database({"t": TABLE}).why(f"SELECT {name}(seen) FROM t")
