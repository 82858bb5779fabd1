"""A sample is the same whether or not its kernel has been compiled."""

import numpy as np
import pytest

import asp_explain as ax
from asp_explain.formulas.counting import joint_sampling, methods, witness_sampling
from asp_explain.formulas.formula import FormulaBuilder
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import only


def in_both_forms(kernel, compute, monkeypatch):
    results = []
    for form in (kernel.plain, kernel.compiled):
        monkeypatch.setattr(kernel, "sized", lambda steps, form=form: form)
        results.append(compute())
    assert kernel.compiled.signatures
    return results


@pytest.mark.parametrize(
    ("kernel", "score"),
    [(witness_sampling._shuffle, "shapley"), (witness_sampling._toss, "banzhaf")],
)
def test_samples_of_witnesses(kernel, score, monkeypatch):
    lineage = ax.Lineage([[row, row + 1, 99] for row in range(30)])
    with only(methods.METHODS, "sampling"):
        plain, compiled = in_both_forms(
            kernel, lambda: lineage.why(score, samples=200).to_frame(), monkeypatch
        )
    assert plain.equals(compiled)


def test_the_leaves_below_each_root(monkeypatch):
    builder = FormulaBuilder()
    rows = builder.rows(np.arange(3))
    roots = builder.all_of(rows[:2], rows[1:])
    formula = builder.build()
    for owners, places in in_both_forms(
        joint_sampling._mark_below,
        lambda: joint_sampling.lines_of(formula, roots, Budget()),
        monkeypatch,
    ):
        assert (owners.tolist(), places.tolist()) == ([0, 0, 1, 1], [0, 1, 1, 2])
