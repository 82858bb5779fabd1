"""Counting scores of many answers. Each gets the first method of `METHODS` that can take it."""

from dataclasses import replace
from functools import partial

import numpy as np

from asp_explain.arrays import Floats, Nodes
from asp_explain.formulas.counting.averages import average_scores
from asp_explain.formulas.counting.circuit_scores import diagram_scores
from asp_explain.formulas.counting.estimates import sample_answers, sample_together
from asp_explain.formulas.counting.games import table_scores
from asp_explain.formulas.counting.monotone_sums import score_sums
from asp_explain.formulas.counting.problem import CAUSAL_EFFECT, ScoreRequest, Tally
from asp_explain.formulas.counting.progress import Counting, Progress, Values, one_by_one
from asp_explain.formulas.counting.ratios import ratio_scores
from asp_explain.formulas.counting.repeated_terms import score_repeated
from asp_explain.formulas.counting.symmetry import symmetric_scores
from asp_explain.formulas.dnf import Extent
from asp_explain.formulas.formula import TIMES, Cone, Formula, FormulaBuilder
from asp_explain.formulas.polynomials import polynomial
from asp_explain.formulas.walker import tabulate
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method, solve
from asp_explain.scores import Scores

ENUMERATED_ROWS = 20
FEWEST_RATIO_ROWS = 8
RATIO_SIZE = 500_000  # Steps in one gradient, of which a Shapley value takes some 5,000.
EFFORT = 1_000_000  # Operations on decision diagrams, shared among the open answers.
JOINT_EFFORT = 250_000  # For answers that are sampled together.
LEAST_EFFORT = 20_000  # For each of them.
EFFORT_DIVISOR_AFTER_ELIMINATION = 8  # Where that failed, a diagram succeeds soon or not at all.
METHODS_FOR_TERMS = ("read-once", "elimination", "closed form", "decision diagram")

# Under a time limit, the part of the time left that a method may use. The rest is for later ones.
BATCH_SHARE, EXACT_SHARE = 0.8, 0.5


def _by_factoring(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    return score_sums(problem, progress, False, budget)


def _by_elimination(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    return score_sums(problem, progress, True, budget.share(BATCH_SHARE))


def _by_repetition(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    budget = budget.share(EXACT_SHARE)

    def solve_terms(terms: Counting) -> Progress:
        methods = (method for method in METHODS if method.name in METHODS_FOR_TERMS)
        start, own = Progress(np.arange(len(terms.roots))), replace(budget, withheld=frozenset())
        return solve(methods, terms, start, own).known

    return score_repeated(problem, progress, solve_terms, budget)


def _by_closed_form(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    return one_by_one(_closed_form, problem, progress, budget.share(EXACT_SHARE))


def _by_diagram(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    scorer = partial(_diagram, _effort_each(progress))
    return one_by_one(scorer, problem, progress, budget.share(EXACT_SHARE))


def _by_integral(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    scorer = partial(_ratio, _effort_each(progress))
    return one_by_one(scorer, problem, progress, budget.share(EXACT_SHARE))


def _by_enumeration(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    return one_by_one(_enumeration, problem, progress, budget.share(EXACT_SHARE))


def _by_joint_sampling(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    return sample_together(problem, progress, JOINT_EFFORT, budget.share(BATCH_SHARE))


def _by_sampling(problem: Counting, progress: Progress, budget: Budget) -> Progress:
    return sample_answers(problem, progress, _effort_each(progress), budget)


METHODS: tuple[Method[Counting, Progress], ...] = (
    Method("read-once", _by_factoring),
    Method("elimination", _by_elimination),
    Method("repeated terms", _by_repetition),
    Method("closed form", _by_closed_form),
    Method("decision diagram", _by_diagram),
    Method("integral", _by_integral),
    Method("enumeration", _by_enumeration),
    Method("sampling", _by_joint_sampling),
    Method("sampling", _by_sampling),
)


def count(formula: Formula, roots: Nodes, request: ScoreRequest, budget: Budget) -> Tally:
    """The scores of each root's game, for the rows that it depends on. Roots may be numbers."""
    start = Progress(np.arange(len(roots)))
    solution = solve(METHODS, Counting(formula, roots, request), start, budget)
    progress = solution.known
    if not (progress.settled or progress.hurried or solution.out_of_time):
        raise Declined("; ".join(solution.declined))  # Only where `only` withholds sampling.
    tally = Tally.concatenate(request.scores, progress.tallies)
    inexact = any(scores.weakest for scores in tally.scores.values())
    hurried = tally.cut_short or progress.hurried or solution.out_of_time
    return replace(
        tally,
        cut_short=hurried and (inexact or not progress.settled),
        unreached=tuple(progress.open.tolist()),
        methods=solution.methods,
    )


def probability(cone: Cone, chances: Floats | None, fractions: bool, budget: Budget) -> Scores:
    """The root's expected value, as one score. `chances` are as `ScoreRequest` takes them.

    This is the causal effect of one more row, by which the root is multiplied.
    """
    extra, builder = int(cone.rows.max(initial=-1)) + 1, FormulaBuilder(cone.formula)
    [leaf] = builder.rows(np.array([extra]))
    if cone.is_boolean:
        roots = builder.all_of([leaf], cone.root)
    else:
        roots = builder.add(TIMES, np.array([[leaf, cone.root]]))
    by_row = ScoreRequest((), probabilities=chances).chances(CAUSAL_EFFECT, np.arange(extra))
    request = ScoreRequest((CAUSAL_EFFECT,), fractions, np.append(by_row, 1.0))
    tally = count(builder.build(), roots, request, budget)
    if not (is_extra := tally.rows == extra).any():  # The root is never true.
        return request.exact_scores(np.zeros(1, dtype=np.int64))
    return tally.scores[CAUSAL_EFFECT][is_extra]


def _effort_each(progress: Progress) -> int:
    return max(LEAST_EFFORT, EFFORT // len(progress.open))


def _closed_form(cone: Cone, request: ScoreRequest, budget: Budget) -> Values:
    try:
        return average_scores(cone, request, budget)
    except Declined:
        return symmetric_scores(cone, request)


def _diagram(effort: int, cone: Cone, request: ScoreRequest, budget: Budget) -> Values:
    if Extent.of(cone.formula).listable(cone.root):
        effort //= EFFORT_DIVISOR_AFTER_ELIMINATION
    return diagram_scores(cone.formula, polynomial(*cone), request, effort, budget)


def _ratio(effort: int, cone: Cone, request: ScoreRequest, budget: Budget) -> Values:
    if len(cone.rows) < FEWEST_RATIO_ROWS:
        raise Declined("enumeration is quicker")
    return ratio_scores(cone, request, effort, RATIO_SIZE, budget)


def _enumeration(cone: Cone, request: ScoreRequest, budget: Budget) -> Values:
    if len(cone.rows) > ENUMERATED_ROWS:
        raise Declined(f"the lineage has more than {ENUMERATED_ROWS} rows")
    table = tabulate(cone, request.fractions, budget)
    return {
        name: one.value for name, one in table_scores(table, cone.rows, request, budget).items()
    }
