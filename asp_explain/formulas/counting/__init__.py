"""Shapley values, Banzhaf values and causal effects of the rows in a lineage."""
