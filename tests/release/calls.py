"""The calls behind the stored results, and how the public surface is read. Run them in FILES."""

import inspect
import json
from pathlib import Path

from typer.main import get_command

import asp_explain as ax
from asp_explain.cli.app import app

FILES = Path(__file__).parent / "files"

JOIN = "SELECT DISTINCT city FROM customers JOIN orders USING (name)"
TOTAL = "SELECT city, sum(amount) FROM customers JOIN orders USING (name) GROUP BY city"
RULES = "answer(City) :- customers(N,City), orders(_,N,_)."
APPLICANT = {"age": 30, "income": 20, "area": "south", "rate": 1.5}
BITS = {"a": 1, "b": 1, "c": 0}


def shop():
    return ax.Database("shop")


def dirty():
    return ax.Database("dirty")


def loan():
    return ax.Explainer("loan.lp", "people.csv", knowledge="knowledge.lp")


def circuit():
    return ax.Explainer("circuit.nnf", "bits.csv")


CALLS = {
    "why_join": lambda: shop().why(JOIN, fractions=True),
    "why_aggregate": lambda: shop().why(TOTAL),
    "why_by": lambda: shop().why(TOTAL).by("orders.name"),
    "why_rules": lambda: shop().why(rules=RULES, scores=["banzhaf", "causal_effect"]),
    "why_constraints": lambda: shop().why(JOIN, constraints="orders[name] <= customers[name]"),
    "why_cells": lambda: shop().why(JOIN, cells=True, scores="responsibility"),
    "why_lineage": lambda: ax.Lineage([["a", "b"], ["a", "c"]]).why(),
    "why_not": lambda: shop().why_not(JOIN, answer={"city": "Oslo"}),
    "repairs": lambda: dirty().repairs("constraints.lp", limit=None),
    "repairs_subset": lambda: dirty().repairs("denials.lp", "subset", limit=None),
    "repairs_cells": lambda: dirty().repairs("customers: zip -> city", limit=None, cells=True),
    "blame": lambda: dirty().blame("denials.lp", scores=["shapley", "responsibility"]),
    "answers": lambda: dirty().consistent_answers("constraints.lp", "SELECT city FROM customers"),
    "shap_circuit": lambda: circuit().shap(BITS, fractions=True),
    "shap_network_json": lambda: ax.Explainer("network.json").shap(BITS),
    "shap_network_npz": lambda: ax.Explainer("network.npz").shap(BITS, weights="banzhaf"),
    "resp": lambda: circuit().resp(BITS),
    "counterfactuals": lambda: circuit().counterfactuals(BITS, limit=None),
    "counterfactuals_knowledge": lambda: loan().counterfactuals(APPLICANT),
}


def read(name):
    return json.loads((FILES / name).read_text(encoding="utf-8"))


def document(result):
    """A result's JSON, with the paths of its inputs made relative to FILES."""
    folder = json.dumps(f"{FILES.resolve()}/")[1:-1]
    return json.loads(json.dumps(result.to_dict()).replace(folder, ""))


def arguments(function):
    """Each argument's kind, position and default. Only a positional one has a position."""
    described = {}
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind is one.VAR_KEYWORD:
            described["**"] = "further keywords"
            continue
        place = "" if one.kind is one.KEYWORD_ONLY else f" at {position}"
        default = "required" if one.default is one.empty else f"default {one.default!r}"
        described[one.name] = f"{one.kind.description}{place}, {default}"
    return described


def members(thing):
    """The public members of an object, with the arguments of those that are methods."""
    described = {}
    for name in dir(thing):
        if not name.startswith("_"):
            found = inspect.getattr_static(thing, name)
            method = inspect.isfunction(found) or isinstance(found, classmethod | staticmethod)
            described[name] = {"()": arguments(getattr(thing, name))} if method else {}
    return described


def names():
    described = {}
    for name in ax.__all__:
        found = getattr(ax, name)
        if isinstance(found, type) and issubclass(found, Exception):
            described[name] = {"bases": {base.__name__: {} for base in found.__mro__}}
        else:
            described[name] = {"()": arguments(found)}
    described["Circuit"] = {}  # Only its class methods make one.
    described["Circuit"] |= members(ax.Circuit.load("circuit.nnf"))
    described["BinaryNetwork"] |= members(ax.BinaryNetwork.load("network.json"))
    described["Database"] |= members(shop())
    described["Explainer"] |= members(circuit())
    described["Lineage"] |= members(ax.Lineage([["a"]]))
    return described


def parameters(command):
    """Each flag and short flag, and each positional argument by its position."""
    described, position = {}, 0
    for one in command.params:
        form = "switch" if getattr(one, "is_flag", False) else f"nargs {one.nargs}"
        form += ", repeatable" if one.multiple else ""
        form += ", required" if one.required else f", default {one.default}"
        if one.param_type_name == "argument":
            described[f"argument {position}"] = form
            position += 1
        else:
            described |= dict.fromkeys(one.opts + one.secondary_opts, form)
    return described


def commands():
    program = get_command(app)
    found = {"asp-explain": program, **program.commands}
    return {name: parameters(command) for name, command in found.items()}


def fields(value, path=""):
    """The path of every field in a JSON document."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from fields(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, f"{path}[]")


def shape(result):
    return {
        "members": members(result),
        "json": {path: {} for path in fields(result.to_dict())},
        "columns": {column: {} for column in result.to_frame().columns},
    }


def returned():
    """The objects that results themselves return."""
    result = CALLS["counterfactuals"]()
    return {"verify()": members(result.verify()), "program": members(result.program)}


def lines(described, before=""):
    """A nested description as one line for each fact, so that sets of them can be compared."""
    found = []
    for name, inner in described.items():
        if isinstance(inner, str):
            found.append(f"{before}{name}: {inner}")
        else:
            found += [f"{before}{name}", *lines(inner, f"{before}{name} ")]
    return sorted(found)
