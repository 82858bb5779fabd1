"""The cells of workbooks, and those of several lines."""

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.relational.catalog import Catalog
from asp_explain.tables import ReadOptions
from tests.tables.samples import rows, saved

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")


def workbook(folder, columns, **reading):
    pd.DataFrame(columns).to_excel(folder / "t.xlsx", index=False)
    return Catalog(folder / "t.xlsx", ReadOptions.of(**reading))


def test_a_number_among_text_keeps_its_digits(tmp_path):
    catalog = workbook(tmp_path, {"code": [250.125, "V10"], "kept": [1.234, 2.5]}, text="kept")
    assert rows(catalog, "t") == [("250.125", "1.234"), ("V10", "2.5")]


def test_a_repair_writes_numbers_as_they_were(tmp_path):
    workbook(tmp_path, {"k": [1, 2], "x": [50.525, 1.5]})
    ax.Database(tmp_path).repairs("t: check(k = 1)").write(tmp_path / "out")
    assert (tmp_path / "out" / "t.csv").read_text() == "k,x\n1,50.525\n"


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_fraction_never_passes_for_thousands(tmp_path, decimal):
    catalog = workbook(tmp_path, {"x": [1.234, 5], "typed": ["2,5", "3,5"]}, decimal=decimal)
    assert rows(catalog, "t") == [(1.234, 2.5), (5, 3.5)]


def test_a_stored_fraction_beside_a_typed_comma_is_ambiguous(tmp_path):
    with pytest.raises(ax.InputError, match="may be a point or a comma"):
        rows(workbook(tmp_path, {"x": [1.234, "2,5"]}), "t")


def test_a_code_that_is_read_as_a_power_of_ten_gets_a_note(tmp_path):
    with pytest.warns(Notice, match="A2 holds the text '1E5'"):
        rows(workbook(tmp_path, {"code": ["1E5", "2E3"]}), "t")


def test_a_first_row_of_several_lines_is_no_header(tmp_path):
    columns = {"address": ["1 High St\nLeeds", "York", "Hull"], "floor": ["ground", "1", "2"]}
    text = pd.DataFrame(columns).to_csv(index=False)
    for catalog in workbook(tmp_path, columns), saved(tmp_path, text):
        assert rows(catalog, "t", list(columns)) == list(zip(*columns.values(), strict=True))


def test_a_column_to_keep_as_text_may_be_in_a_file_that_cannot_be_read(tmp_path):
    (tmp_path / "t.csv").write_text("zip,a,a\n01234,1,2\n")
    with pytest.raises(ax.InputError, match=r"t\.csv:1: two columns are called `a`"):
        ax.Database(tmp_path, text="zip")
