"""Proved plans and sufficient reasons, with their ranges, for applicants under a policy."""

from functools import partial

import asp_explain as ax
from benchmarks.harness import Bench, require_agreement, timed
from benchmarks.lenders import Lender, credit_booster, credit_forest, lending_club

BATCH = 200
REASONS = 20
COSTS = ("changes", "distance")


def run(bench: Bench) -> None:
    batch(bench, credit_booster(bench.smoke), 0.025)
    if not bench.smoke:
        batch(bench, credit_forest(), 0.2)
        lender = lending_club()
        batch(bench, lender, 0.05)
        slowest(bench, lender)


def batch(bench: Bench, lender: Lender, target: float) -> None:
    explainer = ax.Explainer(lender.model, lender.data, lender.policy)
    applicants = lender.declined(3 if bench.smoke else BATCH)
    explainer.reasons(applicants[:REASONS])  # This loads the kernel.
    for cost in COSTS:
        seconds, plans = timed(partial(explainer.counterfactuals, applicants, cost=cost))
        require_agreement("every plan is proved", plans.status == "exact", True)
        mean, none = seconds / len(plans), plans.summary().none_exists[0]
        measured = f"{1000 * mean:.0f} ms; {none} of {len(plans)} proved to have none"
        work = f"Mean time for a plan by {cost}, {lender.name}"
        bench.line(work, measured, f"{1000 * target:.0f} ms", mean <= target)
    seconds, reasons = timed(partial(explainer.reasons, applicants[:REASONS]))
    require_agreement("every reason is proved", reasons.status == "exact", True)
    mean, work = seconds / len(reasons), f"Mean time for a reason and its ranges, {lender.name}"
    bench.line(work, f"{1000 * mean:.0f} ms", "100 ms", mean <= 0.1)


def slowest(bench: Bench, lender: Lender) -> None:
    explainer = ax.Explainer(lender.model, lender.data, lender.policy)
    seconds = max(
        timed(partial(explainer.counterfactuals, applicant, cost=cost))[0]
        for _, applicant in lender.declined(BATCH).iterrows()
        for cost in COSTS
    )
    bench.line(f"Slowest single plan, {lender.name}", f"{seconds:.3g} s", "2 s", seconds <= 2)
