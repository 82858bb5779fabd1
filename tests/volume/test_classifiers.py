"""A random model, with random knowledge, on many of its 180 entities."""

from collections import Counter
from itertools import product
from random import Random

import pandas as pd
import pytest

import asp_explain as ax
from tests.questions.decisions.cases import ESTIMATORS, RULES, VALUES, fitted
from tests.questions.decisions.oracle import Oracle
from tests.seeds import seeds
from tests.volume import CASES

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

GRID = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))


@pytest.mark.parametrize("seed", seeds(1))
def test_classifiers(seed, record_property):
    random = Random(seed)
    model, predict, data = fitted(random.choice([*ESTIMATORS, "rules", "function"]), random)
    rules = random.sample(RULES, random.randint(0, 2))
    costs = {feature: random.randint(1, 3) for feature in VALUES}
    knowledge = [text for text, _ in rules] + [f"cost({f},{n})." for f, n in costs.items()]
    entities = GRID.sample(CASES, random_state=seed).reset_index(drop=True)
    result = ax.Explainer(model, data, knowledge).counterfactuals(entities, limit=None)
    assert result.status == "exact"

    def admits(entity, candidate):
        return all(ok(entity, candidate) for _, ok in rules)

    labels = predict(GRID)
    for row, entity in enumerate(entities.to_dict("records")):
        plans, oracle = result[row].changes, Oracle(lambda _: labels, VALUES, entity, admits)
        assert Counter(map(frozenset, plans)) == Counter(oracle.minimum(costs))
        assert set(map(oracle.point, plans)) <= set(oracle.counterfactuals())
    record_property("entities of classifiers", CASES)
