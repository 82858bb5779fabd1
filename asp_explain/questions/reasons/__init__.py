"""Which features are enough to guarantee a model's decision."""
