"""The account of a verification."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from asp_explain.errors import InputError, VerificationError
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

    def in_either_reading(
        self, claims: str, in_floats: Callable[[], None], in_decimals: Callable[[], None] | None
    ) -> None:
        """Replay goes by DuckDB's floats, and a lineage by the decimals that they print as."""
        try:
            in_floats()
        except VerificationError as failure:
            if in_decimals is None:
                raise
            try:
                in_decimals()
            except (InputError, VerificationError):
                raise failure from None
            self.trusted.append(
                f"that the {claims} hold in DuckDB's floats. They hold with floats read as the "
                f"decimals that they print as. In floats, {failure}"
            )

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
