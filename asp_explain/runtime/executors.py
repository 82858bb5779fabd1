"""Independent units of work, on this machine's cores or on an executor."""

import pickle
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Generic, TypeVar

from asp_explain.errors import Error, InputError
from asp_explain.runtime.budget import Budget, current_deadline
from asp_explain.runtime.interpreters import Interpreters
from asp_explain.runtime.progress_bar import with_bar

Shared = TypeVar("Shared")
Unit = TypeVar("Unit")
Returned = TypeVar("Returned")

_BATCHES_PER_WORKER = 16  # Enough to even out units of unequal cost.
_LARGEST_BATCH = 1024
_AHEAD_PER_WORKER = 8  # Batches under way, which bounds the outcomes that wait in memory.
_GRACE_SECONDS = 1.0  # For workers to report what they know once the time is up.
_POLL_SECONDS = 0.1


def spread(
    work: Callable[[Shared, Unit, Budget], Returned],
    shared: Shared,
    units: Sequence[Unit],
    budget: Budget,
    doing: str,
    compiled: bool = False,
) -> Iterator[Returned]:
    """Yield `work(shared, unit, budget)` for each unit, in order.

    `work` is a module's function. It returns what it knows when the budget expires, and it seeds
    its samples by the unit, so that results do not depend on where it runs. `jobs` are processes,
    or threads if the work is `compiled`: kernels release the interpreter lock, and clingo runs in
    processes of its own.
    """
    job = _Job(work, shared, budget.alone())
    with ExitStack() as stack:
        if budget.executor is not None and len(units):
            outcomes = _gather(_pool(budget.executor, job), job, units, doing)
        elif budget.jobs > 1 and len(units) > 1:
            jobs = min(budget.jobs, len(units))
            run: Callable[..., Any] = job.run
            if not compiled:
                run = stack.enter_context(Interpreters(run, jobs - 1, job.budget))
            threads = ThreadPoolExecutor(jobs)
            stack.callback(threads.shutdown, cancel_futures=True)
            pool = _Pool(partial(threads.submit, run), jobs, threads=True)
            outcomes = _gather(pool, job, units, doing)
        else:
            outcomes = map(job.one, units)
        yield from with_bar(outcomes, len(units), doing, budget.progress)


def cluster(address: str) -> Executor:
    """The executor of the Dask cluster whose scheduler listens at an address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'asp-explain[dask]'") from None
    try:
        executor: Executor = Client(address, timeout=10).get_executor()
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers ({error}). Check the address.") from None
    return executor


@dataclass(frozen=True)
class _Job(Generic[Shared, Unit, Returned]):
    work: Callable[[Shared, Unit, Budget], Returned]
    shared: Shared
    budget: Budget

    def one(self, unit: Unit) -> Returned:
        return self.work(self.shared, unit, self.budget)

    def run(self, batch: Sequence[Unit]) -> list[Returned]:
        current_deadline.set(self.budget.deadline)  # This may be another thread or process.
        return [self.one(unit) for unit in batch]


@dataclass(frozen=True)
class _Pool:
    submit: Callable[[Any], Any]  # From a batch to a future of its outcomes.
    workers: int
    threads: bool = False  # A running thread sees the budget, so its answer is worth the wait.


def _pool(executor: Any, job: _Job[Any, Any, Any]) -> _Pool:
    client = getattr(executor, "_client", executor)
    if hasattr(client, "nthreads"):
        return _dask_pool(client, job)
    if not hasattr(executor, "submit"):
        raise InputError(f"executor is {executor!r}. Give a concurrent.futures.Executor.")
    workers = getattr(executor, "_max_workers", 8)
    threads = isinstance(executor, ThreadPoolExecutor)
    return _Pool(partial(executor.submit, job.run), workers, threads)


def _dask_pool(client: Any, job: _Job[Any, Any, Any]) -> _Pool:
    from distributed.protocol.pickle import dumps

    # The result of a task travels to each worker once, and unlike scattered data it is made
    # again if the workers that hold it die.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = client.submit(bytes, dumps(job), pure=False)
    workers = max(sum(client.nthreads().values()), 1)
    return _Pool(lambda batch: client.submit(_run_pickled, held, dumps(batch), pure=False), workers)


_unpickled_once = lru_cache(maxsize=2)(pickle.loads)


def _run_pickled(job: bytes, batch: bytes) -> Any:
    return _unpickled_once(job).run(pickle.loads(batch))


def _gather(
    pool: _Pool, job: _Job[Any, Unit, Returned], units: Sequence[Unit], doing: str
) -> Iterator[Returned]:
    """The outcomes in the units' order, with a bounded number of batches under way."""
    waiting = iter(units)
    batches = (list(islice(waiting, size)) for size in _batch_sizes(len(units), pool.workers))
    started: deque[tuple[list[Unit], Any]] = deque()
    late = 0.0
    try:
        while True:
            if not job.budget.expired:
                room = pool.workers * _AHEAD_PER_WORKER - len(started)
                started.extend((batch, pool.submit(batch)) for batch in islice(batches, room))
            if not started:
                break
            batch, future = started[0]
            if future.done():
                yield from started.popleft()[1].result()
            elif late < _GRACE_SECONDS or (pool.threads and future.running()):
                with suppress(TimeoutError):
                    future.exception(timeout=_POLL_SECONDS)
                if job.budget.expired and not future.done():
                    late += _POLL_SECONDS
            else:  # The worker is busy or gone. Here, with no time left, the work ends at once.
                started.popleft()[1].cancel()
                yield from job.run(batch)
        yield from map(job.one, waiting)
    except Exception as error:
        raise _explained(error, doing) from error.__cause__
    finally:
        for _, future in started:
            future.cancel()


def _batch_sizes(units: int, workers: int) -> Iterator[int]:
    """They shrink towards the end, so that the workers finish together."""
    usual = min(units // (workers * _BATCHES_PER_WORKER) + 1, _LARGEST_BATCH)
    while units:
        size = min(usual, units // (2 * workers) + 1)
        yield size
        units -= size


def _explained(error: Exception, doing: str) -> Exception:
    if isinstance(error, BrokenExecutor | CancelledError) or type(error).__name__ == "KilledWorker":
        return Error(f"the executor lost its workers while {doing}. Check their logs and memory.")
    if isinstance(error, pickle.PicklingError) or re.match("(Can't|cannot) pickle", str(error)):
        return InputError(f"the work cannot go to other processes ({error}). Use jobs= instead.")
    return error
