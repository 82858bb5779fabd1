"""Repairs under the user's knowledge, against its meaning in plain Python."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.cli.app import app
from asp_explain.errors import Notice
from tests.questions.repairs.oracle import (
    POOLS,
    QUERIES,
    Case,
    as_query,
    eq,
    minimal,
    seeds_from,
    subsets,
)
from tests.questions.repairs.test_definitions import listed, names_in
from tests.questions.repairs.test_results import table

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

# Each with the test of a deletion: r and s are the tables' rows, each with whether it is deleted.
RULES = {
    ":- deleted(r,R), cell(r,R,c,0).": lambda r, s: not any(gone and x[2] == 0 for x, gone in r),
    ":- cell(s,R,b,1), not deleted(s,R).": lambda r, s: all(gone for y, gone in s if y[1] == 1),
    ":- #count{R : deleted(r,R)} > 2.": lambda r, s: sum(gone for _, gone in r) <= 2,
    ":- #count{R : deleted(s,R)} = 1.": lambda r, s: sum(gone for _, gone in s) != 1,
    "lost(A) :- deleted(r,R), cell(r,R,a,A). :- lost(A), cell(s,S,a,A), not deleted(s,S).": (
        lambda r, s: all(went for x, gone in r for y, went in s if gone and eq(x[0], y[0]))
    ),
    "left(A) :- cell(r,R,a,A), not deleted(r,R). :- deleted(r,R), cell(r,R,a,A), not left(A).": (
        lambda r, s: all(any(eq(x[0], z[0]) and not went for z, went in r) for x, gone in r if gone)
    ),
    "1 { blame(R,0..1) } 1 :- deleted(s,R). :- blame(R,K), blame(S,K), R < S.": (
        lambda r, s: sum(gone for _, gone in s) <= 2
    ),
    ":- deleted(r,R), cell(r,R,b,B), not s(B,_).": lambda r, s: all(
        any(eq(x[1], y[0]) for y, _ in s) for x, gone in r if gone
    ),
}
# Each with its level and its cost.
PREFERENCES = {
    ":~ deleted(r,R), cell(r,R,b,1). [1@2,R]": lambda r, s: (2, sum(g and x[1] == 1 for x, g in r)),
    ":~ deleted(s,R). [3,R]": lambda r, s: (0, 3 * sum(gone for _, gone in s)),
    ":~ deleted(r,R). [R@-1,R]": lambda r, s: (-1, sum(n for n, (_, g) in enumerate(r) if g)),
    ":~ deleted(s,R). [1-R@1,R]": lambda r, s: (1, sum(1 - n for n, (_, g) in enumerate(s) if g)),
    ":~ r(_,_,_), not deleted(r,0). [1@3]": lambda r, s: (3, not r[0][1]),
}


def true_repairs(case, knowledge, semantics, weight):
    costs = {}
    for gone in filter(case.satisfied, subsets(case.players)):
        rows = [[(x, (t, n) in gone) for n, x in enumerate(own)] for t, own in case.tables.items()]
        if all(RULES[one](*rows) for one in knowledge if one in RULES):
            levels = Counter({0: sum(weight if name == "s" else 1 for name, _ in gone)})
            for level, cost in (PREFERENCES[one](*rows) for one in knowledge if one in PREFERENCES):
                levels[level] += cost
            costs[gone] = [levels[level] for level in range(3, -2, -1)]
    if semantics == "subset":
        return minimal(costs)
    return {gone for gone, cost in costs.items() if cost == min(costs.values())}


@pytest.mark.parametrize("seed", seeds_from(1400, 6))
def test_repairs_are_chosen_among_the_admissible_deletions(seed):
    case, draw = Case.draw(seed, POOLS[seed % 3], (4, 3)), random.Random(seed)
    case.constraints = case.constraints[:2]
    semantics, weight = draw.choice(["subset", "cardinality"]), draw.choice([1, 2.5, 4])
    knowledge = draw.sample(list(RULES), draw.randint(1, 2))
    if semantics == "cardinality":
        knowledge = knowledge[1:] + draw.sample(list(PREFERENCES), 2)
    true = true_repairs(case, knowledge, semantics, weight)
    terms = {"semantics": semantics, "knowledge": knowledge, "weights": {"s": weight}}
    result = case.database.repairs(case.constraints, limit=None, **terms)
    assert listed(result) == true
    if true:
        assert names_in(result.program.brave()) == result.sometimes_deleted == set().union(*true)
        query = draw.choice(list(QUERIES))
        each = [QUERIES[query](*case.without(gone)) for gone in true]
        found = case.database.consistent_answers(case.constraints, **as_query(query), **terms)
        assert (found.certain, found.possible) == (set.intersection(*each), set.union(*each))


POLICY = """
trusted(R) :- cell(t,R,source,crm).
:~ deleted(t,R), trusted(R). [1@2,R]
:~ deleted(t,R), cell(t,R,day,D). [D@-1,R]
"""


def contacts(clean=0):
    return table(
        k=[1, 1, 1, 2, 2, *range(3, 3 + clean)],
        v=[7, 7, 8, 5, 6] + [0] * clean,
        source=["web", "web", "crm", "web", "web"] + ["crm"] * clean,
        day=[1, 2, 3, 9, 4] + [1] * clean,
    )


def test_a_preference_among_sources():
    result = contacts().repairs("k -> v", limit=None, knowledge=POLICY)
    assert result.deletions == [{("t", 0), ("t", 1), ("t", 4)}]
    assert "the knowledge prefers no other repair (proved)" in str(result)
    assert "trying every subset" in str(result.verify())
    updates = contacts().repairs("k -> v", update=True, knowledge=POLICY)
    assert updates.updates == [{("t", 0, "v"): 8, ("t", 1, "v"): 8, ("t", 4, "v"): 5}]
    assert updates.status == "exact" and "knowledge admits" in str(updates.verify())
    cells = contacts().repairs("k -> v", cells=True, knowledge=[POLICY, ":- nulled(t,_,v)."])
    assert cells.deletions == [{("t", row, "k") for row in (0, 1, 4)}]
    assert cells.verify().checked


def test_a_value_that_no_row_has_is_noted():
    with pytest.warns(Notice, match='knowledge 1:2:31: no value of `t.source` is "cmr"'):
        contacts().repairs("k -> v", knowledge=POLICY.replace("crm", "cmr"))


def test_only_the_rows_that_the_rules_can_bear_on_reach_clingo():
    small, large = (contacts(n).repairs("k -> v", knowledge=POLICY).program for n in (1, 500))
    assert small.text == large.text


def test_rules_that_only_forbid_deletions_keep_subset_repairs_easy():
    pairs = table(k=np.arange(120) // 2, v=np.arange(120))
    found = pairs.consistent_answers("k -> v", "SELECT k FROM t", knowledge=":- deleted(t,0).")
    assert (len(found.certain), found.status) == (60, "exact")


@pytest.mark.parametrize("clean", [0, 10])
@pytest.mark.parametrize("rule", ["cell(t,R,source,crm)", "t(K,8,_,D), cell(t,R,day,D), K < 1.5"])
def test_verify_judges_admissibility(clean, rule):
    result = contacts(clean).repairs("k -> v")
    document = result.to_dict()
    document["arguments"]["knowledge"] = [f":- deleted(t,R), {rule}."]
    with pytest.raises(ax.VerificationError, match="the knowledge forbids a repair"):
        result._audit(document, result._call.subject, Audit())


@pytest.mark.parametrize("rule", ["k -> v", "day, k -> v"])
def test_knowledge_that_admits_nothing_leaves_no_repair(rule):
    result = contacts().repairs(rule, knowledge=":- cell(t,_,source,web).")
    assert (result.deletions, result.status) == ([], "exact")
    assert "or the knowledge (proved)" in str(result)


@pytest.mark.parametrize(
    ("knowledge", "terms", "error", "message"),
    [
        (":- delted(t,1).", {}, ax.InputError, "knowledge 1:1:4: .*Did you mean `deleted/2`"),
        (":- deleted(tt,1).", {}, ax.InputError, "no table is called `tt`"),
        ("deleted(t,1).", {}, ax.InputError, "may only read it"),
        (POLICY, {"semantics": "subset"}, ax.InputError, "knowledge 1:3:1: .*cardinality"),
        ("#heuristic deleted(t,1). [1,true]", {}, ax.UnsupportedError, "steers the solver"),
    ],
)
def test_bad_knowledge_is_named(knowledge, terms, error, message):
    with pytest.raises(error, match=message):
        contacts().repairs("k -> v", knowledge=knowledge, **terms)


def test_an_exogenous_row_that_the_knowledge_opposes_is_named():
    with pytest.raises(ax.InputError, match=r"breaks the constraints or the knowledge: .*v=8"):
        contacts().repairs("k -> v", knowledge=":- deleted(t,0).", exogenous={"t": "v = 8"})


def test_added_rules_see_the_tables_and_single_rows():
    program = contacts().repairs("k -> v").program
    assert 'name(1,"t",1).  % k=1 v=7' in program.text and "offers" not in program.text
    kept = program.with_rules(':- deleted("t",2). :- deleted(t,R), cell(t,R,day,9).')
    assert names_in(kept.cautious()) == {("t", 0), ("t", 1), ("t", 4)}
    one_of_two_equal_rows = program.with_rules(":- not deleted(t,0).")
    assert names_in(one_of_two_equal_rows.cautious()) == {("t", 0)}
    answers = contacts().consistent_answers("k -> v", "SELECT v FROM t").program
    assert 'returned("8")' in map(str, answers.with_rules(":- deleted(t,2).").cautious())


def test_the_command_line(tmp_path):
    (tmp_path / "t.csv").write_text("k,v,source,day\n1,7,web,1\n1,7,web,2\n1,8,crm,3\n")
    (tmp_path / "policy.lp").write_text(POLICY)
    words = [tmp_path / "t.csv", "--constraint", "k -> v", "--knowledge", tmp_path / "policy.lp"]
    done = CliRunner().invoke(app, ["repair", *map(str, words), "--format", "json"])
    assert '"deletions": [[["t", 0], ["t", 1]]]' in done.stdout
    (tmp_path / "result.json").write_text(done.stdout)
    verified = CliRunner().invoke(app, ["verify", str(tmp_path / "result.json")])
    assert "no change in 2 input files" in verified.stdout


LATER = "cell(t,R,{0},X), cell(t,S,{0},Y), X > Y"


@pytest.mark.parametrize(
    ("rule", "spared", "as_written"),
    [
        (LATER.format("day"), 1, True),
        (LATER.format("share"), 1, True),
        ('cell(t,R,day,D), D <= "2024-01-01"', 0, True),
        ("cell(t,R,k,_), not cell(t,R,day,_)", 2, True),
        ("cell(t,R,share,X), X > 9.75", 1, False),
        ("cell(t,R,k,K), cell(t,R,day,D), t(K,D,S), S > 10", 1, False),
    ],
)
def test_verify_says_whether_it_ran_the_knowledge_as_written(rule, spared, as_written):
    day = np.array(["2024-01-01", "2024-01-01T09", "NaT"], dtype="datetime64[us]")
    database = table(k=[1, 1, 1], day=day, share=[9.5, 10.5, np.nan])
    result = database.repairs("t: key(k)", limit=None, knowledge=f":- deleted(t,R), {rule}.")
    assert result.deletions == [{("t", row) for row in range(3) if row != spared}]
    assert ("our translation" in str(result.verify())) != as_written


def three_rows():
    own = pd.DataFrame({"k": [1, 1, 1], "v": list("aab"), "x": [1, 2, 3]})
    return ax.Database({"t": own, "u": pd.DataFrame({c: [1] for c in "abcd"})})


def test_classical_negation_excludes_a_deletion():
    db, spare = three_rows(), '-deleted(t,R) :- cell(t,R,v,"b").'
    assert db.repairs("t: k -> v", knowledge=spare).deletions == [{("t", 0), ("t", 1)}]
    program = db.repairs("t: k -> v").program.with_rules(spare)
    assert names_in(program.cautious()) == {("t", 0), ("t", 1)}


def test_added_rules_choose_among_the_subset_repairs_of_an_aggregate():
    program = three_rows().repairs(":- #count{V : t(_,V,_)} > 1.", semantics="subset").program
    assert names_in(program.with_rules(":~ deleted(t,2). [1@1]").brave()) == {("t", 0), ("t", 1)}
    assert "x" in map(str, program.with_rules("{ x }. #show x/0.").brave())
    with pytest.raises(ax.InputError, match="no model"):
        program.with_rules(":- not deleted(t,(0;2)).").brave()


def test_a_constant_holds_in_all_the_texts_of_a_list():
    db, declared = three_rows(), '% #const keep="a".\n#const keep = other. #const other="b".'
    spare = ":- deleted(t,R), cell(t,R,v,keep)."
    assert db.repairs([":- t(_,keep,_).", declared]).deletions == [{("t", 2)}]
    own = db.repairs([declared, "#const keep=1. :- t(_,_,keep)."])
    assert own.deletions == [{("t", 0)}]
    known = db.repairs("t: k -> v", knowledge=[declared, spare])
    assert known.deletions == [{("t", 0), ("t", 1)}]
    known.verify()
    program = db.repairs("t: k -> v").program.with_rules(declared).with_rules(spare)
    assert sorted(map(str, program.brave())) == ['deleted("t",0)', 'deleted("t",1)']


def test_a_constant_holds_in_all_the_rules_of_a_call():
    db, declared = three_rows(), '#const keep="b".'
    spare, both = ":- deleted(t,R), cell(t,R,v,keep).", {("t", 0), ("t", 1)}
    stated = f"t: k -> v\nt: check(v <> 'é')\n-- #const keep=1.\n{declared}"
    known = db.repairs(stated, knowledge=spare)
    assert known.deletions == [both]
    known.verify()
    assert db.repairs(":- t(_,keep,_).", knowledge=declared).deletions == [{("t", 2)}]
    assert db.consistent_answers(stated, rules="answer(X) :- t(_,keep,X).").possible == {(3,)}
    for given in ({"knowledge": declared}, {"constants": {"keep": '"b"'}}):
        program = db.repairs("t: k -> v", **given).program
        assert names_in(program.with_rules(spare).brave()) == both
        own = program.with_rules(f'#const keep="a". {spare}').brave()
        assert names_in(own) == (both if "constants" in given else {("t", 2)})
    with pytest.warns(Notice, match="`#const keep` has several values"):
        db.repairs([stated, "#const keep=a."], knowledge=spare)


def test_a_cell_that_is_null_is_never_blanked_and_is_filled_on_demand():
    db = ax.Database({"t": pd.DataFrame({"k": [1, 1, 1, 1], "v": ["a", "a", "b", None]})})
    either = ":- not nulled(t,3,v), not nulled(t,0,v). :- nulled(t,_,k)."
    blanked = db.repairs("t: k -> v", knowledge=either, cells=True, limit=None).deletions
    assert {frozenset(row for _, row, _ in cells) for cells in blanked} == {
        frozenset([0, 1]),
        frozenset([0, 2]),
    }
    assert not db.repairs("t: k -> v", knowledge=":- not nulled(t,3,v).", cells=True).deletions
    filled = db.repairs("t: k -> v", knowledge=":- not changed(t,3,v).", update=True)
    assert (filled.status, filled.updates) == ("exact", [{("t", 2, "v"): "a", ("t", 3, "v"): "a"}])


@pytest.mark.parametrize(
    ("helpers", "body"),
    [
        ("#defined ok/1.", "t(_,b,X), not ok(X)"),
        ("h(X) :- t(_,a,X). h(X,V) :- t(_,V,X).", "h(X,_), not h(X)"),
        ("", "cell(t,_,(k;x),X), X > 2"),
    ],
)
def test_plain_rules_that_clingo_accepts(helpers, body):
    db = three_rows()
    assert db.repairs(f"{helpers} :- {body}.").deletions == [{("t", 2)}]
    assert db.why(rules=f"{helpers} answer(X) :- {body}.").answers == [(3,)]


@pytest.mark.parametrize(
    ("weight", "cost", "update", "rows"),
    [(10, "2", False, {2}), (10, "2", True, {2}), (1.5, "2@R-2", False, {0, 1})],
)
def test_added_costs_are_in_the_units_of_the_weights(weight, cost, update, rows):
    program = three_rows().repairs("t: k -> v", weights={"t": weight}, update=update).program
    atoms = program.with_rules(f":~ deleted(t,R), R = 2. [{cost}]").brave()
    assert {atom.arguments[1].number for atom in atoms} == rows


@pytest.mark.parametrize(
    ("rules", "cells", "gone"),
    [
        ("drop(u,0). :- drop(T,R), not deleted(T,R).", False, {("t", 2), ("u", 0)}),
        (":- nulled(t,R,v), not nulled(t,R,x).", True, {("t", 2, "v"), ("t", 2, "x")}),
        (":- not nulled(u,0,d).", True, {("t", 2, "v"), ("u", 0, "d")}),
        (":- not deleted(u,0). :- nulled(u,_,(a;b;c)).", True, {("t", 2, "v"), ("u", 0, "d")}),
        (":- #count{C : nulled(t,2,C)} < 2.", True, {("t", 2, "v"), ("t", 2, "x")}),
    ],
)
def test_knowledge_can_demand_what_no_constraint_reads(rules, cells, gone):
    knowledge = f"{rules} :- nulled(t,_,k)." if cells else rules
    assert three_rows().repairs("t: k -> v", knowledge=knowledge, cells=cells).deletions == [gone]


def test_a_demand_on_a_variable_table_is_met_in_any_table():
    tables = {"t": {"k": [1]}, "u": {"a": [1]}, "todo": {"name": ["u"], "at": [0]}}
    db = ax.Database({name: pd.DataFrame(own) for name, own in tables.items()})
    listed = db.repairs("t: key(k)", knowledge=":- todo(T,R), not deleted(T,R).")
    assert listed.deletions == [{("u", 0)}]
    for rule in ":- #count{T,R : deleted(T,R)} < 1.", ":- not deleted(_,_).":
        found = db.repairs("t: key(k)", knowledge=rule, limit=None).deletions
        assert sorted(map(list, found)) == [[(name, 0)] for name in sorted(tables)]
    for named in "T = u", "own(T)":
        rule = f"own(u). :- #count{{R : deleted(T,R), {named}}} < 1."
        assert db.repairs("t: key(k)", knowledge=rule, limit=None).deletions == [{("u", 0)}]


@pytest.mark.parametrize("test", ['X = "01"', 'X+1 = "2"', 'X < "10"'])
def test_a_quoted_number_is_no_number_beside_a_programs_own_facts(tmp_path, test):
    (program := tmp_path / "p.lp").write_text("p(1;2). :- #count{X : p(X)} > 1.")
    rule = f":- deleted(p,R), cell(p,R,c1,X), {test}."
    with pytest.raises(ax.UnsupportedError, match="without quotes"):
        ax.Database(program).repairs(program, knowledge=rule)


@pytest.mark.parametrize(
    ("body", "meant"), [("lock(T,_), deleted(T,_)", "Orders"), ("lock(_,C), nulled(_,_,C)", "Id")]
)
def test_a_listed_name_in_another_spelling_is_noted(body, meant):
    tables = {"Orders": {"Id": [1]}, "lock": {"t": ["orders"], "c": ["id"]}}
    db = ax.Database({name: pd.DataFrame(own) for name, own in tables.items()})
    with pytest.warns(Notice, match=f"does not match `{meant}`"):
        db.repairs("orders: key(id)", knowledge=f":- {body}.", cells=True)


def test_a_file_of_facts_says_where_clingo_would_read_it_otherwise(tmp_path):
    (tmp_path / "f.lp").write_text("#const n=9. p(n). p(10). p(inf).")
    with pytest.warns(Notice, match="do not see `n`"), pytest.warns(Notice, match="10 before 9"):
        ax.Database(tmp_path / "f.lp").violations("p: key(c1)")


@pytest.mark.parametrize("facts", ['p(top,"low").', '#const n=2. p(top,"low").'])
def test_a_constant_that_does_not_reach_the_facts_draws_a_note(tmp_path, facts):
    (tmp_path / "f.lp").write_text(facts)
    db = ax.Database(tmp_path / "f.lp")
    with pytest.warns(Notice) as notes:
        db.violations("#const top=a. #const low=b. #const n=2. :- p(a,_).")
    [note] = (str(one.message) for one in notes if "does not reach" in str(one.message))
    assert "`top` does not reach the facts of `p`" in note
