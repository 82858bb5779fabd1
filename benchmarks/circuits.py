"""Binary networks: SHAP from outside and from inside, and how far compilation reaches."""

from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

import asp_explain as ax
from asp_explain.text import counted
from benchmarks.harness import Bench, isolated, require_agreement, timed

SHAPES = [(20, 10), (24, 12), (24, 24, 12), (26, 12), (28, 8), (32, 4), (32, 12), (500,)]


def run(bench: Bench) -> None:
    if bench.smoke:
        _three_ways(bench, (6, 3), [2])
        return
    if bench.data:
        _published(bench, bench.data / "network")
    _three_ways(bench, (13, 13), [1, 10, 100, 1_000])
    for network in (_network(19, 10), _network(283)):
        _per_entity(bench, network.compile())
    _reach(bench, (24, 12), "real")
    for shape in SHAPES:
        _reach(bench, shape, "±1")


def _network(*widths: int, weights: str = "±1") -> ax.BinaryNetwork:
    random = np.random.default_rng(0)
    shapes = list(pairwise([*widths, 1]))
    matrices = [random.normal(size=shape) for shape in shapes]
    biases = [random.normal(scale=0.1, size=units) for _, units in shapes]
    return ax.BinaryNetwork(matrices if weights == "real" else list(map(np.sign, matrices)), biases)


def _entities(model, count: int) -> pd.DataFrame:
    bits = np.random.default_rng(1).integers(2, size=(count, len(model.features)))
    return pd.DataFrame(bits, columns=model.features)


def _published(bench: Bench, folder) -> None:
    seconds, circuit = timed(lambda: ax.BinaryNetwork.load(folder / "weights.json").compile())
    work = "Compiling Bertossi and León's 13-13-1 network"
    bench.line(work, f"{seconds:.2g} s, {circuit.size:,} gates", "2 s", seconds < 2)
    table = pd.read_csv(folder / "weights_shap.csv")
    seconds, found = timed(lambda: ax.Explainer(circuit).shap(table, fractions=True))
    equal = np.array_equal(found.values, table.filter(like="shap_").map(Fraction))
    bench.line(f"Its SHAP as fractions, {len(table)} entities", f"{seconds:.2g} s", "equal", equal)
    seconds, models = timed(lambda: ax.Circuit.load(folder / "network.cnf").count())
    bench.line("Counting their CNF", f"{models:,} in {seconds:.2g} s", "4,096", models == 4096)


def _three_ways(bench: Bench, widths: tuple[int, ...], counts: list[int]) -> None:
    """The black boxes are asked about every input. The open box includes its compilation."""
    network = _network(*widths)
    data, circuit = _entities(network, 1_000), network.compile()
    models = {
        "black-box network": lambda: network.predict,
        "black-box circuit": lambda: circuit.predict,
        "open-box circuit": lambda: _network(*widths).compile(),
    }

    def explain(model, count: int):
        explainer = ax.Explainer(model(), data, distribution="uniform")
        return explainer.shap(data[:count], target=1).values

    for model in models.values():  # Leaves out the cost of the first call.
        explain(model, counts[-1] // 10 + 1)
    for count in counts:
        runs = {name: timed(partial(explain, model, count)) for name, model in models.items()}
        for name, (_, values) in runs.items():
            require_agreement(name, values, runs["open-box circuit"][1])
        measured = ", ".join(f"{name} {seconds:.2g} s" for name, (seconds, _) in runs.items())
        bench.line(f"SHAP of {counted(count, 'entity', 'entities')}, {_name(widths)}", measured)


def _per_entity(bench: Bench, circuit: ax.Circuit) -> None:
    explainer, batch = ax.Explainer(circuit), _entities(circuit, 256)
    each = timed(lambda: explainer.shap(batch), repeats=2)[0] / len(batch)
    work = f"SHAP of one entity, {circuit.size:,} gates on {len(circuit.features)} features"
    bench.line(work, f"{1000 * each:.2g} ms", "10 ms", each < 0.01)


def _reach(bench: Bench, widths: tuple[int, ...], weights: str) -> None:
    (seconds, size), peak = isolated(_compile, widths, weights)
    work = f"Compiling {_name(widths)}, {weights} weights"
    measured = f"{f'{size:,} gates' if size else 'refused'} in {seconds:.2g} s"
    if widths == (24, 12):
        met = bool(size) and seconds < 60 and peak < 4
        bench.line(work, f"{measured} and {peak:.2g} GB", "60 s, 4 GB", met)
    else:
        bench.line(work, measured)


def _compile(widths: tuple[int, ...], weights: str) -> tuple[float, int | None]:
    """Seconds, and gates unless it is refused."""

    def size() -> int | None:
        with suppress(ax.LimitError):
            return _network(*widths, weights=weights).compile().size

    return timed(size)


def _name(widths: tuple[int, ...]) -> str:
    return f"a {'-'.join(map(str, widths))}-1 network"
