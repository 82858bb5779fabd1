"""Lineages: formulas over rows, and their way to a circuit."""
