"""Two snapshots whose rows, order, types or columns differ."""

import random
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from tests.questions.compare import oracle
from tests.questions.compare.test_examples import shares
from tests.questions.compare.test_shortcuts import database
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore:.*positions decide")

ROWS = [
    "SELECT DISTINCT k AS v FROM t",
    "SELECT a.x AS v FROM t a JOIN t b USING (k)",
    "SELECT x * w AS v FROM t JOIN u USING (k)",
    "SELECT w AS v FROM u WHERE k IN (SELECT k FROM t)",
    "SELECT coalesce(x, w) AS v FROM u LEFT JOIN t USING (k)",
    "SELECT k AS v FROM t UNION SELECT k FROM u",
]


@pytest.mark.parametrize("seed", seeds(1))
def test_keys_that_move_between_segments_while_another_table_changes(seed):
    draw, players = random.Random(seed), list("abcd")
    sql = f"SELECT {draw.choice(['sum', 'avg'])}(v) FROM ({ROWS[seed % len(ROWS)]})"
    old = pd.DataFrame({"g": players, "k": range(4), "x": draw.choices([1, 2, 5], k=4)})
    new = old.assign(k=[1, 0, *draw.sample([2, 3], 2)], g=draw.sample(players, 4), x=old.x[::-1])
    new = pd.concat([new[new.g != "d"], old[old.g == "d"]])
    rates = [pd.DataFrame({"k": range(4), "w": [1, 2, 3, w]}) for w in (4, draw.choice([4, 9]))]
    connection, values = duckdb.connect(), {}
    for moved in oracle.subsets(everyone := [*players, "(table u)"]):
        connection.register("t", pd.concat([old[~old.g.isin(moved)], new[new.g.isin(moved)]]))
        connection.register("u", rates["(table u)" in moved])
        values[moved] = connection.execute(sql).fetchall()[0][0] or 0
    result = database(t=new, u=rates[1]).compare(sql, before=database(t=old, u=rates[0]), by="t.g")
    found = dict.fromkeys(everyone, 0) | {g: value for (g,), value in shares(result).items()}
    assert found == pytest.approx(oracle.shapley(values, everyone), abs=1e-9)
    if result.rate is not None:
        assert result.rate + result.mix == pytest.approx(result.change, abs=1e-9)


def test_an_unchanged_segment_has_another_rate_if_another_table_changed():
    old = database(t={"g": ["a", "b"], "v": [1, 2]}, r={"f": [1]})
    new = database(t={"g": ["a", "b"], "v": [1, 4]}, r={"f": [3]})
    result = new.compare("SELECT avg(v * f) FROM t, r", before=old, by="t.g")
    assert (result.rate, result.mix) == (6, 0)


def test_zeros_of_two_signs_do_not_cancel():
    old, new = (database(t={"g": ["a", "b"], "v": [zero, -zero]}) for zero in (0.0, -0.0))
    result = new.compare("SELECT count(*) FROM t WHERE signbit(v)", before=old, by="g")
    assert shares(result) == {("a",): 1, ("b",): -1}


def test_segments_that_pass_each_other_have_changed():
    old = pd.DataFrame({"g": list("abcd"), "v": [1, 5, 5, 1]})
    sql = "SELECT sum(d) FROM (SELECT v * row_number() OVER () AS d FROM t)"
    result = database(t=old.iloc[[1, 0, 3, 2]]).compare(sql, before=database(t=old), by="g")
    assert shares(result) == pytest.approx({("a",): -4, ("b",): 0, ("c",): 4, ("d",): 0})


def test_segments_that_new_rows_only_shift_have_not():
    old, new = {"g": list("ab"), "v": [1, 5]}, {"g": list("zzab"), "v": [0, 0, 1, 6]}
    result = database(t=new).compare("SELECT last(v) FROM t", before=database(t=old), by="g")
    assert shares(result) == pytest.approx({("a",): 0, ("b",): 1, ("z",): 0})
    assert result.verify().checked


def test_a_table_with_equal_rows_of_another_type():
    old = database(t={"g": ["a"], "v": [1]}, u={"w": [3]})
    new = database(t={"g": ["a"], "v": [2]}, u={"w": [3.0]})
    assert new.compare("SELECT sum(v * w) FROM t, u", before=old, by="t.g").before == 3
    with pytest.raises(ax.UnsupportedError, match="w` is BIGINT before and DOUBLE after"):
        new.compare("SELECT sum(v * (w // 2)) FROM t, u", before=old, by="t.g")


def test_columns_in_another_order():
    old = database(t={"g": ["a"], "y": [1], "x": [10]})
    new = database(t={"g": ["a"], "x": [2], "y": [20]})
    assert new.compare("SELECT sum(x) FROM t", before=old, by="g").before == 10
    with pytest.raises(ax.UnsupportedError, match="columns in other places"):
        new.compare("SELECT sum(b) FROM t AS s(a, b, c)", before=old, by="g")


def many(x, **columns):
    """More segments than can all be tried."""
    return database(t={**columns, "g": range(15), "k": [0, 1, 2] * 5, "x": x})


@pytest.mark.parametrize(
    ("query", "change"),
    [
        ({"sql": "SELECT sum(x * k + x) FROM t HAVING count(*) > 0"}, 0.5),
        ({"sql": "SELECT round(avg(x), 1) FROM t WHERE x < 2"}, 0.3),
        ({"sql": "SELECT sum(CASE WHEN x < 1 THEN x ELSE 0 END) FROM t"}, 0.5),
        ({"rules": "answer :- t(0, _, X), X > 0."}, 1),
        ({"sql": "SELECT k, count(*) FROM t WHERE x * (k + 1) > 0 GROUP BY k", "answer": 0}, 1),
        ({"sql": "SELECT round(sum(x * (k + 1)), 2) FROM t"}, 0.5),
        ({"sql": "SELECT sum((x - 7) // 2) FROM t"}, None),  # The halves cancel.
        ({"sql": "SELECT max(g) FROM t WHERE x * 0.1 > 0.35"}, None),
        ({"rules": "answer :- t(_, _, X), X / 2 > 6."}, None),
    ],
)
def test_a_wider_type_needs_a_proof_where_there_are_many_segments(query, change):
    old, new = many(range(15)), many([0.5, *range(1, 15)])
    if change is None:
        with pytest.raises(ax.UnsupportedError, match=r"may change .* 15 segments"):
            new.compare(**query, before=old, by="t.g")
    else:
        assert new.compare(**query, before=old, by="t.g").change == pytest.approx(change)


def test_few_segments_are_all_tried_in_their_own_type():
    def snapshot(x):
        return database(t={"g": ["a", *"c" * 13, "b"], "x": x})

    old, new = snapshot([3, *[0] * 13, -3]), snapshot([0.5] * 15)
    assert new.compare("SELECT sum(x // 1) FROM t", before=old, by="g").before == 0
    with pytest.raises(ax.UnsupportedError, match="which changes what the query returns"):
        new.compare("SELECT sum(x // 2) FROM t", before=old, by="g")


def test_a_dropped_column_needs_a_proof_where_there_are_many_segments():
    old, new = many(range(15), y=3), many(range(1, 16))
    unused = "WITH s AS (SELECT * FROM t) SELECT sum(x) FROM (FROM s UNION ALL FROM s)"
    assert new.compare(unused, before=old, by="g").change == 30
    with pytest.raises(ax.UnsupportedError, match="y` exists only before, which may change"):
        new.compare("SELECT max(g) FROM (SELECT DISTINCT * FROM t)", before=old, by="g")


def test_a_measure_must_have_the_same_sum_in_each_of_many_segments():
    sql, new = "SELECT sum(x) FROM (SELECT DISTINCT * FROM t)", many(range(15))
    assert new.compare(sql, before=many(range(15), y=3), by="g").change == 0
    # Without y, two segments lose a row each, and their values cancel in the total.
    old = database(
        t={"y": range(17), "g": [*range(15), 0, 1], "k": 0, "x": [1, -1] * 7 + [0, 1, -1]}
    )
    with pytest.raises(ax.UnsupportedError, match="y` exists only before, which may change"):
        new.compare(sql, before=old, by="g")


def test_an_item_of_a_list_depends_on_the_order_of_its_rows():
    old = pd.DataFrame({"g": list("aabb"), "x": [1, 5, 5, 1]})
    sql = "SELECT sum(f) FROM (SELECT list(x)[1] AS f FROM t GROUP BY g)"
    result = database(t=old[::-1]).compare(sql, before=database(t=old), by="g")
    assert shares(result) == pytest.approx({("a",): 4, ("b",): -4})
    assert result.verify().checked


def stored(path, script):
    with duckdb.connect(path) as connection:
        connection.execute(script)
    return ax.Database(path)


@pytest.mark.parametrize(
    ("other", "rows"),
    [
        ("16777216::FLOAT", "SELECT g FROM t WHERE x = other"),
        ("'16777216.9'", "SELECT g FROM t WHERE x = other"),
        (
            "16777216::FLOAT",
            "SELECT g FROM (SELECT g, x FROM t UNION ALL SELECT g, other FROM t) "
            "GROUP BY g HAVING count(DISTINCT x) = 1",
        ),
    ],
)
def test_a_wider_type_shows_beside_a_float_or_a_text(other, rows, tmp_path):
    """As a whole number, x equals `other` in segment 0. The largest g does not show that."""
    x = "CASE g WHEN 0 THEN 16777217 WHEN 1 THEN 5 ELSE 1 END"
    columns = f"g, if(g = 1, '5', {other}) AS other"
    old, new = (
        stored(
            tmp_path / f"{kind}.duckdb",
            f"CREATE TABLE t AS SELECT {columns}, ({x})::{kind} AS x FROM range(14) r(g)",
        )
        for kind in ("INTEGER", "DOUBLE")
    )
    with pytest.raises(ax.UnsupportedError, match="x` is INTEGER before and DOUBLE after"):
        new.compare(f"SELECT max(g) FROM ({rows})", before=old, by="t.g")


def test_a_collation_of_a_language_is_part_of_the_type(tmp_path):
    script = "CREATE TABLE t(g INTEGER, x TEXT {}); INSERT INTO t VALUES (0, 'ä')"
    old = stored(tmp_path / "old.duckdb", script.format(""))
    new = stored(tmp_path / "new.duckdb", script.format("COLLATE de"))
    with pytest.raises(ax.UnsupportedError, match="VARCHAR COLLATE de after"):
        new.compare("SELECT count(*) FROM t WHERE x < 'c'", before=old, by="g")


def test_an_added_column_that_only_a_star_takes_in():
    old, new = many(range(15)), many(range(1, 16), y=range(15))
    sql = "WITH s AS (SELECT * FROM t) SELECT sum(x) FROM s"
    assert new.compare(sql, before=old, by="g").change == 15
    for query, by in (sql, "t: y // 2"), (sql.replace("*", "DISTINCT *"), "g"):
        with pytest.raises(ax.InputError, match="has no column `y`"):
            new.compare(query, before=old, by=by)


def test_a_translation_must_fit_the_earlier_snapshot_too(tmp_path):
    """SQLite's 7 / 2 is 3, even in a column that also holds 2.5."""

    def snapshot(first):
        with closing(sqlite3.connect(path := tmp_path / f"{first}.sqlite")) as connection:
            rows = f"(0, {first}), (1, 2.5)"
            connection.executescript(
                f"CREATE TABLE t(g INT, x NUMERIC); INSERT INTO t VALUES {rows}"
            )
        return path

    sql, new = "SELECT sum(x / 2) FROM t", ax.Database(snapshot(7.5), dialect="sqlite")
    assert new.compare(sql, before=ax.Database(snapshot(6.5)), by="g").change == 0.5
    with pytest.raises(ax.UnsupportedError, match="cannot be translated faithfully"):
        new.compare(sql, before=ax.Database(snapshot(7)), by="g")


def test_a_file_that_was_opened_but_not_read_before_its_update_gets_a_note(tmp_path):
    (file := tmp_path / "t.csv").write_text("k,x\na,1\nb,2\n")
    earlier = ax.Database(file)
    file.write_text("k,x\na,1\nb,7\n")
    with pytest.warns(Notice, match="the same source, and no row differs in `t`"):
        ax.Database(file).compare("SELECT sum(x) FROM t", before=earlier, by="k")


def test_a_wider_type_must_not_move_a_row_to_another_segment():
    old = pd.DataFrame({"g": [1, 2, 4], "x": [1, 2, 3]})
    before, after = database(t=old), database(t=old.assign(g=old.g * 1.0, x=[2, 4, 8]))
    with pytest.raises(ax.UnsupportedError, match="changes the segments of `t: g // 2`"):
        after.compare("SELECT sum(x) FROM t", before=before, by="t: g // 2")
    result = after.compare("SELECT sum(x) FROM t", before=before, by="t: g > 1")
    assert shares(result) == {(False,): 1, (True,): 7}


def test_a_group_of_nulls_that_only_the_later_snapshot_has_is_no_effect_of_a_type():
    old = database(t=pd.DataFrame({"k": ["a", "b"], "x": [1, 2]}))
    new = database(t=pd.DataFrame({"k": ["a", None], "x": [1, 2.5]}))
    sql = "SELECT k, sum(x) FROM t GROUP BY ROLLUP (k)"
    result = new.compare(sql, before=old, by="t.k", answer=(None, 1))
    assert shares(result) == {("a",): 0, ("b",): -2, (None,): 2.5}


@pytest.mark.filterwarnings("ignore:.*is read as text")
def test_equal_lines_cancel_where_a_column_of_numbers_has_become_text(tmp_path):
    def snapshot(name, more):
        (folder := tmp_path / name).mkdir()
        (folder / "t.csv").write_text("k,x\n" + "1.50,1\nNA,2\n" * 2 + more)
        return ax.Database(folder)

    old, new, sql = snapshot("old", ""), snapshot("new", "B,3\n"), "SELECT sum(x) FROM t"
    assert shares(new.compare(sql, before=old)) == {("1.50",): 0, ("NA",): 0, ("B",): 3}
    assert shares(old.compare(sql, before=new, by="k")) == {("1.50",): 0, ("NA",): 0, ("B",): -3}
    with pytest.raises(ax.UnsupportedError, match="k` is DOUBLE before and VARCHAR after"):
        new.compare("SELECT count(k) FROM t", before=old, by="x")


def test_a_new_column_of_a_pivot_is_no_effect_of_a_type():
    old = database(t={"k": ["a"], "m": ["j"], "x": [1]})
    new = database(t={"k": ["a", "a"], "m": ["f", "j"], "x": [1.5, 5]})
    result = new.compare("PIVOT t ON m USING sum(x) GROUP BY k", before=old, by="k", column="j")
    assert shares(result) == {("a",): 4}


def test_a_table_behind_a_view_that_is_split_by_its_own_rows(tmp_path):
    script = "CREATE TABLE t AS SELECT range AS x FROM range(2); CREATE VIEW v AS FROM t"
    db = stored(tmp_path / "d.duckdb", script)
    for name, by in ("t", "v.x"), ("v", "t.x"):
        with pytest.raises(ax.InputError, match="Name only `v`, or only `t`"):
            db.compare("SELECT sum(x) FROM v", before={name: "x = 0"}, after={name: "x = 1"}, by=by)
