"""Plans, ranges, Resp and reasons from their definitions, over a table of all entities."""

from fractions import Fraction
from itertools import compress, product

import pandas as pd


class Oracle:
    def __init__(self, predict, values, entity, admits=lambda entity, candidate: True):
        self.names, self.values = list(values), values
        points = list(product(*values.values()))
        labels = list(predict(pd.DataFrame(points, columns=self.names)))
        self.own = tuple(entity[name] for name in self.names)
        self.label = labels[points.index(self.own)]
        self.labels = {
            point: label
            for point, label in zip(points, labels, strict=True)
            if admits(entity, dict(zip(self.names, point, strict=True)))
        }

    def changed(self, point):
        return frozenset(n for n, a, b in zip(self.names, point, self.own, strict=True) if a != b)

    def counterfactuals(self, target=None):
        return [
            point
            for point, label in self.labels.items()
            if (label != self.label if target is None else label == target)
        ]

    def minimum(self, costs=None, target=None):
        sets = set(map(self.changed, self.counterfactuals(target)))
        cost = {one: sum((costs or {}).get(name, 1) for name in one) for one in sets}
        return {one for one in sets if cost[one] == min(cost.values())}

    def minimal(self, target=None):
        sets = set(map(self.changed, self.counterfactuals(target)))
        return {one for one in sets if not any(other < one for other in sets)}

    def point(self, changes):
        return tuple(changes.get(n, own) for n, own in zip(self.names, self.own, strict=True))

    def resp(self, name, weights):
        """`weights(point)` maps the feature's values to their relative chances."""
        at, options = self.names.index(name), []
        for point, label in self.labels.items():
            if label == self.label and point[at] == self.own[at]:
                drawn = [
                    (weight, self.labels[variant] != label)
                    for value, weight in weights(point).items()
                    if (variant := (*point[:at], value, *point[at + 1 :])) in self.labels
                ]
                if flipping := sum(weight for weight, flips in drawn if flips):
                    chance = Fraction(flipping) / sum(weight for weight, _ in drawn)
                    options.append((-len(self.changed(point)), chance))
        size, chance = max(options, default=(0, Fraction(0)))
        return chance / (1 - size), Fraction(bool(options), 1 - size)

    def scores(self, weights=None):
        """x-Resp and Resp by feature; `weights` has each one's marginal, if that is not uniform."""
        uniform = {name: dict.fromkeys(values, 1) for name, values in self.values.items()}
        drawn = weights or uniform
        return (
            [self.resp(name, lambda _, name=name: uniform[name])[1] for name in self.names],
            [self.resp(name, lambda _, name=name: drawn[name])[0] for name in self.names],
        )

    def reasons(self):
        """The subset-minimal sets of features that meet the changes of every counterfactual."""
        changes = set(map(self.changed, self.counterfactuals()))
        sets = [
            frozenset(compress(self.names, bits)) for bits in product([0, 1], repeat=len(self.own))
        ]
        enough = [one for one in sets if all(one & some for some in changes)]
        return {one for one in enough if not any(other < one for other in enough)}

    def require_widest(self, ranges, around, is_wanted):
        """`around` has the values of the features that have no range."""

        def labels(**sides):
            box = [(inside | sides)[name] for name in self.names]
            return [self.labels[point] for point in product(*box) if point in self.labels]

        inside = dict(around)
        for name, held in ranges.items():
            is_set = isinstance(held, set)
            inside[name] = [
                v for v in self.values[name] if (v in held if is_set else held[0] <= v <= held[1])
            ]
        assert all(map(is_wanted, labels()))
        for name, held in ranges.items():
            admitted = [value for value in self.values[name] if labels(**{name: [value]})]
            if isinstance(held, set):
                ends, beyond = held, set(admitted) - held
            else:
                ends = set(held)
                beyond = [v for v in admitted if v < held[0]][-1:] + [
                    v for v in admitted if v > held[1]
                ][:1]
            assert ends <= {*admitted, self.own[self.names.index(name)]}
            assert not any(all(map(is_wanted, labels(**{name: [value]}))) for value in beyond)
