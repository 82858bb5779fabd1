"""Programs as the papers write them: over the user's own predicates, with variables and no data."""
