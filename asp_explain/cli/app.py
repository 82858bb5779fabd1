"""What all commands share: the common options, the output and the exit codes."""

import atexit
import gc
import inspect
import signal
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asp_explain.cli.destinations import require_destinations
from asp_explain.cli.output import Format, print_result, say
from asp_explain.cli.programs import print_consequences, program_of, rules_of, used_by
from asp_explain.errors import Error, LimitError, VerificationError, notify
from asp_explain.runtime.budget import Options, interrupted, one_clock
from asp_explain.version import __version__

if TYPE_CHECKING:
    from asp_explain.questions.result import Result

# Opening a model counts towards the time limit, except for about what its library takes to load.
_SECONDS_TO_START = 1.5

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _version(asked: bool) -> None:
    if asked:
        say(f"asp-explain {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Explain query answers, inconsistent tables and classifiers' decisions."""


@dataclass(frozen=True)
class Common:
    """The options of every command that gives a result."""

    format: Annotated[Format, typer.Option(help="How to print the result.")] = Format.TABLE
    top: Annotated[int | None, typer.Option(min=1, help="Rows to show in a table.")] = None
    report: Annotated[Path | None, typer.Option(help="Write a report in HTML.")] = None
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The report's title.")] = None
    emit_lp: Annotated[Path | None, typer.Option(help="Write the generated program.")] = None
    emit_rules: Annotated[Path | None, typer.Option(help="Write the program without data.")] = None
    add: Annotated[
        list[str] | None, typer.Option(metavar="RULES", help="Add rules to the generated program.")
    ] = None
    brave: Annotated[
        bool, typer.Option("--brave", help="Print what holds in some optimal model instead.")
    ] = False
    cautious: Annotated[
        bool, typer.Option("--cautious", help="Print what holds in every optimal model instead.")
    ] = False
    time_limit: Annotated[float | None, typer.Option(min=0, help="Seconds for the call.")] = None
    seed: Annotated[int, typer.Option(min=0, help="The seed of any sampling.")] = 0
    samples: Annotated[int | None, typer.Option(min=2, help="How many samples to draw.")] = None
    jobs: Annotated[int, typer.Option(min=1, help="How many cores to use.")] = 1
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.")
    ] = None
    progress: Annotated[
        bool | None, typer.Option(help="Show progress bars.  [default: at a terminal]")
    ] = None
    const: Annotated[
        list[str] | None,
        typer.Option("--const", "-c", metavar="NAME=TERM", help="Set a constant of the rules."),
    ] = None

    @cached_property
    def options(self) -> Options:
        from asp_explain.runtime.executors import cluster

        return Options(
            time_limit=self.time_limit,
            seed=self.seed,
            samples=self.samples,
            jobs=self.jobs,
            executor=cluster(self.scheduler) if self.scheduler else None,
            progress=self.progress,
        )

    def __post_init__(self) -> None:
        if self.add and not (self.emit_lp or self.reasoning_modes):
            message = "it changes the program only. Give --brave, --cautious or --emit-lp with it."
            raise typer.BadParameter(message, param_hint="--add")

    @property
    def reasoning_modes(self) -> list[str]:
        asked = {"brave": self.brave, "cautious": self.cautious}
        return [mode for mode, wanted in asked.items() if wanted]

    @property
    def outputs(self) -> dict[str, Path | None]:
        """The files to write, by option."""
        return {"--report": self.report, "--emit-lp": self.emit_lp, "--emit-rules": self.emit_rules}

    @property
    def constants(self) -> dict[str, str]:
        return pairs(self.const, "-c")


def pairs(items: list[str] | None, option: str) -> dict[str, str]:
    """The values of a repeated `NAME=VALUE` option."""
    values: dict[str, str] = {}
    for item in items or []:
        name, equals, value = item.partition("=")
        if not equals:
            raise typer.BadParameter(f"write NAME=VALUE, not `{item}`.", param_hint=option)
        if name.endswith(" ") and value.startswith(" "):  # As in `city = Oslo`.
            name, value = name.rstrip(), value.lstrip()
        if values.get(name, value) != value:
            notify(f"{option} gives `{name}` more than one value. Only the last counts.")
        values[name] = value
    return values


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
        common = given["common"]
        require_destinations(common.outputs, given.values())
        with one_clock(after=_SECONDS_TO_START), used_by(common.add or (), common.const or ()):
            result = function(**given)
        _present(result, common)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(function.__name__.replace("_", "-"), help=function.__doc__)(run)
    return function


def _present(result: "Result", common: Common) -> None:
    interrupted.clear()  # What is known is still to be shown, which takes a few queries.
    modes, added = common.reasoning_modes, common.add or ()
    if modes:
        print_consequences(program_of(result, added), modes, common.format, common.time_limit)
    else:
        print_result(result, common.format, common.top)
    if common.report:
        result.to_html(common.report, common.top, common.title)
    if common.emit_lp:
        result._write(common.emit_lp, program_of(result, added).text)
    if common.emit_rules:
        result._write(common.emit_rules, rules_of(result))
    if result.stopped:
        say("note: a limit stopped the work; this is what was known by then.", sys.stderr)
    if getattr(result, "violated", False):  # That stands, whatever is left unchecked.
        raise typer.Exit(5)
    if result.stopped:
        raise typer.Exit(3)


def _interrupt(*_: object) -> None:
    interrupted.set()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.


def main() -> None:
    atexit.register(gc.freeze)  # Else Python spends 0.3 s on cycles in the libraries as it exits.
    signal.signal(signal.SIGINT, _interrupt)
    say_once = cache(partial(say, stream=sys.stderr))
    warnings.showwarning = lambda message, *_, **__: say_once(f"note: {message}")
    try:
        app(prog_name="asp-explain")
    except MemoryError:
        say("this machine's memory ran out. Narrow the question.", sys.stderr)
        sys.exit(3)
    except Error as error:
        say(error, sys.stderr)
        sys.exit(
            3 if isinstance(error, LimitError) else 4 if isinstance(error, VerificationError) else 1
        )
