"""The offending rows found a second way, for `verify`: from the conflicts that repairs resolve."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from asp_explain.check.violations import Recount
from asp_explain.errors import InputError, LimitError
from asp_explain.relational.constraints.embedded import embedded
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.replay import violated
from asp_explain.relational.constraints.violations import ground
from asp_explain.runtime.budget import Budget


def recount(constraints: Constraints) -> Iterator[Recount]:
    budget, players = Budget(), Players(constraints.catalog)
    for constraint in map(constraints.only, constraints.stated):
        if constraint.embedded:
            yield Recount(None, None)
            continue
        is_violated, rows = violated(constraint, (), budget) is not None, None
        if not constraint.general and not constraint.views:  # A view's rows keep no position.
            with suppress(InputError, LimitError):  # It names no row, or too many.
                broken = ground(constraint, players, budget).broken_after(np.zeros(0, np.int64))
                rows = set(players.names(np.unique(broken.player)))
        yield Recount(is_violated, rows)


def has_answer_set(constraints: Constraints) -> bool:
    """Whether stock clingo satisfies all the rules with aggregates or choices at once."""
    if not constraints.embedded:
        return True
    rules = embedded(constraints.embedded, constraints.catalog, Budget())
    return rules.allows(np.zeros(0, np.int64), Budget())
