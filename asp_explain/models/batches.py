"""Entities in batches that keep a slow model from overrunning the time limit."""

import time
from collections.abc import Iterator

import numpy as np

from asp_explain.arrays import Entities
from asp_explain.runtime.budget import Budget

_BATCH_SECONDS = 0.25
_FIRST_BATCH = 64


def paced(entities: Entities, most: int, budget: Budget) -> Iterator[Entities]:
    """Under a time limit, each takes a fraction of a second, as far as the earlier ones tell."""
    timed = budget.time_limit is not None
    start, size = 0, min(most, _FIRST_BATCH) if timed else most
    while start < len(entities):
        budget.check("asking the model")
        began = time.monotonic()
        yield entities[start : start + size]
        start += size
        if timed:
            seconds = max(time.monotonic() - began, 1e-3)
            size = int(np.clip(size * _BATCH_SECONDS / seconds, 1, most))
