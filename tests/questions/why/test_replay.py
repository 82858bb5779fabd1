"""The query as written is the reference: for the spot check, as the last method, and for verify."""

import copy
import datetime
import pickle
from fractions import Fraction as F
from random import Random

import duckdb
import numpy as np
import pandas as pd
import pytest
from sqlglot.expressions import true
from sqlglot.parsers.duckdb import DuckDBParser

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.errors import Disagreement, Notice
from asp_explain.questions.why import methods
from asp_explain.relational.sql.functions import CHANGING_FUNCTIONS
from asp_explain.runtime.methods import only
from tests.questions.why import oracle
from tests.questions.why.grammar import Grammar
from tests.seeds import seeds

ROWS = {"r": [(1, 1), (2, 2), (3, 1)], "s": [(1, 2), (2, None)], "t": []}


def table(**columns):
    return ax.Database({"t": pd.DataFrame(columns)})


def by_row(result, score="shapley", rows=2):
    frame = result.to_frame()
    return [frame[frame.row == row][score].sum() for row in range(rows)]


@pytest.fixture
def replaying():
    with only(methods.METHODS, "replay"):
        yield


@pytest.mark.parametrize(
    ("columns", "sql", "shapley"),
    [
        ({"a": ["smith", "smyth"]}, "SELECT DISTINCT 1 FROM t WHERE jaro_winkler_similarity(a,'smith',0.95) > 0", [1, 0]),
        ({"x": [10, 11]}, "SELECT 1 FROM t HAVING coalesce(avg(x),7) > 5", [0, 0]),
        ({"tags": ["a,b", None]}, "SELECT count(*) FROM (SELECT regexp_split_to_table(tags,',') FROM t)", [2, 0]),
        ({"x": [2, 2], "y": [2, 3]}, "SELECT DISTINCT 1 FROM t WHERE list_max([x FOR x IN [y]]) = 2", [1, 0]),
        ({"x": [1000, 5]}, "SELECT floor(log10(sum(x))) FROM t", [3, 0]),
        ({"x": [1, 2]}, "SELECT (SELECT 1) k, count(*) + 1 FROM t GROUP BY ALL", [1, 1]),
        ({"a": [4, 4], "b": [0, 1]}, "SELECT 1 FROM t HAVING 1/(sum(a)/sum(b)) < 1", [0.5, 0.5]),
        ({"x": [9, -1]}, "SELECT 1 FROM t HAVING power(sum(x),0.5) > 1", [0.5, 0.5]),
        ({"x": ["1.000000000000000001", "1"]}, "SELECT 1 FROM t HAVING sum(x::DECIMAL(38,18)) > 1", [1, 0]),
        ({"x": [-1, 1]}, "WITH RECURSIVE c(n) AS (SELECT 0 UNION SELECT n + 1 FROM c WHERE n < 2 AND n <> (SELECT max(m) FROM (SELECT min(x) OVER (PARTITION BY x) m FROM t))) SELECT max(n) FROM c", [1, 0]),
    ],
)  # fmt: skip
def test_sql_means_what_it_does_in_duckdb(columns, sql, shapley):
    result = table(**columns).why(sql)
    assert result.status == "exact"
    assert by_row(result) == pytest.approx(shapley)
    result.verify()


@pytest.mark.parametrize("seed", seeds(6))
def test_replay_gives_every_score_of_random_queries(seed, replaying):
    random = Random(f"replay {seed}")
    result = oracle.check(oracle.random_tables(random, rows=5), Grammar(random).query(), random)
    assert result.methods[0] == "replay"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT #2 FROM r",
        "SELECT a.product() AS v FROM r",
        "SELECT wavg(a, b) AS v FROM r",
        "SELECT count(COLUMNS('a')) AS v FROM r NATURAL JOIN s",
        "SELECT sum(a * 9007199254740993) - count(*) * 9007199254740993 * sum(a) // count(*) AS v FROM r",
        "SELECT a, c FROM r POSITIONAL JOIN s",
        "WITH m AS (SELECT b, mad(a) AS v FROM r GROUP BY b) SELECT b, v AS v FROM m",
        "SELECT key FROM r, json_each(to_json(r)) WHERE value::INT = 1",
        "SELECT main.r.a FROM main.r, (WITH r AS (SELECT 2 AS a) FROM r) x WHERE main.r.a <= x.a AND #2 > 0; -- Done.",
        "WITH r AS (SELECT a + #2 AS a FROM r) SELECT a FROM r",
    ],
)
def test_what_the_binder_cannot_read_is_replayed(sql):
    oracle.check(ROWS, sql, Random(0), "duckdb").verify()


@pytest.mark.parametrize(
    ("sql", "shapley"),
    [
        ("SELECT count(*) FROM (SELECT x FROM t ORDER BY unnest(range(x)))", [3, 0]),
        ("SELECT count(*) FROM (SELECT DISTINCT x FROM t ORDER BY unnest(range(x)))", [1, 0]),
        ("SELECT count(*) FROM (FROM t UNION ALL FROM t ORDER BY unnest(range(x)))", [6, 0]),
        ("SELECT sum(n) FROM (SELECT count(*) n FROM t GROUP BY ROLLUP (unnest(range(x))))", [6, 0]),
        ("SELECT count(*) FROM (SELECT DISTINCT * ILIKE 'K' FROM t)", [0.5, 0.5]),
        ("SELECT count(*) FROM (SELECT DISTINCT * NOT LIKE 'x' FROM t)", [0.5, 0.5]),
        ("SELECT count(*) FROM (SELECT DISTINCT b.* EXCLUDE (x) FROM t JOIN t b USING (x))", [0.5, 0.5]),
        ("SELECT sum(q) FROM (SELECT * RENAME (b.x AS q) FROM (SELECT 9 x) a, t b)", [3, 0]),
        ("SELECT count(*) WHERE EXISTS (SELECT * REPLACE (count(*) AS x) FROM (SELECT x FROM t))", [0, 0]),
        ("SELECT (json_group_array(x) ->> 0)::INT FROM t", [3, 0]),
    ],
)  # fmt: skip
def test_the_tracer_is_right_or_declines_without_the_spot_check(sql, shapley, monkeypatch):
    monkeypatch.setattr(methods, "spot_check", lambda *_: None)
    assert by_row(table(x=[3, 0], k=[1, 1]).why(sql, scores="shapley")) == pytest.approx(shapley)


def test_a_time_limit_stops_a_recursion_that_never_ends_on_a_subset(replaying):
    step = "SELECT n + 1 FROM c WHERE n <> (SELECT max(x) FROM t)"
    sql = f"WITH RECURSIVE c(n) AS (SELECT 0 UNION {step}) SELECT max(n) FROM c"
    assert table(x=[-1, 1]).why(sql, time_limit=0.5).status == "unknown"


UNBOUND = "(SELECT COLUMNS(*) FROM t)"


@pytest.mark.parametrize(
    ("sql", "answers", "total"),
    [
        ("SELECT g, sum(COLUMNS(['x', 'y'])) FROM t GROUP BY g", [(1,)], 8),
        ("SELECT COLUMNS('g'), round(sum(x)) FROM t GROUP BY ALL", [(1,)], 8),
        (f"FROM (SELECT g, sum(x) FROM {UNBOUND} GROUP BY g) z(a, b)", [(1,)], 8),
        (f"FROM (SELECT g, sum(x) s, s * 2 FROM {UNBOUND} GROUP BY g)", [(1,)], 8),
        (f"FROM (SELECT g, sum(x) FROM {UNBOUND} GROUP BY g UNION SELECT 1, 8)", [(1, 8)], 0),
        (f"SELECT y, rank() OVER (ORDER BY x) FROM {UNBOUND}", [(1, 2), (2, 1)], 2),
        (f"SELECT y // 3 AS y, sum(x) FROM {UNBOUND} GROUP BY y", [(0, 1), (0, 2)], 8),
        ("UNPIVOT (SELECT sum(x) x, sum(y) y FROM t) ON x, y", [("x",), ("y",)], 11),
        ("SELECT unnest({g: g, x: x}) FROM t", [(1, 3), (1, 5)], 2),
        ("SELECT y, row_number(ORDER BY x) OVER (PARTITION BY g) FROM t", [(1, 2), (2, 1)], 2),
        (
            "SELECT y, count(*) OVER (ORDER BY g ROWS 9 PRECEDING EXCLUDE GROUP) FROM t",
            [(1,), (2,)],
            0,
        ),
    ],
)
def test_replay_explains_the_answers_of_the_text(sql, answers, total):
    result = table(g=[1, 1], x=[5, 3], y=[1, 2]).why(sql, scores="shapley")
    assert sorted(result.answers) == answers
    assert result.to_frame().shapley.sum() == pytest.approx(total)


def test_replay_shows_group_keys_and_leaves_the_limit_out():
    sql = "SELECT product(#1) AS p FROM t GROUP BY g ORDER BY p DESC LIMIT 1"
    result = table(x=[2, 3, 5], g=["a", "a", "b"]).why(sql, fractions=True)
    assert result.answers == [("a",)]
    assert by_row(result, rows=3) == [F(5, 2), F(7, 2), 0]


def test_replay_reads_through_views(tmp_path, replaying):
    with duckdb.connect(tmp_path / "shop.duckdb") as file:
        file.execute(
            "CREATE SCHEMA mart; CREATE TABLE t AS FROM range(4) v(x);"
            "CREATE VIEW big AS FROM main.t WHERE x > 1; CREATE VIEW mart.twice AS SELECT 2 * x AS y FROM main.big"
        )
    result = ax.Database(tmp_path / "shop.duckdb").why("SELECT sum(y) FROM mart.twice")
    assert by_row(result, rows=4) == [0, 0, 4, 6]


def test_a_replayed_answer_has_contingencies_and_a_program(replaying):
    result = oracle.database(ROWS).why("SELECT DISTINCT 1 FROM r JOIN s USING (b)", engine="clingo")
    assert result.contingencies("s", 0) == [{("r", 1)}, {("s", 1)}]
    assert set(map(str, result.program.cautious())) == {'deleted("s",0)'}


def test_replay_samples_past_twelve_players():
    numbers = np.arange(16)
    sql = "SELECT sum(#1) FROM t HAVING min(x) = 0"
    result = table(x=numbers).why(sql, scores=oracle.SCORES, samples=30)
    frame = result.to_frame().set_index("row").sort_index()
    assert result.methods == ["replay", "sampling"]
    assert set(frame.shapley_status) == {"sampled"}
    assert frame.shapley.sum() == pytest.approx(120)
    truth = np.append(60, numbers[1:] / 2)
    for name in "shapley", "banzhaf":
        assert ((frame[f"{name}_low"] <= truth) & (truth <= frame[f"{name}_high"])).all()
    assert (frame.responsibility[0], frame.responsibility_status[0]) == (1, "exact")
    assert frame.responsibility_low[1:].max() == 0 < frame.responsibility_high[1:].min()
    assert result.resilience() == 1
    assert result.contingency("t", 0) == set()
    with pytest.raises(ax.LimitError, match="needs a lineage"):
        result.contingency("t", 1)
    result.verify()


def test_past_its_limit_replay_names_the_ways_out():
    database, sql = table(x=range(2000)), "SELECT sum(#1) FROM t"
    with pytest.raises(ax.UnsupportedError, match=r"by position.*2,000.*`players`.*`exogenous`"):
        database.why(sql)
    assert by_row(database.why(sql, exogenous={"t": "x > 2"}), rows=3) == [0, 1, 2]


def test_a_subset_on_which_the_query_fails_returns_nothing(replaying):
    result = table(x=[0, 100]).why("SELECT if(sum(x) = 0, error('none'), log10(sum(x))) FROM t")
    assert by_row(result) == [0, 2]
    assert "ends in an error" in str(result)


@pytest.mark.parametrize("rows", [3, 40])
def test_the_spot_check_catches_a_faulty_tracer(monkeypatch, rows):
    """The planted lineage is right on the whole table, but forgets the join's second row."""
    database = table(x=range(rows))
    with pytest.warns(Disagreement):
        monkeypatch.setattr(
            "asp_explain.relational.provenance.frames.Workspace.gate_of", lambda *_: "-1"
        )
        result = database.why("SELECT count(*) FROM t", samples=2)
    assert result.methods[0] == "replay"
    assert set(result.to_frame().shapley) == {1}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM (FROM t WHERE floor(x) = 1 ORDER BY k LIMIT 1)",
        "PIVOT (FROM t WHERE floor(x) = 1) ON k USING count(k) GROUP BY g",
    ],
)
def test_the_reference_has_the_users_own_expressions_where_it_adds_to_the_text(monkeypatch, sql):
    """The planted parser takes `floor` for `ceil`."""
    parsers = DuckDBParser.FUNCTION_PARSERS
    monkeypatch.setitem(parsers, "FLOOR", parsers["CEIL"])
    with pytest.warns(Disagreement):
        result = table(x=[0.5, 1.5], k=["a", "a"], g=[0, 0]).why(sql)
    assert by_row(result) == [0, 1]


def test_the_spot_check_catches_a_faulty_lineage_over_cells(monkeypatch):
    """The planted tracer forgets the cells that a condition reads."""
    database, sql = table(x=range(9), y=range(9)), "SELECT x FROM t WHERE y > 7"
    assert set(database.why(sql, cells=True).to_frame().column) == {"x", "y"}
    monkeypatch.setattr("asp_explain.questions.why.cells._not_null_test", lambda _: true())
    with pytest.warns(Disagreement), pytest.raises(ax.UnsupportedError, match="disagrees"):
        database.why(sql, cells=True)


def test_floats_are_still_read_as_decimals():
    result = table(x=[0.1, 0.2, 0.4]).why("SELECT 1 FROM t HAVING sum(x) > 0.3")
    assert result.methods[0] == "tracing"
    assert by_row(result, rows=3) == [0, 0, 1]


def test_every_volatile_function_is_refused():
    listed = "SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'"
    assert {name for (name,) in duckdb.sql(listed).fetchall()} - CHANGING_FUNCTIONS == {"error"}
    with pytest.raises(ax.UnsupportedError, match="sql:1:12: `current_query_id`"):
        table(x=[1]).why("SELECT #1, current_query_id() FROM t")


@pytest.mark.parametrize(
    ("call", "shapley"), [("nvl(x, 7)", [2, 7]), ("safe_divide(4, x)", [2, 0])]
)
def test_other_systems_functions_work_with_a_note(call, shapley):
    with pytest.warns(Notice, match="DuckDB rejects"):
        result = table(x=[2, None]).why(f"SELECT sum({call}) FROM t")
    assert by_row(result) == shapley


def test_a_translation_that_loses_an_argument_is_refused():
    days = [datetime.date(2024, 1, 5), datetime.date(2024, 1, 20)]
    with pytest.raises(ax.UnsupportedError, match="cannot be translated faithfully"):
        table(d=days, x=[1, 2]).why("SELECT to_char(d,'YYYY-MM'), sum(x) FROM t GROUP BY 1")


@pytest.mark.parametrize("method", ["tracing", "replay"])
@pytest.mark.parametrize(
    ("keys", "sql", "shapley"),
    [
        (pd.to_datetime([1, 2]), "SELECT k, sum(x) FROM t GROUP BY k", [1, 2]),
        (["a", "A"], "SELECT k COLLATE NOCASE, sum(x) FROM t GROUP BY 1", [1, 2]),
        (["a", "A"], "SELECT DISTINCT k COLLATE NOCASE FROM t", [0.5, 0.5]),
        ([0.0, 0.0], "SELECT DISTINCT [k / k] FROM t", [0.5, 0.5]),
    ],
)
def test_keys_are_matched_as_duckdb_matches_them(method, keys, sql, shapley):
    with only(methods.METHODS, method):
        result = table(k=keys, x=[1, 2]).why(sql)
    assert by_row(result) == pytest.approx(shapley)
    assert "brute force" in str(result.verify())


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (lambda document: document["answers"].clear(), "also returns"),
        (lambda document: document["answers"].append(document["answers"][0]), "does not return"),
        (lambda document: document["answers"][0].update(value=7), "the value of"),
        (lambda document: document["answers"][0].update(resilience=1), "resilience"),
        (lambda document: document["answers"][0].update(resilience=1, resilience_low=1, resilience_high=1, removal=None), "resilience"),
        (lambda document: document["answers"][0].update(resilience=None, resilience_low=None, resilience_high=None, removal=None), "resilience"),
        (lambda document: document["answers"][0]["rows"][0].update(row=10**30), "has no row"),
        (lambda document: document["answers"][0]["removal"].append(["t", 10**30]), "has no row"),
    ],
)  # fmt: skip
def test_verify_checks_the_answers_and_their_resilience(plant, message):
    sql = "SELECT k, sum(x) FROM t GROUP BY k"
    result = table(k=[0, 1] * 10, x=range(20)).why(sql, scores=["shapley", "responsibility"])
    result.verify()
    plant(document := copy.deepcopy(result.to_dict()))
    with pytest.raises(ax.VerificationError, match=message):
        result._audit(document, result._call.subject, Audit())


@pytest.mark.parametrize("sql", ["SELECT sum(x) FROM t", "SELECT sum(#1) FROM t"])
def test_results_can_be_pickled(sql):
    result = table(x=[1, 2], k=["a", "b"]).why(sql)
    for one in result, result.by("t.k"):
        again = pickle.loads(pickle.dumps(one))
        assert (again.to_dict(), str(again)) == (one.to_dict(), str(one))
        again.verify()


@pytest.mark.parametrize("method", ["tracing", "replay"])
def test_a_query_sees_one_time_throughout(method):
    sql = "SELECT now() AS loaded, current_timestamp, sum(x) FROM t WHERE current_date <= today()"
    with only(methods.METHODS, method):
        result = table(x=[1, 2]).why(sql)
    [(loaded, again)] = result.answers
    assert loaded == again and str(loaded).startswith(result.to_dict()["arguments"]["now"][:19])
    assert by_row(result) == [1, 2]
    result.verify()


def test_a_column_may_be_named_like_the_clock():
    result = table(current_date=[1], now=[2]).why("SELECT current_date, now FROM t")
    assert result.answers == [(1, 2)] and "now" not in result.to_dict()["arguments"]


@pytest.mark.parametrize(
    ("call", "rows"), [("approx_quantile(x, 0.3{})", 30), ("reservoir_quantile(x, 0.3, 2{})", 6)]
)
def test_an_approximate_quantile_meets_its_rows_by_their_positions(call, rows):
    database = table(x=Random(0).sample(range(99), rows), i=range(rows), g=[0, 1] * (rows // 2))
    open_, ordered = (
        database.why(f"SELECT {call.format(order)} FROM t", scores="shapley", players="t.g")
        for order in ("", " ORDER BY i")
    )
    assert open_.to_frame().shapley.tolist() == ordered.to_frame().shapley.tolist()
    assert "their positions decide" in str(open_)
