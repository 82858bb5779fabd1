"""Comparisons of entities, in which a missing value equals a missing value."""

import numpy as np

from asp_explain.arrays import Bools, Entities, Ints


def differs(candidates: Entities, entity: Entities) -> Bools:
    return np.asarray((candidates != entity) & ~(np.isnan(candidates) & np.isnan(entity)))


def distinct_entities(rows: Entities) -> tuple[Ints, Ints]:
    """Where each distinct row first occurs, and which of those each row is."""
    # Rows are compared as bytes, so NaN and zero each get one form, and no row is empty.
    cells = np.zeros((len(rows), rows.shape[1] + 1))
    cells[:, 1:] = np.where(np.isnan(rows), np.nan, rows + 0.0)
    keys = cells.view(np.dtype((np.void, cells.shape[1] * cells.itemsize))).ravel()
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return first, same
