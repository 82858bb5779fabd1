"""The counting engine: circuits and their gradients. It knows nothing of tables or models."""
