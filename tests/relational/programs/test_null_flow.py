"""Knowledge in which a NULL of the data reaches `not` draws a notice."""

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.errors import Notice

pytestmark = pytest.mark.filterwarnings("error::asp_explain.errors.Notice")

KEPT = "kept(V) :- cell(t,R,vore,V), not deleted(t,R). "


def repairs(knowledge):
    rows = pd.DataFrame({"kind": list("aaab"), "vore": ["x", "x", "y", None]})
    return ax.Database({"t": rows}).repairs("t: key(kind, vore)", knowledge=knowledge)


@pytest.mark.parametrize(
    "rules",
    [
        ":- cell(t,_,vore,V){}, not kept(V).",
        "seen(V) :- t(_,V){}. again(V) :- seen(V). :- again(V), not kept(V).",
        "all :- kept(V) : t(_,V){}. :- not all.",
        ":- #count{{R : cell(t,R,vore,V){}, not kept(V)}} > 0.",
    ],
)
def test_the_column_is_named_and_the_remedy_works(rules):
    with pytest.warns(Notice, match=r"`V` can be the NULL of `t.vore`.*`V = V`"):
        assert not repairs(KEPT + rules.format("")).deletions
    assert len(repairs(KEPT + rules.format(", V = V")).deletions[0]) == 1


@pytest.mark.parametrize(
    "rules",
    [
        ":- cell(t,_,kind,V), not kept(V), deleted(t,3).",
        ":- cell(t,_,vore,V), V != z, not kept(V).",
        ":- cell(t,R,vore,V), not cell(t,R,vore,_), deleted(t,R), kept(x).",
    ],
)
def test_no_notice_where_no_null_reaches_the_negation(rules):
    assert repairs(KEPT + rules).deletions
