"""The values by which a row is shown."""

import pandas as pd
import polars as pl
import pytest

import asp_explain as ax
from asp_explain.relational.catalog import Catalog
from asp_explain.runtime.budget import Budget
from tests.tables.samples import saved


@pytest.mark.parametrize(
    ("content", "used", "label"),
    [
        (
            "rownames,faa,name,lat,tz\n1,ORD,O'Hare,41.9,-6\n2,DFW,Dallas,32.8,-6\n",
            ["tz"],
            "faa=ORD tz=-6",
        ),
        ("id,name,x,y\n1,Ann,5,5\n2,Bo,5,5\n", ["x"], "id=1 name=Ann x=5"),
        ("a,b\nx,\nx,\n", ["a"], "a=x b=NULL (row 0)"),
        ("site,town,test,score\n1,a,u,5\n1,a,v,5\n2,a,u,5\n", ["site"], "site=1 test=u"),
        ("a,b\n" + "".join(f"{i % 2500},x\n" for i in range(3000)), ["a"], "a=0 b=x (row 0)"),
    ],
    ids=["key", "serial number", "equal rows", "no key", "equal rows far apart"],
)
def test_rows_are_labelled_by_their_own_values(tmp_path, content, used, label):
    catalog = saved(tmp_path, content)
    catalog.load("t", Budget(), used)
    assert catalog.labels([1, 0])[1] == f"t  {label}"


def test_each_question_labels_rows_by_what_it_reads():
    db = ax.Database({"t": pd.DataFrame({"code": ["a", "b"], "x": 1, "y": 2, "z": 3})})
    first, second = db.why("SELECT sum(x) FROM t"), db.why("SELECT sum(z) FROM t")
    assert "t  code=a x=1  " in str(first) and "t  code=a z=3  " in str(second)
    assert "t  code=a z=3  " in str(db.why("SELECT sum(z) FROM t WHERE y = 2"))


def test_a_long_frame_is_labelled_though_its_first_rows_have_other_types():
    late = pd.Series([None] * 2500 + ["x"], dtype=object)
    mixed = pd.Series([*range(2500), "last"], dtype=object)
    catalog = Catalog({"t": pd.DataFrame({"code": mixed, "late": late, "n": 7})})
    catalog.load("t", Budget(), ["n"])
    assert catalog.labels([2500]) == ["t  code=last late=x n=7"]


def test_labels_outlive_the_source(tmp_path):
    pl.DataFrame({"a": [5], "b": [6]}).write_parquet(tmp_path / "t.parquet")
    catalog = Catalog(tmp_path)
    catalog.load("t", Budget(), ["b"])
    (tmp_path / "t.parquet").unlink()
    assert catalog.labels([0]) == ["t  b=6"]
