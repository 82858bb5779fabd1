"""What the release at a310a45 wrote still opens, and what it offered is still there."""

import json
from functools import cache
from itertools import product

import pytest
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.cli.app import app
from tests.release import calls

SURFACE = calls.read("surface.json")
RESULTS = sorted(path.stem for path in (calls.FILES / "results").glob("*.json"))
ENTITIES = list(product([0, 1], repeat=3))

#: Arguments that now accept all that they did and more, with the form that they must have instead.
WIDENED = {
    "Database why_not () sql: positional or keyword at 0, required": (
        "Database why_not () sql: positional or keyword at 0, default None"
    ),
    "why-not --sql: nargs 1, required": "why-not --sql: nargs 1, default None",
    "why --by: nargs 1, default None": "why --by: nargs 1, repeatable, default None",
}


@pytest.fixture(autouse=True)
def among_the_files(monkeypatch):
    monkeypatch.chdir(calls.FILES)


@cache
def asked_again(name):
    return calls.CALLS[name]()


def missing(part, described):
    promised = {WIDENED.get(line, line) for line in SURFACE[part]}
    return sorted(promised - set(calls.lines(described)))


def assert_holds(new, old, path):
    """Every stored value is still given. New fields may stand beside them."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), path
        for name in old:
            assert_holds(new[name], old[name], f"{path}.{name}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for position, inner in enumerate(old):
            assert_holds(new[position], inner, f"{path}[{position}]")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), path


def test_every_call_has_a_stored_result():
    assert sorted(calls.CALLS) == RESULTS


@pytest.mark.parametrize("name", [name for name in RESULTS if name != "why_lineage"])
def test_a_stored_result_verifies(name):
    done = CliRunner().invoke(app, ["verify", f"results/{name}.json"])
    assert done.exit_code == 0, done.output
    assert "holds up" in done.stdout


def test_a_stored_lineage_opens_but_is_checked_only_in_python():
    done = CliRunner().invoke(app, ["verify", "results/why_lineage.json"])
    assert isinstance(done.exception, ax.InputError)
    assert "verify() in Python" in str(done.exception)


def test_an_edited_result_does_not_verify(tmp_path):
    edited = tmp_path / "edited.json"
    edited.write_text(json.dumps(calls.read("results/why_join.json") | {"status": "sampled"}))
    done = CliRunner().invoke(app, ["verify", str(edited)])
    assert isinstance(done.exception, ax.VerificationError)


@pytest.mark.parametrize("name", RESULTS)
def test_a_call_gives_the_stored_values(name):
    stored, result = calls.read(f"results/{name}.json"), asked_again(name)
    del stored["version"], stored["digest"]
    assert_holds(calls.document(result), stored, name)


@pytest.mark.parametrize("name", ["why_lineage", "repairs", "shap_circuit"])
def test_a_result_verifies_in_python(name):
    assert asked_again(name).verify().checked


def test_the_conflicts_are_the_same():
    assert sorted(map(sorted, asked_again("repairs_subset").conflicts())) == [
        [("customers", 0), ("customers", 1)],
        [("customers", 0), ("customers", 2)],
        [("customers", 1), ("customers", 2)],
        [("orders", 0), ("orders", 1)],
    ]


def test_the_knowledge_file_passes_the_check():
    done = CliRunner().invoke(app, ["check", "knowledge.lp", "--data", "people.csv"])
    assert done.exit_code == 0, done.output


def test_the_saved_circuit_opens():
    circuit = ax.Circuit.load("circuit.nnf")
    assert circuit.features == ("a", "b", "c")
    assert list(circuit.predict(ENTITIES)) == [b if a else c for a, b, c in ENTITIES]


@pytest.mark.parametrize("path", ["network.json", "network.npz"])
def test_a_saved_network_opens(path):
    network = ax.BinaryNetwork.load(path)
    assert network.features == ("a", "b", "c")
    assert list(network.predict(ENTITIES)) == [0, 0, 1, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("part", ["names", "commands", "returned"])
def test_the_surface_is_still_there(part):
    assert missing(part, getattr(calls, part)()) == []


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_keeps_its_members_fields_and_columns(name):
    assert missing(name, calls.shape(asked_again(name))) == []


def test_the_options_of_every_call_are_still_taken():
    options = {"time_limit": 60, "seed": 1, "samples": 10, "jobs": 1, "progress": False}
    result = calls.shop().why(calls.JOIN, executor=None, **options)
    assert_holds(result.to_dict()["options"], {"time_limit": 60, "seed": 1, "samples": 10}, "")


def test_the_options_for_reading_tables_are_still_taken():
    reading = {"delimiter": ",", "decimal": ".", "date_format": "%d/%m/%Y", "encoding": "utf-8"}
    database = ax.Database("shop", header_row=1, null="NA", text=["name"], **reading)
    assert list(database.why(calls.JOIN).answers) == [("Lisbon",)]
