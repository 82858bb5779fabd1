"""Checks of results, by replay and by brute force from the definitions, with neither engine."""
