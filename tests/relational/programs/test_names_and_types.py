"""A name or a value keeps its meaning on its way through helpers and compound terms."""

import pandas as pd
import pytest

import asp_explain as ax

ONE_CITY = "addr: Zip -> City"


def database(**tables):
    return ax.Database({name: pd.DataFrame(columns) for name, columns in tables.items()})


def addresses(**others):
    return database(addr={"Zip": [1, 1], "City": ["a", "b"]}, **others)


def blanked(db, knowledge):
    found = db.repairs(ONE_CITY, cells=True, limit=None, knowledge=knowledge)
    return {column for repair in found.deletions for _, _, column in repair}


@pytest.mark.parametrize(
    "knowledge",
    [
        "frozen(city). :- nulled(addr,_,C), frozen(C).",
        ":- nulled(_,_,city).",
        ":- nulled(addr,_,C), C != zip.",
        "gone(C) :- nulled(addr,_,C). :- gone(city).",
    ],
)
def test_a_column_may_be_named_in_any_spelling_anywhere(knowledge):
    assert blanked(addresses(), knowledge) == {"Zip"}


@pytest.mark.parametrize("tag", ["T", '"Addr"'])
def test_a_tuple_costs_once_however_it_spells_a_table(tag):
    db = database(Addr={"Zip": [1, 1], "City": ["a", "b"]})
    costs = f":~ deleted({tag},0). [2,{tag}] :~ deleted(addr,0). [2,addr] :~ deleted(addr,1). [3]"
    found = db.repairs(ONE_CITY, knowledge=costs)
    assert found.deletions == [{("Addr", 0)}]
    assert found.verify().checked


def test_a_frozen_column_is_not_updated():
    knowledge = "frozen(city). :- changed(addr,_,C), frozen(C)."
    with pytest.raises(ax.InputError, match="no update repair exists"):
        addresses().repairs(ONE_CITY, update=True, knowledge=knowledge)


def test_a_misspelt_or_ambiguous_column_is_named():
    with pytest.raises(ax.InputError, match="Did you mean `City`"):
        blanked(addresses(), "frozen(citty). :- nulled(addr,_,C), frozen(C).")
    db = addresses(shops={"city": ["a"]})
    with pytest.raises(ax.InputError, match="both `City` and `city`"):
        blanked(db, ":- nulled(_,_,city).")
    assert blanked(db, ':- nulled(_,_,"City").') == {"Zip"}
    assert blanked(db, ":- nulled(addr,_,city). :- nulled(shops,_,city).") == {"Zip"}


def test_a_tuple_is_not_ordered_by_the_spelling_of_an_enum():
    db = database(t={"level": pd.Categorical(["low", "high"], ["low", "high"], ordered=True)})
    with pytest.raises(ax.UnsupportedError, match="an order of its own"):
        db.why(rules="answer(X) :- (X,_) = #max{(Y,1) : t(Y)}.")


def test_a_helper_does_not_round_whole_numbers_to_floats():
    rules = "p(X) :- ids(X). p(X) :- rates(X). answer(X) :- p(X)."
    db = database(ids={"x": pd.array([2**53, None], "Int64")}, rates={"x": [1.5]})
    assert set(db.why(rules=rules).answers) == {(2**53,), (None,), (1.5,)}
    with pytest.raises(ax.InputError, match="cannot hold all its values"):
        database(ids={"x": [2**53, 2**53 + 1]}, rates={"x": [1.5]}).why(rules=rules)
