"""Users' tables, from files, servers and frames, brought into DuckDB as they are."""

from asp_explain.tables.options import ReadOptions
from asp_explain.tables.sources import read_frame

__all__ = ["ReadOptions", "read_frame"]
