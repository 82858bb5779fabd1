"""Run a query in DuckDB so that each row carries its lineage."""
