"""What must change for a model to decide otherwise."""
