"""Which method finds the update repairs of a cluster."""

from asp_explain.questions.updates.clusters import Cluster, FoundUpdates
from asp_explain.questions.updates.majority import vote
from asp_explain.questions.updates.programs import clingo_updates
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method


def _majority(cluster: Cluster, _known: FoundUpdates, _budget: Budget) -> FoundUpdates:
    """Exact for one column, whose groups no update can move. For several, a first version."""
    if cluster.has_others or cluster.has_gaps or cluster.knowledge:
        raise Declined("it mends only dependencies")
    if (version := vote(cluster)) is None:
        raise Declined("protected cells disagree")
    cost = cluster.cost(version)
    if cost > 0 and len(cluster.updatable) > 1:
        return FoundUpdates([version], lower=1)
    return FoundUpdates([version], proved=True, complete=cluster.limit == 1 or not cost, lower=cost)


METHODS: tuple[Method[Cluster, FoundUpdates], ...] = (
    Method("majority", _majority),
    Method("clingo", clingo_updates, uses_clingo=True),
)
