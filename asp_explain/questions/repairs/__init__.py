"""Repairs, and what follows from them: blame, consistent answers and causes under constraints."""
