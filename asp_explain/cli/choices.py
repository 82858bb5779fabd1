"""The values of options that several commands have."""

from enum import StrEnum


class Engine(StrEnum):
    AUTO = "auto"
    CLINGO = "clingo"


class Semantics(StrEnum):
    CARDINALITY = "cardinality"
    SUBSET = "subset"


class PlanCost(StrEnum):
    CHANGES = "changes"
    DISTANCE = "distance"
