"""Seeded estimates, for lineages that no exact method can take."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest
from asp_explain.formulas.formula import ABOVE, Formula
from asp_explain.formulas.ragged import owners_of, starts_of
from asp_explain.formulas.walker import Walker
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel
from asp_explain.scores import Scores

WITNESS_SAMPLES = 160_000  # No 95% interval is then wider than 0.005.
FORMULA_SAMPLES = range(100, 20_001)
SAMPLE_LIMIT = 10**9
STEP_LIMIT = 10**9  # For one sample of a formula, which then takes some ten seconds.


def sample_witnesses(
    name: str, witnesses: Witnesses, question: ScoreRequest, effort: int, budget: Budget
) -> tuple[Scores, bool]:
    """How often each row of one monotone formula is pivotal, and whether time cut that short."""
    witnesses = Witnesses.of(sorted({tuple(sorted(set(one))) for one in witnesses.lists()}))
    rows, members = np.unique(witnesses.rows, return_inverse=True)
    sizes = np.diff(witnesses.starts)
    wanted = budget.samples or int(np.clip(5000 * effort // len(members), 2000, WITNESS_SAMPLES))
    if question.accuracy and name == SHAPLEY:
        wanted = question.accuracy.samples(len(rows), int(sizes.max()))
        if wanted > SAMPLE_LIMIT:
            raise LimitError(
                f"that relative error takes {wanted:,} samples on these {len(rows):,} rows, past "
                f"the limit of {SAMPLE_LIMIT:,}. Raise epsilon, or leave it out to get intervals."
            )
    holders = owners_of(witnesses.starts)[np.argsort(members, kind="stable")]
    common = np.flatnonzero(np.bincount(members) == len(sizes))
    by_row = starts_of(np.bincount(members)), holders, common
    chances = question.chances(name, rows)
    random, hits, drawn = np.random.default_rng(budget.seed), np.zeros(len(rows)), 0
    while drawn < wanted and not budget.expired:
        count = min(wanted - drawn, max(1, 2**25 // len(members)))
        if name == SHAPLEY:
            _shuffle.sized(wanted * len(members))(by_row, sizes, count, random, hits)
        else:
            run = _toss.sized(wanted * len(members))
            run((witnesses.starts, members, common), chances, count, random, hits)
        drawn += count
    scores = Scores.from_hits(hits, drawn) if drawn else Scores.unknown(len(rows), 0, 1)
    return scores, drawn < wanted


@Kernel
def _shuffle(
    by_row: tuple[Array, Array, Array],
    sizes: Array,
    samples: int,
    random: np.random.Generator,
    hits: Array,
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
    chances: Array,
    samples: int,
    random: np.random.Generator,
    hits: Array,
) -> None:
    """Toss for each row when it is first read. Pivotal are the rows in all complete witnesses
    or, if there is none, those that some witness alone lacks."""
    starts, members, common = witnesses
    tossed, credited = np.full(len(hits), -1), np.full(len(hits), -1)
    present = np.zeros(len(hits), dtype=np.bool_)
    for sample in range(samples):
        # The rows that are in every witness count as present until the end.
        missing = [row for row in common if random.random() >= chances[row]]
        tossed[common], present[common] = sample, True
        pivotal, complete = missing[:0], False
        for witness in range(len(starts) - 1):
            rows, absent, last = members[starts[witness] : starts[witness + 1]], 0, 0
            for row in rows:
                if tossed[row] != sample:
                    tossed[row], present[row] = sample, random.random() < chances[row]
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
            hits[row] += credited[row] != sample
            credited[row] = sample


def sample_formula(
    name: str, game: tuple[Formula, int], question: ScoreRequest, effort: int, budget: Budget
) -> tuple[Scores, bool]:
    """The mean marginal contributions in any game, and whether time cut the sampling short.

    Each order of the rows gives every row a contribution, and these add up to the whole.
    """
    formula, root = game
    count, boolean = len(formula.leaves), formula.kinds[root] <= ABOVE
    total, squares, drawn = np.zeros(count), np.zeros(count), 0
    lowest = highest = 0.0
    wanted = budget.samples or FORMULA_SAMPLES.start
    with suppress(OutOfTime):
        budget.check("sampling")
        walker = Walker(formula)
        if not budget.samples and budget.time_limit is None:
            _require_affordable(walker, formula, root)
        draw = _drawing(name, game, walker, question, budget)
        while drawn < wanted:
            gains = draw()
            total += gains
            squares += gains * gains
            lowest, highest, drawn = min(lowest, gains.min()), max(highest, gains.max()), drawn + 1
            if drawn == FORMULA_SAMPLES.start and not budget.samples:
                affordable = 100 * effort * drawn // (walker.work + 500 * drawn)
                wanted = int(np.clip(affordable, FORMULA_SAMPLES.start, FORMULA_SAMPLES[-1]))
    if drawn < min(wanted, 30):  # Too few for the normal approximation.
        return Scores.unknown(count, *((-1, 1) if boolean else (-np.inf, np.inf))), True
    spread = max(highest - lowest, 1.0 if boolean else _reach(walker, formula, root))
    return Scores.from_moments(total, squares, drawn, spread), drawn < wanted


def _require_affordable(walker: Walker, formula: Formula, root: int) -> None:
    """Judge a sample's work by that of adding a few rows to half of them."""
    counted, added = walker.work, formula.leaves[1::2][:32]
    walker.jump(formula.leaves[::2])
    walker.work = 0
    walker.walk(added, root)
    steps, walker.work = walker.work * len(formula.leaves) // max(len(added), 1), counted
    if steps > STEP_LIMIT:
        raise LimitError(
            f"each of this answer's {len(formula.leaves):,} rows bears on many others, so one "
            f"sample takes about {steps:.0e} steps, past the limit of {STEP_LIMIT:.0e}. Narrow the "
            "query, or write a number in place of an aggregate that it compares rows with."
        )


def _reach(walker: Walker, formula: Formula, root: int) -> float:
    """A row's average share of the whole, so that no interval is empty when no sample moved."""
    walker.clear()
    start = walker.values[root]
    walker.jump(formula.leaves)
    return float(abs(walker.values[root] - start)) / len(formula.leaves)


def _drawing(
    name: str,
    game: tuple[Formula, int],
    walker: Walker,
    question: ScoreRequest,
    budget: Budget,
) -> Callable[[], Array]:
    formula, root = game
    leaves, random = formula.leaves, np.random.default_rng(budget.seed)
    chances, there_and_back = question.chances(name, formula.rows[leaves]), np.repeat(leaves, 2)

    def by_order() -> Array:
        walker.clear()
        order, start = random.permutation(len(leaves)), walker.values[root]
        gains = np.empty(len(leaves))
        gains[order] = np.diff(walker.walk(leaves[order], root, budget), prepend=start)
        return gains

    def by_subset() -> Array:
        present = random.random(len(leaves)) < chances
        walker.jump(leaves[present])
        trace = walker.walk(there_and_back, root, budget)
        return np.asarray((trace[::2] - trace[1::2]) * np.where(present, -1, 1))

    return by_order if name == SHAPLEY else by_subset
