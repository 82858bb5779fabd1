"""Which answers a query has in every repair, and in some."""
