"""Integrity constraints: how they are written, and where the tables violate them."""
