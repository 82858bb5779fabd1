"""Why an answer is missing, and what each join and filter drops."""
