"""How SHAP scores are shown."""

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.questions.shap.findings import ShapFindings
from asp_explain.report.view import (
    Beeswarm,
    Chart,
    Ranking,
    Section,
    View,
    Waterfall,
    number,
    score,
)
from asp_explain.scores import Status
from asp_explain.text import counted

_SHOWN = 3  # Entities that get a section of their own.

_NAMES = {"shapley": "SHAP", "banzhaf": "Banzhaf", "semivalue": "semivalue"}
_MEANINGS = {
    "shapley": "its mean gain in G over all orders of the features",
    "banzhaf": "its mean gain in G over all sets of the other features",
    "semivalue": "its gains in G, weighted by the coalition's size",
}
_DISTRIBUTIONS = {
    "marginal": "drawn independently, each with its frequencies in the data",
    "uniform": "drawn independently, each uniformly from its values",
    "product": "drawn independently, with the given probabilities",
    "background": "taken together from a row of the data",
    "empirical": "taken from a row of the data that agrees with the entity on S",
    "path": "left to the trees' own weights",
}
_OUTPUTS = {"raw": "the raw score", "probability": "the probability", "label": "the indicator"}


def shap_view(found: ShapFindings, seed: int, top: int) -> View:
    question, known = found.question, np.flatnonzero(found.attribution.explained)
    shown = known[: min(_SHOWN, top)]
    sections = [_overview(found, known, top)] if len(known) > 1 else []
    for entity, output in zip(shown, found.outputs(shown), strict=True):
        sections.append(_entity_section(found, entity, output, top))
    if not sections:
        why = "The time ran out before any" if len(found.rows) else "No"
        sections = [Section(f"{why} entity was explained.")]
    name = _NAMES[question.weights.name]
    rules = ", among the entities that the rules admit" if question.conditioned else ""
    definitions = {
        name: f"A feature's score is {_MEANINGS[question.weights.name]}.",
        "G(S)": "The expected output when the features in S have the entity's values, and the "
        f"others are {_DISTRIBUTIONS[found.subject.distribution.name]}{rules}.",
        "base value": "The expected output when no feature is known.",
    }
    if question.interactions and len(known):
        sections.append(_interactions(found, known, top))
        definitions["interaction"] = (
            "How much more two features add together than apart. Each of the two has half of it "
            "in its score."
        )
    return View(f"{name} scores", sections, _notes(found, len(known), seed), definitions)


def _notes(found: ShapFindings, known: int, seed: int) -> list[str]:
    question, subject = found.question, found.subject
    rules = ", conditioned on the rules" if question.conditioned else ""
    notes = [f"Distribution: {subject.distribution.name}{rules}. Output: {question.output}."]
    if samples := found.attribution.values.samples:
        notes.append(f"~ marks estimates, with 95% intervals: {samples:,} samples, seed {seed}.")
    model = subject.model  # The probabilities of a circuit are only its labels again.
    has_finer_output = model.probabilities and not model.opened and not model.is_raw("probability")
    if question.output == "label" and has_finer_output:
        notes.append(
            "These scores explain only the decision. For finer ones, ask for "
            'output="probability" (--output probability).'
        )
    if subject.rules and subject.rules.lines and not question.conditioned:
        notes.append("These scores ignore the knowledge; conditioned ones do not.")
    if 0 < known < len(found.rows):
        notes.append(f"The time ran out after {known:,} of {len(found.rows):,} entities.")
    return [*notes, *subject.notes]


def _overview(found: ShapFindings, known: Ints, top: int) -> Section:
    space, weights = found.subject.model.space, found.question.weights
    values = found.attribution.values.value[known].astype(float)
    sizes = abs(values).mean(axis=0)
    order = np.argsort(-sizes, kind="stable")[:top]
    names = [space.names[feature] for feature in order]
    sentence = f"Over {counted(len(known), 'entity', 'entities')}, "
    sentence += f"{names[0]} moves the output most." if sizes.any() else "every score is 0."
    mark = "~" if found.attribution.values.samples else ""
    rows = [(space.names[feature], mark + number(sizes[feature])) for feature in order]
    data = found.entities[known][:, order].astype(object)
    for column, feature in enumerate(space.features[index] for index in order):
        if feature.categories is not None:  # As text, so that no number is shown as high or low.
            codes = np.nan_to_num(data[:, column].astype(float), nan=-1).astype(int)
            data[:, column] = np.array([*map(str, feature.categories), None], dtype=object)[codes]
    chart = Beeswarm(_NAMES[weights.name], names, values[:, order], data)
    columns = ("feature", f"mean |{weights.column}|")
    return Section(sentence, columns, rows, len(sizes) - len(order), [chart])


def _entity_section(found: ShapFindings, entity: int, output: float, top: int) -> Section:
    scores, base = found.attribution.values[entity], found.attribution.base
    question, target = found.question, found.targets[entity]
    order = np.argsort(-abs(scores.value.astype(float)), kind="stable")
    pairs = found.subject.model.space.decode(found.entities[entity]).items()
    cells = [(name, "missing" if value is None else str(value)) for name, value in pairs]
    labels = [" = ".join(cells[feature]) for feature in order]
    title, what = found.subject.entity_title(found.rows[entity]), "the prediction"
    if target is not None:
        what = f"{_OUTPUTS[question.output]} of class {found.subject.class_name(target)}"
    lead = f"{labels[0]} {'raises' if scores.value[order[0]] > 0 else 'lowers'} it most"
    sentence = (
        f"{title}: {what} is {number(output)}, against {score(base, entity)} on average; "
        f"{lead if scores.value.any() else 'no feature moves it'}."
    )
    chart: Chart = Ranking(title, labels[:top], scores[order[:top]])
    if question.weights.name == "shapley" and scores.weakest == Status.EXACT:
        steps = scores.value[order].astype(float)
        chart = Waterfall(title, float(base.value[entity]), labels, steps)
    rows = [(*cells[feature], score(scores, feature)) for feature in order[:top]]
    columns = ("feature", "value", question.weights.column)
    return Section(sentence, columns, rows, len(order) - len(rows), [chart])


def _interactions(found: ShapFindings, known: Ints, top: int) -> Section:
    """The strongest pairs, each with both of its halves."""
    assert found.attribution.interactions is not None
    names = found.subject.model.space.names
    first, second = np.triu_indices(len(names), 1)
    wholes = 2 * found.attribution.interactions[known[:, None], first, second].astype(float)
    sizes = abs(wholes).mean(axis=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if not len(order):
        return Section("No two features interact.")
    shown, heading = sizes, "mean |interaction|"
    if len(known) == 1:
        shown, heading = wholes[0], "interaction"
    rows = [(names[first[pair]], names[second[pair]], number(shown[pair])) for pair in order[:top]]
    sentence = f"{rows[0][0]} and {rows[0][1]} interact most."
    return Section(sentence, ("feature", "with", heading), rows, len(order) - len(rows))
