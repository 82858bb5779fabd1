"""The command that checks a saved result."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from asp_explain.cli.app import app
from asp_explain.cli.output import say


@app.command()
def verify(
    result: Annotated[Path, typer.Argument(help="What a command printed with --format json.")],
    allow_pickle: Annotated[
        bool, typer.Option("--allow-pickle", help="Load a pickled model, which can run any code.")
    ] = False,
) -> None:
    """Check a saved result against its inputs, with neither engine."""
    from asp_explain.verification import verify_file

    signal.signal(signal.SIGINT, signal.default_int_handler)  # Half a check has nothing to show.
    say(f"The result holds up.\n{verify_file(result, allow_pickle)}")
