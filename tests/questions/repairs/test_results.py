"""What a user does with a result: reads it, writes it, checks it, and stops it early."""

import copy
import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import duckdb
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from asp_explain.errors import Notice
from asp_explain.questions.repairs import methods, problem
from asp_explain.report.view import Hypergraph
from asp_explain.runtime.methods import only

PRICES = 'item;price;note\ntea;1,50;"a;b"\ntea;1,50;=1+1\ntea;2,00;NA\njam;3,10;\n'
RULE, QUERY = "prices: item -> price", "SELECT price FROM prices"


@pytest.fixture
def prices(tmp_path):
    (tmp_path / "prices.csv").write_text(PRICES)
    return ax.Database(tmp_path / "prices.csv")


def table(**columns):
    return ax.Database({"t": pd.DataFrame(columns)})


def test_a_repair_is_shown_with_its_conflicts(prices):
    result = prices.repairs(RULE, limit=None)
    assert "Deleting 1 row satisfies the constraints; no fewer will do (proved)." in str(result)
    assert "It is the only repair." in str(result)
    assert result.to_frame().to_numpy().tolist() == [[0, "prices", 2]]
    charts = [chart for section in result._view(5).sections for chart in section.charts]
    [graph] = [chart for chart in charts if isinstance(chart, Hypergraph)]
    assert (sorted(graph.edges), graph.marked) == ([(0, 2), (1, 2)], {2})
    assert {str(atom) for atom in result.program.cautious()} == {'deleted("prices",2)'}


def test_results_name_their_methods(prices):
    assert prices.repairs(RULE).methods == ["majority"]
    assert prices.repairs(RULE, engine="clingo").methods == ["clingo"]
    assert prices.repairs("prices: price -> item").methods == ["sql"]
    assert prices.blame(RULE).methods == ["closed form"]
    assert prices.consistent_answers(RULE, QUERY).methods == ["evaluation", "clingo"]


def test_every_result_can_be_pickled(prices):
    rules = [RULE, ':- prices(I,_,_), not prices(I,_,"x"), I = nothing.']
    results = [
        prices.violations(RULE),
        prices.repairs(rules, knowledge=":- deleted(prices,0)."),
        prices.repairs(RULE, update=True),
        prices.blame(RULE),
        prices.consistent_answers(RULE, QUERY),
        prices.consistent_answers(RULE, "SELECT sum(price) FROM prices", ranges=True),
    ]
    for result in results:
        copied = pickle.loads(pickle.dumps(result))
        assert (copied.to_dict(), copied.to_html()) == (result.to_dict(), result.to_html())
        assert copied.verify().checked and copied.plot().axes


def test_the_program_of_consistent_answers_names_them(prices):
    program = prices.consistent_answers(RULE, QUERY).program
    assert set(map(str, program.cautious())) == {'returned("3.1")'}
    assert {'returned("1.5")', 'lost("1.5")'} < set(map(str, program.brave()))
    for rule in ':- lost("1.5").', 'p("1.5"). :- p(A), lost(A). :~ lost(A). [1,A]':
        assert 'returned("1.5")' in set(map(str, program.with_rules(rule).cautious()))
    for body in "lost(2)", "lost(A), A > 2", "returned((A,_))", "lost(A), prices(_,A,_)":
        with pytest.raises(ax.InputError, match="as one text"):
            program.with_rules(f":- {body}.")
    with pytest.warns(Notice, match='no answer is "1.50"'):
        program.with_rules(':- lost("1.50").')


def test_a_view_has_no_weights_and_no_deletions(tmp_path):
    with duckdb.connect(tmp_path / "v.duckdb") as file:
        file.execute("CREATE TABLE t AS FROM (VALUES (1), (1)) r(k); CREATE VIEW w AS FROM t")
        file.execute("CREATE TABLE todo AS SELECT 'w' AS name")
    db = ax.Database(tmp_path / "v.duckdb")
    with pytest.raises(ax.InputError, match="`w` is a view"):
        db.repairs("t: key(k)", weights={"w": "k"})
    program = db.repairs("t: key(k)").program
    for rule in ":- deleted(w,0).", "k(w). :- k(T), deleted(T,0).", ":- todo(T), deleted(T,0).":
        with pytest.raises(ax.InputError, match="`w` is a view"):
            program.with_rules(rule)
        with pytest.raises(ax.InputError, match="`w` is a view"):
            db.repairs("t: key(k)", knowledge=rule)
    assert len(program.with_rules(":- deleted(T,0), T != w.").brave()) == 1
    only_t = ":- deleted(T,_), T != t, T != w. :- deleted(T,0), not deleted(T,1)."
    assert db.repairs("t: key(k)", knowledge=only_t, limit=None).deletions == [{("t", 1)}]


def test_every_result_has_a_report_even_of_clean_tables(prices):
    for rule in RULE, "prices: price -> item", "prices[item] <= prices[note]":
        results = [prices.repairs(rule), prices.consistent_answers(rule, QUERY)]
        results += [prices.blame(rule)] if "->" in rule else []
        for result in results:
            assert result._view(1).sections[0].sentence in result.to_html()
            assert json.loads(json.dumps(result.to_dict()))["status"] == "exact"
            assert result.verify().checked


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_rows_are_written_as_they_were_spelt(prices, tmp_path):
    prices.repairs(RULE).write(tmp_path / "out")
    kept = 'item;price;note\ntea;1,50;"a;b"\ntea;1,50;=1+1\njam;3,10;\n'
    assert (tmp_path / "out/prices.csv").read_text() == kept
    assert (tmp_path / "out/deleted/prices.csv").read_text() == "item;price;note\ntea;2,00;NA\n"
    assert ax.Database(tmp_path / "out").repairs(RULE).deletions == [set()]


def test_integers_too_large_for_parquet_keep_their_digits(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(f"CREATE TABLE t AS SELECT 1 AS k, {10**30 + 1}::HUGEINT AS v")
    ax.Database(tmp_path / "d.duckdb").repairs("t: k -> v").write(tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out/t.parquet").v.tolist() == [10**30 + 1]


def test_a_negative_duration_is_refused_by_its_column(tmp_path):
    with pytest.raises(ax.InputError, match="negative duration in `d`"):
        table(k=[1], d=pd.to_timedelta(["-1h"])).repairs("t: key(k)").write(tmp_path)


def test_nulled_cells_are_written_with_their_types(tmp_path):
    table(k=[1, 1, 1], v=[7, 7, 8]).repairs("t: k -> v", cells=True).write(tmp_path)
    assert pd.read_parquet(tmp_path / "t.parquet")["v"].isna().tolist() == [False, False, True]
    assert pd.read_parquet(tmp_path / "deleted/t.parquet").to_numpy().tolist() == [[1, 8]]


def test_neither_an_input_is_replaced_nor_a_faulty_repair_written(prices, tmp_path):
    result = prices.repairs(RULE)
    with pytest.raises(ax.InputError, match="this file is an input"):
        result.write(tmp_path)
    result.deletions[0].clear()
    with pytest.raises(ax.VerificationError, match="still violate"):
        result.write(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["prices.csv"]
    assert (tmp_path / "prices.csv").read_text() == PRICES


def test_the_loss_of_a_whole_group_is_a_warning():
    database = table(code=[0] * 11, state=["al"] * 6 + ["ak"] * 5)
    with pytest.warns(Notice, match="all 5 rows of t with state `ak`"):
        assert database.repairs("code -> state").to_dict()["constraints"][0]["deletions"] == 5


def test_a_second_common_value_casts_doubt_on_the_rule():
    pets = table(
        breed=["Mix"] * 50 + ["Pug"] * 30, species=["dog"] * 38 + ["cat"] * 12 + ["dog"] * 30
    )
    doubt = (
        "seems false of the data: for breed=Mix, 38 rows have species=dog and 12 have species=cat"
    )
    with pytest.warns(Notice, match=doubt):
        assert doubt in str(pets.repairs("breed -> species", cells=True))
    typos = table(model=["A320"] * 252, maker=["Airbus"] * 240 + ["AIRBUS"] * 12)
    assert typos.repairs("model -> maker", cells=True).to_dict()["doubts"] == []


def test_a_deleted_row_is_shown_beside_one_that_it_conflicts_with(prices):
    [line] = prices.repairs(RULE)._view(5).sections[1].rows
    assert line[-2:] == ["item=tea price=2", "prices row 0: item=tea price=1.5"]


@pytest.mark.parametrize("engine", ["auto", "clingo"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_cell_repair_blanks_the_dependent_column(engine, order):
    columns = {"model": [1, 1, 1, 2, 2, 2], "maker": [7, 7, 8, 9, 9, 9], "land": [0] * 5 + [1]}
    database = table(**dict(list(columns.items())[::order]))
    found = database.repairs(["model -> maker", "maker -> land"], cells=True, engine=engine)
    assert found.deletions == [{("t", 2, "maker"), ("t", 5, "land")}]


def test_a_cell_repair_leaves_a_required_column_filled():
    database = table(k=[1, 1, 1], v=[7, 7, 8], w=[1, None, 1])
    assert database.repairs(["k -> v", "t: not null(v)"], cells=True).deletions == [{("t", 2, "k")}]
    with pytest.raises(ax.InputError, match="nulling cells cannot change that"):
        database.repairs("t: not null(w)", cells=True)
    with pytest.raises(ax.UnsupportedError, match="setting a cell to NULL can violate this"):
        database.repairs("t: check(coalesce(v, 0) > 7)", cells=True)


def test_exogenous_rows_in_conflict_are_named():
    database = table(k=[1, 1, 1, 2], v=["a", "b", "c", "d"])
    with pytest.raises(ax.InputError, match=r"breaks `t: k -> v`.*: [^;]*v=a[^;]*; [^;]*v=c[^;]*$"):
        database.repairs("t: k -> v", exogenous={"t": "v != 'b'"})


def test_that_no_repair_exists_is_a_proved_result():
    result = table(k=[1, 2]).repairs(":- t(1). :- t(2), not t(1). :- not t(2).")
    assert (result.deletions, result.status) == ([], "exact")
    assert "No repair exists" in str(result)


@pytest.mark.parametrize("rule", ["k -> v", "t[v] <= t[k]", ":- t(_,V), not t(V,_)."])
def test_causes_need_tables_that_satisfy_the_constraints(rule):
    with pytest.raises(ax.InputError, match=r"1:1: the tables violate .* already, at: .*v=8"):
        table(k=[1, 1], v=[1, 8]).why("SELECT k FROM t", constraints=rule)


def test_what_has_no_definition_is_refused():
    database = table(k=[1, 1], v=[1, 8])
    with pytest.raises(ax.UnsupportedError, match="blame is defined for"):
        database.blame("t[v] <= t[k]")
    with pytest.raises(ax.UnsupportedError, match="Delete rows"):
        database.repairs(":- t(_,V), not t(V,_).", cells=True)
    for sql in "SELECT sum(v) FROM t", "SELECT k FROM t WHERE coalesce(v, 1) = 1":
        with pytest.raises(ax.UnsupportedError, match="Explain the rows instead"):
            database.why(sql, cells=True)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (":- #count{X : t(X,_)} > 2.", [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]),
        (":- t(_,Y), #count{X : t(X,Y)} > 1.", [[1, 2]]),
        ("p(X,Y) :- t(X,Y). p(X,Z) :- p(X,Y), t(Y,Z). :- p(X,X).", [[0, 1]]),
        (["t[v] <= t[k]", ":- t(4,_), t(1,_).", ":- t(1,_), t(3,_)."], [[0, 2], [3]]),
        ("1 { on(X,1..2) } 1 :- t(X,_), X < 4. :- on(X,C), on(Y,C), X < Y.", [[0, 1, 2]]),
    ],
)
def test_the_conflicts_of_other_constraints_than_plain_denials(rules, expected):
    found = table(k=[1, 2, 3, 4], v=[2, 1, 1, 9]).repairs(rules).conflicts()
    assert found == [{("t", row) for row in rows} for rows in expected]


def test_weights():
    database = table(k=[1, 1, 1], v=[7, 7, 8], w=[0.1, 0.2, 0.35], third=[1 / 3] * 3, z=[1, 0, 1])
    result = database.repairs("k -> v", weights={"t": "w"})
    assert (result.deletions, result.bounds) == ([{("t", 0), ("t", 1)}], (0.3, 0.3))
    assert database.repairs("k -> v", weights={"t": "third"}).verify().checked
    with pytest.raises(ax.InputError, match="row 1 of `t` has the weight 0"):
        database.repairs("k -> v", weights={"t": "z"})


@pytest.mark.parametrize("engine", ["auto", "clingo"])
@pytest.mark.parametrize("light", [[1e-6, 2e-6], [2e-6, 1e-6]])
def test_tiny_weights_beside_huge_ones_still_count(light, engine):
    database = table(k=[1, 1, 2, 2], v=[7, 8, 7, 8], w=[*light, 1e6, 3e6])
    result = database.repairs("k -> v", limit=None, weights={"t": "w"}, engine=engine)
    assert result.deletions == [{("t", light.index(1e-6)), ("t", 2)}]
    assert (result.status, result.bounds) == ("exact", (1e6 + 1e-6, 1e6 + 1e-6))


def test_rounded_weights_give_a_proof_or_bounds():
    clear = table(k=[1, 1, 1], v=[7, 7, 8], w=np.sqrt([2, 3, 11]))
    close = table(k=[1, 1], v=[7, 8], w=[2**0.5 + 1e-13, 2**0.5])
    with pytest.warns(Notice, match="rounded"):
        result = clear.repairs("k -> v", weights={"t": "w"})
        assert (result.status, result.always_deleted) == ("exact", {("t", 0), ("t", 1)})
        assert result.verify().checked
        result = close.repairs("k -> v", weights={"t": "w"})
        assert result.status == "bounded" and result.bounds[0] <= 2**0.5 <= result.bounds[1]
        with pytest.raises(ax.UnsupportedError, match="Round them"):
            close.consistent_answers(
                "k -> v", "FROM t", semantics="cardinality", weights={"t": "w"}
            )


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_long_whole_weights_are_not_taken_to_tie():
    large = 17 * 10**17
    data = table(k=[1, 1], v=[7, 8], near=[large + 512, large], same=[large + 1, large])
    assert data.repairs("k -> v", limit=None, weights={"t": "near"}).status == "bounded"
    with pytest.raises(ax.UnsupportedError, match="15th digit"):
        data.repairs("k -> v", weights={"t": "same"})
    with pytest.raises(ax.InputError, match="Rescale"):
        data.repairs("k -> v", weights={"t": 1e308})


def test_answers_that_python_would_merge_are_refused():
    data = table(k=[1, 1], v=pd.to_datetime([1, 2], unit="ns"))
    with pytest.raises(ax.UnsupportedError, match="cannot tell apart"):
        data.consistent_answers("k -> v", "SELECT v FROM t")


def test_large_groups_and_countless_repairs_are_never_listed(monkeypatch):
    crowd = table(k=np.zeros(5000, int), v=np.arange(5000))
    assert crowd.repairs("k -> v").bounds == (4999, 4999)
    assert set(crowd.blame("k -> v").to_frame()["shapley"]) == {4999 / 2}
    pairs = table(k=np.arange(600) // 2, v=np.arange(600))
    found = pairs.consistent_answers("k -> v", "SELECT k, v % 2 * (k % 2) FROM t")
    assert (len(found.certain), len(found.possible)) == (150, 450)
    monkeypatch.setattr(problem, "REPAIR_LIMIT", 100)
    with pytest.raises(ax.LimitError, match="more than 100 repairs"):
        pairs.repairs("k -> v", limit=None)


def test_a_list_of_repairs_that_is_cut_short_does_not_pass_for_all():
    with only(methods.METHODS, "greedy"):
        result = table(k=[1, 1], v=[7, 8]).repairs("k -> v", limit=None)
    assert (len(result.deletions), result.status, result.stopped) == (1, "bounded", True)
    assert "more may exist" in str(result)


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_a_hard_component_gives_bounds_and_a_valid_repair_at_the_time_limit():
    random = np.random.default_rng(0)
    database = table(
        **{c: random.integers(n, size=1000) for c, n in zip("abcd", [50, 4] * 2, strict=True)}
    )
    result = database.repairs(["a -> b", "c -> d"], time_limit=2)
    assert (result.status, result.stopped) == ("bounded", True)
    assert 0 < result.bounds[0] < result.bounds[1] == len(result.deletions[0])
    assert "replayed" in str(result.verify())


@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_results_do_not_depend_on_where_the_work_runs(monkeypatch):
    monkeypatch.setattr(methods, "BATCH", 20)
    random, block = np.random.default_rng(0), np.arange(80) // 20 * 10
    database = table(a=block + random.integers(5, size=80), b=block + random.integers(5, size=80))
    rules = ["a -> b", "b -> a"]

    def ask(**options):
        blame = database.blame(rules, "deletions", samples=50, **options).to_frame().to_dict()
        answers = database.consistent_answers(rules, "SELECT a FROM t", **options)
        return database.repairs(rules, **options).deletions, blame, answers.certain

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert ask() == ask(jobs=2) == ask(executor=pool)


def edited(document, path, value):
    document = place = copy.deepcopy(document)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return document


@pytest.mark.parametrize("padding", [0, 10])
@pytest.mark.parametrize(
    ("call", "path", "value"),
    [
        ("repairs", ["deletions"], [[["t", 0]]]),
        ("repairs", ["deletions"], [[["t", 0], ["t", 1]]]),
        ("repairs", ["cost"], 2),
        ("repairs", ["arguments", "exogenous"], {"t": "v = 8"}),
        ("repairs", ["fates"], {"always": [["t", 0]], "sometimes": [["t", 2]], "undecided": []}),
        ("blame", ["rows", 0, "shapley"], 0.75),
        ("blame", ["rows"], []),
        ("consistent_answers", ["certain"], [[7], [8]]),
        ("consistent_answers", ["possible"], []),
        ("consistent_answers", ["possible"], [[7], [8], [9], [10]]),
    ],
)
def test_planted_faults_are_caught(call, path, value, padding):
    database = table(k=[1, 1, 1] + [2] * padding, v=[7, 7, 8] + [9] * padding)
    query = {"sql": "SELECT v FROM t"} if call == "consistent_answers" else {}
    result = getattr(database, call)("k -> v", **query)
    assert bool(result.verify().trusted) == bool(padding)
    with pytest.raises(ax.VerificationError):
        result._audit(edited(result.to_dict(), path, value), result._call.subject, Audit())


def test_a_certain_answer_that_is_left_out_is_caught():
    result = table(k=range(12), v=[7] * 12).consistent_answers("k -> v", "SELECT v FROM t")
    with pytest.raises(ax.VerificationError, match="is not called certain"):
        result._audit({**result.to_dict(), "certain": []}, result._call.subject, Audit())


def test_a_repair_that_is_valid_but_not_the_smallest_is_caught():
    result = table(k=[1, 1, 1], v=[7, 7, 8]).repairs("k -> v")
    document = {**result.to_dict(), "deletions": [[["t", 0], ["t", 1]]], "cost": 2}
    with pytest.raises(ax.VerificationError, match="deletes more than it must"):
        result._audit(document, result._call.subject, Audit())


def test_the_command_line(prices, tmp_path, monkeypatch):
    def run(*words):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0
        return done

    monkeypatch.chdir(tmp_path)
    given = ["prices.csv", "--constraint", RULE]
    done = run("repair", *given, "--out", "out", "--fates", "--format", "json")
    assert json.loads(done.stdout)["fates"]["always"] == [["prices", 2]]
    assert (tmp_path / "out/deleted/prices.csv").exists()
    (tmp_path / "result.json").write_text(done.stdout)
    assert "trying every subset" in run("verify", "result.json").stdout
    assert "row 2 of prices has the most blame, 1." in run("blame", *given).stdout
    answers = run("answers", *given, "--sql", QUERY, "--format", "csv").stdout
    assert answers.splitlines()[:2] == ["answer,certain,possible", "[3.1],True,True"]


def test_blame_shows_the_values_that_conflict():
    database = table(k=[1, 1, 1], v=[7, 7, 8], w=[5, 5, -5], note=["a", "b", "c"])
    leader = str(database.blame(["t: k -> v", "t: check(w < 9)"])).splitlines()[3]
    assert leader.split()[-4:] == ["2", "1", "k=1", "v=8"]
