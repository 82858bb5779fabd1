"""Files in which a line is a few words, mostly whole numbers."""

from collections.abc import Iterator, Sequence
from io import StringIO

from asp_explain.circuits.draft import Draft, GateName
from asp_explain.errors import InputError
from asp_explain.text import counted

CUT_SHORT = "The file may be cut short: write it again."


def lines(content: str, draft: Draft) -> Iterator[list[str]]:
    """The words of each line that is neither empty nor a comment. `draft.line` follows along."""
    for number, line in enumerate(StringIO(content), 1):
        if (words := line.split()) and not words[0].startswith(("c", "#")):
            draft.line = number
            yield words


def numbers(words: Sequence[str], draft: Draft, form: str, count: int | None = None) -> list[int]:
    """Words as integers, `count` of them if that is given. `form` shows what the line should be."""
    if count is not None and len(words) != count:
        raise malformed(draft, form)
    try:
        return list(map(int, words))
    except ValueError:
        raise malformed(draft, form) from None


def malformed(draft: Draft, form: str) -> InputError:
    return draft.error(f"this line should read {form}. Mend it, or write the file again.")


def require_count(draft: Draft, announced: int, found: int, noun: str) -> None:
    if announced != found:
        remedy = CUT_SHORT if found < announced else "Correct the header."
        mismatch = f"the header announces {counted(announced, noun)}, but the file has {found:,}"
        raise draft.error(f"{mismatch}. {remedy}")


def require_ids(draft: Draft, ids: Sequence[int]) -> None:
    if ids and min(ids) < 0:
        raise draft.error(f"no node is numbered {min(ids)}. Numbers of nodes are not negative.")


def declared_literal(draft: Draft, number: int) -> GateName:
    """A literal of one of the variables that the file has declared."""
    if not 0 < abs(number) <= draft.variables:
        declared = f"the variables are numbered from 1 to {draft.variables:,}"
        raise draft.error(f"there is no variable {abs(number)}: {declared}. Correct the number.")
    return draft.literal(number)
