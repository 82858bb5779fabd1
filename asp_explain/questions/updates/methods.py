"""Which method finds the update repairs of a cluster."""

import numpy as np

from asp_explain.questions.updates.clusters import Cluster, FoundUpdates
from asp_explain.questions.updates.columns import Codes
from asp_explain.questions.updates.majority import least_cost, vote
from asp_explain.questions.updates.programs import clingo_updates
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method

MOST_CHANGES = 3_000  # That voting made, for clingo to go on and look for fewer.
PATIENCE = 20_000  # Conflicts of clingo's, for improving a known repair or proving it smallest.


def _majority(cluster: Cluster, _known: FoundUpdates, _budget: Budget) -> FoundUpdates:
    """Exact for one column, whose groups no update can move. For several, a first version."""
    if cluster.has_others or cluster.has_gaps or cluster.knowledge:
        raise Declined("it mends only dependencies")
    if (version := vote(cluster)) is None:
        raise Declined("protected cells disagree")
    cost = cluster.cost(version)
    if cost > 0 and len(cluster.updatable) > 1:
        return FoundUpdates([version], lower=least_cost(cluster))
    return FoundUpdates([version], proved=True, complete=cluster.limit == 1 or not cost, lower=cost)


def _clingo(cluster: Cluster, known: FoundUpdates, budget: Budget) -> FoundUpdates:
    changes = (_changed_cells(cluster, version) for version in known.versions)
    if cluster.limit == 1 and max(changes, default=0) > MOST_CHANGES:
        raise Declined("the changes are too many")
    return clingo_updates(cluster, known, PATIENCE, budget)


def _changed_cells(cluster: Cluster, version: Codes) -> int:
    return sum(int(np.count_nonzero(version[name] != old)) for name, old in cluster.codes.items())


METHODS: tuple[Method[Cluster, FoundUpdates], ...] = (
    Method("majority", _majority),
    Method("clingo", _clingo, uses_clingo=True),
)
