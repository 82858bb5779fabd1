"""The arguments of an `Explainer` that may name files, and how to open them again."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from asp_explain.errors import InputError, OutOfTime, require_choice
from asp_explain.models.importers.columns import Given
from asp_explain.models.importers.parquet_values import ParquetValues, with_bytes
from asp_explain.models.space import as_frame, is_named, is_sparse
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

# Under a shorter limit a small file is still read, so that the call can return what it knows.
_SECONDS_TO_READ = 2


@dataclass
class ModelSources:
    arguments: dict[str, Any]  # Those that JSON can restate.
    paths: list[Path] = field(default_factory=list)

    @property
    def recipe(self) -> dict[str, Any] | None:
        """None if something came from memory."""
        complete = {"model", "data", "distribution"} <= self.arguments.keys()
        return {"explainer": self.arguments} if complete else None

    def data(self, data: Any, categories: Any, reading: Mapping[str, Any], budget: Budget) -> Given:
        given = self._table(data, reading, budget)
        if not categories:
            return given
        self.arguments["categories"] = categories
        return given.with_categories(categories)

    def _table(self, data: Any, reading: Mapping[str, Any], budget: Budget) -> Given:
        self.arguments["reading"], written, untyped = reading, None, False
        parquet = None
        if isinstance(data, str | PathLike):
            from asp_explain.tables import ReadOptions, TableFile
            from asp_explain.tables.parquet import SUFFIXES

            path = self._file("data", data)
            try:
                file = TableFile(path, ReadOptions.of(**reading), budget.extended(_SECONDS_TO_READ))
                data, written, untyped = file.frame(), file.written, file.untyped
            except OutOfTime:
                budget.check(f"reading {path}")  # The reader speaks of its own queries.
                raise
            if path.suffix.lower() in SUFFIXES:
                data, parquet = with_bytes(data), ParquetValues(path)
        else:
            for name in reading:
                require_choice(
                    "option",
                    name,
                    ("knowledge", "distribution", "derived", "categories", "constants"),
                )
        if data is None:
            self.arguments["data"] = None
            return Given(None)
        frame = as_frame(data)
        if frame.empty:
            raise InputError("the data is empty. Pass the rows that the model was fitted on.")
        labelled = frame is data or is_named(frame)
        sparse = is_sparse(data)
        return Given(frame, written, parquet, labelled=labelled, sparse=sparse, untyped=untyped)

    def distribution(self, choice: Any) -> Any:
        if isinstance(choice, Mapping):  # A table may be a Series, as from `value_counts`.
            return {
                name: dict(table.items()) if isinstance(table, pd.Series) else table
                for name, table in choice.items()
            }
        self.arguments["distribution"] = choice
        if not (isinstance(choice, str | PathLike) and str(choice).lower().endswith(".json")):
            return choice
        text = Text.read(self._file("distribution", choice))
        advice = 'Write {"feature": {"value": probability}}.'
        try:
            return json.loads(text.content)
        except json.JSONDecodeError as error:
            raise InputError(f"{error.msg}. {advice}", text.place(error.pos)) from None
        except (ValueError, RecursionError):
            message = f"a number is too long, or the nesting too deep. {advice}"
            raise InputError(message, text.name) from None

    def model(self, model: Any) -> Any:
        """Rules as their `Text`, any other file as its `Path`, and an object as it is."""
        if not isinstance(model, str | PathLike):
            return model
        if isinstance(model, str) and "label(" in model:
            self.arguments["model"] = model
            return Text.of(model, "model")
        path = self._file("model", model)
        return Text.read(path) if path.suffix.lower() == ".lp" else path

    def derived(self, expressions: Any) -> Any:
        if expressions:
            self.arguments["derived"] = expressions
        return expressions

    def knowledge(self, texts: Sequence[Text]) -> None:
        self.paths += [text.path for text in texts if text.path]
        self.arguments["knowledge"] = [t.path.resolve() if t.path else t.content for t in texts]

    def _file(self, role: str, source: str | PathLike[str]) -> Path:
        path = Path(source)
        if not path.is_file():
            raise InputError(f"there is no such file. Check the path of the {role}.", str(path))
        self.paths.append(path)
        self.arguments[role] = path.resolve()
        return path
