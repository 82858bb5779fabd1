"""The rows that break each constraint."""

import json

import duckdb
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from asp_explain.errors import Notice
from asp_explain.questions.violations.result import Violations
from tests.questions.repairs.oracle import DENIALS, EVERY, Case, minimal, seeds_from, subsets
from tests.questions.repairs.test_results import edited, table

PEOPLE = "id,zip,city,n\n1,10,Rome,1\n2,10,Rome,0\n2,10,Roma,\n3,,Oslo,2\n"
RULES = ["people: key(id)", "people: not null(zip)", "people: check(n > 0)", "zip -> city"]


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
@pytest.mark.parametrize("seed", seeds_from(1200, 6))
def test_a_constraint_is_violated_by_the_rows_that_it_cannot_keep(seed):
    case = Case.draw(seed, EVERY, (4, 3))
    result = case.database.violations(case.constraints)
    everything = frozenset(case.players)
    by_place = {}
    for line, rows in zip(result.to_dict()["constraints"], result.rows, strict=True):
        by_place.setdefault(line["place"].split(":")[0], []).append((line["violated"], rows))
    for constraint, found in zip(case.constraints, by_place.values(), strict=True):
        alone = Case(case.tables, [constraint])
        assert any(violated for violated, _ in found) != alone.satisfied(())
        if constraint in DENIALS:
            bad = [one for one in subsets(case.players) if not alone.satisfied(everything - one)]
            assert set().union(*minimal(bad)) <= found[0][1] <= set().union(*bad)
    result.verify()


@pytest.mark.parametrize(
    ("constraint", "rows"),
    [
        ("k -> v", [0, 1, 2]),
        ("t: key(k, v)", [0, 1]),
        ("t[v] <= t[k]", [2, 4]),
        ("t1&t2&LT(t1.k,t2.k)&GT(t1.v,t2.v)", [0, 1, 2, 3]),
        (":- cell(t,R,k,_), not cell(t,R,v,_).", [5]),
        (":- t(K,_), #count{R: cell(t,R,k,K)} > 2.", [0, 1, 2]),
        ("big(K) :- t(K,V), V > 5. :- #count{K: big(K)} > 1.", [2, 4]),
        (":- #sum{V,R: cell(t,R,v,V), V > 2} > 99.", []),
        ("p(X,Y) :- t(X,Y). p(X,Z) :- p(X,Y), t(Y,Z). :- p(X,X).", [0, 1, 3]),
    ],
)
def test_the_rows_of_each_kind_of_constraint(constraint, rows):
    values = pd.array([2, 2, 7, 1, 9, None])
    result = table(k=[1, 1, 1, 2, 3, 4], v=values).violations(constraint)
    assert result.rows[-1] == {("t", row) for row in rows}
    assert result.violated == bool(rows) and result.to_html()


def test_a_missing_row_is_a_violation_too():
    result = table(k=[1]).violations(":- not t(2).")
    assert result.violated and result.to_frame()["rows"].tolist() == [0]


def test_denials_that_no_choice_satisfies_together_are_violated():
    rules = [
        "{ on(K) } :- t(K). :- t(K), not on(K).",
        ":- on(1), on(2).",
        ":- on(3).",
        "{ off(K) } :- t(K). :- off(1). :- not off(1).",
    ]
    result = table(k=[1, 2]).violations(rules)
    violated = [line["text"] for line in result.to_dict()["constraints"] if line["violated"]]
    assert violated == [":- t(K), not on(K).", ":- on(1), on(2).", ":- off(1).", ":- not off(1)."]
    assert "no answer set" in str(result.verify())
    assert not table(k=[1]).violations(rules[:3]).violated


def test_verify_rejects_a_clean_verdict_on_rules_without_an_answer_set():
    rules = "{ on(K) } :- t(K). :- t(K), not on(K). :- on(1), on(2)."
    document = table(k=[1]).violations(rules).to_dict()
    with pytest.raises(ax.VerificationError, match="no answer set"):
        Violations._audit(document, table(k=[1, 2])._catalog, Audit())


def test_a_view_is_checked_by_its_own_rows(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE t AS FROM (VALUES (1, 5), (1, -7), (2, 3)) AS t(k, v)")
        connection.execute("CREATE VIEW totals AS SELECT k, sum(v) AS v FROM t GROUP BY k")
    database, rules = ax.Database(tmp_path / "shop.duckdb"), ["totals: check(v > 0)"]
    result = database.violations(rules)
    [written] = result.write(tmp_path / "out")
    assert duckdb.sql(f"SELECT k, v FROM '{written}'").fetchall() == [(1, -2)]
    assert result.verify().checked
    for ask in database.repairs, database.blame:
        with pytest.raises(ax.InputError, match="only `violations` can check"):
            ask(rules)
    counting = ":- #count{K : totals(K,_)} > 1."
    assert database.violations(counting).verify().checked
    for stated, knowledge in (counting, None), ("t: key(k)", ":- not deleted(totals,0)."):
        with pytest.raises(ax.InputError, match="only `violations` can check"):
            database.repairs(stated, knowledge=knowledge)
    query = "answer(V) :- totals(_,V)."
    with pytest.raises(ax.UnsupportedError, match="deletes rows of `t` behind it"):
        database.consistent_answers("t: key(k)", rules=query)
    assert database.consistent_answers("t: key(v)", rules=query).certain == {(-2,), (3,)}
    assert "as a table" in database.why(rules=query).to_dict()["notes"][0]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people.csv").write_text(PEOPLE)
    (tmp_path / "rules.txt").write_text("\n".join(RULES))
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False)


def test_the_command_shows_the_evidence_and_exits_with_5(run, tmp_path):
    done = run("violations", "people.csv", "--constraint", "rules.txt", "--out", "bad")
    assert done.exit_code == 5
    assert done.stdout.startswith("The tables violate 4 of 4 constraints, in 4 rows.")
    assert "zip=10 city=Roma  people row 0: zip=10 city=Rome" in done.stdout
    assert (tmp_path / "bad/people.csv").read_text().splitlines()[::3] == [
        "id,zip,city,n,row,violates",
        "2,10,Roma,,2,people: key(id) | zip -> city",
    ]
    clean = run("violations", "people.csv", "--constraint", "city -> zip", "--out", "bad")
    assert (clean.exit_code, (tmp_path / "bad/people.csv").read_text().count("\n")) == (0, 1)


def test_the_frame_and_the_stored_result(run, tmp_path):
    frame = ax.Database("people.csv").violations(RULES).to_frame()
    assert frame.to_dict("list") == {"constraint": RULES, "rows": [2, 1, 1, 3]}
    stored = run("violations", "people.csv", "--constraint", "rules.txt", "--format", "json").stdout
    assert json.loads(stored)["methods"] == ["sql"]
    (tmp_path / "result.json").write_text(stored)
    assert "a second count" in run("verify", "result.json").stdout


def test_a_rule_that_seems_false_is_a_warning():
    with pytest.warns(Notice, match="seems false of the data: for breed=Mix"):
        table(breed=["Mix"] * 30, species=["cat", "dog"] * 15).violations("breed -> species")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["violated"], False),
        (["constraints"], []),
        (["constraints", 0, "rows"], 1),
        (["constraints", 0, "first_rows"], [["t", 2]]),
    ],
)
def test_planted_faults_are_caught(path, value):
    result = table(k=[1, 1, 2]).violations("t: key(k)")
    with pytest.raises(ax.VerificationError):
        result._audit(edited(result.to_dict(), path, value), result._call.subject, Audit())
