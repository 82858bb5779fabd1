"""The least and the greatest value of an aggregate over all repairs (Arenas et al. 2003)."""
