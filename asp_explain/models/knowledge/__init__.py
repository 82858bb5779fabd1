"""Users' `.lp` files about entities: domain knowledge, and classifiers written as rules."""

from asp_explain.models.knowledge.rules import Knowledge

__all__ = ["Knowledge"]
