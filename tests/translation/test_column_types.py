"""Columns that their own database compares otherwise than DuckDB does their copies.

The query has an answer on all rows either way, so only the single rows show a difference.
"""

import sqlite3
from contextlib import closing

import pytest

import asp_explain as ax

pytestmark = pytest.mark.filterwarnings("error::asp_explain.errors.Notice")


def require_own_rows(db, connection, relation, condition):
    """The rows with a score are those that the database finds."""
    found = connection.execute(f"SELECT id FROM {relation} WHERE {condition}").fetchall()
    scores = db.why(f"SELECT DISTINCT 1 FROM {relation} WHERE {condition}").to_frame()
    assert sorted(scores[scores.shapley > 0].row) == sorted(row for (row,) in found)


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("affinity") / "m.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            """CREATE TABLE m (id int, x int, bare, bytes blob, day string, word text);
            INSERT INTO m VALUES (0, 1, 5, 5, '2024/01', '2024/01'), (1, 2, 6, 6, '2020/01', '2020');
            CREATE TABLE s (id int, x any) STRICT; INSERT INTO s VALUES (0, 1), (1, 2);
            CREATE VIEW v AS SELECT id, x, x + 0 AS y, CAST(bare AS int) AS z FROM m"""
        )
        yield ax.Database(path, dialect="sqlite"), connection


@pytest.mark.parametrize(
    ("relation", "condition"),
    [("m", "x = '2'"), ("m", "x IN ('2', 3)"), ("m", "word > '2021'"), ("m", "day > '2021/01'"),
     ("v", "x = '2'"), ("v", "z = '6'")],
)  # fmt: skip
def test_sqlite_reads_a_literal_by_the_columns_affinity(sqlite, relation, condition):
    require_own_rows(*sqlite, relation, condition)


@pytest.mark.parametrize(
    ("relation", "condition"),
    [("m", "bare = '6'"), ("m", "bare IN ('6')"), ("m", "bytes > '0'"),
     ("m", "day > '2021'"), ("s", "x = '2'"), ("v", "y = '2'")],
)  # fmt: skip
def test_text_that_sqlite_compares_with_a_number_is_refused(sqlite, relation, condition):
    with pytest.raises(ax.UnsupportedError, match=r"mix of bigint, '|reads text as a number"):
        sqlite[0].why(f"SELECT DISTINCT 1 FROM {relation} WHERE {condition} OR id = 0")
