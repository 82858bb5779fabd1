import contextlib
import random
import re

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.reader import read_constraints
from asp_explain.relational.constraints.replay import violated
from asp_explain.runtime.budget import Budget

TABLES = {
    "staff": pd.DataFrame(
        {
            "Zip Code": [1, 1, 1, 2, 2],
            "City": ["Rome", "Rome", "Roma", "Oslo", None],
            "Sex": ["Male", "Female", "Male", "Male", "Female"],
            "Pay": [1.5, 2.5, 3.0, 4.0, 5.0],
        }
    ),
    "towns": pd.DataFrame({"City": ["Rome", "Oslo"]}),
}


@pytest.fixture(scope="module")
def database():
    return ax.Database(TABLES)


@pytest.mark.parametrize(
    "constraint",
    [
        "staff: Zip Code -> City",
        'STAFF : "zip code" → city.  % one city a code',
        "zip_code->city",
        "-- As SQL has comments\nstaff: Zip Code -> City",
        "# As HoloClean has it\nt1&t2&EQ(t1.Zip Code,t2.Zip Code)&IQ(t1.City,t2.City)\n",
        "staff: t1 & t2 & EQ( t1.zip_code , t2.zip_code ) & IQ(t2.city, t1.city)",
        "one&other&EQ(one.Zip Code,other.Zip Code)&IQ(one.City,other.City)",
        "t1&t10&EQ(t1.Zip Code,t10.Zip Code)&IQ(t1.City,t10.City)",
        ":- staff(Z,A,_,_), staff(Z,B,_,_), A != B.",
        "in(Z,C) :- cell(staff,R,zip_code,Z), cell(staff,R,city,C).\n:- in(Z,A),\n in(Z,B), A < B.",
        "%* staff: Sex -> Pay\n*% staff: Zip Code -> City",
    ],
)
def test_a_dependency_in_any_notation_is_kept_as_groups(database, constraint):
    assert database.repairs(constraint, limit=None).deletions == [{("staff", 2)}]
    read = read_constraints(constraint, Catalog(TABLES), None, Budget())
    assert (len(read.dependencies), read.denials) == (1, ())


@pytest.mark.parametrize(
    ("constraint", "rows"),
    [
        ("staff[city] <= towns[city]", [2]),
        ("staff[City] ⊆ towns[City]", [2]),
        ('t1&EQ(t1.Sex,"FEMALE")', [1, 4]),
        ("t1&IQ(t1.Sex,'male')&GTE(t1.Pay,\"5\")", [4]),
        ("t1&LT(t1.Pay,2.5)", [0]),
        ("staff: not null(Sex, city)", [4]),
        ("staff: NOT NULL (City).", [4]),
        ("staff: check(City != 'Rome')", [0, 1]),
        ("staff: CHECK (city LIKE '%o' OR zip_code % 2 = 0);  % no Rome", [0, 1, 2]),
        ('staff: check(staff.Pay < 5  -- (not 6)\n  AND "Zip Code" IN (1, 2))\n', [4]),
        ("staff: check(list_max([p * 2 FOR p IN [Pay]]) > 3 AND Sex != ')')", [0]),
        ("staff: check(list_max([staff * 2 FOR staff IN [Pay]]) > 3)", [0]),
        ("check(4). { a(X) : check(X) }. :- staff(Z,_,_,_), a(Z).", []),
        (':- staff(_,"a -> b",_,_).\n:- staff(_,_,_,P), P > top.', [4]),
        (":- staff(_,C,_,_), #count{R: cell(staff,R,city,C)} < 2.", [2, 3]),
    ],
)
@pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")
def test_other_constraints(database, constraint, rows):
    found = database.repairs(constraint, constants={"top": 4})
    assert found.deletions == [{("staff", row) for row in rows}]


@pytest.mark.parametrize(
    ("constant", "rows"), [("ΒΟΛΟΣ", {0, 1}), ("βολος", {0, 1}), ("İZMİR", {2}), ("ny ", {3})]
)
def test_a_holoclean_constant_is_folded_as_its_column_is(constant, rows):
    cities = pd.DataFrame({"city": ["ΒΟΛΟΣ", "Βολος", "İZMİR", "NY ", "NY"], "n": 1})
    found = ax.Database({"c": cities}).violations(f't1&EQ(t1.city,"{constant}")&EQ(t1.n," 1")')
    assert found.rows == [{("c", row) for row in rows}]


def test_a_key_forbids_equal_rows_and_a_dependency_does_not():
    database = ax.Database({"t": pd.DataFrame({"id": [1, 1, 1], "v": [7, 7, 8]})})
    assert database.repairs("t: id -> *").deletions == [{("t", 2)}]
    assert len(database.repairs("t: key(id)").deletions[0]) == 2


@pytest.mark.parametrize("rows", [[], [[None, None]]])
@pytest.mark.parametrize(
    "constraint",
    [
        "t[a] <= blank[a]",
        "t[a, b] <= blank[a, b]",
        ":- t(X,_), not blank(X,_).",
        "h(X+1) :- blank(X,_). h(X) :- blank(_,X), X < 2.5. :- t(X,_), not h(X).",
        "h(X) :- blank(X,_). :- t(X,Y), not h(X), not h(word). :- h(X), t(X,_).",
    ],
)
def test_a_column_without_values_meets_any_type(rows, constraint):
    tables = {"t": [[1, 2]], "blank": rows}
    database = ax.Database(
        {name: pd.DataFrame(own, columns=["a", "b"]) for name, own in tables.items()}
    )
    result = database.repairs(constraint)
    assert result.deletions == [{("t", 0)}]
    assert result.verify().checked


def test_notations_mix_in_a_file_saved_on_windows(database, tmp_path):
    lines = ["staff: Zip Code -> City", "", 't1&EQ(t1.Sex,"female")', ":- staff(2,_,_,4)."]
    (file := tmp_path / "rules.lp").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    found = database.repairs(file).to_dict()
    assert [one["place"] for one in found["constraints"]] == [f"{file}:{n}:1" for n in (1, 3, 4)]
    assert found["cost"] == 4


@pytest.mark.parametrize("constraint", ['t1&EQ(t1.Sex,"femal")', ":- staff(_,_,femal,_)."])
def test_a_constant_that_matches_nothing_is_a_warning(database, constraint):
    with pytest.warns(Notice, match='no value of `staff.Sex` is "femal"'):
        assert database.repairs(constraint).deletions == [set()]


@pytest.mark.parametrize(
    ("constraint", "error", "message"),
    [
        ("staff: Zip Code -> Cty", ax.InputError, "constraint 1:1:20: .*Did you mean `City`"),
        ("staff: check(Pai > 0)", ax.InputError, "constraint 1:1:1: .*Did you mean `Pay`"),
        ("staff: check(Pay)", ax.InputError, "`Pay` is a value, and no condition"),
        ("staff: check(Pay > (0)", ax.InputError, "1:13: this `check.` is never closed"),
        ("staff: check(Pay > > 0)", ax.InputError, "constraint 1:1:1: "),
        ("staff: check(Pay > avg(Pay))", ax.InputError, "no subquery, aggregate or window"),
        ("staff: check(City IN (FROM towns))", ax.InputError, "no subquery, aggregate or window"),
        ("staff: check(City::INT > 0)", ax.InputError, "constraint 1:1:1: .*TRY_CAST"),
        ("staff: not null()", ax.InputError, "name one column or more"),
        ("staf: Pay -> City", ax.InputError, "Did you mean `staff`"),
        ("staff: Pay ->", ax.InputError, "write a dependency as"),
        ("staff[City] = towns[City]", ax.InputError, "write a dependency as"),
        ("staff[City, Pay] <= towns[City]", ax.InputError, "as many columns"),
        ("staff[Pay] <= towns[City]", ax.InputError, "`staff.Pay` .* `towns.City`"),
        ("t1&t2&EQ(t1.Pay,t2.Pay)&IQ(t1.Sx,t2.Sex)", ax.InputError, "1:28: .*Did you mean `Sex`"),
        ("staff: check(Staff::varchar LIKE '%Rome%')", ax.InputError, "the whole row"),
        ("staff: check(Pay > 0 AND staff.to_json() != '1')", ax.InputError, "the whole row"),
        ("t1&t2&NEQ(t1.Pay,t2.Pay)", ax.InputError, "no comparison is called `NEQ`"),
        ("t1&EQ(t1.Pay,t2.Pay)", ax.InputError, "`t2.Pay` is not a column of t1"),
        ("t1&t2&EQ(t1.Pay,t2.Pay", ax.InputError, "expected a comparison"),
        ('t1&EQ(t1.City,"Rome")', ax.InputError, "`staff` or `towns`"),
        ("rich(P) :- staff(_,_,_,P).", ax.InputError, "there is no constraint"),
        ("staff: Pay -> City  # why", ax.InputError, "1:15: .*Start a comment here with `%`"),
        ('staff: check(City = "Rome")', ax.InputError, "straight single quotes"),
        (":- staff(_,'Rome',_,_).", ax.InputError, '1:12: .*Write "Rome"'),
        (":- 1 < 2.", ax.InputError, "deleting rows cannot change that"),
        (":~ towns(C). [1,C]", ax.UnsupportedError, "give them weights"),
        (":- #sum{P: staff(_,_,_,P)} > 3.", ax.UnsupportedError, "`staff.Pay` holds 1.5"),
        ("#script (python) print(1) #end.", ax.InputError, "refused"),
    ],
)
def test_bad_constraints_are_named(database, constraint, error, message):
    with pytest.raises(error, match=message):
        database.repairs(constraint)


@pytest.mark.parametrize(
    ("line", "form"),
    [
        ("Pay > 0", "table: check(Pay > 0)"),
        ("staff: Pay BETWEEN 1 AND 5;", "staff: check(Pay BETWEEN 1 AND 5)"),
        ("CHECK (Sex IN ('Male', 'Female'))", "table: check(Sex IN ('Male', 'Female'))"),
        ("staff: chek(Pay > 0)", "staff: check(Pay > 0)"),
        ("staff: City IS NOT NULL", "staff: not null(City)"),
        ("staff: nott null(City)", "staff: not null(City)"),
        ("staff: unique(City, Sex)", "staff: key(City, Sex)"),
        ("ALTER TABLE staff ADD CONSTRAINT pk PRIMARY KEY (Pay);", "staff: key(Pay)"),
        ("staff: FOREIGN KEY (City) REFERENCES towns(City)", "staff[City] <= towns[City]"),
        ("staff: Pay => City", "staff: Pay -> City"),
        ("staff: Pay –> City", "staff: Pay -> City"),
        ("SELECT * FROM staff WHERE Pay < 0", "table: check(a > 0)"),
    ],
)
def test_a_line_in_no_notation_is_shown_its_right_form(database, line, form):
    with pytest.raises(ax.InputError, match=f"constraint 1:2:1: .*`{re.escape(form)}`"):
        database.repairs(f":- staff(9,_,_,_).\n{line}\nstaff: key(Pay)")


def test_a_faulty_rule_keeps_its_own_error(database):
    with pytest.raises(ax.InputError, match="no table or rule is called `stuff`"):
        database.repairs("key(1).\n:- stuff(P),\n  P > 0.")


def test_constraints_are_numbered_in_the_order_given(database):
    given = [":- staff(1,_,_,3).\nstaff: key(Pay)", "staff: not null(City)"]
    places = [one["place"] for one in database.repairs(given).to_dict()["constraints"]]
    assert places == ["constraint 1:1:1", "constraint 1:2:1", "constraint 2:1:1"]


SAMPLES = [
    "staff: check(Pay > 2 OR City LIKE 'R%')",
    "staff: not null(City, Sex)",
    'staff: "Zip Code", Sex -> City, Pay',
    "staff: key(Zip Code)",
    "staff[City] <= towns[City]",
    't1&t2&EQ(t1.Sex,t2.Sex)&GTE(t1.Pay,"2")&IQ(t1.City,t2.City)',
    'h(C,P*2) :- staff(_,C,"Male",P). :- h(C,P), P > 3, not towns(C).',
    ":- cell(staff,R,pay,P), cell(staff,S,pay,Q), P = Q + (1;2), R < S..4.",
]
PIECES = [*"()[],.:;&\"'%*#\\\n\t -<=>_|@é\0", "->", "t1", "t3.", "key", "City", "not ", "9" * 50]


def test_any_text_gives_constraints_or_an_error():
    draw, catalog, read = random.Random(0), Catalog(TABLES), 0
    for _ in range(800):
        text = draw.choice(SAMPLES)
        for _ in range(draw.randint(1, 3)):
            start = draw.randrange(len(text) + 1)
            piece = draw.choice(["", draw.choice(PIECES), draw.choice(SAMPLES)[start:][:9]])
            text = text[:start] + piece + text[start + draw.choice((0, 1, 1, 4)) :]
        with contextlib.suppress(ax.Error):
            violated(read_constraints(text, catalog, None, Budget()), (), Budget())
            read += 1
    assert read > 20


def test_block_comments_nest(database):
    found = database.violations("%* a %* b *%\nstaff: key(Sex)\n*%\nstaff: key(Pay)")
    assert not found.violated


@pytest.mark.parametrize(
    "constraints",
    [
        ":- t(X+1), X > 1.",
        ":- 3 <= X <= 4, not t(X+1), t(3).",
        ":- t(3). unread(X) :- t(X+1).",
        "t: check(a < 3)\nunread(X) :- t(X). unread(X,X) :- t(X).",
    ],
)
def test_rules_that_only_clingo_can_ground_are_repaired(constraints):
    database = ax.Database({"t": pd.DataFrame({"a": [1, 2, 3]})})
    assert database.violations(constraints).rows == [{("t", 2)}]
    assert database.repairs(constraints, limit=None).deletions == [{("t", 2)}]
