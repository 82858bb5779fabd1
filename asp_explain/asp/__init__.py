"""The clingo engine: programs from templates, a solver that can be stopped, rule parsing."""
