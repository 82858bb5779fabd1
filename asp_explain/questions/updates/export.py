"""The program of an update repair, as it is handed out."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

from asp_explain.asp.program import Program, render
from asp_explain.asp.terms import LARGEST_INTEGER, Atom, Value
from asp_explain.errors import LimitError, UnsupportedError
from asp_explain.questions.repairs.vocabulary import RepairVocabulary
from asp_explain.questions.updates.clusters import Cluster
from asp_explain.questions.updates.columns import NULL, Codes
from asp_explain.questions.updates.findings import UpdateFindings
from asp_explain.questions.updates.neighbourhood import OTHER, UpdateScope
from asp_explain.questions.updates.programs import update_program
from asp_explain.relational.constraints.values import cell_values
from asp_explain.runtime.budget import Budget

_COMPLETE_OPTIONS = 20_000  # Up to this many, the program lists every value for every cell.
_MOST_CELLS = 200_000


class _Excerpt(Program):
    """A program with only the likely values. The repair is a model, but others may be missing."""

    def _consequences(self, *_: object) -> NoReturn:
        raise UnsupportedError(
            "this program holds only the rows and values near the violations, so its models are "
            "not all the update repairs. List those with limit=None."
        )


def exported_program(findings: UpdateFindings) -> Program:
    constraints = findings.question.constraints
    factor, scale = findings.weights.factors
    vocabulary = RepairVocabulary(constraints.catalog, findings.question.given, scale)
    if not findings.clusters:
        return Program("% No cell needs to change.\n", vocabulary=vocabulary)
    whole = Cluster.union(findings.clusters, constraints)
    near = UpdateScope(whole, merge=False, budget=Budget())
    near.hint(_first_version(findings, whole))
    if near.cells > _MOST_CELLS:
        raise LimitError(f"the program would hold more than {_MOST_CELLS:,} cells.")
    options = sum(whole.columns[name].options for name in whole.updatable)
    is_complete = options <= _COMPLETE_OPTIONS and not whole.has_others
    if is_complete:
        near.include_everything()
    knowledge = near.knowledge_text()
    facts = near.facts(every_value=is_complete)
    facts["option"] = [option for option in facts.get("option", ()) if option[2] != OTHER]
    facts["weight"] = [(*cell, cost * factor) for *cell, cost in facts.get("weight", ())]
    ending = render(
        "repairs/named_updates",
        values=_values(whole, facts["option"]),
    )
    text = update_program(whole, near, facts, knowledge, ending)
    return (Program if is_complete else _Excerpt)(text, vocabulary=vocabulary)


def _first_version(findings: UpdateFindings, whole: Cluster) -> Codes:
    version = dict(whole.codes)
    for cluster, found in zip(findings.clusters, findings.found, strict=True):
        first = found.versions[0]
        version |= {
            name: first[name] for name in first if (first[name] != cluster.codes[name]).any()
        }
    return version


def _values(whole: Cluster, options: Sequence[tuple[int, ...]]) -> Iterator[tuple[int, int, Value]]:
    """What each code of each column stands for."""
    for number, (name, column) in enumerate(whole.columns.items()):
        codes = sorted({code for _, own, code, _ in options if own == number} - {NULL})
        found = cell_values(
            whole.others.catalog, name.table, column.first_rows[codes], [name.column]
        )
        yield number, NULL, Atom("null")
        for code, (value,) in zip(codes, found, strict=True):
            is_number = type(value) is int and abs(value) <= LARGEST_INTEGER
            yield number, code, value if is_number else str(value)
