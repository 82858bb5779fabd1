"""Ground constraints in arrays, linear in the data even where conflicting pairs are not.

A *claim* is a set of players, and it stands while all of them are kept. Each claim is on one
*side* of one *group*:

- side 0, 1, …: the classes of a functional dependency. At most one class may have a standing claim.
- `DENIED`: it must not stand.
- `NEEDS` and `OFFERS`: while a claim needs the group's key, some claim must offer it.
- `RULED`: the players that some of `Conflicts.rules` read; `BROKEN` if those may be violated now.
- `KNOWN`: the players that `Conflicts.knowledge` reads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from asp_explain.arrays import Array, Bools, Ints, Rows
from asp_explain.formulas.partitions import batch_numbers, connect, dense, totals

DENIED, NEEDS, OFFERS, RULED, BROKEN, KNOWN = -1, -2, -3, -4, -5, -6

#: The constraint of a `KNOWN` entry.
NO_CONSTRAINT = -1

#: The weight of a player that must stay.
PROTECTED = 0

_COLUMNS = ("player", "claim", "side", "group", "constraint", "weight")


class GroundRules(Protocol):
    def text(self, groups: Ints, world: str) -> str:
        """The groups' constraints on what `deleted/1` leaves, or on one of a cause's worlds."""


@dataclass(frozen=True)
class GroundKnowledge:
    """The user's knowledge about repairs, as ASP."""

    text: str
    names: str  # What turns the deleted players into the atoms that it reads.
    demanded: Rows  # The players whose deletion it may ask for. It never minds another's return.
    prefers: bool  # Whether it has weak constraints, so that the weights are not the only cost.


@dataclass(frozen=True)
class Conflicts:
    """One entry for each player of each claim. The entries of a claim are adjacent.

    In a claim of cells under a functional dependency, the dependent cell comes last.
    """

    player: Rows
    claim: Ints
    side: Ints
    group: Ints
    constraint: Ints  # Its index among the stated ones.
    weight: Ints  # The cost of deleting the player.
    rules: GroundRules | None = None
    cyclic: bool = False  # Whether a need may rest, through others, on its own players.
    knowledge: GroundKnowledge | None = None

    @classmethod
    def of(cls, claims: Rows, side: Ints | int, group: Ints, constraint: int) -> Self:
        """From a line of players for each claim. Equal players must be adjacent in it."""
        claim, position = np.nonzero(np.diff(claims, axis=1, prepend=-1))
        side, ones = np.broadcast_to(side, len(claims)), np.ones_like(claim)
        return cls(
            claims[claim, position], claim, side[claim], group[claim], ones * constraint, ones
        )

    @classmethod
    def union(cls, parts: Sequence[Self]) -> Self:
        """With their claims and groups numbered apart. The first part has the rules."""
        columns: list[list[Array]] = [[] for _ in _COLUMNS]
        claims = groups = 0
        for part in parts:
            moved = replace(part, claim=part.claim + claims, group=part.group + groups)
            claims += int(part.claim.max(initial=-1)) + 1
            groups += int(part.group.max(initial=-1)) + 1
            for column, name in zip(columns, _COLUMNS, strict=True):
                column.append(getattr(moved, name))
        player, claim, side, group, constraint, weight = map(np.concatenate, columns)
        rules = parts[0].rules if parts[0].is_ruled.any() else None
        return cls(player, claim, side, group, constraint, weight, rules)

    def __len__(self) -> int:
        return len(self.player)

    def __getitem__(self, entries: Array | slice) -> Self:
        part = replace(self, **{name: getattr(self, name)[entries] for name in _COLUMNS})
        return part if part.is_ruled.any() else replace(part, rules=None)

    def rules_text(self, world: str) -> str:
        groups = np.unique(self.group[self.is_ruled])
        return self.rules.text(groups, world) if self.rules else ""

    @property
    def only_denials(self) -> bool:
        """Whether deleting more can never do harm."""
        return bool(self.side.min(initial=0) >= DENIED)

    @property
    def locally_maximal(self) -> bool:
        """Whether a consistent subset is maximal as soon as no single player can return."""
        if self.knowledge and len(self.knowledge.demanded):
            return False
        only_denials = ((self.side >= DENIED) | (self.side == KNOWN)).all()
        return bool(only_denials) or not (self.cyclic or self.rules)

    def models_are_repairs(self, smallest: bool) -> bool:
        """Whether the program's optimal models are the repairs, without a minimality heuristic."""
        return smallest or self.locally_maximal

    @property
    def kinds(self) -> set[str]:
        """The predicates of the claims that occur."""
        sides = {
            "denied": self.side == DENIED,
            "class": self.side >= 0,
            "needs": self.side == NEEDS,
        }
        return {name for name, entries in sides.items() if entries.any()}

    @property
    def weights(self) -> dict[int, int]:
        return dict(zip(self.player.tolist(), self.weight.tolist(), strict=True))

    @property
    def is_ruled(self) -> Bools:
        """For each entry, whether it only says that some of the rules read its player."""
        return np.asarray((self.side == RULED) | (self.side == BROKEN))

    @property
    def heads(self) -> Ints:
        """The first entry of each claim."""
        return np.flatnonzero(np.diff(self.claim, prepend=-1))

    @property
    def claim_sizes(self) -> Ints:
        """For each entry, how many players its claim has."""
        return self.per_claim(np.ones(len(self))).astype(np.int64)

    def cost(self, deleted: Rows) -> int:
        chosen = np.flatnonzero(np.isin(self.player, deleted))
        first = np.unique(self.player[chosen], return_index=True)[1]
        return int(self.weight[chosen[first]].sum())

    def cannot_stand(self, deleted: Rows) -> Bools:
        """For each entry, whether its claim clashes with those that a deletion leaves standing."""
        stands = self.per_claim(np.isin(self.player, deleted)) == 0
        group, side = dense(self.group), self.side
        has_rivals = totals(group, stands) > totals(dense(group, side), stands)
        lacks_offers = totals(group, stands & (side == OFFERS)) == 0
        clashes = (side == DENIED) | ((side >= 0) & has_rivals) | ((side == NEEDS) & lacks_offers)
        return np.asarray(clashes)

    def broken_after(self, deleted: Rows) -> Self:
        """The groups that are violated without these players. Rules are not judged here."""
        stands = self.per_claim(np.isin(self.player, deleted)) == 0
        return self[totals(dense(self.group), stands & self.cannot_stand(deleted)) > 0]

    def facts(self) -> dict[str, list[list[int]]]:
        """The arguments of each predicate of the `constraints` template."""
        heads = self.heads
        claims, side = np.column_stack([self.claim, self.group, self.side])[heads], self.side[heads]
        return {
            "part": np.column_stack([self.claim, self.player])[self.side > RULED].tolist(),
            "denied": claims[side == DENIED, :1].tolist(),
            "class": claims[side >= 0].tolist(),
            "needs": claims[side == NEEDS, :2].tolist(),
            "offers": claims[side == OFFERS, :2].tolist(),
        }

    def per_claim(self, values: Array) -> Array:
        """For each entry, the sum of the values over its claim."""
        return totals(np.cumsum(np.diff(self.claim, prepend=-1) != 0) - 1, values)

    def renumbered(self) -> Self:
        """With players, groups and classes counted from 0, so that equal shapes are equal."""
        side = np.where(self.side < 0, self.side, dense(self.group, self.side))
        return replace(self, player=dense(self.player), group=dense(self.group), side=side)

    def components(self) -> Ints:
        """For each entry, a label that it shares with all that players and groups link it to."""
        return connect(dense(self.player), dense(self.group))

    def split(self, labels: Ints, size: int = 1) -> Iterator[Self]:
        """Parts of about `size` entries or more, each with all the entries of its labels."""
        batch = batch_numbers(labels, size)
        order = np.argsort(batch, kind="stable")
        cuts = np.flatnonzero(np.diff(batch[order], prepend=-1))
        return (self[entries] for entries in np.split(order, cuts)[1:])
