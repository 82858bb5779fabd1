"""Users' tables, from files, servers and frames, brought into DuckDB as they are."""

from asp_explain.tables.frames import TableFile
from asp_explain.tables.options import ReadOptions

__all__ = ["ReadOptions", "TableFile"]
