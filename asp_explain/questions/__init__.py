"""A folder for each question that users ask: its request, its methods and its result."""
