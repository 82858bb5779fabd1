"""The command line: arguments and exit codes. Commands import what they need when they run."""

from asp_explain.cli import queries
from asp_explain.cli.app import main

__all__ = ["main", "queries"]
