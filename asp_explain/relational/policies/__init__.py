"""Knowledge about repairs: rules that say which deletions are admissible, and which preferred."""
