"""Seeded estimates, for lineages that no exact method can take."""

from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.formulas.counting.circuit_scores import TooLargeForFractions
from asp_explain.formulas.counting.games import FEWEST_SAMPLES, contributions, estimates
from asp_explain.formulas.counting.joint_sampling import JointWalks, lines_of
from asp_explain.formulas.counting.problem import (
    SEMIVALUE,
    SHAPLEY,
    ScoreRequest,
    Tally,
    listed_enough,
)
from asp_explain.formulas.counting.progress import Counting, Progress, turns
from asp_explain.formulas.counting.witness_sampling import count_pivots
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import TRUE, Cone, Formula
from asp_explain.formulas.ragged import distinct
from asp_explain.formulas.sampling import Draw, Samples, sample
from asp_explain.formulas.walker import Walker
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import Declined
from asp_explain.scores import Scores

# Unless the user says how many, the work that the first samples take decides on the number.
USUAL_SAMPLES, MOST_SAMPLES = 100, 20_000
_STEPS_FOR_USUAL_SAMPLES = 100_000_000  # Past this, there are only as many as an interval needs.
STEP_LIMIT = 10**9  # For one sample, which then takes some ten seconds.
_STEPS_PER_EFFORT = 100  # A step of a walk is so much cheaper than an operation on diagrams.
_STEPS_PER_SAMPLE = 500  # What it costs to start one.
_JOINT_WIDTH = 500  # An answer with so many inputs to one node may be sampled with others.


def sample_answers(problem: Counting, progress: Progress, effort: int, budget: Budget) -> Progress:
    """Estimates for the open answers. Once the time is up, only some more get their rows listed."""
    if SEMIVALUE in problem.request.scores:
        budget.check("computing the semivalue")
        raise TooLargeForFractions(
            "this lineage has no exact circuit, which a semivalue needs. Ask for `shapley` or "
            "`banzhaf`, or group the rows with `players`."
        )
    shared, tallies = (problem.formula, problem.request, effort), list[Tally]()
    for tally in spread(
        _sample_one, shared, turns(problem, progress.open, budget), budget, "sampling"
    ):
        tallies.append(tally.renumbered(progress.open[len(tallies) :]))
        if budget.expired and listed_enough(tallies):
            break
    return progress.advanced(progress.open[: len(tallies)], tallies, budget.expired, "")


def sample_together(problem: Counting, progress: Progress, effort: int, budget: Budget) -> Progress:
    """Shapley values of the open answers that are large, if they share most of their rows."""
    answers = progress.open[problem.widest[problem.roots[progress.open]] >= _JOINT_WIDTH]
    answers = answers[~problem.extent.listable(problem.roots[answers])]
    distinct_roots = len(distinct(problem.roots[answers])) == len(answers)
    if problem.request.scores != (SHAPLEY,) or len(answers) < 2 or not distinct_roots:
        raise Declined("it is for the Shapley values of several large answers")
    formula, roots = problem.formula.part(problem.roots[answers])
    if formula.recursive.any() or not _share_rows(problem, answers, formula, roots, budget):
        raise Declined("the answers share few rows")
    owners, places = lines = lines_of(formula, roots, budget)
    walks = JointWalks(formula, roots, lines, budget)
    if not budget.samples and budget.time_limit is None:
        _require_affordable(walks.walker, formula.leaves)
    samples, wanted = _affordable(
        walks.draw, Samples.none(len(owners)), walks.walker, effort, budget
    )
    if samples.count < min(wanted, FEWEST_SAMPLES):
        raise OutOfTime("the time ran out while sampling.")
    average_shares = _whole_change(walks.walker, formula.leaves, roots) / np.bincount(owners)
    least = np.where(formula.is_boolean(roots), 1, average_shares)
    scores = samples.means(np.maximum(np.ptp(walks.spreads, axis=0), least)[owners])
    tally = Tally(answers[owners], formula.rows[formula.leaves][places], {SHAPLEY: scores})
    return progress.advanced(answers, [tally], samples.count < wanted, "")


def _share_rows(
    problem: Counting, answers: Ints, formula: Formula, roots: Nodes, budget: Budget
) -> bool:
    """Whether the answers have wide gates, or the first and the last each read most of the rows.

    The second holds for the leaders of a ranking, which depend on the rows of all their rivals.
    """
    half = len(formula.leaves) / 2
    if problem.widest[problem.roots[answers]].sum() >= half:
        return True
    owners, _ = lines_of(formula, roots[[0, -1]], budget)
    return bool(np.bincount(owners, minlength=2).min() > half)


def sample_groups(cone: Cone, groups: Ints, samples: int, budget: Budget) -> Scores:
    """The summed Shapley values of groups of rows, with intervals from each sample's sums.

    `groups` gives each of the cone's rows a number from 0, or −1 for none. With the seed and the
    number of samples behind the rows' own estimates, the same orders are drawn again.
    """
    request, budget = ScoreRequest((SHAPLEY,)), replace(budget, samples=samples)
    count = int(groups.max(initial=-1)) + 1

    def sums(values: Floats) -> Floats:
        return np.bincount(groups + 1, values, count + 1)[1:].astype(float)

    if Extent.of(cone.formula).listable(cone.root):
        witnesses = flatten(cone.formula, np.array([cone.root]))
        pivots, _ = count_pivots(SHAPLEY, witnesses, request, 0, budget)
        return Samples.of_hits(sums(pivots.total), max(pivots.count, 1)).frequencies()
    game = _WalkedGame(cone, Walker(cone.formula), budget)
    draw = contributions(SHAPLEY, game, cone.rows, request, budget.seed)
    drawn = sample(
        lambda _: Samples.of(sums(draw(1).total)[None]), Samples.none(count), samples, budget
    )
    return estimates(drawn, samples, cone.is_boolean, game.whole_change() / max(count, 1))


def _sample_one(
    shared: tuple[Formula, ScoreRequest, int], turn: tuple[int, float], budget: Budget
) -> Tally:
    (formula, request, effort), (root, share) = shared, turn
    cone, budget = formula.cone(root), budget.share(share)
    witnesses = None
    if not budget.expired and Extent.of(cone.formula).listable(cone.root):
        witnesses = flatten(cone.formula, np.array([cone.root]))
    scores, cut_short = {}, False
    for done, name in enumerate(request.scores):
        own = budget.share(1 / (len(request.scores) - done))
        if witnesses:
            pivots, short = count_pivots(name, witnesses, request, effort, own)
            scores[name] = pivots.frequencies()
        else:
            scores[name], short = _sample_by_walks(name, cone, request, effort, own)
        cut_short |= short
    return Tally.of(cone.rows, scores, cut_short)


def _sample_by_walks(
    name: str, cone: Cone, request: ScoreRequest, effort: int, budget: Budget
) -> tuple[Scores, bool]:
    """The mean marginal contributions in any formula, and whether time cut the sampling short."""
    samples, wanted = Samples.none(len(cone.rows)), budget.samples or FEWEST_SAMPLES
    try:
        budget.check("sampling")
        game = _WalkedGame(cone, Walker(cone.formula), budget)
    except OutOfTime:
        return estimates(samples, wanted, cone.is_boolean), True
    if not budget.samples and budget.time_limit is None:
        _require_affordable(game.walker, cone.formula.leaves)
    draw = contributions(name, game, cone.rows, request, budget.seed)
    samples, wanted = _affordable(draw, samples, game.walker, effort, budget)
    average_share = game.whole_change() / max(len(cone.rows), 1) if samples.count else 0
    return estimates(samples, wanted, cone.is_boolean, average_share), samples.count < wanted


def _affordable(
    draw: Draw, samples: Samples, walker: Walker, effort: int, budget: Budget
) -> tuple[Samples, int]:
    """The samples, and how many were wanted."""
    wanted = budget.samples or FEWEST_SAMPLES
    samples = sample(draw, samples, wanted, budget)
    if samples.count == wanted and not budget.samples:
        steps_each = walker.work / wanted + _STEPS_PER_SAMPLE
        least = np.clip(_STEPS_FOR_USUAL_SAMPLES // steps_each, wanted, USUAL_SAMPLES)
        wanted = int(np.clip(_STEPS_PER_EFFORT * effort // steps_each, least, MOST_SAMPLES))
        samples = sample(draw, samples, wanted, budget)
    return samples, wanted


@dataclass(frozen=True)
class _WalkedGame:
    """A formula as a game, played by adding and removing one row at a time."""

    cone: Cone
    walker: Walker
    budget: Budget

    def along(self, order: Ints) -> Floats:
        self.walker.clear()
        return self.walker.values_along(
            self.cone.formula.leaves[order], self.cone.root, self.budget
        )

    def gains(self, present: Bools) -> Floats:
        leaves = self.cone.formula.leaves
        self.walker.jump(leaves[present])
        there_and_back = self.walker.walk(np.repeat(leaves, 2), self.cone.root, self.budget)
        return np.asarray((there_and_back[::2] - there_and_back[1::2]) * np.where(present, -1, 1))

    def whole_change(self) -> float:
        return float(_whole_change(self.walker, self.cone.formula.leaves, [self.cone.root])[0])


def _whole_change(walker: Walker, leaves: Nodes, roots: Nodes | list[int]) -> Floats:
    """How far each root's value with all rows is from that with none."""
    walker.clear()
    start = walker.values[roots]
    walker.jump(leaves)
    return np.asarray(np.abs(walker.values[roots] - start))


def _require_affordable(walker: Walker, leaves: Nodes) -> None:
    """Judge a sample's work by that of adding a few rows to half of them."""
    counted, added = walker.work, leaves[1::2][:32]
    walker.jump(leaves[::2])
    walker.work = 0
    walker.walk(added, TRUE)
    steps, walker.work = walker.work * len(leaves) // max(len(added), 1), counted
    if steps > STEP_LIMIT:
        raise LimitError(
            f"each of this answer's {len(leaves):,} rows bears on many others, so one sample "
            f"takes about {steps:.0e} steps, past the limit of {STEP_LIMIT:.0e}. Narrow the "
            "query, or write a number in place of an aggregate that it compares rows with."
        )
