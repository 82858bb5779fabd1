"""How much each row is to blame for the inconsistency of the tables."""
