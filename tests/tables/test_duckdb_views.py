import duckdb
import pytest

import asp_explain as ax


def scores(tmp_path, statements):
    with duckdb.connect(tmp_path / "data.duckdb") as connection:
        connection.execute(statements)
    frame = ax.Database(tmp_path / "data.duckdb").why("FROM w").to_frame()
    return {(line.table, line.row): line.shapley for line in frame.itertuples() if line.shapley}


def test_a_view_keeps_its_meaning_on_subsets(tmp_path):
    found = scores(
        tmp_path,
        "CREATE TABLE t AS FROM (VALUES ('smith'), ('smyth')) t(a);"
        "CREATE VIEW w AS SELECT max(jaro_winkler_similarity(a, 'smith', 0.95)) AS best FROM t",
    )
    assert found == pytest.approx({("t", 0): 1})


def test_a_view_reads_the_table_of_its_own_schema(tmp_path):
    found = scores(
        tmp_path,
        "CREATE SCHEMA s; CREATE TABLE s.t AS FROM (VALUES (1), (4)) t(x);"
        "CREATE TABLE t AS SELECT 5 AS x; CREATE VIEW s.w (total) AS SELECT sum(x) FROM t",
    )
    assert found == pytest.approx({("s.t", 0): 1, ("s.t", 1): 4})


def test_a_view_may_name_a_cte_after_the_table_that_it_reads(tmp_path):
    found = scores(
        tmp_path,
        "CREATE TABLE fee AS FROM (VALUES (1), (4)) t(x);"
        "CREATE VIEW w AS WITH fee AS (SELECT x * 2 AS x FROM main.fee) SELECT sum(x) FROM fee",
    )
    assert found == pytest.approx({("fee", 0): 2, ("fee", 1): 8})


@pytest.mark.parametrize(
    ("view", "shapley"),
    [
        ("SELECT DISTINCT g FROM (UNPIVOT t ON x)", [1]),
        ("SELECT count(*) + sum(one) FROM t PIVOT (count(*) FOR x IN (1 AS one))", [1.5, 0.5]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_view_keeps_its_pivot(tmp_path, view, shapley):
    table = "CREATE TABLE t AS FROM (VALUES ('a', 1), ('a', NULL)) t(g, x)"
    found = scores(tmp_path, f"{table}; CREATE VIEW w AS {view}")
    assert found == pytest.approx({("t", row): value for row, value in enumerate(shapley)})


def test_a_macro_is_not_taken_for_the_built_in_function_that_it_hides(tmp_path):
    with duckdb.connect(tmp_path / "data.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT 5 AS x; CREATE MACRO abs(a) AS a + 100")
    with pytest.raises(ax.UnsupportedError, match="`abs` is a macro"):
        ax.Database(tmp_path / "data.duckdb").why("SELECT sum(abs(x)) FROM t")


@pytest.mark.parametrize(
    "view", ["sum(COLUMNS('^x')) FROM t", "sum(#2) FROM t", "sum(b) FROM t AS u(a, b)"]
)
def test_a_view_may_read_a_column_without_its_name(tmp_path, view):
    table = "CREATE TABLE t AS SELECT 'a' AS g, 3 AS x"
    assert scores(tmp_path, f"{table}; CREATE VIEW w AS SELECT {view}") == {("t", 0): 3}
