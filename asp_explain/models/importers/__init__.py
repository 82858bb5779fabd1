"""From the libraries' fitted models to our own few kinds. No library is imported unasked."""
