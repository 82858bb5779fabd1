"""The entities that a call asks about, and how many answers it wants for each."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import pandas as pd

from asp_explain.arrays import Entities
from asp_explain.errors import InputError, suggest
from asp_explain.models.space import as_frame, locate
from asp_explain.models.subject import Subject


@dataclass(frozen=True, eq=False)
class AskedEntities:
    codes: Entities
    frame: pd.DataFrame  # As the user gave them, with any further columns.
    rows: list[Hashable]  # Their labels in the frame's index; None for a lone entity without one.

    @classmethod
    def of(cls, subject: Subject, x: Any) -> Self:
        frame = as_frame(x)
        if not len(frame):
            raise InputError("there is no entity to explain. Pass at least one row.")
        rows = frame.index.tolist()
        if len(frame) == 1 and frame is not x:
            rows = [x.name if isinstance(x, pd.Series) else None]
        return cls(subject.entities(x), frame, rows)

    def __len__(self) -> int:
        return len(self.codes)

    def one(self, index: int) -> Self:
        return type(self)(self.codes[[index]], self.frame.iloc[[index]], [self.rows[index]])

    def column(self, name: Hashable) -> "pd.Series[Any]":
        labels = self.frame.columns.tolist()
        [position] = locate([name], labels)
        if position is None:
            hint = suggest(str(name), map(str, labels))
            raise InputError(f"the entities have no column `{name}`. {hint}")
        return self.frame.iloc[:, position]


def require_limit(limit: object, what: str) -> None:
    if limit is not None and not (isinstance(limit, Integral) and int(limit) >= 1):
        raise InputError(f"limit is {limit!r}. Give 1 or more, or None for every {what}.")
