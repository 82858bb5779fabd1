import random
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from oxidd.bcdd import BCDDManager
from oxidd.bdd import BDDManager

import asp_explain as ax
from asp_explain.asp import determinism
from asp_explain.circuits import draft
from asp_explain.circuits.formats import files as reading
from asp_explain.errors import Notice
from tests.circuits.oracles import cube
from tests.circuits.samples import FILES, TABLE, VTREE


@pytest.fixture
def load(tmp_path):
    def load(name, content=None, **options):
        (tmp_path / "f.vtree").write_text(VTREE)
        (tmp_path / name).write_bytes((FILES[name] if content is None else content).encode())
        return ax.Circuit.load(tmp_path / name, **options)

    return load


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_function(load, name):
    windows = "\ufeff" + FILES[name].replace(" ", " \t").replace("\n", " \r\n\r\n")
    for content in (FILES[name], windows, FILES[name].rstrip()):
        assert load(name, content).predict(cube(3)).tolist() == TABLE


@pytest.mark.parametrize("name", [name for name in FILES if name != "d4.nnf"])
def test_a_file_cut_anywhere_is_refused(load, name):
    for end in range(len(FILES[name].rstrip())):
        with pytest.raises(ax.InputError, match=name):
            load(name, FILES[name][:end])


def test_a_cut_d4_file_is_refused_unless_it_is_another_whole_one(load):
    whole = ["o 1 0\no 2 0\nt 3 0\n2 3 1 0\n2 3 -1 3 0\n1 2 2 0"]
    for end in range(len(FILES["d4.nnf"].rstrip())):
        if FILES["d4.nnf"][:end].rstrip() not in whole:
            with pytest.raises(ax.InputError, match=r"d4\.nnf"):
                load("d4.nnf", FILES["d4.nnf"][:end])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("c2d.nnf", "A 2 1 2\n", "A 2 1 99\n", ":9: gate 6 reads gate 99, which is missing"),
        ("c2d.nnf", "A 2 1 2\n", "A 2 1 7\n", r":\d+: gate [67] is on a cycle"),
        ("c2d.nnf", "A 2 1 2\n", "A 2 1 0\n", ":9: gate 6 is not decomposable.*`x1`.*compile=True"),
        ("c2d.nnf", "O 1 2 0 6", "O 0 2 0 2", ":10: gate 7 is not deterministic.*compile=True"),
        ("c2d.nnf", "L 3", "L 4", ":5: there is no variable 4"),
        ("c2d.nnf", "A 2 1 2\n", "A 2 1 -2\n", ":9: no node is numbered -2"),
        ("d4.nnf", "2 3 1 0", "2 7 1 0", ":4: gate 2 reads gate 7, which is missing"),
        ("d4.nnf", "2 3 1 0", "2 3 1 2 0", ":6: gate 1 is not decomposable"),
        ("d4.nnf", "2 3 1 0", "2 3 3 0", ":2: gate 2 is not deterministic"),
        ("d4.nnf", "2 3 1 0", "2 1 1 0", r":\d: gate [12] is on a cycle"),
        ("d4.nnf", "2 3 1 0", "3 2 1 0", ":4: gate 3 has an edge, but no"),
        ("f.sdd", "L 2 0 1", "L 2 2 1", ":3: node 2 of .* is not the leaf of variable 1"),
        ("f.sdd", "D 0 3 4 1 7 8 11", "D 0 3 4 1 7 1 11", "gate 0 is not deterministic"),
        ("f.sdd", "L 3 2 2", "L 2 2 2", ":4: gate 2 is defined twice"),
        ("f.cnf", "p cnf 3 3", "p cnf 3 2", "announces 2 clauses, but the file has 3"),
        ("f.cnf", "2 -3 0", "2 -3.0 0", ":4: this line should read"),
        ("f.bdd", "5 1 2 3", "5 2 2 3", "gate 5 is not decomposable: a branch tests again `x3`"),
        ("f.dddmp", "-1 -2\n", "-1 -9\n", "reads gate 9, which is missing"),
    ],
)
def test_faults_are_located(load, name, old, new, message):
    assert old in FILES[name]
    with pytest.raises(ax.InputError, match=message):
        load(name, FILES[name].replace(old, new, 1))


def test_a_faulty_circuit_can_be_compiled(load):
    overlapping = FILES["c2d.nnf"].replace("O 1 2 0 6", "O 0 2 0 2")
    assert load("c2d.nnf", overlapping, compile=True).predict(cube(3)).tolist() == TABLE


@pytest.mark.parametrize("name", FILES)
def test_compilers_output_needs_no_solver(load, name, monkeypatch):
    monkeypatch.delattr(determinism, "overlapping_gate")
    assert load(name).count() == 4


def test_variables_that_the_circuit_does_not_read(load, tmp_path):
    assert load("d4.nnf", features=5).count() == 16
    assert load("c2d.nnf", FILES["c2d.nnf"].replace(" 3\n", " 70\n", 1)).count() == 2**69
    assert load("f.sdd", "sdd 1\nT 0\n").count() == 8
    with pytest.warns(Notice, match=r"g\.vtree is absent"):
        assert load("g.sdd", FILES["f.sdd"]).count() == 4
    assert load("g.sdd", "sdd 1\nL 0 0 -1\n", vtree=tmp_path / "f.vtree").count() == 4
    with pytest.raises(ax.InputError, match="3 variables but 2 names"):
        load("d4.nnf", features=["a", "b"])


@pytest.mark.parametrize(
    ("name", "content", "models"),
    [
        ("a.cnf", "p cnf 2 0\n", 4),
        ("a.cnf", "p cnf 2 1\n0\n", 0),
        ("a.cnf", "p cnf 2 2\n1\n2 0 1 -1 0\n%\n0\n", 3),
        ("a.nnf", "nnf 1 0 2\nA 0\n", 4),
        ("a.nnf", "nnf 1 0 2\nO 0 0\n", 0),
        ("a.nnf", "f 1 0\n", 0),
        ("a.nnf", "a 1 0\no 2 0\no 3 0\nt 4 0\n2 4 1 0\n3 4 2 0\n3 4 -2 3 0\n1 2 0\n1 3 0\n", 3),
        ("a.bdd", "0 0 1\n", 1),
    ],
)
def test_corner_cases(load, name, content, models):
    assert load(name, content).count() == models


@pytest.mark.parametrize("kind", [BDDManager, BCDDManager])
@pytest.mark.parametrize("seed", range(8))
def test_diagrams_as_oxidd_writes_them(tmp_path, kind, seed):
    rng = random.Random(seed)
    manager = kind(1000, 1000, 1)
    manager.add_named_vars("abcde")
    manager.set_var_order(rng.sample(range(5), 5))
    function = manager.true()
    for _ in range(seed):
        function = function ^ (manager.var(rng.randrange(5)) & ~manager.var(rng.randrange(5)))
    manager.export_dddmp(tmp_path / "f.dddmp", [function], ascii=True)
    circuit = ax.Circuit.load(tmp_path / "f.dddmp")
    entities = [dict(zip("abcde", bits, strict=True)) for bits in cube(5)]
    expected = [function.eval(enumerate(map(bool, bits))) for bits in cube(5)]
    assert circuit.predict(entities).tolist() == expected


NAMES = ['say "hi" \\', "<b>&amp;\\N", "größe\nneu"]


def test_saving_keeps_names_and_never_replaces_the_input(load, tmp_path):
    circuit = load("c2d.nnf", features=NAMES)
    circuit.save(tmp_path / "named.nnf")
    again = ax.Circuit.load(tmp_path / "named.nnf")
    assert (again.features, again.size) == (tuple(NAMES), circuit.size)
    header, *rows = (
        line.split() for line in (tmp_path / "named.nnf").read_text().splitlines()[:-1]
    )
    edges = sum(int(row[1 + (row[0] == "O")]) for row in rows if row[0] != "L")
    assert header == ["nnf", str(len(rows)), str(edges), "3"]
    with pytest.raises(ax.InputError, match="is an input"):
        circuit.save(tmp_path / "c2d.nnf")


def test_names_stay_text_in_a_drawing(load, tmp_path):
    load("f.cnf", features=NAMES).save(tmp_path / "f.dot")
    assert r'label="say \"hi\" \\"' in (tmp_path / "f.dot").read_text()
    if not shutil.which("dot"):
        pytest.skip("Graphviz is absent")
    svg = subprocess.run(["dot", "-Tsvg", tmp_path / "f.dot"], capture_output=True, check=True)
    texts = {node.text for node in ElementTree.fromstring(svg.stdout).findall(".//{*}text")}
    assert texts == {*NAMES[:2], "größe", "neu", "0", "1"}


def test_size_limits(load, monkeypatch):
    with pytest.raises(ax.LimitError, match=r"a\.cnf:1: .*200,000 features"):
        load("a.cnf", "p cnf 1000000000000 0\n")
    with pytest.raises(ax.LimitError, match="time ran out"):
        load("c2d.nnf", time_limit=0)
    monkeypatch.setattr(draft, "GATE_LIMIT", 5)
    with pytest.raises(ax.LimitError, match="5 gates"):
        load("c2d.nnf")
    monkeypatch.setattr(reading, "FILE_LIMIT", 10)
    with pytest.raises(ax.LimitError, match="over the limit"):
        load("c2d.nnf")


def test_the_published_cnf(reference_data):
    path = reference_data / "network" / "network.cnf"
    circuit, entities = ax.Circuit.load(path), np.array(cube(13))
    expected = np.ones(len(entities), dtype=bool)
    for line in path.read_text().splitlines()[1:]:
        literals = np.array(line.split()[:-1], dtype=int)
        expected &= (entities[:, abs(literals) - 1] == (literals > 0)).any(axis=1)
    assert circuit.count() == 4096
    assert circuit.predict(entities).tolist() == expected.tolist()


def test_the_first_dddmp_names_only_the_variables_in_use(tmp_path):
    header = ".ver DDDMP-1.0\n.mode A\n.varinfo 0\n.nnodes 3\n.nvars 4\n.nsuppvars 2\n"
    header += ".varnames a b\n.ids 1 3\n.permids 1 3\n.auxids 1 3\n.nroots 1\n.rootids 3\n"
    (tmp_path / "f.bdd").write_text(f"{header}.nodes\n1 T 1 0 0\n2 3 1 1 -1\n3 1 0 2 -1\n.end\n")
    circuit = ax.Circuit.load(tmp_path / "f.bdd")
    assert circuit.features == ("x1", "a", "x3", "b")
    assert circuit.count() == circuit.condition({"a": 1, "b": 1}).count() == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [("c p show 1 0", "projection"), ("c ind 1 0", "projection"), ("c p weight 1 .3 0", "weights")],
)
def test_what_a_model_counter_would_read_in_a_cnf_gets_a_notice(line, message, tmp_path):
    (tmp_path / "f.cnf").write_text(f"p cnf 2 1\n{line}\n1 2 0\n")
    with pytest.warns(UserWarning, match=f"f.cnf:2: the {message} .* ignored"):
        assert ax.Circuit.load(tmp_path / "f.cnf").count() == 3
