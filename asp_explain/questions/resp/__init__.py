"""How responsible each feature is for a model's decision."""
