"""Update repairs: the fewest cells to give another value, for the constraints to hold."""
