"""From what a user gives as a model, data and knowledge, to the subject of the questions.

Rules and derived columns are imported only where there are some, so that a first call is quick.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Entities
from asp_explain.errors import InputError, notify
from asp_explain.models.distributions import Distribution
from asp_explain.models.fingerprint import Fingerprint
from asp_explain.models.importers.agreement import require_agreement
from asp_explain.models.importers.columns import Given
from asp_explain.models.importers.estimators import is_estimator, open_estimator
from asp_explain.models.importers.functions import open_function
from asp_explain.models.kinds import BlackBox, ScoredModel
from asp_explain.models.space import Space
from asp_explain.models.subject import Subject
from asp_explain.text import Text

if TYPE_CHECKING:
    from asp_explain.asp.parser import Constants
    from asp_explain.models.knowledge import Knowledge


def open_subject(
    source: Any,
    given: Given,
    knowledge: Any,
    distribution: Any,
    derived: Any,
    constants: "Constants | None",
) -> tuple[Subject, pd.DataFrame | None]:
    """The subject, and the data as the model takes it. `source` is a model, or rules as `Text`."""
    if isinstance(distribution, Mapping):
        given = replace(given, declared=distribution)
    if derived:
        from asp_explain.models.derivations import Derivations
        from asp_explain.models.derived import DerivedModel

        derivations = Derivations.of(derived)
        if given.data is not None:
            named = given.data.set_axis(given.labels, axis=1)
            derivations = derivations.typed(given.labels, named.dtypes)
            given = replace(given, data=derivations.recomputed(named), labelled=True)
    model = _open_model(source, given, knowledge, constants)
    rows = _rows(model.space, given)
    if isinstance(model, ScoredModel):
        require_agreement(model, rows)
    can_be_refitted = not (isinstance(source, Text) or hasattr(source, "_as_model"))
    fingerprint = Fingerprint.of(model, rows, source) if can_be_refitted else Fingerprint()
    notes: tuple[str, ...] = ()
    if derived:
        model = DerivedModel.of(model, derivations, given.data)
        notes = tuple(dict.fromkeys(derivations.unmatched(model.space)))
        for note in notes:
            notify(note[0].lower() + note[1:])
        rows = _rows(model.space, given)
    drawn = Distribution.of(distribution, model.space, rows)
    rules = _load_rules(knowledge, source, model.space, constants)
    subject = Subject(model, drawn, rules, fingerprint=fingerprint, notes=notes)
    subject.check()
    return subject, given.data


def _open_model(
    source: Any, given: Given, knowledge: Any, constants: "Constants | None"
) -> BlackBox:
    if isinstance(source, Text):
        from asp_explain.models.knowledge.classifier import rule_model

        return rule_model(source, given.data, constants, knowledge)
    if given.data is None and not given.declared and knowledge is not None:
        from asp_explain.models.knowledge.domains import domains

        given = replace(given, declared=domains(knowledge, constants))
    if hasattr(source, "_as_model"):  # A `Circuit` or a `BinaryNetwork`.
        model: BlackBox = source._as_model(given.data)
        return model
    if is_estimator(source):
        return open_estimator(source, given)
    if callable(function := getattr(source, "predict", source)):
        return open_function(function, given)
    raise InputError(
        f"a {type(source).__name__} is no model. Give a fitted estimator, a model file, a "
        "Circuit, a BinaryNetwork, or a function from a data frame to labels."
    )


def _rows(space: Space, given: Given) -> Entities:
    return np.zeros((0, len(space))) if given.data is None else space.encode(given.data)


def _load_rules(
    knowledge: Any, source: Any, space: Space, constants: "Constants | None"
) -> "Knowledge | None":
    if knowledge is None and not constants:
        return None
    from asp_explain.asp.constants import note_unused
    from asp_explain.models.knowledge import Knowledge

    rules = Knowledge.load(knowledge, space, constants)
    note_unused(constants, [*rules.texts, source] if isinstance(source, Text) else rules.texts)
    return rules
