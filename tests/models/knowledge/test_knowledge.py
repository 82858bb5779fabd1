"""What knowledge files and rule classifiers mean, and the mistakes that are caught in them."""

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.runtime.budget import Budget
from tests.questions.decisions.examples import APPLICANT, PROGRAMS, loan

DATA = pd.DataFrame(
    {
        "Age": [20, 30, 40],
        "Job": ["fixed", "Age", 'say "hi"'],
        "net rate": [0.5, 1.25, 1.254],
        "Wealth": [1, 2, 5_000_000_000],
        "Owner": [True, False, True],
        "Debt": [0, np.nan, 30_000_000],
    }
)


def explainer(knowledge, **options):
    return ax.Explainer(lambda frame: frame.Age > 25, DATA, knowledge, **options)


def admitted(knowledge, own=0, **options):
    subject = explainer(knowledge, **options)._about
    rows = subject.distribution.rows
    return subject.knowledge.admissible(rows[own], rows, Budget()).tolist()


@pytest.mark.parametrize(
    ("knowledge", "expected"),
    [
        (':- val("Age",30).', [True, False, True]),
        (':- val(job,"Age").', [True, False, True]),
        (r':- val(job,"say \"hi\"").', [True, True, False]),
        ('f(age;"Age";job;"Job"). :- 3 { changed(F) : f(F) }.', [True, True, True]),
        ('decimals("net rate",3). :- val("net rate",V), V > 1250.', [True, True, False]),
        ("decimals(debt,-3). :- val(debt,V), V > 29000.", [True, True, False]),
        (":- 2 { changed(F) : F = (age;owner) }.", [True, False, True]),
        (":- #sum{ V,F : val(F,V), F = (owner;age) } > 35.", [True, True, False]),
        ("{ fix(F) : F = (owner;age) } = 2. :- fix(F), changed(F).", [True, False, False]),
        (":- val(owner,0).", [True, False, True]),
        (":- not val(debt,_).", [True, False, True]),
        ("up(age). :- up(F), val(F,V), orig(F,O), V > O + 10.", [True, True, False]),
        ("odd :- val(age,30), not odd.", [True, False, True]),
        ("p :- val(age,A), A > 20. -p :- val(age,40). :- p, -p.", [True, True, False]),
        ("1 { pick(1;2) } 1. :- pick(1), val(age,30). :- pick(_), val(age,40).", [1, 1, 0]),
        ("#defined extra/0. :- extra. #show val/2.", [True, True, True]),
        ("A <= O + 10 :- val(age,A), orig(age,O).", [True, True, False]),
        ("25 < A < 35 :- val(age,A).", [False, True, False]),
        ("not changed(owner).", [True, False, True]),
        ("not not val(owner,1) :- changed(age).", [True, False, True]),
        ("not changed(age); not changed(owner).", [True, False, True]),
        ("cost(F,2) :- orig(F,_).", [True, True, True]),
        ("n(1). n(2*X) :- n(X), X < 32. :- val(age,A), n(N), A = N+4.", [False, True, True]),
        (":- val(age,World), World > 30.", [True, True, False]),
    ],
)
def test_what_rules_admit(knowledge, expected):
    assert admitted(knowledge) == expected


def test_endless_declarations_stop_at_the_calls_time_limit():
    endless = explainer("domain(age,1). domain(age,A+1) :- domain(age,A).")
    with pytest.raises(ax.LimitError, match="time ran out"):
        endless.counterfactuals(DATA.iloc[0], time_limit=0.5)


def test_constants_can_be_set():
    rule = "#const most = 20. :- val(age,A), A > most."
    assert admitted(rule, constants={"most": 30}) == [True, True, False]


def test_added_rules_see_the_constants():
    data = DATA[["Age"]]
    known = ax.Explainer(lambda frame: frame.Age > 25, data, "#const most = 30.")
    program = known.counterfactuals(data.iloc[0]).program
    spelt = program.with_rules(":- val(age,A), A > 30.")
    assert program.with_rules(":- val(age,A), A > most.").text == spelt.text


@pytest.mark.filterwarnings("ignore:.*rounded")
@pytest.mark.parametrize(
    ("own", "other", "rule", "changes"),
    [
        (49_600, 49_900, ":- val(x,V), V > 50.", [{"x": 49_900}]),
        (50_400, 50_200, ":- changed(x), val(x,V), V >= 50.", []),
    ],
)
def test_a_bound_sees_values_plainly_rounded(own, other, rule, changes):
    data = pd.DataFrame({"x": [own, other]})
    explainer = ax.Explainer(lambda d: d.x == other, data, f"decimals(x,-3). {rule}")
    assert explainer.counterfactuals({"x": own}).changes == changes


def test_rounding_is_noticed_and_keeps_a_one_way_rule_exact():
    rule = 'decimals("net rate",2). :- val("net rate",V), orig("net rate",O), V < O.'
    with pytest.warns(Notice, match="rounded"):
        assert admitted(rule, own=2) == [False, False, True]


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        (":- changed(owenr).", "1:12: no feature is called `owenr`. Did you mean `owner`"),
        ("fix(jbo).\n:- fix(F), changed(F).", "1:5: no feature is called `jbo`"),
        (":- changed(F), F != jbo.", "1:21: no feature is called `jbo`"),
        (":- changed(Owner).", "1:12: `Owner` starts with a capital.* mean `owner`"),
        (":- changed(F), F = Owner.", "1:20: `Owner` starts with a capital"),
        (":- changed(Ownre).", "`Ownre` starts with a capital.* mean `owner`"),
        (":- val(Debt,V), orig(Debt,O), V < O.", "`Debt` starts with a capital"),
        (':- val(job,"fixde").', '1:12: `Job` has no category `"fixde"`.* mean `"fixed"`'),
        (":- val(job,fixed).", 'double quotes. Did you mean `"fixed"`'),
        (":- val(job,Fixed).", '`Fixed` is a variable.* mean `"fixed"`'),
        (':- val(job,J), J != "fxed".', "no category"),
        ('bad("fxed"). :- val(job,J), bad(J).', "1:5: `Job` has no category"),
        (":- val(job,J), J > 3.", "no category `3`"),
        (':- val(age,A), A > "30".', "`Age` holds numbers"),
        ("\n:- chagned(age).", "2:4: nothing defines `chagned/1`. Did you mean `changed/1`"),
        (":- val(age).", "Did you mean `val/2`"),
        ("cots(age,2).", "Did you mean `cost/2`"),
        ("val(age,30).", "may only read it"),
        (":- val(age,A), A > 3000000000.", "1:20: clingo cannot hold 3000000000"),
        (":- val(age,A), A > 1.5.", "clingo cannot hold 1.5"),
        (":- val(wealth,W), W > 1.", "past clingo's 32-bit integers"),
        (':- val("net rate",V), V > 1.', r'Declare `decimals\("net rate",3\).`'),
        (":- val(age,A), orig(age,O), A > O + rise.", "1:37: `rise` is no number"),
        (":- val(age,A), orig(age,O), A - O > rise.", "1:37: `rise` is no number"),
        ("limit(age,most). :- val(F,V), limit(F,L), V > L.", "1:11: `Age` holds numbers"),
        ("new(F) :- changed(F). :- new(agee).", "1:30: no feature is called `agee`"),
        ("new(F) :- changed(F). :- new(Job).", "`Job` starts with a capital"),
        ('to(J) :- val(job,J). :- to("fxed").', "1:28: `Job` has no category"),
        ("domain(job,1..2).", "1:1: `Job` has no category `1`"),
        (":- val(owner,2).", "1:14: `Owner` has no category `2`"),
        ("cost(age,-1).", "whole number from 0"),
        ("cost(age,1). cost(age,2).", "contradicts"),
        ("step(age,0).", "whole number from 1"),
        ("step(job,1).", "takes no step"),
        ("cost(age,2) :- changed(job).", "cannot depend"),
        ("{ cost(age,2) }.", "one reading"),
        ("#heuristic changed(age). [1,false]", "to make a change dearer"),
        (":~ changed(agee). [1@2]", "1:12: no feature is called `agee`"),
        (":~ chnged(age). [1@2]", "Did you mean `changed/1`"),
        (":~ changed(age). [1@hgih]", "`hgih` is no number"),
        (':~ val("net rate",V). [V]', "Declare `decimals"),
    ],
)
def test_mistakes_are_named(knowledge, message):
    with pytest.raises((ax.InputError, ax.UnsupportedError), match=message):
        explainer(knowledge).counterfactuals(DATA.iloc[0])


@pytest.mark.parametrize(
    "knowledge",
    [
        ":- val(debt,D), orig(debt,O), 100 * D < 70 * O.",
        "p(80). :- val(debt,D), orig(debt,O), p(P), D < O*P/100.",
        "was(O) :- orig(debt,O). :- val(debt,D), was(O), D < O*80/100.",
        "n(A,0) :- val(age,A). n(N*N,K+1) :- n(N,K), K < 3. :- n(N,3), N < 9.",
        "f(age;debt). :- S = #sum{V,F : val(F,V), f(F)}, S*S > 1000000.",
        ":- val(debt,D), #sum{D,K : K = 1..80} < 0.",
        "domain(age,D*100) :- orig(debt,D).",
    ],
)
def test_overflow_is_caught(knowledge):
    with pytest.raises(ax.InputError, match=r"knowledge:1:.*wrap around"):
        admitted(knowledge, own=2)


def test_arithmetic_that_never_meets_a_large_value_is_accepted():
    assert admitted(":- val(debt,D), D < 1000, 100 * D < 70.") == [False, True, True]


def test_categories_compare_by_the_alphabet_only_with_a_word_of_warning():
    levels, rule = ["low", "mid", "high"], ":- val(x,V), orig(x,O), V < O."
    with pytest.warns(Notice, match="`x` compare by the alphabet"):
        ax.Explainer(lambda d: d.x == "low", pd.DataFrame({"x": levels}), rule)
    ranked = pd.DataFrame({"x": pd.Categorical(levels, levels, ordered=True)})
    with pytest.raises(ax.InputError, match="not their order"):
        ax.Explainer(lambda d: d.x == "low", ranked, rule)


@pytest.mark.parametrize("engine", ["auto", "clingo"])
def test_a_label_may_be_spelt_like_a_feature(engine):
    rules = 'label("Risk") :- val("Risk",1). label("Safe") :- val("Risk",0).'
    model = ax.Explainer(rules, pd.DataFrame({"Risk": [0, 1]}))
    assert model.counterfactuals({"Risk": 0}, target="Risk", engine=engine).changes == [{"Risk": 1}]
    assert model.counterfactuals({"Risk": 1}, engine=engine).changes == [{"Risk": 0}]


def test_a_fact_that_no_rule_reads_is_noticed():
    with pytest.warns(Notice, match="no rule reads `frozen/1`"):
        explainer("frozen(age).")


def test_helpers_may_have_the_names_of_the_programs_own_predicates():
    names = ["world(7)", "flips(1)", "keeps(1)", "at(1,age,0)", "broken(1,1)", "label(1,granted)"]
    rules = "".join(f"{name} :- changed(age).\n" for name in names) + f":- {', '.join(names)}."
    assert loan(rules).counterfactuals(APPLICANT).changes == [{"income": 80, "area": "brooklyn"}]
    assert loan(rules).resp(APPLICANT).to_frame().x_resp.tolist() == [0, 0.5, 0.5]


def test_text_stays_text_in_the_program():
    data = pd.DataFrame({'a". :- b': ["x). %*", "y\n:- world(1)."]})
    explainer = ax.Explainer(lambda frame: frame.iloc[:, 0] == "x). %*", data)
    result = explainer.counterfactuals(data.iloc[0], engine="clingo")
    assert result.changes == [data.iloc[1].to_dict()]
    assert len(result.program.cautious()) == 2


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("label(1) :- val(age,20).", "give no label"),
        ("label(1). label(0) :- val(age,30).", "give `0` and `1`"),
        ("label(1) :- changed(age).", "sees one entity"),
        ("label(1). :- val(age,30).", "Move this constraint"),
        ("label(1) :- val(agee,30).", "Did you mean `age`"),
    ],
)
def test_mistakes_in_a_classifier_are_named(rules, message):
    with pytest.raises(ax.InputError, match=message):
        ax.Explainer(rules, DATA.rename(columns=str.lower)).counterfactuals(DATA.iloc[0])


def test_declared_values_stand_in_for_data():
    with_one_row = ax.Explainer(PROGRAMS / "loan.lp", pd.DataFrame([APPLICANT]))
    assert with_one_row.counterfactuals(APPLICANT).changes == [{"age": 25}]
    function = ax.Explainer(
        lambda f: f.rate > 0.25, knowledge="decimals(rate,1). domain(rate,0..9)."
    )
    assert function.counterfactuals({"rate": 0}).changes == [{"rate": 0.3}]


def test_a_classifier_may_compute_its_labels():
    explainer = ax.Explainer("domain(n,0..9). label(N / 4) :- val(n,N).")
    assert explainer.counterfactuals({"n": 1}, target=2).changes == [{"n": 8}]


def test_a_category_of_digits_is_suggested_in_its_quotes():
    data = pd.DataFrame({"cyl": ["4", "8", "rotary"]})
    with pytest.raises(ax.InputError, match=r'has no category `8`.*`"8"`'):
        ax.Explainer(lambda X: X.cyl == "8", data, knowledge=":- val(cyl,8).").reasons(data[:1])
