"""A query as the user wrote it, read by DuckDB alone. It is the reference for every lineage."""
