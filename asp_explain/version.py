"""The release, which the build and every result read."""

__version__ = "0.1.0"
