"""Users' tables, from files, servers and frames, brought into DuckDB as they are."""

from asp_explain.relational.tables.frames import TableFile
from asp_explain.relational.tables.options import ReadOptions

__all__ = ["ReadOptions", "TableFile"]
