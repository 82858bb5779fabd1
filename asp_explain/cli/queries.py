"""The commands that explain query answers."""
