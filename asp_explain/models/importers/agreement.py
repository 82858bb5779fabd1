"""The check that what we read from a model predicts what the model itself does."""

from contextlib import suppress

import numpy as np

from asp_explain.arrays import Entities
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.models.kinds import ScoredModel, TreeModel
from asp_explain.models.links import FAR
from asp_explain.models.space import Space
from asp_explain.models.trees import Trees

_PROBES = 64
_GAP_PROBES, _GAP_CHANCE = 16, 0.3
_TINY = 1e-25  # LightGBM reads far smaller numbers as 0, but not in a sparse matrix.
_ROUNDING = 5e-5  # Relative. Some libraries add up thousands of terms in float32.


def require_agreement(model: ScoredModel, rows: Entities) -> None:
    """Compare on rows of the data, on mixtures of its values, and on both sides of thresholds."""
    random = np.random.default_rng(0)
    mixed = model.space.mixtures(_PROBES, random)
    probes = [rows[random.permutation(len(rows))[:_PROBES]], mixed]
    if isinstance(model, TreeModel):
        probes.append(_at_thresholds(model.trees, model.space, mixed, random))
    _compare(model, np.concatenate(probes))
    if isinstance(model, TreeModel) and not np.isnan(mixed).any(axis=0).all():
        _compare_with_gaps(model, mixed[:_GAP_PROBES], random)


def _compare_with_gaps(model: ScoredModel, entities: Entities, random: np.random.Generator) -> None:
    """A model may take missing values everywhere, among its numbers only, or nowhere."""
    gaps = random.random(entities.shape) < _GAP_CHANCE
    gaps &= np.array([not feature.narrow for feature in model.space.features])
    numeric = np.array([not feature.categorical for feature in model.space.features])
    for allowed in (gaps, gaps & numeric):
        with suppress(InputError):
            return _compare(model, np.where(allowed, np.nan, entities), labels=False)
    return None


def _at_thresholds(
    trees: Trees, space: Space, mixed: Entities, random: np.random.Generator
) -> Entities:
    """Every number sits at an edge of some test; tests that many rows reach are preferred."""
    entities = mixed.copy()
    tests = np.flatnonzero((trees.feature >= 0) & (trees.subset < 0) & (abs(trees.threshold) < FAR))
    for index in np.unique(trees.feature[tests]):
        nodes = tests[trees.feature[tests] == index]
        covers = np.cumsum(np.nan_to_num(trees.cover[nodes]) + 1e-9)
        edges = trees.threshold[nodes[covers.searchsorted(random.random(len(mixed)) * covers[-1])]]
        if np.isfinite(trees.absent[index]).all():
            edges[::8] = random.choice(trees.absent[index], len(edges[::8]))
        feature = space.features[index]
        edges = edges.astype(feature.dtype if feature.dtype.kind == "f" else float)
        above = random.random(len(edges)) < 0.5
        probes = np.where(above, np.nextafter(edges, np.inf), edges)
        probes = np.where(abs(probes) < _TINY, np.sign(probes) * _TINY, probes)
        if feature.narrow and not feature.categorical:
            whole = np.floor(edges) + above
            probes = np.where(feature.holds(whole), whole, mixed[:, index])
        entities[:, index] = probes
    return entities


def _compare(model: ScoredModel, entities: Entities, labels: bool = True) -> None:
    assert model.scores
    theirs, ours = model.scores(entities), model.replay(entities)
    rounding = _ROUNDING * (abs(ours).max(axis=1) + np.median(abs(ours)))
    wrong = ~np.isclose(ours, theirs, rtol=0, atol=rounding[:, None]).all(axis=1)
    if labels and len(model.classes) > 1:
        shifted = ours + model.extreme_offsets[:, None]  # By (end of the cut's range, row, class).
        ranked, (best, other_best) = np.sort(shifted), shifted.argmax(axis=2)
        leads = (ranked[..., -1] - ranked[..., -2]).min(axis=0)
        clear = (leads > 2 * rounding + 1e-6) & (best == other_best)
        expected = np.array(model.classes)[best]
        wrong |= clear & (expected != model.predict(entities))
    if wrong.any():
        raise UnsupportedError(
            "what was read from the model does not predict as the model does, for instance at "
            f"{model.space.decode(entities[wrong.argmax()])}. "
            "Pass `model.predict` to explain it as a black box."
        )
