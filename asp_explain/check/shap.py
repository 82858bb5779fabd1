"""SHAP from its definition, and the checks of a saved result."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats
from asp_explain.check.audit import Audit
from asp_explain.text import counted

_STEPS = 300_000  # Entities that the model is asked about, in all of one verification.
_STEPS_PER_ENTITY = 200  # Besides those that its definition takes.
_COALITIONS_PER_STEP = 1000  # At a node of a tree.
_FEATURES = 16
_ROUNDING = 5e-5  # Relative. The real model may compute in float32.


@dataclass(frozen=True)
class Definition:
    """G for one entity, under the distribution that `marginals`, `rows` or `trees` gives."""

    entity: Floats
    output: Callable[[Entities], Floats]
    admits: Callable[[Entities], Bools]
    marginals: Sequence[tuple[Floats, Floats]] | None = None  # Values and their probabilities.
    rows: Entities | None = None  # The data.
    must_agree: bool = False  # Whether only the rows count that agree with the entity on S.
    trees: Any = None  # With the output as their single score, and with their own weights.

    @property
    def steps(self) -> float:
        if len(self.entity) > _FEATURES:
            return math.inf
        if self.marginals is not None:
            return math.prod(len(values) + 1 for values, _ in self.marginals)
        if self.rows is not None:
            return len(self.rows) << len(self.entity)
        return len(self.trees.feature) * (1 + (1 << len(self.entity)) / _COALITIONS_PER_STEP)

    def table(self) -> Floats:
        """G of each coalition, in which feature i is bit i."""
        count = len(self.entity)
        coalitions = np.arange(2**count)[:, None] & (1 << np.arange(count)) > 0
        if self.trees is not None:
            return self._along_paths(coalitions)
        entities, weights = zip(*map(self._completions, coalitions), strict=True)
        owners = np.repeat(np.arange(len(coalitions)), list(map(len, weights)))
        everyone = np.concatenate(entities)
        masses = np.concatenate(weights) * self.admits(everyone)
        return np.bincount(owners, masses * self.output(everyone)) / np.bincount(owners, masses)

    def _completions(self, inside: Bools) -> tuple[Entities, Floats]:
        """The entities that G averages over, and their weights."""
        if self.rows is not None:
            rows = self.rows
            mixed = np.where(inside, self.entity, rows)
            agree = ((mixed == rows) | np.isnan(mixed) & np.isnan(rows)).all(axis=1)
            return mixed, agree | (not self.must_agree)
        assert self.marginals
        choices = [
            [(own, 1.0)] if kept else list(zip(*marginal, strict=True))
            for own, kept, marginal in zip(self.entity, inside, self.marginals, strict=True)
        ]
        combinations = np.array(list(itertools.product(*choices)))
        return combinations[:, :, 0], combinations[:, :, 1].prod(axis=1)

    def _along_paths(self, coalitions: Bools) -> Floats:
        trees, value = self.trees, self.trees.value[:, 0]
        total = np.full(len(coalitions), trees.base[0])
        goes_left = trees.goes_left(np.arange(len(value)), self.entity[trees.feature])
        waiting = [(root, np.ones(len(coalitions))) for root in trees.roots]
        while waiting:
            node, weight = waiting.pop()
            total += weight * value[node]
            if trees.feature[node] >= 0:
                left, right = trees.left[node], trees.right[node]
                both = trees.cover[left] + trees.cover[right]
                share = trees.cover[left] / both if both else 0.5
                chance = np.where(coalitions[:, trees.feature[node]], goes_left[node], share)
                waiting += [(left, weight * chance), (right, weight * (1 - chance))]
        return total


def semivalues(table: Floats, weights: Floats) -> Floats:
    coalitions = np.arange(len(table))
    scores = []
    for feature in range(len(weights)):
        without = coalitions[coalitions >> feature & 1 == 0]
        gains = table[without | 1 << feature] - table[without]
        scores.append(gains @ np.take(weights, np.bitwise_count(without)))
    return np.array(scores)


def interaction_indices(table: Floats, weights: Floats) -> Floats:
    """For each two features, their weighted second differences; `weights` is for n − 1 players."""
    coalitions, indices = np.arange(len(table)), np.zeros((len(weights) + 1,) * 2)
    for pair in itertools.permutations(range(len(indices)), 2):
        one, other = (1 << feature for feature in pair)
        rest = coalitions[coalitions & (one | other) == 0]
        surplus = table[rest | one | other] - table[rest | one] - table[rest | other] + table[rest]
        indices[pair] = surplus @ np.take(weights, np.bitwise_count(rest))
    return indices


@dataclass(frozen=True)
class Claims:
    """What a document says of one entity. The base value comes first among the numbers."""

    row: Any
    output: float
    names: list[str]
    statuses: list[str]
    value: Floats
    low: Floats
    high: Floats
    interactions: Floats | None

    @classmethod
    def of(cls, entry: Mapping[str, Any], score: str, interactions: bool) -> "Claims":
        lines = [(entry, "base"), *((line, score) for line in entry["scores"])]
        value, low, high = (
            np.array([line[key + suffix] for line, key in lines], dtype=float)
            for suffix in ("", "_low", "_high")
        )
        names = ["the base value", *(f"the score of `{s['feature']}`" for s in entry["scores"])]
        statuses = [line[f"{key}_status"] for line, key in lines]
        pairs = np.array(entry["interactions"], dtype=float) if interactions else None
        return cls(entry["row"], entry["output"], names, statuses, value, low, high, pairs)

    @property
    def rounding(self) -> float:
        return float(_ROUNDING * (abs(self.value).sum() + abs(self.output)) + 1e-12)

    def require(self, audit: Audit, holds: Bools, failure: str) -> None:
        audit.require(holds.all(), f"row {self.row}: {self.names[holds.argmin()]} {failure}.")


def check_sums(claims: Sequence[Claims], outputs: Floats, shapley: bool, audit: Audit) -> None:
    for claim, output in zip(claims, outputs, strict=True):
        exact = np.array(claim.statuses) == "exact"
        inside = (claim.low <= claim.value) & (claim.value <= claim.high)
        claim.require(audit, inside & (~exact | (claim.low == claim.high)), "is off its bounds")
        audit.require(
            abs(claim.output - output) <= claim.rounding,
            f"row {claim.row}: the model's output is {output:.6g}, not {claim.output:.6g}.",
        )
        audit.require(
            not shapley or abs(claim.value.sum() - output) <= claim.rounding,
            f"row {claim.row}: the base value and the scores add up to {claim.value.sum():.6g}, "
            f"but the model's output is {output:.6g}.",
        )
    entities = counted(len(claims), "entity", "entities")
    audit.checked.append(f"the real model's output, for {entities}.")
    if shapley:
        audit.checked.append("the base value and the scores add up to that output.")


def check_interactions(claims: Sequence[Claims], audit: Audit) -> None:
    for claim in claims:
        pairs, scores = claim.interactions, claim.value[1:]
        assert pairs is not None
        audit.require(
            pairs.shape == (len(scores),) * 2 and abs(pairs - pairs.T).max() <= claim.rounding,
            f"row {claim.row}: the interactions are no symmetric table of the features.",
        )
        adds_up = abs(pairs.sum(axis=1) - scores) <= claim.rounding
        claim.require(audit, np.append(True, adds_up), "is not the sum of its interactions")
    audit.checked.append("the interactions are symmetric, and add up to the scores.")


def check_scores(
    claims: Sequence[Claims],
    define: Callable[[int], Definition],
    weights: Callable[[int], Floats],  # By the size of a coalition, among so many players.
    audit: Audit,
) -> None:
    """By brute force, for as many entities as is quick. An estimate may be six errors off."""
    done, steps = 0, 0.0
    for index, claim in enumerate(claims):
        definition = define(index)
        steps += definition.steps + _STEPS_PER_ENTITY
        if steps > _STEPS:
            break
        table = definition.table()
        features, rounding = len(definition.entity), claim.rounding + _ROUNDING * abs(table).max()
        truth = np.append(table[0], semivalues(table, weights(features)))
        allowed = rounding + 1.5 * (claim.high - claim.low)
        claim.require(audit, abs(claim.value - truth) <= allowed, "is not what brute force gives")
        if claim.interactions is not None:
            errors = claim.interactions - interaction_indices(table, weights(features - 1)) / 2
            np.fill_diagonal(errors, 0)
            audit.require(
                abs(errors).max() <= rounding,
                f"row {claim.row}: the interactions are not what brute force gives.",
            )
        done += 1
    if done:
        audit.checked.append(
            f"every score of {counted(done, 'entity', 'entities')}, by brute force."
        )
    if done < len(claims):
        rest = counted(len(claims) - done, "entity", "entities")
        audit.trusted.append(f"the single scores of {rest}: brute force would take too long.")
