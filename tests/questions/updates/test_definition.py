"""Update repairs against trying every set of changes, on seeded random tables."""

import itertools
import random
from collections import Counter

import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.questions.updates import neighbourhood
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

DEPENDENCIES = ["a>b", "b>c", "b>a", "c>b", "ab>c", "a>c", "c>a"]
#: Each with its columns, and the test of a table that satisfies it.
OTHERS = {
    "t: check(b != 0 OR c != 1)": ("bc", lambda t: all((r["b"], r["c"]) != (0, 1) for r in t)),
    "t: key(a, c)": ("ac", lambda t: is_unique([(r["a"], r["c"]) for r in t])),
}


def is_unique(keys):
    return all(count == 1 for key, count in Counter(keys).items() if None not in key)


def satisfies(rows, dependency):
    left, right = dependency.split(">")
    pairs = {(*(row[name] for name in left), row[right]) for row in rows}
    return is_unique([pair[:-1] for pair in pairs if None not in pair])


def changed(rows, changes):
    return [
        {name: changes.get(("t", number, name), value) for name, value in row.items()}
        for number, row in enumerate(rows)
    ]


def smallest_repairs(rows, dependencies, other=None, weights=None, protected=()):
    """By rising cost, each set of cells with each way to fill them."""
    nullable, holds = OTHERS[other] if other else ("", lambda _: True)
    values = {name: set() for name in "abc"}
    for name in {dependency[-1] for dependency in dependencies}:
        values[name] = {row[name] for row in rows} - {None}
    for name in nullable:
        values[name].add(None)
    cells = [
        ("t", number, name)
        for number, row in enumerate(rows)
        for name in "abc"
        if number not in protected and row[name] is not None and values[name]
    ]

    def cost(chosen):
        return sum(weights[number] if weights else 1 for _, number, _ in chosen)

    sets = (one for size in range(len(cells) + 1) for one in itertools.combinations(cells, size))
    for least, equal in itertools.groupby(sorted(sets, key=cost), cost):
        found = []
        for chosen in equal:
            options = [values[name] - {rows[number][name]} for _, number, name in chosen]
            for new in itertools.product(*options):
                after = changed(rows, changes := dict(zip(chosen, new, strict=True)))
                if holds(after) and all(satisfies(after, one) for one in dependencies):
                    found.append(changes)
        if found:
            return least, found
    return None, []


def draw(seed, size=5):
    chance = random.Random(seed)
    pool = [0, 1, 2, 3][: chance.choice((2, 3, 4))] * 6 + [None]
    rows = [dict(zip("abc", chance.choices(pool, k=3), strict=True)) for _ in range(size - 1)]
    rows.append(dict(chance.choice(rows)))
    weights = [chance.choice((1, 2, 3)) for _ in rows]
    frame = pd.DataFrame(rows, dtype="Int64").assign(w=weights, n=range(size))
    dependencies = chance.sample(DEPENDENCIES, chance.randint(1, 3))
    written = [f"t: {', '.join(one[:-2])} -> {one[-1]}" for one in dependencies]
    return rows, weights, ax.Database({"t": frame}), dependencies, written


def spelt(repairs):
    return sorted(sorted(repair.items()) for repair in repairs)


@pytest.mark.parametrize("seed", seeds(6))
def test_the_fewest_cells_get_the_commonest_values(seed):
    rows, _, database, dependencies, written = draw(seed)
    least, smallest = smallest_repairs(rows, dependencies)

    def commonness(changes):
        return sum(sum(row[name] == new for row in rows) for (_, _, name), new in changes.items())

    best = [one for one in smallest if commonness(one) == max(map(commonness, smallest))]
    for engine in "auto", "clingo":
        result = database.repairs(written, update=True, engine=engine)
        assert (result.status, result.bounds) == ("exact", (least, least))
        assert result.updates[0] in best
    every = database.repairs(written, limit=None, update=True)
    assert spelt(every.updates) == spelt(best)
    shown = {f'updated("t",{n},"{c}",{new})' for one in best for (_, n, c), new in one.items()}
    assert set(map(str, every.program.brave())) == shown


@pytest.mark.parametrize("seed", seeds(6))
def test_weights_exogenous_rows_and_other_constraints(seed):
    rows, weights, database, dependencies, written = draw(100 + seed, size=4)
    other, protected = [None, *OTHERS][seed % 3], range(seed // 2 % 3)
    least, smallest = smallest_repairs(rows, dependencies, other, weights, protected)
    constraints = [*written, other] if other else written
    terms = {"weights": {"t": "w"}, "exogenous": {"t": f"n < {len(protected)}"}}
    if least is None:
        with pytest.raises(ax.InputError, match="no update repair exists"):
            database.repairs(constraints, update=True, **terms)
        return
    result = database.repairs(constraints, update=True, **terms)
    assert (result.status, result.bounds) == ("exact", (least, least))
    assert result.updates[0] in smallest


@pytest.mark.parametrize("seed", seeds(6))
def test_with_only_likely_values_the_bounds_hold(seed, monkeypatch):
    """Tables this small would otherwise have every value listed for every cell."""
    monkeypatch.setattr(neighbourhood, "_FEW_OPTIONS", 0)
    monkeypatch.setattr(neighbourhood, "_VALUES_A_GROUP", 1)
    rows, _, database, dependencies, written = draw(200 + seed)
    least, _ = smallest_repairs(rows, dependencies)
    result = database.repairs(written, update=True)
    [changes], (low, high) = result.updates, result.bounds
    assert all(satisfies(changed(rows, changes), one) for one in dependencies)
    assert low <= least <= high == len(changes)
    assert (result.status == "exact") == (low == high)


def test_a_check_that_a_value_mends_but_null_does_not_is_refused():
    """Two changes suffice: 3 for the last two values of c. NULLs alone would need three."""
    database = ax.Database({"t": pd.DataFrame({"b": [2, 2, 1, 2], "c": [3, 3, 1, 2]})})
    with pytest.raises(ax.UnsupportedError, match="setting a cell to NULL can violate this"):
        database.repairs(["t: b -> c", "t: check(greatest(b, c) > 1)"], update=True)


def test_a_check_with_a_function_is_mended_by_null_where_no_value_helps():
    database = ax.Database({"t": pd.DataFrame({"b": [2, 2, 2, 3], "c": [3, 3, 4, 5]})})
    check = "t: check(abs(b) < 3 AND c > 0)"
    result = database.repairs(["t: b -> c", check], update=True)
    assert (result.status, result.updates) == ("exact", [{("t", 2, "c"): 3, ("t", 3, "b"): None}])
