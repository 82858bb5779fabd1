"""Rules that take a text feature for a number do not pass in silence."""

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice

pytestmark = pytest.mark.filterwarnings("error:.*holds text", "ignore:.*by the alphabet")

CARS = pd.DataFrame(
    {
        "cyl": ["4", "6", "8", "rotary"],
        "bags": ["none", "driver", "driver", "none"],
        "seats": [4, 5, 7, 5],
    }
)
RISE = "val(F,V), orig(F,O), V-O > 2"


def explainer(knowledge):
    def model(cars):
        return (cars.cyl == "8") | ((cars.bags == "driver") & (cars.seats == 7))

    return ax.Explainer(model, CARS, knowledge)


@pytest.mark.parametrize(
    "knowledge",
    [
        ":- val(cyl,C), C = 6..8.",
        ":- val(cyl,6..8).",
        ":- val(cyl,C), orig(cyl,O), C-O > 2.",
        ":- orig(cyl,O), val(cyl,O+2).",
        ":- val(bags,B), B*2 > 1.",
        ":- val(cyl,C), val(seats,S), C = S.",
        ":- val(cyl,C), val(seats,C).",
        ":- val(cyl,C), C = #count{F : changed(F)}.",
        ":- #sum{C : val(cyl,C)} > 6.",
        ":- #max{C : val(cyl,C)} > 6.",
        ":~ val(cyl,C). [C@1]",
        "big(6..8). :- val(cyl,C), big(C).",
        "now(C) :- val(cyl,C). :- now(C), C+1 > 7.",
        f"slow(cyl). :- slow(F), {RISE}.",
        "bad(cyl,8). bad(seats,4). :- changed(F), val(F,V), bad(F,V).",
        'bad(cyl,6..8). bad(bags,"none"). :- val(F,V), bad(F,V).',
        "cap(cyl,6). cap(seats,7). :- val(F,V), cap(F,M), V > M.",
    ],
)
def test_a_number_that_is_meant_for_a_text_is_refused(knowledge):
    with pytest.raises(ax.InputError, match=r"knowledge:1:\d+: `(cyl|bags)` holds text.*rank"):
        explainer(knowledge)


@pytest.mark.parametrize(
    "knowledge",
    [
        f":- {RISE}.",
        ":- val(F,V), changed(F), V > 6.",
        f"slow(bags;seats). :- slow(F), {RISE}.",
        "cap(bags,1). cap(seats,7). :- val(F,V), cap(F,M), V > M.",
        'ok(cyl,4). ok(cyl,"4"). ok(seats,4). :- val(F,V), ok(F,V).',
        "now(F,V) :- val(F,V). :- now(cyl,C), C = 6..8.",
        ":- val(cyl,V; seats,V), V+1 > 7.",
    ],
)
def test_a_rule_that_also_covers_numbers_draws_a_notice(knowledge):
    with pytest.warns(Notice, match="`(cyl|bags)` holds text"):
        explainer(knowledge)


@pytest.mark.parametrize(
    "knowledge",
    [
        "numeric(seats). :- numeric(F), val(F,V), V > 3.",
        f"text(cyl;bags). :- not text(F), {RISE}.",
        f":- F != cyl, {RISE}.",
        f"all(cyl;seats). numeric(seats). :- all(F), numeric(F), {RISE}.",
        'bad(cyl,"8"). bad(seats,4). :- val(F,V), bad(F,V).',
        'rank(cyl,"4",1). rank(cyl,"8",2). :- val(F,V), rank(F,V,N), N+1 > 2.',
        "now(F,V) :- val(F,V). :- now(seats,S), S+1 > 7.",
        ":- orig(cyl,O), #sum{V : val(seats,V)} > 5, #count{V : val(cyl,V), V != O} > 0.",
        "n(1..3). :- #count{V : val(cyl,V)} > 0, #sum{V : n(V)} > 9.",
        ":- #count{V : val(cyl,V; seats,V)} > 2.",
        ":~ val(cyl,C). [1@1,C]",
    ],
)
def test_rules_that_keep_text_and_numbers_apart_pass(knowledge):
    explainer(knowledge)


def test_numbered_categories_are_obeyed():
    rules = 'rank("6",6). rank("8",8). :- val(cyl,C), rank(C,N), N = 6..8.'
    plans = explainer(rules).counterfactuals(CARS.iloc[0])
    assert plans.changes == [{"bags": "driver", "seats": 7}]


def test_added_rules_are_checked_too():
    program = explainer(None).counterfactuals(CARS.iloc[0]).program
    with pytest.raises(ax.InputError, match="`cyl` holds text"):
        program.with_rules(":- val(cyl,C), C = 6..8.").cautious()
