import os
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import asp_explain as ax
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread


def draw(shared, unit, budget):
    return shared + np.random.default_rng([budget.seed, unit]).random()


def drawn(**options):
    return list(spread(draw, 10, range(500), Budget.start(seed=3, **options), "drawing"))


def refuse(shared, unit, budget):
    raise ax.InputError(f"unit {unit} is wrong")


def die(shared, unit, budget):
    os._exit(1)


class Model:
    """Leaves a line in a file each time that it arrives in a process."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        self.folder = state["folder"]
        with (self.folder / "arrivals").open("a") as log:
            print(os.getpid(), file=log)


def draw_or_die(model, unit, budget):
    time.sleep(0.002)
    if unit == 250 and not (model.folder / "died").exists():
        (model.folder / "died").touch()
        os._exit(1)
    return draw(10, unit, budget)


def test_results_do_not_depend_on_where_they_are_made():
    with ThreadPoolExecutor(3) as threads:
        assert drawn(jobs=2) == drawn(executor=threads) == drawn()


def test_processes_and_their_loss():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert drawn(executor=pool) == drawn()
        with pytest.raises(ax.InputError, match="jobs="):
            list(spread(draw, threading.Lock(), [1], Budget(executor=pool), "drawing"))
        with pytest.raises(ax.Error, match="lost its workers while dying"):
            list(spread(die, None, [1], Budget(executor=pool), "dying"))


def test_a_cluster_gets_the_model_once_per_worker_and_outlives_one(dask, tmp_path):
    budget = Budget.start(seed=3, executor=dask)
    assert list(spread(draw_or_die, Model(tmp_path), range(500), budget, "drawing")) == drawn()
    assert (tmp_path / "died").exists()
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(set(arrivals)) == len(arrivals) >= 2


def test_errors_come_back_from_a_cluster(dask):
    with pytest.raises(ax.InputError, match="unit 0 is wrong"):
        list(spread(refuse, None, range(3), Budget(executor=dask), "refusing"))


def test_the_time_limit_holds_when_no_worker_answers():
    class Silent(Executor):
        def submit(self, *_):
            return Future()

    assert drawn(executor=Silent(), time_limit=0.05) == drawn()


def test_work_does_not_run_far_ahead_of_its_reader():
    started = []
    outcomes = spread(
        lambda _, unit, __: started.append(unit), None, range(10**6), Budget(jobs=2), ""
    )
    next(outcomes)
    outcomes.close()
    assert len(started) < 20_000


def test_progress_goes_to_standard_error_when_asked_for(capsys):
    expected = drawn()
    assert capsys.readouterr() == ("", "")
    assert drawn(progress=True) == expected
    out, err = capsys.readouterr()
    assert not out and "drawing" in err and "100%" in err
