"""What the methods of SHAP find, and the form in which a method is kept between calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from asp_explain.arrays import Bools, Entities, Ints, Numbers
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status


@dataclass(frozen=True)
class Attribution:
    values: Scores  # By (entity, feature).
    base: Scores  # G(∅) of each entity.
    interactions: Numbers | None = None  # By (entity, feature, feature), if they are asked for.

    @classmethod
    def exact(cls, values: Numbers, base: Any, pairs: Numbers | None = None) -> Self:
        """`pairs` is symmetric, and holds the interaction index of each two different features.

        As in the shap package, the two features share it equally, and the diagonal takes what is
        left of each score.
        """
        bases = Scores.exact(np.full(len(values), base, values.dtype))
        if pairs is None:
            return cls(Scores.exact(values), bases)
        interactions, diagonal = pairs / 2, np.arange(values.shape[1])
        interactions[:, diagonal, diagonal] = 0
        interactions[:, diagonal, diagonal] = values - interactions.sum(axis=2)
        return cls(Scores.exact(values), bases, interactions)

    @classmethod
    def unknown(cls, entities: Entities, interactions: bool) -> Self:
        count, features = entities.shape
        return cls(
            Scores.unknown((count, features), -np.inf, np.inf),
            Scores.unknown(count, -np.inf, np.inf),
            np.broadcast_to(np.nan, (count, features, features)) if interactions else None,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        interactions = [part.interactions for part in parts if part.interactions is not None]
        return cls(
            Scores.concatenate(part.values for part in parts),
            Scores.concatenate(part.base for part in parts),
            np.concatenate(interactions) if interactions else None,
        )

    @classmethod
    def merged(cls, parts: Sequence[Self], positions: Sequence[Ints]) -> Self:
        """From parts that explain the entities at some ascending positions, each entity once."""
        filled = [part for part, own in zip(parts, positions, strict=True) if len(own)]
        if len(filled) == 1:
            return filled[0]
        return cls.concatenate(filled)[np.argsort(np.concatenate(positions))]

    def __getitem__(self, entities: Ints) -> Self:
        interactions = None if self.interactions is None else self.interactions[entities]
        return type(self)(self.values[entities], self.base[entities], interactions)

    @property
    def explained(self) -> Bools:
        """Whether each entity has scores."""
        return np.asarray(self.base.status != Status.UNKNOWN.value)

    @property
    def settled(self) -> bool:
        return bool(self.explained.all())


class Attributor(Protocol):
    """A method with all that it has prepared for one game."""

    @property
    def batch(self) -> int | None:
        """How many entities make a unit of work; None for an equal share for each job."""

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        """May raise `OutOfTime`, or leave some entities unknown."""
