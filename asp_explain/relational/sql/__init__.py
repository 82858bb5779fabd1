"""From SQL text to a plan whose names are resolved, with errors that name the place."""
