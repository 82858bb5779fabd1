"""Readers of the files and frames that hold tables."""
