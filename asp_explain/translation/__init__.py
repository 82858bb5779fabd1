"""Other systems' SQL in DuckDB's, by an allow-list: what has no rule here is refused by name.

`queries.py` is the entry. It gives every expression the type that its own system would, and
`calls/` says what each function and operator means for those types.
"""
