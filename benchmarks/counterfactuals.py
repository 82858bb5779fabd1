"""Counterfactuals beside OCEAN and DiCE, in a new process, and on two cores; and Resp.

The peers get the same model, and OCEAN ranges over the same values. It is timed on a few of the
applicants, without its preparation of the data.
"""

import contextlib
import copy
import io
import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from statistics import mean, median

import pandas as pd
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

import asp_explain as ax
from benchmarks.harness import Bench, require_agreement, timed
from benchmarks.lenders import Lender, credit_booster, credit_forest, lending_club

BATCH = 200
BESIDE_PEERS = 5
FIRST_CALL = """if True:
    import pickle, sys, time
    model, data, policy, applicant = pickle.load(sys.stdin.buffer)
    start = time.perf_counter()
    import asp_explain as ax
    ax.Explainer(model, data, policy).counterfactuals(applicant)
    print(time.perf_counter() - start)
"""


def run(bench: Bench) -> None:
    booster = credit_booster(bench.smoke)
    first_call(bench, booster)
    if bench.smoke:
        two_cores(bench, booster, 4)
    else:
        responsibility(bench, booster, 3)
        forest = credit_forest()
        first_call(bench, forest)
        first_call(bench, lending_club())
        beside_peers(bench, booster)
        two_cores(bench, forest, BATCH)


def first_call(bench: Bench, lender: Lender) -> None:
    given = pickle.dumps((lender.model, lender.data, lender.policy, lender.declined(1)))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        runs = [
            subprocess.run(
                [sys.executable, "-c", FIRST_CALL],
                input=given,
                stdout=subprocess.PIPE,
                check=True,
                env=os.environ | cache,
            )
            for cache in ({}, {"NUMBA_CACHE_DIR": empty})
        ]
    cached, cold = (float(done.stdout) for done in runs)
    work = f"Import, open the model and find one plan in a new process, {lender.name}"
    bench.line(
        work, f"{cached:.2f} s; {cold:.2f} s with no kernel cached", "1 s", max(cached, cold) <= 1
    )


def responsibility(bench: Bench, lender: Lender, count: int) -> None:
    explainer = ax.Explainer(lender.model, lender.data, lender.policy)
    rows = [row for _, row in lender.declined(count).iterrows()]
    runs = [timed(partial(explainer.resp, row, time_limit=9)) for row in rows]
    times = [seconds for seconds, _ in runs]
    proved = sum(result.status == "exact" for _, result in runs)
    measured = (
        f"median {median(times):.3g} s, at most {max(times):.3g} s; {proved} of {count} exact"
    )
    work = f"x-Resp and Resp of 13 features under the policy, {lender.name}, `time_limit=9`"
    bench.line(work, measured, "10 s", max(times) <= 10)


def beside_peers(bench: Bench, lender: Lender) -> None:
    explainer, applicants = ax.Explainer(lender.model, lender.data), lender.declined(BATCH)
    seconds, plans = timed(partial(explainer.counterfactuals, applicants), repeats=2)
    rows = lender.data.index.get_indexer(applicants.index[:BESIDE_PEERS])
    sizes = [len(plans[number].changes[0]) for number in range(len(rows))]
    by_ocean = [ocean(lender.model, lender.data, row) for row in rows]
    require_agreement("OCEAN's sizes", sizes, [size for _, size in by_ocean])
    work = f"Mean time for a plan of the fewest changes, without rules, {lender.name}"
    bench.ratio(work, seconds / len(plans), {"OCEAN": mean(time for time, _ in by_ocean)}, 300)
    by_dice = [timed(partial(dice, lender.model, lender.data, row)) for row in rows]
    larger = sum(size != least for (_, size), least in zip(by_dice, sizes, strict=True))
    measured = f"{mean(time for time, _ in by_dice):.3g} s; {larger} of {len(rows)} not minimum"
    bench.line("DiCE (random search, no proof) on the same", measured)


def two_cores(bench: Bench, lender: Lender, count: int) -> None:
    explainer = ax.Explainer(lender.model, lender.data, lender.policy)
    applicants = lender.declined(count)
    ask = partial(explainer.counterfactuals, cost="distance")
    ask(applicants[:60], jobs=2)  # The second process starts, and loads the kernel.
    (one, alone), (two, spread) = (timed(partial(ask, applicants, jobs=jobs)) for jobs in (1, 2))
    require_agreement("the same plans", alone.changes == spread.changes, True)
    work = f"{len(applicants)} plans by distance with `jobs=2`, {lender.name}"
    bench.ratio(work, two, {"`jobs=1`": one}, 1.7)


def ocean(model: Pipeline, data: pd.DataFrame, row: int) -> tuple[float, int]:
    """Its seconds, and the size of its plan."""
    from ocean import ConstraintProgrammingExplainer
    from ocean.feature import parse_features

    table, mapper = parse_features(data, discretes=tuple(data.select_dtypes("number")))
    entity = table.to_numpy(dtype=float)[row]
    estimator, other = copy.deepcopy(model[-1]), 1 - int(model[-1].predict(entity[None])[0])
    if isinstance(estimator, XGBClassifier):  # OCEAN finds a booster's columns by their names.
        estimator.get_booster().feature_names = [" ".join(column) for column in table.columns]

    def solve() -> int:
        explainer = ConstraintProgrammingExplainer(estimator, mapper=mapper)
        explainer.explain(entity, y=other, norm=0, num_workers=1, max_time=120)
        return round(explainer.get_distance())

    return timed(solve)


def dice(model: Pipeline, data: pd.DataFrame, row: int) -> int:
    import dice_ml

    numeric = list(data.select_dtypes("number"))
    table = data.assign(label=model.predict(data))
    described = dice_ml.Data(dataframe=table, continuous_features=numeric, outcome_name="label")
    explainer = dice_ml.Dice(described, dice_ml.Model(model=model, backend="sklearn"), "random")
    with contextlib.redirect_stderr(io.StringIO()):  # Its progress bar.
        found = explainer.generate_counterfactuals(data.iloc[[row]], 1, random_seed=0)
    changed = found.cf_examples_list[0].final_cfs_df.iloc[0][data.columns] != data.iloc[row]
    return int(changed.sum())
