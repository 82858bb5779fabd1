"""The command line: arguments and exit codes. Commands import what they need when they run."""

from asp_explain.cli import classifiers, compare, counterfactuals, queries, repairs, verify
from asp_explain.cli.app import main

__all__ = ["classifiers", "compare", "counterfactuals", "main", "queries", "repairs", "verify"]
