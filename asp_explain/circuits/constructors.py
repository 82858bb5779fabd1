"""Drafts from Python objects: named gates, and decision trees."""

import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any

from asp_explain.circuits.draft import Draft, GateName
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT
from asp_explain.errors import InputError, UnsupportedError, suggest

_KINDS = {"and": AND, "or": EITHER, "not": NOT}


def add_gates(gates: Mapping[str, Any], output: str | None, draft: Draft) -> None:
    """Gates as {name: (operator, inputs…)}, over the features that the draft has."""
    if not isinstance(gates, Mapping):
        raise InputError('give the gates as a mapping, such as {"g": ("and", "x1", "x2")}.')
    keys: dict[str, GateName] = {name: ~index for index, name in enumerate(draft.features or ())}
    if both := keys.keys() & set(map(str, gates)):
        raise InputError(f"`{min(both)}` names both a gate and a feature. Rename the gate.")
    keys |= {name: name for name in map(str, gates)}

    def key(name: object, reader: str) -> GateName:
        if str(name) not in keys:
            unknown = f"{reader} `{name}`, which is neither a gate nor a feature."
            raise InputError(f"{unknown} {suggest(str(name), keys)}")
        return keys[str(name)]

    for name, gate in gates.items():
        kind = _KINDS.get(str(gate[0]).lower()) if gate and isinstance(gate, tuple | list) else None
        if kind is None or (kind == NOT and len(gate) != 2):
            forms = '("and", inputs…), ("or", inputs…) or ("not", input)'
            raise InputError(f"gate `{name}` is {gate!r}. Give {forms}.")
        inputs = [key(child, f"gate `{name}` reads") for child in gate[1:]]
        draft.root = draft.define(str(name), kind, inputs)
    if output is not None:
        draft.root = key(output, "the output is")


def add_nested_tree(tree: Any, draft: Draft) -> None:
    """A tree as 0, 1 or (feature, the tree if it is 0, the tree if it is 1)."""
    indices = {name: index for index, name in enumerate(draft.features or ())}
    pending = [tree]
    while pending:
        match node := pending.pop():
            case _ if id(node) in draft.gates:
                pass
            case [str(feature), otherwise, then]:
                if draft.features is not None and feature not in indices:
                    hint = suggest(feature, indices)
                    raise InputError(f"no feature is called `{feature}`. {hint}")
                test = draft.variable(indices.setdefault(feature, len(indices)))
                draft.define(id(node), CHOICE, [test, id(then), id(otherwise)])
                pending += then, otherwise
            case _ if isinstance(node, Real) and node in (0, 1):
                draft.define(id(node), AND if node else EITHER, [])
            case _:
                raise InputError(
                    "a tree is a fitted DecisionTreeClassifier, or 0, 1 or (feature, the tree "
                    f"if it is 0, the tree if it is 1), but here is {reprlib.repr(node)}."
                )
    draft.root = id(tree)
    draft.name_features(list(indices))


def add_fitted_tree(model: Any, draft: Draft) -> None:
    """A scikit-learn tree on 0/1 features. The circuit is true for the second class."""
    tree = model.tree_
    if not hasattr(model, "classes_") or tree.value.shape[1:] != (1, 2):
        raise UnsupportedError("a circuit tells two classes apart. Give this tree to `Explainer`.")
    draft.require_variables(tree.n_features)
    if draft.features is None and hasattr(model, "feature_names_in_"):
        draft.name_features(list(model.feature_names_in_))
    splits = zip(tree.feature.tolist(), tree.threshold, strict=True)
    branches = zip(tree.children_right.tolist(), tree.children_left.tolist(), strict=True)
    labels = tree.value[:, 0].argmax(axis=1)
    for node, ((feature, threshold), ends) in enumerate(zip(splits, branches, strict=True)):
        if feature < 0:
            draft.define(node, AND if labels[node] else EITHER, [])
        elif 0 <= threshold < 1:
            draft.define(node, CHOICE, [draft.variable(feature), *ends])
        else:
            raise UnsupportedError(
                f"the tree splits `{draft.names[feature]}` at {threshold:g}, but a circuit's "
                "features are 0 or 1. Give this tree to `Explainer`."
            )
    draft.root = 0
