"""What every command can do with the program behind its result."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from asp_explain.cli.output import Format, say
from asp_explain.errors import UnsupportedError
from asp_explain.text import Text, counted

if TYPE_CHECKING:
    from asp_explain.asp.program import Program
    from asp_explain.questions.result import Result

_HOLDS_IN = {"brave": "some optimal model", "cautious": "every optimal model"}


def program_of(result: "Result", added: Sequence[str]) -> "Program":
    program: Program | None = getattr(result, "program", None)
    if program is None:
        options = "--emit-lp, --add, --brave and --cautious"
        raise UnsupportedError(f"no program stands behind this result. Leave out {options}.")
    for rules in added:
        program = program.with_rules(rules)
    return program


@contextmanager
def used_by(added: Sequence[str], settings: Sequence[str]) -> Iterator[None]:
    """A constant of `-c` that only the rules of `--add` use is not reported as unused."""
    if not (added and settings):
        yield
        return
    from asp_explain.asp.constants import UNUSED, mentioned

    names = (setting.partition("=")[0] for setting in settings)
    with warnings.catch_warnings():
        for name in mentioned(names, [Text.of(rules, "rules") for rules in added]):
            warnings.filterwarnings("ignore", re.escape(UNUSED.format(name)))
        yield


def rules_of(result: "Result") -> str:
    rules: str | None = getattr(result, "rules", None)
    if rules is None:
        message = "only repairs, and why with --rules, have a program without data."
        raise UnsupportedError(f"{message} Use --emit-lp in place of --emit-rules.")
    return rules


def print_consequences(
    program: "Program", modes: Sequence[str], format: Format, time_limit: float | None
) -> None:
    find = {"brave": program.brave, "cautious": program.cautious}
    atoms = {mode: list(map(str, sorted(find[mode](time_limit)))) for mode in modes}
    if format == Format.JSON:
        say(json.dumps({"format": 1, **atoms}))
    elif format == Format.CSV:
        say(_as_csv(atoms))
    else:
        say("\n\n".join(map(_listing, atoms, atoms.values())))


def _listing(mode: str, atoms: Sequence[str]) -> str:
    verb = "holds" if len(atoms) == 1 else "hold"
    sentence = f"{counted(len(atoms), 'atom')} {verb} in {_HOLDS_IN[mode]} of the program."
    return "\n  ".join([sentence, *atoms])


def _as_csv(atoms: Mapping[str, Sequence[str]]) -> str:
    import pandas as pd

    from asp_explain.report.sheet import to_csv

    lines = [(mode, atom) for mode, own in atoms.items() for atom in own]
    frame = pd.DataFrame(lines, columns=["reasoning", "atom"])
    return to_csv(frame, str).replace("\r\n", "\n").rstrip()
