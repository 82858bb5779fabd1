"""Circuits and networks as text and files. Each reader of circuits fills a `Draft`."""
