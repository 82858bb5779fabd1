import contextlib
import gzip
import random
import warnings
from datetime import UTC, date, datetime

import openpyxl
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.relational.catalog import Catalog
from asp_explain.runtime.budget import Budget
from asp_explain.tables import ReadOptions, TableFile, column_surveys
from tests.tables.samples import rows, saved

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

CLEAN = "name,unit_price,sold\nZoë,1250.5,3\nBo,-0.25,\nCy,7,1200\n"
EXPECTED = [("Zoë", 1250.5, 3), ("Bo", -0.25, None), ("Cy", 7.0, 1200)]
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales\n" + CLEAN,
    "title with a comma": "Sales, by person\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("Bo", "\n,,\n  \nBo") + ",,\n\n",
    "other headers": CLEAN.replace("name,unit_price", " NAME ,Unit Price"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a comma ends each line": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace(",\n", ",NA\n"),
    "NaN": CLEAN.replace(",\n", ",NaN\n"),
    "thousands": CLEAN.replace("1250.5", '"1,250.50"').replace("1200", '"1,200"'),
    "German thousands": "name;unit_price;sold\nZoë;1.250,5;3\nBo;−0,25;\nCy;7;1.200\n",
    "French thousands": "name;unit_price;sold\nZoë;1 250,5;3\nBo;-0,25;\nCy;7;1\xa0200\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    catalog = saved(tmp_path, content)
    table = catalog.table("T")
    assert [table.column(name) for name in ("name", "unit_price", "sold")] == list(table.columns)
    assert list(table.columns.values()) == ["VARCHAR", "DOUBLE", "BIGINT"]
    assert rows(catalog, "t") == EXPECTED


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01234", "98101"], ["01234", "98101"]),
        (["NA", "DE"], ["NA", "DE"]),
        (["#1", "#2"], ["#1", "#2"]),
        (["yes", "no"], ["yes", "no"]),
        (["TRUE", "false"], [True, False]),
        (["1_000", "0x10"], ["1_000", "0x10"]),
        ([" a", "b "], [" a", "b "]),
        (['"a\n  \nb"', '"say ""hi"""'], ["a\n  \nb", 'say "hi"']),
        (["9223372036854775807", "1"], [2**63 - 1, 1]),
        (["9223372036854775809", "1"], [2**63 + 1, 1]),
        (["1.234", "2"], [1.234, 2]),
        (["1e-05", "NaN"], [1e-5, None]),
        (["2024-01-02", "NA"], [date(2024, 1, 2), None]),
        (["2024-02-30", "2024-01-02"], ["2024-02-30", "2024-01-02"]),
        (["13/01/2024", "01/02/2024"], [date(2024, 1, 13), date(2024, 2, 1)]),
        (["1/13/2024", "1/2/2024"], [date(2024, 1, 13), date(2024, 1, 2)]),
        (["3 Feb 2024"], [date(2024, 2, 3)]),
        (["2024-01-02", "2024-01-02 10:30"], [datetime(2024, 1, 2), datetime(2024, 1, 2, 10, 30)]),
        (["2024-01-02T10:00:00+02:00"], [datetime(2024, 1, 2, 8, tzinfo=UTC)]),
    ],
)
def test_cells_keep_their_meaning(tmp_path, cells, expected):
    catalog = saved(tmp_path, "x,k\n" + "".join(f"{cell},k\n" for cell in cells))
    assert rows(catalog, "t", ["x"]) == [(value,) for value in expected]


@pytest.mark.parametrize(("late", "value"), [("1.6", 1.6), ("01234", "01234"), ("x", "x")])
def test_the_last_cell_counts_for_the_type(tmp_path, late, value):
    assert rows(saved(tmp_path, "x\n" + "1\n" * 30_000 + late), "t")[-1] == (value,)


def test_a_late_group_of_thousands_is_no_decimal(tmp_path):
    assert rows(saved(tmp_path, "x;k\n" + "1,5;k\n" * 600 + "1.234;k"), "t")[-1] == (1234, "k")


@pytest.mark.parametrize(
    ("content", "columns", "expected"),
    [
        ("x\n1,5\n2,25\n", ["x"], [(1.5,), (2.25,)]),
        ('x\n1\n""\n\n2\n', ["x"], [(1,), (None,), (2,)]),
        ("Sales,\nname,sold\nBo,2\n", ["name", "sold"], [("Bo", 2)]),
        (",name\n0,Bo\n", ["column0", "name"], [(0, "Bo")]),
        ("name,\nBo,2\n", ["name", "column1"], [("Bo", 2)]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"], [(1.5, 2.5), (3.5, 4.5)]),
        ("a,b\nx;y,1\nz;w,2\n", ["a", "b"], [("x;y", 1), ("z;w", 2)]),
        ("a,b\nx y,z w\n", ["a", "b"], [("x y", "z w")]),
        ("a,b\n", ["a", "b"], []),
        ("note\nplain\nx;y\nz;w\n", ["note"], [("plain",), ("x;y",), ("z;w",)]),
        ("note\nx|y\nplain\n", ["note"], [("x|y",), ("plain",)]),
        ("People\nname;town\nAnn;Oslo\n", ["name", "town"], [("Ann", "Oslo")]),
    ],
)
def test_narrow_tables(tmp_path, content, columns, expected):
    catalog = saved(tmp_path, content)
    assert (list(catalog.table("t").columns), rows(catalog, "t")) == (columns, expected)


@pytest.mark.parametrize(
    ("content", "message", "option", "expected"),
    [
        (
            "d\n01/02/2024\n",
            "day and month.*--date-format",
            {"date_format": "%d/%m/%Y"},
            date(2024, 2, 1),
        ),
        ("x;k\n1.234;a\n", "1.234.*--decimal", {"decimal": ","}, 1234),
        ('x,k\n1.234,"1,2"\n', "1.234.*--decimal", {"decimal": "."}, 1.234),
        ('x,k\n"1,234",a\n', "1,234.*--decimal", {"decimal": ","}, 1.234),
        ("x\nZoë\n".encode("cp1252"), "UTF-8.*--encoding", {"encoding": "cp1252"}, "Zoë"),
        ("x\nZoë\n".encode("utf-16"), "UTF-8.*--encoding", {"encoding": "utf-16"}, "Zoë"),
        ("a,b\nx,y,z\nu,v,w\n", "t.csv:2.*ragged.*--header-row", {"header_row": 2}, "u"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    tmp_path, content, message, option, expected
):
    with pytest.raises(ax.InputError, match=message):
        rows(saved(tmp_path, content), "t")
    assert rows(saved(tmp_path, content, **option), "t")[0][0] == expected


def test_an_ambiguous_column_is_in_the_way_only_when_used(tmp_path):
    assert rows(saved(tmp_path, "d,x\n01/02/2024,1\n"), "t", ["x"]) == [(1,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,9,9\n", r"t\.csv:3: .*more cells"),
        ("a,b,c\n1,2,3\n\n4,5\n", r"t\.csv:4: .*fewer cells"),
        ("a,b\n" + "1,2\n" * 5000 + "3\n", r"t\.csv:5002: "),
        ("a,b,c\nx\ny\nz\n", "ragged"),
        ('a,b\n1,"open\n2,3\n', "quote"),
        ("a,A\n1,2\n", "two columns"),
        ("a,__row\n1,2\n", "reserved"),
        ("", "no header"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_refused(tmp_path, content, message):
    with pytest.raises(ax.InputError, match=message):
        rows(saved(tmp_path, content), "t")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Sales\na,b\n1,2\n", "skipped 1 line above"),
        ("a,b\n1,2\n,\n", "skipped 1 empty row"),
        ("a,b\n1,2\n?,3\n4,5\n", r"`a` is read as text.*'\?'"),
        ("a,b\n$9.50,x\n$10,y\n", r"`a` is read as text.*'\$9.50'. If they are numbers"),
        ("a,b\n(9.50),x\n10,y\n", r"`a` is read as text.*'\(9.50\)'. If they are numbers"),
        ("a,b\n9 %,x\n10 %,y\n", r"`a` is read as text.*'9 %'. If they are numbers"),
        ("a,b\nNA,1\nx,NA\n", "NA in it is text"),
        ("a,b\nx,2\nTotal,2\n", "looks like a total"),
        ("1,2\n3,4\n", "--header-row 0"),
        ("1,a,5\n2,b,6\n", "look like the values below.*--header-row 0"),
        ('a,b\n"1,2",x\n', "read as numbers"),
        ("a\n9007199254740993\n1.5\n", "doubles, which round 9007199254740993"),
        ("a\n" + "1.0\n" * 600 + "9007199254740993.0\n", r"which round 9007199254740993\.0"),
        ("a;b\n12345678901234567,0;x\n", "which round 12345678901234567,0"),
        ("a\n1e5\n0E1234\n", "in which 0E1234 is 0 or infinite"),
        ("Sales report\n\namount\n1\n2\n", "skipped 1 line above the header on line 3"),
        ("a,b\n+4930123456,x\n+3511234567,y\n", r"read as numbers, such as \+4930123456.*--text"),
    ],
)
def test_nothing_is_dropped_or_retyped_silently(tmp_path, content, message):
    with pytest.warns(Notice, match=message):
        rows(saved(tmp_path, content), "t")


def test_a_line_end_inside_a_cell_is_read_the_same_however_it_was_saved(tmp_path):
    assert rows(saved(tmp_path, 'a,b\r\n"x\r\ny",1\r\n'), "t") == [("x\ny", 1)]


def test_a_clean_file_is_read_without_a_word(tmp_path):
    with warnings.catch_warnings(action="error"):
        assert rows(saved(tmp_path, CLEAN), "t") == EXPECTED


@pytest.mark.parametrize(
    "titles", ["Sales,,\n", "Report,,\nMade:,2024-01-01,\n,,\n", "Report,2024,north\n\n"]
)
def test_titles_above_a_header_that_names_a_year(tmp_path, titles):
    catalog = saved(tmp_path, titles + "city,amount,2023\nA,1.5,1\nB,3,5\n")
    with pytest.warns(Notice, match="above the header"):
        assert rows(catalog, "t") == [("A", 1.5, 1), ("B", 3, 5)]


def test_a_title_that_passes_for_a_header_gets_a_note(tmp_path):
    with pytest.warns(Notice, match="t.csv:2: this row looks like a header.*--header-row 2"):
        assert len(rows(saved(tmp_path, "Sales, by city\ncity,amount\nA,1.5\nB,3\n"), "t")) == 3


@pytest.mark.filterwarnings("error::asp_explain.errors.Notice")
@pytest.mark.parametrize("header", ["city,2023,2024", "city,total,1", ",0,1"])
def test_a_header_with_numbers_needs_no_note(tmp_path, header):
    assert rows(saved(tmp_path, f"{header}\nA,1,2\n"), "t") == [("A", 1, 2)]


def test_a_workbook_with_formulas_that_were_never_computed_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in ["city", "amount"], ["A", 1.5], ["B", "=1+1"]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ax.InputError, match="B3 has no saved value"):
        rows(Catalog(tmp_path), "t")


def test_text_cells_that_lose_digits_as_numbers_get_a_note(tmp_path):
    pd.DataFrame({"version": ["1.1", "1.10"]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.warns(Notice, match="A3 holds the text '1.10'"):
        rows(Catalog(tmp_path), "t")


def test_a_header_that_passes_for_a_title_can_be_named(tmp_path):
    assert rows(saved(tmp_path, "tags\na|b\nc|d\n", header_row=1), "t") == [("a|b",), ("c|d",)]


def test_options(tmp_path):
    catalog = saved(tmp_path, "1:?\n2:5\n", header_row=0, delimiter=":", null="?")
    assert rows(catalog, "t", ["c1", "c2"]) == [(1, None), (2, 5)]
    assert rows(Catalog.reopen(catalog.source), "t") == [(1, None), (2, 5)]
    assert catalog.run(catalog.table("t").written, Budget()).fetchall() == [("1", "?"), ("2", "5")]


@pytest.mark.parametrize(
    "option",
    [
        {"decimal": ";"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"delimter": ";"},
        {"header_row": -1},
    ],
)
def test_bad_options_are_refused(option):
    with pytest.raises(ax.InputError, match=next(iter(option))):
        ReadOptions.of(**option)


def test_compressed(tmp_path):
    assert rows(saved(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz"), "t") == EXPECTED


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    lines = [
        ["Sales"],
        [],
        ["code", "price", "day"],
        ["007", 1.234, datetime(2024, 2, 1)],
        [],
        ["8", 0.1],
    ]
    for line in lines:
        book.active.append(line)
    book.create_sheet("Notes").append(["Exported today"])
    book.save(tmp_path / "sales.xlsx")
    expected = [("007", 1.234, date(2024, 2, 1)), ("8", 0.1, None)]
    assert rows(Catalog(tmp_path), "sales") == expected
    book["Notes"].append(["and checked"])
    book.save(tmp_path / "sales.xlsx")
    assert Catalog(tmp_path).names == ["Sheet", "Notes"]
    with pytest.raises(ax.InputError, match="no readable workbook"):
        saved(tmp_path, "a,b", "broken.xlsx")


def test_a_frame_is_typed_as_pandas_would(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "german.csv").write_text(SAME["German thousands"], encoding="utf-8")
    expected = pd.read_csv(tmp_path / "clean.csv")
    pd.testing.assert_frame_equal(TableFile(tmp_path / "german.csv").frame(), expected)


def test_any_text_gives_a_table_or_an_error(tmp_path):
    pieces = [*',,;\t\n\n\n"\r #-.:/\0é', "a", "b", "1", "23", "NA", "1,5", "1/2/2024", "1e999"]
    draw, tables = random.Random(0), 0
    for number in range(80):
        text = "".join(draw.choices(pieces, k=draw.randrange(20)))
        (tmp_path / f"t{number}.csv").write_bytes(text.encode())
    catalog = Catalog(tmp_path)
    for name in catalog.names:
        with contextlib.suppress(ax.Error):
            tables += bool(rows(catalog, name))
    assert tables > 5


def test_columns_can_be_kept_as_text(tmp_path):
    (tmp_path / "towns.csv").write_text("zip\n01234\n90210\n")
    (tmp_path / "people.csv").write_text("ZIP,phone\n90210,+49\n10001,49\n")
    inclusion = "people[zip] <= towns[zip]"
    with pytest.raises(ax.InputError, match="--text COLUMN"):
        ax.Database(tmp_path).repairs(inclusion)
    database = ax.Database(tmp_path, text=["zip", "phone"])
    assert database.repairs(inclusion).deletions == [{("people", 1)}]
    assert database.why("SELECT phone FROM people").answers == [("+49",), ("49",)]


def test_a_column_to_keep_as_text_must_exist(tmp_path):
    (tmp_path / "t.csv").write_text("Title\n\nzip,town\n01234,a\n")
    pd.DataFrame({"phone": [1]}).to_excel(tmp_path / "u.xlsx", index=False)
    assert ax.Database(tmp_path, text=["ZIP", "phone"])
    with pytest.raises(ax.InputError, match=r"column `zipp`\. Did you mean `zip`"):
        ax.Database(tmp_path, text=["phone", "zipp"])


def test_a_damaged_archive_is_refused(tmp_path):
    whole = gzip.compress(CLEAN.encode() * 100)
    for damaged in whole[:-20], whole[:12] + b"\xff" * 9 + whole[21:], CLEAN.encode():
        with pytest.raises(ax.InputError, match=r"t\.csv\.gz: "):
            rows(saved(tmp_path, damaged, "t.csv.gz"), "t")


def test_a_large_cell(tmp_path):
    cell = "x" * 3_000_000
    assert rows(saved(tmp_path, f"a,b\n1,y\n2,{cell}\n"), "t") == [(1, "y"), (2, cell)]


@pytest.mark.parametrize("reading", [{}, {"date_format": "%d/%m/%Y"}])
def test_typed_dates_beside_a_workbooks_own(tmp_path, reading):
    frame = pd.DataFrame({"day": [datetime(2001, 3, 4), "22/05/2001"]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    catalog = Catalog(tmp_path, ReadOptions(**reading))
    assert rows(catalog, "t") == [(date(2001, 3, 4),), (date(2001, 5, 22),)]


@pytest.mark.parametrize(("late", "value"), [("−7.5", -7.5), ('"1,234.5"', 1234.5), (" 2 ", 2)])
def test_a_late_number_that_is_not_plain(tmp_path, late, value):
    found = rows(saved(tmp_path, "x,y\n" + "1.5,a\nNA,a\n" * 400 + f"{late},b\n"), "t", ["x"])
    assert found[-3:] == [(1.5,), (None,), (value,)]


def test_a_notice_points_at_the_line_that_asked(tmp_path):
    (tmp_path / "t.csv").write_text("Sales\na,b\n1,2\n")
    with pytest.warns(Notice, match="skipped 1 line") as notices:
        ax.Database(tmp_path).violations("t: key(a)")
    assert {notice.filename for notice in notices} == {__file__}


def test_each_column_of_a_wide_table_gets_its_own_late_type(tmp_path, monkeypatch):
    monkeypatch.setattr(column_surveys, "_COLUMNS_PER_QUERY", 2)
    monkeypatch.setattr(column_surveys, "_ROWS_PER_QUERY", 60)
    early = "a,b,c,d,e\n,,,,\n" + "1,1,1,1,1.5\n" * 550
    late = "1,2.5,1,1,2\n" + "1,1,1,1,2\n" * 100 + "1,1e-05,x,01,12345678901234567\n"
    table = saved(tmp_path, early + late).table("t")
    assert list(table.columns.values()) == ["BIGINT", "DOUBLE", "VARCHAR", "VARCHAR", "DOUBLE"]
    assert "cells like 'x'" in table.remarks["c"]
    assert "round 12345678901234567" in table.remarks["e"]


def test_serial_numbers_in_place_of_dates_name_their_column(tmp_path):
    (tmp_path / "t.csv").write_text("day,mixed\n45000,2024-01-02\n45001,45003\n")
    db = ax.Database(tmp_path)
    with pytest.raises(ax.InputError, match=r"The query reads `t.day` as BIGINT"):
        db.why("SELECT day FROM t WHERE day > '2023-01-01'")
    with pytest.warns(Notice, match="`mixed` is read as text, since it holds both dates and"):
        db.why("SELECT mixed FROM t WHERE mixed > '2023-01-01'")
