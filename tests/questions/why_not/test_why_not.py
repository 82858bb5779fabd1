from random import Random

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.check.audit import Audit
from asp_explain.errors import Disagreement
from asp_explain.questions.why_not.methods import METHODS
from asp_explain.runtime.methods import only
from tests.questions.why import oracle
from tests.questions.why.grammar import Grammar
from tests.seeds import seeds

DATABASE = ax.Database(
    {
        "student": pd.DataFrame({"name": ["Ann", "Ben", "Cat"], "age": [17, 20, 21]}),
        "takes": pd.DataFrame(
            {"name": ["Ann", "Ann", "Cat"], "course": ["art", "law", "art"], "mark": [9, 4, 3]}
        ),
    }
)
GOOD = "SELECT name, course FROM student JOIN takes USING (name) WHERE age >= 18 AND mark > 5"


def reasons(sql, answer=None):
    frame = DATABASE.why_not(sql, answer).to_frame()
    return [
        [(one.condition, one.table, one.rows) for one in group.itertuples()]
        for _, group in frame.groupby("reason")
    ]


def test_only_minimal_sets_are_given():
    assert reasons(GOOD, {"name": "Ann"}) == [[("age >= 18", "student", [0])]]
    assert reasons(GOOD, ("Ann", "law")) == [
        [("age >= 18", "student", [0]), ("mark > 5", "takes", [1])]
    ]
    assert reasons(GOOD, {"name": "Ben"}) == [[("JOIN takes USING (name)", "student", [1])]]
    assert reasons(GOOD, {"name": "Dan"}) == [[("name = 'Dan'", "student", [])]]


def test_a_value_that_a_left_join_does_not_bring():
    [[stop]] = reasons("SELECT name, mark FROM student LEFT JOIN takes USING (name)", ("Ben", 9))
    assert stop == ("LEFT JOIN takes with mark = 9", "student", [1])


def test_what_each_step_drops():
    assert reasons(GOOD) == [
        [("JOIN takes USING (name)", "student", [1])],
        [("age >= 18", "student", [0])],
        [("mark > 5", "takes", [1, 2])],
    ]


@pytest.mark.parametrize(
    ("sql", "condition"),
    [
        (f"WITH good AS ({GOOD}) SELECT name FROM good", "mark > 5"),
        ("SELECT name, sum(mark) FROM takes GROUP BY name HAVING count(*) > 1", "COUNT(*) > 1"),
        ("SELECT name, sum(mark) FROM takes WHERE mark > 3 GROUP BY name", "mark > 3"),
        ("SELECT name FROM student EXCEPT SELECT name FROM takes", "EXCEPT"),
        ("SELECT name FROM takes WHERE mark > 3 UNION SELECT 'Zed'", "mark > 3"),
        ("SELECT name FROM student EXCEPT ALL SELECT name FROM takes", "EXCEPT"),
        ("SELECT name FROM student ORDER BY age LIMIT 1", "LIMIT"),
        (
            "SELECT name FROM student LEFT JOIN takes USING (name) WHERE mark IS NULL",
            "mark IS NULL",
        ),
    ],
)
def test_the_cause_is_found_inside(sql, condition):
    assert reasons(sql, {"name": "Cat"})[0][0][0] == condition


ROOMS = "(VALUES ('art', 1), ('law', 2)) r(course, room)"
MARKS = "SELECT name, unnest(range(mark - 4)) AS step FROM takes"
NOCASE = "SELECT name COLLATE NOCASE FROM student WHERE age > 30"


@pytest.mark.parametrize(
    ("sql", "answer", "stops"),
    [
        (f"SELECT room FROM student LEFT JOIN takes USING (name) JOIN {ROOMS} USING (course) WHERE age > 17", 2, [("age > 17", "student", [0])]),
        ("SELECT mark FROM student LEFT JOIN takes USING (name) WHERE mark > 3", 3, [("mark > 3", "student", [2])]),
        (f"SELECT name FROM student JOIN takes USING (name) LEFT JOIN {ROOMS} USING (course) WHERE room > 0", "Ben", [("JOIN takes USING (name)", "student", [1])]),
        ("SELECT mark, s.name FROM takes, student s, unnest([age - 8]) t(x) WHERE x = mark", (9, "Ben"), [("JOIN subquery ON x = mark AND name = 'Ben'", "takes", [0])]),
        ("SELECT mark FROM student ASOF JOIN takes ON age >= mark * 5", 9, [("JOIN student ON age >= mark * 5", "takes", [0])]),
        ("SELECT mark FROM student ASOF JOIN takes ON age >= mark * 2", 3, [("ASOF JOIN takes ON age >= mark * 2", "student", [0, 1, 2])]),
        ("SELECT mark FROM student ASOF JOIN (SELECT mark * 2 AS age, mark FROM takes) USING (age)", 3, [('ASOF JOIN takes USING ("age")', "student", [0, 1, 2])]),
        (MARKS, {"name": "Cat"}, [("UNNEST(RANGE(mark - 4))", "takes", [2])]),
        ("SELECT name, count(*) AS n FROM takes GROUP BY ROLLUP (name)", ("Ann", 1), [("name = 'Ann' AND n = 1", "groups", [])]),
        (MARKS, None, [("UNNEST(RANGE(mark - 4))", "takes", [1, 2])]),
        (f"SELECT name FROM takes WHERE mark > 3 UNION {NOCASE}", "CAT", [("mark > 3", "takes", [2]), ("age > 30", "student", [2])]),
    ],
)  # fmt: skip
def test_only_rows_with_the_answers_values_give_reasons(sql, answer, stops):
    with only(METHODS, "outer joins"):
        assert reasons(sql, answer) == [[stop] for stop in stops]


def test_a_deletion_can_change_which_spelling_a_group_keeps():
    database = ax.Database({"t": pd.DataFrame({"s": ["ann", "Ann"]})})
    sql = "SELECT ascii(s) FROM (SELECT DISTINCT s COLLATE NOCASE AS s FROM t)"
    assert database.why_not(sql, ord("A")).deletions == {("t", 0)}


def test_deletions_under_negation():
    result = DATABASE.why_not(
        "SELECT name FROM student WHERE name NOT IN (SELECT name FROM takes)", "Ann"
    )
    assert result.deletions == {("takes", 0), ("takes", 1)}
    assert "Deleting 2 rows brings it in (proved)." in str(result)
    assert len(result.program.cautious()) == 2
    document = result.to_dict()
    document["deletions"].pop()
    with pytest.raises(ax.VerificationError):
        result._audit(document, result._call.subject, Audit())


def test_an_answer_that_is_there():
    with pytest.raises(ax.InputError, match="does return Ann"):
        DATABASE.why_not("SELECT name FROM student", "Ann")


@pytest.mark.parametrize("seed", seeds(40))
def test_the_fewest_deletions_match_brute_force(seed):
    random = Random(seed)
    tables, grammar = oracle.random_tables(random, values=(0, 1, 2)), Grammar(random)
    sql = f"SELECT x FROM ({grammar.relation(1)}) EXCEPT SELECT y FROM ({grammar.relation(1)})"
    players = [(name, row) for name, rows in tables.items() for row in range(len(rows))]
    worlds = oracle.run_everywhere(tables, sql, players)
    for value in {0, 1} - {x for (x,) in worlds[-1]}:
        sizes = [
            len(players) - mask.bit_count() for mask, rows in enumerate(worlds) if (value,) in rows
        ]
        result = oracle.database(tables).why_not(sql, (value,))
        assert (result.deletions and len(result.deletions)) == min(sizes, default=None)
        assert len(result.to_frame())


def test_a_faulty_lineage_proves_nothing(monkeypatch):
    """The planted lineage has every row always present, so that no deletion would help."""
    monkeypatch.setattr(
        "asp_explain.relational.provenance.frames.Workspace.gate_of", lambda *_: "-1"
    )
    sql = "SELECT name FROM student WHERE name NOT IN (SELECT name FROM takes)"
    with pytest.warns(Disagreement):
        assert DATABASE.why_not(sql, "Cat").deletions == {("takes", 2)}


def test_a_deletion_after_which_the_query_fails_brings_nothing_in():
    database = ax.Database({"t": pd.DataFrame({"x": [-3, 1, 9]})})
    result = database.why_not("SELECT 1 FROM t HAVING sum(x)::UINTEGER < 5", 1)
    assert result.deletions == {("t", 0), ("t", 2)}


@pytest.mark.parametrize(
    ("value", "row"), [("sum(mark)", (17, 9)), ("sum(mark), max(age)", (17, 9, 17))]
)
def test_an_aggregate_is_not_taken_for_the_grouping_that_a_rollup_gained(value, row):
    sql = f"SELECT age, {value} FROM takes LEFT JOIN student USING (name) GROUP BY ROLLUP (age)"
    assert DATABASE.why_not(sql, row).deletions == {("takes", 1)}


def test_a_tuple_that_fits_both_the_key_and_the_select_list_is_noted():
    sql = "SELECT name, sum(mark) FROM takes GROUP BY name, course"
    with pytest.warns(UserWarning, match=r"read as the key \(name, course\)"):
        DATABASE.why_not(sql, ("Cat", "law"))
