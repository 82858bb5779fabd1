"""The cheapest change to an entity that gets some outcome from the model.

A `SearchProblem` lays out the values around one entity as a grid. A `Goal` says which points will
do and what each costs. Plans, contingencies, ranges and sufficient reasons are all made of goals,
and `methods.py` chooses how each is searched.
"""
