"""The least that must go, or change, for the tables to satisfy their constraints."""
