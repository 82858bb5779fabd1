"""Checking a saved result against its inputs."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.database import Database
from asp_explain.errors import InputError, UnsupportedError, VerificationError
from asp_explain.explainer import Explainer
from asp_explain.questions.blame.result import Blame
from asp_explain.questions.compare.question import Snapshots
from asp_explain.questions.compare.result import Compare
from asp_explain.questions.consistent_answers.result import ConsistentAnswers
from asp_explain.questions.counterfactuals.result import Counterfactuals
from asp_explain.questions.document import FORMAT, digest, stray_score
from asp_explain.questions.ranges.result import Ranges
from asp_explain.questions.reasons.result import Reasons
from asp_explain.questions.repairs.result import Repairs
from asp_explain.questions.resp.result import Resp
from asp_explain.questions.result import Result
from asp_explain.questions.segments.result import SegmentWhy
from asp_explain.questions.shap.result import Shap
from asp_explain.questions.updates.result import Updates
from asp_explain.questions.violations.result import Violations
from asp_explain.questions.why.result import Why
from asp_explain.questions.why.rollup import RollUp
from asp_explain.questions.why_not.result import WhyNot
from asp_explain.runtime.files import InputFile

#: Every type of result. A saved one names its type under `kind`.
RESULT_TYPES: tuple[type[Result], ...] = (
    Why,
    RollUp,
    SegmentWhy,
    Compare,
    WhyNot,
    Violations,
    Repairs,
    Updates,
    Blame,
    ConsistentAnswers,
    Ranges,
    Shap,
    Counterfactuals,
    Resp,
    Reasons,
)

#: What opens the data or the model of a saved result again, by the key of its `source`.
_OPENERS: Mapping[str, Callable[[Any, bool], Any]] = {
    "database": Database._subject,
    "snapshots": Snapshots.reopen,
    "explainer": Explainer._subject,
}


def verify_file(path: Path, allow_pickle: bool = False) -> Audit:
    """Check what `--format json` printed. Raises `VerificationError` if it does not hold up."""
    document, audit = _read(path), Audit()
    audit.require(
        document.get("digest") == digest(document),
        f"{path}: this result was changed after it was written. Ask the question again.",
    )
    audit.checked.append("the result is as it was written.")
    try:
        audit.unchanged([InputFile(Path(one["path"]), one["sha256"]) for one in document["inputs"]])
        subject = _subject(document["source"], allow_pickle, str(path))
        by_kind = {result_type.kind: result_type for result_type in RESULT_TYPES}
        by_kind[document["kind"]]._audit(document, subject, audit)
        stray = stray_score(document)
        audit.require(not stray, f"{path}: a `{stray}` is at odds with its fraction or its bounds.")
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        message = f"this result lacks the form that asp-explain writes ({error!r})."
        raise VerificationError(message, str(path)) from error
    return audit


def _read(path: Path) -> dict[str, Any]:
    advice = "Give what a command printed with --format json."
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.", str(path)) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON ({error}). {advice}", str(path)) from None
    if isinstance(document, dict) and {"brave", "cautious"} & document.keys():
        raise InputError(
            "this holds the atoms that --brave or --cautious printed in place of a result. Ask "
            "without them for a result to verify. To check the atoms, run what --emit-lp writes "
            "in clingo, with --opt-mode=optN and --enum-mode=brave or cautious.",
            str(path),
        )
    if not isinstance(document, dict) or not {"format", "kind"} <= document.keys():
        raise InputError(f"this is no result of asp-explain. {advice}", str(path))
    if document["format"] != FORMAT:
        message = f"this has format {document['format']}, and this version reads format {FORMAT}."
        raise UnsupportedError(f"{message} Upgrade asp-explain.", str(path))
    return document


def _subject(source: Mapping[str, Any] | None, allow_pickle: bool, place: str) -> Any:
    if not source or None in source.values():
        raise InputError(
            "this result came from data or a model in memory, which cannot be opened again. "
            "Call its verify() in Python, or make it from files.",
            place,
        )
    [(kind, recipe)] = source.items()
    return _OPENERS[kind](recipe, allow_pickle)
