"""What all commands share: the common options, the output and the exit codes."""

import inspect
import json
import signal
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asp_explain.budget import Options, interrupted
from asp_explain.errors import Error, LimitError, VerificationError

if TYPE_CHECKING:
    from asp_explain.results.base import Result

app = typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)


@app.callback()
def _about() -> None:
    """Explain query answers, inconsistent tables and classifiers' decisions."""


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


@dataclass(frozen=True)
class Common:
    """The options of every command that gives a result."""

    format: Annotated[Format, typer.Option(help="How to print the result.")] = Format.TABLE
    top: Annotated[int | None, typer.Option(min=1, help="Show this many rows.")] = None
    emit_lp: Annotated[Path | None, typer.Option(help="Write the generated program.")] = None
    time_limit: Annotated[float | None, typer.Option(min=0, help="Seconds for the call.")] = None
    seed: Annotated[int, typer.Option(min=0, help="The seed of any sampling.")] = 0
    samples: Annotated[int | None, typer.Option(min=2, help="How many samples to draw.")] = None
    jobs: Annotated[int, typer.Option(min=1, help="How many cores to use.")] = 1
    const: Annotated[
        list[str] | None,
        typer.Option("--const", "-c", metavar="NAME=TERM", help="Set a constant of the rules."),
    ] = None

    @property
    def options(self) -> Options:
        return Options(
            time_limit=self.time_limit, seed=self.seed, samples=self.samples, jobs=self.jobs
        )

    @property
    def constants(self) -> dict[str, str]:
        return pairs(self.const, "-c")


def pairs(items: list[str] | None, option: str) -> dict[str, str]:
    """The values of a repeated `NAME=VALUE` option."""
    for item in items or []:
        if "=" not in item:
            raise typer.BadParameter(f"write NAME=VALUE, not `{item}`.", param_hint=option)
    return dict(item.split("=", 1) for item in items or [])


def command(function: Callable[..., "Result"]) -> Callable[..., "Result"]:
    """Register a function as a command that prints its result.

    A parameter annotated with a dataclass, such as `Common`, stands for that class's options.
    """
    own = inspect.signature(function).parameters.values()
    groups = {p.name: p.annotation for p in own if hasattr(p.annotation, "__dataclass_fields__")}
    parameters = [p for p in own if p.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{key: given.pop(key) for key in group.__dataclass_fields__})
        _present(function(**given), given["common"])

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(function.__name__.replace("_", "-"), help=function.__doc__)(run)
    return function


def _present(result: "Result", common: Common) -> None:
    from asp_explain.files import writing
    from asp_explain.report.terminal import to_text
    from asp_explain.results.base import TOP

    if common.emit_lp:
        with writing(common.emit_lp, [file.path for file in result._call.inputs]) as scratch:
            scratch.write_text(result.program.text, encoding="utf-8")  # type: ignore[attr-defined]
    if common.format == Format.JSON:
        print(json.dumps(result.to_dict()))
    elif common.format == Format.CSV:
        result.to_frame().to_csv(sys.stdout, index=False)
    else:
        print(to_text(result._view(common.top or TOP)))
    if result.stopped:
        raise typer.Exit(3)


def _interrupt(*_: object) -> None:
    interrupted.set()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.


def main() -> None:
    signal.signal(signal.SIGINT, _interrupt)
    warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
    try:
        app(prog_name="asp-explain")
    except Error as error:
        print(error, file=sys.stderr)
        sys.exit(
            3 if isinstance(error, LimitError) else 4 if isinstance(error, VerificationError) else 1
        )
