"""Why a query returns an answer, why a table is inconsistent, why a classifier decided."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from asp_explain.errors import Error, InputError, LimitError, UnsupportedError, VerificationError
from asp_explain.version import __version__ as __version__

if TYPE_CHECKING:
    from asp_explain.circuit import Circuit
    from asp_explain.database import Database
    from asp_explain.explainer import Explainer
    from asp_explain.lineage import Lineage
    from asp_explain.network import BinaryNetwork

__all__ = [
    "BinaryNetwork",
    "Circuit",
    "Database",
    "Error",
    "Explainer",
    "InputError",
    "LimitError",
    "Lineage",
    "UnsupportedError",
    "VerificationError",
]

# Loaded on first use, so that `--help` and the solver's process start without numpy or DuckDB.
_MODULES = {
    "BinaryNetwork": "network",
    "Circuit": "circuit",
    "Database": "database",
    "Explainer": "explainer",
    "Lineage": "lineage",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
