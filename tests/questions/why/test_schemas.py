"""Tables of one name in two schemas."""

import duckdb
import pytest

import asp_explain as ax
from asp_explain.tables.views import ForeignView

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

JOIN = "SELECT count(*) FROM raw.loan JOIN stg.loan ON raw.loan.id <= stg.loan.id"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("schemas") / "loans.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(
            "CREATE SCHEMA raw; CREATE TABLE raw.loan AS FROM range(1, 3) v(id);"
            "CREATE SCHEMA stg; CREATE TABLE stg.loan AS SELECT 1 AS id;"
            f"CREATE VIEW matches(n) AS {JOIN}"
        )
    return path


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize(
    "sql",
    [
        JOIN,
        "SELECT 1 FROM raw.loan WHERE EXISTS (SELECT 1 FROM stg.loan WHERE raw.loan.id = 2)",
        "SELECT 1 FROM raw.loan WHERE EXISTS (SELECT 1 FROM stg.loan loan WHERE raw.loan.id = 2)",
    ],
)
def test_columns_that_only_a_schema_tells_apart_are_refused(file, dialect, sql):
    with pytest.raises(ax.UnsupportedError, match="go by the name `loan`"):
        ax.Database(file, dialect=dialect).why(sql)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize(
    ("sql", "shapley"),
    [
        ("SELECT count(*) FROM raw.loan a JOIN stg.loan b ON a.id <= b.id", [0.5, 0.5]),
        ("SELECT raw.loan.id FROM raw.loan UNION SELECT stg.loan.id FROM stg.loan", [0.5, 0.5, 1]),
    ],
)
def test_tables_that_are_told_apart(file, dialect, sql, shapley):
    frame = ax.Database(file, dialect=dialect).why(sql).to_frame()
    assert sorted(frame.shapley) == pytest.approx(shapley)


def test_such_a_view_gives_its_own_rows(file):
    assert ax.Database(file).why("SELECT DISTINCT n FROM matches").answers == [(1,)]


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize("source", ["RAW.loan", "raw.LOAN", "v"])
def test_a_schema_is_found_in_any_case(tmp_path, dialect, source):
    with duckdb.connect(tmp_path / "loans.duckdb") as connection:
        connection.execute(
            "CREATE SCHEMA raw; CREATE TABLE raw.loan AS SELECT 1 AS id;"
            "CREATE TABLE loan AS SELECT 1 AS id; CREATE VIEW v AS FROM RAW.LOAN"
        )
    why = ax.Database(tmp_path / "loans.duckdb", dialect=dialect).why(f"SELECT id FROM {source}")
    assert why.to_frame().table.tolist() == ["raw.loan"]


@pytest.mark.parametrize(
    "query",
    [
        "WITH fee AS (FROM main.loan) SELECT id FROM raw.fee",
        "WITH loan AS (FROM raw.fee) SELECT id FROM loan",
    ],
)
def test_a_view_whose_cte_has_the_name_of_a_table_is_taken_as_a_table(tmp_path, query):
    with duckdb.connect(tmp_path / "loans.duckdb") as connection:
        connection.execute("CREATE SCHEMA raw; CREATE TABLE raw.loan AS SELECT 1 AS id")
        connection.execute("CREATE TABLE loan AS FROM raw.loan; CREATE TABLE raw.fee AS FROM loan")
        connection.execute(f"CREATE VIEW raw.v AS {query}")
    with pytest.warns(UserWarning, match="names both a table and a CTE"):
        why = ax.Database(tmp_path / "loans.duckdb").why("SELECT id FROM v")
    assert why.to_frame().table.tolist() == ["v"]


def test_a_translated_view_whose_cte_would_capture_a_table_is_refused():
    definition = "WITH fee AS (SELECT * FROM loan) SELECT id FROM raw.fee"
    with pytest.raises(ax.UnsupportedError, match="names both a table and a CTE"):
        ForeignView("v", definition, "postgres", ["id"], {("raw", "fee"): "fee"})(None)
