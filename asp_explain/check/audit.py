"""The account of a verification."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from asp_explain.errors import VerificationError
from asp_explain.runtime.files import InputFile
from asp_explain.text import counted


@dataclass
class Audit:
    """What was checked, and what still rests on the solver. A failed check raises."""

    checked: list[str] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)

    def require(self, holds: object, failure: str) -> None:
        if not holds:
            raise VerificationError(failure)

    def unchanged(self, inputs: Sequence[InputFile]) -> None:
        for file in inputs:
            self.require(file.path.is_file(), f"{file.path}: this input is gone. Put it back.")
            self.require(
                InputFile.at(file.path).sha256 == file.sha256,
                f"{file.path}: this input has changed since the result was made. Ask again.",
            )
        if inputs:
            self.checked.append(f"no change in {counted(len(inputs), 'input file')}.")

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        lines = [f"Checked: {claim}" for claim in self.checked]
        lines += [f"Not checked: {claim}" for claim in self.trusted]
        return "\n".join(dict.fromkeys(lines))
