"""Sample a monotone lineage from its list of witnesses, which is far faster than walking it."""

import numpy as np

from asp_explain.arrays import Array, Floats, Ints
from asp_explain.errors import LimitError
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest
from asp_explain.formulas.ragged import owners_of, starts_of
from asp_explain.formulas.sampling import Samples, sample
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_FEWEST_DRAWS, _MOST_DRAWS = 2000, 160_000  # With the most, no interval is wider than 0.005.
SAMPLE_LIMIT = 10**9
_ENTRIES_PER_EFFORT = 5000  # Reading one is so much cheaper than an operation on diagrams.
_ENTRIES_PER_BATCH = 2**25


def count_pivots(
    name: str, witnesses: Witnesses, request: ScoreRequest, effort: int, budget: Budget
) -> tuple[Samples, bool]:
    """How often each row of one formula is pivotal, and whether time cut that short."""
    witnesses = Witnesses.of(sorted({tuple(sorted(set(one))) for one in witnesses.lists()}))
    rows, members = np.unique(witnesses.rows, return_inverse=True)
    sizes = np.diff(witnesses.starts)
    affordable = _ENTRIES_PER_EFFORT * effort // len(members)
    wanted = budget.samples or int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS))
    if request.accuracy and name == SHAPLEY:
        wanted = request.accuracy.samples(len(rows), int(sizes.max()))
        if wanted > SAMPLE_LIMIT:
            raise LimitError(
                f"that relative error takes {wanted:,} samples on these {len(rows):,} rows, past "
                f"the limit of {SAMPLE_LIMIT:,}. Raise epsilon, or leave it out to get intervals."
            )
    holders = owners_of(witnesses.starts)[np.argsort(members, kind="stable")]
    common = np.flatnonzero(np.bincount(members) == len(sizes))
    by_row = starts_of(np.bincount(members)), holders, common
    chances, random = request.chances(name, rows), np.random.default_rng(budget.seed)

    def draw(missing: int) -> Samples:
        count, hits = min(missing, max(1, _ENTRIES_PER_BATCH // len(members))), np.zeros(len(rows))
        if name == SHAPLEY:
            _shuffle.sized(missing * len(members))(by_row, sizes, count, random, hits)
        else:
            run = _toss.sized(missing * len(members))
            run((witnesses.starts, members, common), chances, count, random, hits)
        return Samples.of_hits(hits, count)

    pivots = sample(draw, Samples.none(len(rows)), wanted, budget)
    return pivots, pivots.count < wanted


@Kernel
def _shuffle(
    by_row: tuple[Array, Array, Array],
    sizes: Ints,
    samples: int,
    random: np.random.Generator,
    hits: Floats,
) -> None:
    """Add rows in random order. The one that completes the first witness is pivotal.

    The rows that are in every witness join the order afterwards, each at a random place.
    """
    starts, holders, common = by_row
    order = np.flatnonzero(starts[1:] - starts[:-1] < len(sizes))
    missing = sizes - len(common)
    at_once = missing.min() == 0
    for _ in range(samples):
        added, complete = 0, at_once
        while not complete:
            pick = added + int(random.random() * (len(order) - added))
            row = order[pick]
            order[pick], order[added] = order[added], row
            added += 1
            for entry in range(starts[row], starts[row + 1]):
                missing[holders[entry]] -= 1
                complete = complete or missing[holders[entry]] == 0
        pivot, place = order[added - 1] if added else -1, added
        for inserted, row in enumerate(common):
            own = 1 + int(random.random() * (len(order) + inserted + 1))
            pivot, place = (row, own) if own > place else (pivot, place + 1)
        hits[pivot] += 1
        for witness in range(len(sizes)):
            missing[witness] = sizes[witness] - len(common)


@Kernel
def _toss(
    witnesses: tuple[Array, Array, Array],
    chances: Floats,
    samples: int,
    random: np.random.Generator,
    hits: Floats,
) -> None:
    """Toss for each row when it is first read. Pivotal are the rows in all complete witnesses
    or, if there is none, those that some witness alone lacks."""
    starts, members, common = witnesses
    tossed, credited = np.full(len(hits), -1), np.full(len(hits), -1)
    present = np.zeros(len(hits), dtype=np.bool_)
    for draw in range(samples):
        # The rows that are in every witness count as present until the end.
        missing = [row for row in common if random.random() >= chances[row]]
        tossed[common], present[common] = draw, True
        pivotal, complete = missing[:0], False
        for witness in range(len(starts) - 1):
            rows, absent, last = members[starts[witness] : starts[witness + 1]], 0, 0
            for row in rows:
                if tossed[row] != draw:
                    tossed[row], present[row] = draw, random.random() < chances[row]
                if not present[row]:
                    absent, last = absent + 1, row
            if absent == 0:
                pivotal = [row for row in rows if not complete or row in pivotal]
                complete = True
                if len(pivotal) == len(common):
                    break
            elif absent == 1 and not complete:
                pivotal.append(last)
        if missing:
            pivotal = missing if complete and len(missing) == 1 else missing[:0]
        for row in pivotal:
            hits[row] += credited[row] != draw
            credited[row] = draw
