"""Rules of the whole language over tables, which clingo grounds with the meaning of Datalog."""
