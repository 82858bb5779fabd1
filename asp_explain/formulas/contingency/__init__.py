"""Actual causes, contingency sets, responsibility and resilience."""
