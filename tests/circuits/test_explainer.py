"""Circuits and networks as users explain them: through `Explainer` and the command line."""

import io
import subprocess
import sys
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from tests.circuits.oracles import EXAMPLE
from tests.circuits.samples import FILES

ONES = {"x1": 1, "x2": 1, "x3": 1}
#: Computes the worked example: one unit for x2 ∧ (x1 ∨ x3), one for all three off, and their OR.
NETWORK = ax.BinaryNetwork([[[1, -1], [2, -1], [1, -1]], [1, 1]], [[-2, -3], 0])


@pytest.fixture(params=["circuit", "network"])
def example(request):
    return NETWORK if request.param == "network" else ax.Circuit.from_formula(EXAMPLE)


def test_shap_of_the_worked_example(example):
    uniform = ax.Explainer(example).shap(ONES, fractions=True)
    assert uniform.values.tolist() == [[F(1, 24), F(5, 12), F(1, 24)]]
    chances = {name: {1: p, 0: 1 - p} for name, p in zip(ONES, [0.25, 2 / 3, 0.9], strict=True)}
    product = ax.Explainer(example, distribution=chances).shap(ONES, fractions=True)
    assert product.values.tolist() == [[F(1, 48), F(19, 60), F(1, 48)]]


@pytest.mark.parametrize("engine", ["auto", "clingo"])
def test_interventions_on_the_worked_example(example, engine):
    explainer = ax.Explainer(example)
    scores = explainer.resp(ONES, engine=engine).to_frame().set_index("feature").sort_index()
    assert scores.x_resp.tolist() == [1 / 2, 1, 1 / 2]
    assert scores.resp.tolist() == [1 / 4, 1 / 2, 1 / 4]
    assert explainer.counterfactuals(ONES, limit=None, engine=engine).changes == [{"x2": 0}]


def test_at_most_one():
    circuit = ax.Circuit.from_formula("~(x1 & x2) & ~(x1 & x3) & ~(x2 & x3)")
    values = ax.Explainer(circuit).shap([[0, 0, 1]], fractions=True).values
    assert values.tolist() == [[F(1, 3), F(1, 3), F(-1, 6)]]


def test_files_on_the_command_line(tmp_path):
    (tmp_path / "f.nnf").write_text(FILES["d4.nnf"])
    (tmp_path / "data.csv").write_text("x3,x1,x2\n1,1,1\n")
    arguments = ["shap", "f.nnf", "--data=data.csv", "--distribution=uniform", "--format=csv"]
    command = [sys.executable, "-m", "asp_explain", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    scores = pd.read_csv(io.StringIO(done.stdout)).set_index("feature").shap
    assert scores.to_dict() == pytest.approx({"x1": 1 / 24, "x2": 5 / 12, "x3": 1 / 24})


def test_the_published_network(reference_data, tmp_path):
    folder = reference_data / "network"
    table = pd.read_csv(folder / "weights_shap.csv")
    expected = table.filter(like="shap_").map(F).to_numpy()
    ax.BinaryNetwork.load(folder / "weights.json").compile().save(tmp_path / "network.nnf")
    circuit = ax.Circuit.load(tmp_path / "network.nnf")
    assert circuit.predict(table).tolist() == table.label.tolist()
    assert np.array_equal(ax.Explainer(circuit).shap(table, fractions=True).values, expected)
    floats = ax.Explainer(folder / "weights.json").shap(table).values
    assert floats == pytest.approx(expected.astype(float), abs=1e-13)
