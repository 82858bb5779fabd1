"""Write the stored files: `python -m tests.release.write`.

Run this at a released commit only. The files record what that release wrote and offered, so
writing them again to make a test pass would hide the break that the test has found.

A result names its inputs by absolute paths. Here they are made relative, and the digest is
computed again as the release does it. Nothing else in a result is changed.
"""

import hashlib
import json
import os
import re
from pathlib import Path

import asp_explain as ax
from tests.release import calls


def write(name, value, indent=None):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def digest(document):
    content = {name: value for name, value in document.items() if name != "digest"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(re.sub(r"\.0(?=[,\]}])", "", text).encode()).hexdigest()


def portable(result):
    written, document = result.to_dict(), calls.document(result)
    assert digest(written) == written["digest"]
    return document | {"digest": digest(document)}


def main():
    os.chdir(calls.FILES)
    ax.Circuit.from_formula("(a & b) | (~a & c)").save("circuit.nnf")
    weights, biases = [[[1, -1], [1, 1], [-1, 1]], [1, 1]], [[0.5, -0.5], -1]
    network = ax.BinaryNetwork(weights, biases, ["a", "b", "c"])
    network.save("network.json")
    network.save("network.npz")

    surface = {"names": calls.names(), "commands": calls.commands(), "returned": calls.returned()}
    for name, call in calls.CALLS.items():
        result = call()
        write(f"results/{name}.json", portable(result))
        surface[name] = calls.shape(result)
    write("surface.json", {part: calls.lines(described) for part, described in surface.items()}, 1)


if __name__ == "__main__":
    main()
