"""Smallest changes to an entity: counterfactuals, and the contingencies behind x-Resp and Resp.

A `Problem` lays out the candidates as a grid. A goal says which of its points will do. Branch and
bound over boxes of the grid, and clingo on a generated program, both search for the cheapest one.
"""
