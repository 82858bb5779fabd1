"""Users' tables, from files, servers and frames, brought into DuckDB as they are."""

from asp_explain.tables.options import ReadOptions
from asp_explain.tables.table_file import TableFile

__all__ = ["ReadOptions", "TableFile"]
