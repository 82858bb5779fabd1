"""Circuit files, told apart by their first word: c2d and d4 both call theirs `.nnf`."""

from pathlib import Path
from typing import NamedTuple

from asp_explain.circuits.draft import Draft
from asp_explain.circuits.formats.c2d import read_c2d
from asp_explain.circuits.formats.d4 import KINDS, read_d4
from asp_explain.circuits.formats.dimacs import read_dimacs
from asp_explain.circuits.formats.lines import lines
from asp_explain.circuits.formats.obdd import read_buddy, read_dddmp
from asp_explain.circuits.formats.sdd import read_sdd, read_vtree
from asp_explain.errors import LimitError, notify
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

SUFFIXES = (".nnf", ".ddnnf", ".sdd", ".cnf", ".dimacs", ".dddmp", ".bdd", ".obdd")
FILE_LIMIT = 400 * 2**20

_READERS = {"nnf": read_c2d, "p": read_dimacs, ".ver": read_dddmp} | dict.fromkeys(KINDS, read_d4)


class CircuitFile(NamedTuple):
    draft: Draft
    paths: tuple[Path, ...]
    clauses: bool  # Then it is no circuit yet, and must be compiled.


def read_circuit(path: Path, vtree: Path | None, budget: Budget) -> CircuitFile:
    content, paths = read_text(path).content, [path]
    draft = Draft(str(path), budget)
    first = next(lines(content, draft), [""])[0]
    if first == "sdd":
        paths += _read_sdd(content, draft, path, vtree)
    elif first in _READERS:
        _READERS[first](content, draft)
    elif first.isdigit() and path.suffix.lower() in (".bdd", ".obdd"):
        read_buddy(content, draft)
    else:
        raise draft.error(
            "this is no circuit file. One starts with `nnf` (c2d), `o 1 0` (d4), `sdd`, "
            "`p cnf` (DIMACS) or `.ver` (DDDMP), or is a `.bdd` file from BuDDy."
        )
    draft.line = 0
    return CircuitFile(draft, tuple(paths), clauses=first == "p")


def read_text(path: Path) -> Text:
    if path.is_file() and path.stat().st_size > FILE_LIMIT:
        raise LimitError(f"the file is over the limit of {FILE_LIMIT >> 20} MB.", str(path))
    return Text.read(path)


def _read_sdd(content: str, draft: Draft, path: Path, vtree: Path | None) -> tuple[Path, ...]:
    beside = path.with_suffix(".vtree")
    if vtree is None and not beside.exists():
        read_sdd(content, draft, None)
        notify(f"{beside} is absent, so the features end at the last that {path.name} reads.")
        return ()
    read_sdd(content, draft, read_vtree(read_text(vtree or beside), draft.budget))
    return (vtree or beside,)
