"""An update repair falls into clusters of columns that no constraint links to one another."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Self

from asp_explain.arrays import Ints
from asp_explain.errors import UnsupportedError
from asp_explain.questions.updates.columns import CodedColumn, Codes, left_of, right_of
from asp_explain.relational.constraints.edits import ColumnName
from asp_explain.relational.constraints.general import beyond_repair
from asp_explain.relational.constraints.kinds import Constraints, Dependency, Stated
from asp_explain.relational.constraints.replay import violated
from asp_explain.relational.constraints.violations import require_plain
from asp_explain.relational.policies.knowledge import RepairKnowledge
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Cluster:
    columns: Mapping[ColumnName, CodedColumn]  # All that its constraints read.
    dependencies: Sequence[Dependency]  # No key is among them. Their right sides can be updated.
    others: Constraints  # They are mended by NULL.
    required: Set[ColumnName]  # The `not null` columns.
    weights: Mapping[str, Ints]  # By table and row: the cost of a cell, or `PROTECTED`.
    limit: int  # How many repairs are wanted.
    knowledge: RepairKnowledge | None = None
    scale: int = 1  # Of the weights in the knowledge.

    @classmethod
    def union(cls, clusters: Sequence[Self], constraints: Constraints) -> Self:
        others = (stated for cluster in clusters for stated in cluster.others.stated)
        return cls(
            {name: column for cluster in clusters for name, column in cluster.columns.items()},
            [dependency for cluster in clusters for dependency in cluster.dependencies],
            _mended_by_null(constraints).only(*others),
            {name for cluster in clusters for name in cluster.required},
            clusters[0].weights,
            clusters[0].limit,
            clusters[0].knowledge,
            clusters[0].scale,
        )

    @property
    def codes(self) -> Codes:
        """The tables as they are."""
        return {name: column.codes for name, column in self.columns.items()}

    @property
    def updatable(self) -> list[ColumnName]:
        return list(dict.fromkeys(map(right_of, self.dependencies)))

    @property
    def has_others(self) -> bool:
        return bool(self.others.stated)

    @property
    def has_gaps(self) -> bool:
        """Whether some cell of a `not null` column has yet to be filled."""
        return any(self.columns[name].codes.min(initial=0) < 0 for name in self.required)

    def cost(self, codes: Codes) -> int:
        return sum(
            int(self.weights[name.table][codes[name] != column.codes].sum())
            for name, column in self.columns.items()
        )


@dataclass(frozen=True)
class FoundUpdates:
    """Consistent versions of a cluster. With none, and `complete`, there is no repair."""

    versions: Sequence[Codes] = ()
    proved: bool = False  # Whether no version costs less.
    complete: bool = False  # Whether there are as many as were asked for, or else all.
    lower: int = 0  # A proved bound on the cost.

    @property
    def settled(self) -> bool:
        return self.complete


def clusters_of(
    constraints: Constraints, weights: Mapping[str, Ints], limit: int, budget: Budget
) -> Iterator[Cluster]:
    dependencies = [one for one in constraints.dependencies if not one.is_key]
    updatable = set(map(right_of, dependencies))
    required = _required_columns(constraints, updatable, budget)
    others = _mended_by_null(constraints)
    reads = {stated: _columns_read(others, stated) for stated in others.stated}
    active = _active(others, reads, updatable, budget)
    changeable = updatable.union(*(reads[stated] for stated in active))
    links = [{*left_of(one), right_of(one)} & changeable for one in dependencies]
    links += (reads[stated] for stated in active)
    for linked in _connected(links):
        own = [one for one in dependencies if right_of(one) in linked]
        names = sorted(linked.union(*map(left_of, own)))
        yield Cluster(
            {name: CodedColumn.read(constraints.catalog, name, budget) for name in names},
            own,
            others.only(*(stated for stated in active if reads[stated] <= linked)),
            required & linked,
            weights,
            limit,
        )


def _required_columns(
    constraints: Constraints, updatable: Set[ColumnName], budget: Budget
) -> set[ColumnName]:
    """The `not null` columns. This refuses the constraints that no update can mend."""
    require_plain(constraints)
    for inclusion in constraints.inclusions:
        if any((inclusion.parent.name, column) in updatable for column in inclusion.targets):
            raise UnsupportedError(
                "the columns that this refers to depend on others, so an update could change "
                "them. Repair the parent table first, and then ask with this constraint.",
                inclusion.stated.place,
            )
    not_null, _ = constraints.split_not_null()
    required = {check: ColumnName(check.table.name, *check.columns) for check in not_null.checks}
    fixed = tuple(check for check, name in required.items() if name not in updatable)
    if stated := violated(replace(not_null, checks=fixed), (), budget):
        means = "no dependency determines the column, so updating cells"
        raise beyond_repair(stated, means, ", or repair by deleting rows")
    return set(required.values())


def _mended_by_null(constraints: Constraints) -> Constraints:
    _, others = constraints.split_not_null()
    return replace(others, dependencies=tuple(one for one in others.dependencies if one.is_key))


def _columns_read(constraints: Constraints, stated: Stated) -> set[ColumnName]:
    return {
        ColumnName(table, column)
        for table in constraints.columns
        for column in constraints.columns_of(stated, table)
    }


def _active(
    others: Constraints,
    reads: Mapping[Stated, Set[ColumnName]],
    updatable: Set[ColumnName],
    budget: Budget,
) -> list[Stated]:
    """The constraints that are violated, or that some change could violate."""
    active = [stated for stated in others.stated if violated(others.only(stated), (), budget)]
    while True:
        changeable = set(updatable).union(*(reads[stated] for stated in active))
        more = [one for one in others.stated if one not in active and reads[one] & changeable]
        if not more:
            return active
        active += more


def _connected(links: Sequence[set[ColumnName]]) -> list[set[ColumnName]]:
    groups: list[set[ColumnName]] = []
    for link in links:
        joined = link.union(*(group for group in groups if group & link))
        groups = [*(group for group in groups if not group & link), joined]
    return groups
