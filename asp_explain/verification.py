"""Checking a saved result against its inputs."""

import json
import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import asp_explain
from asp_explain import questions
from asp_explain.check.audit import Audit
from asp_explain.errors import InputError, UnsupportedError, VerificationError
from asp_explain.questions.document import FORMAT, digest
from asp_explain.questions.result import Result
from asp_explain.runtime.files import InputFile

_SUBJECTS = {"database": "Database", "explainer": "Explainer", "lineage": "Lineage"}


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
        _result_classes()[document["kind"]]._audit(document, subject, audit)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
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
    if not isinstance(document, dict) or not {"format", "kind"} <= document.keys():
        raise InputError(f"this is no result of asp-explain. {advice}", str(path))
    if document["format"] != FORMAT:
        message = f"this has format {document['format']}, and this version reads format {FORMAT}."
        raise UnsupportedError(f"{message} Upgrade asp-explain.", str(path))
    return document


def _subject(source: Mapping[str, Any] | None, allow_pickle: bool, place: str) -> Any:
    [(kind, recipe)] = source.items() if source else [("", None)]
    if recipe is None:
        raise InputError(
            "this result came from data or a model in memory, which cannot be opened again. "
            "Call its verify() in Python, or make it from files.",
            place,
        )
    return getattr(asp_explain, _SUBJECTS[kind])._subject(recipe, allow_pickle)


def _result_classes() -> dict[str, type[Result]]:
    for module in pkgutil.walk_packages(questions.__path__, f"{questions.__name__}."):
        import_module(module.name)
    return {one.kind: one for one in _descendants(Result) if "kind" in vars(one)}


def _descendants(parent: type[Any]) -> Iterator[type[Any]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)
