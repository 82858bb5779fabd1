"""From tables, queries and constraints to lineages, conflicts and their scores."""
