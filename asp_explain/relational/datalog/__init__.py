"""Plain rules over the catalog's tables, as SQL. Queries and denial constraints both use it."""
