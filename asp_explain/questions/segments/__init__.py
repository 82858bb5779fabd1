"""A `why` whose players are whole segments. The methods are those of `questions/why`."""
