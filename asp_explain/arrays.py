"""Names for arrays, by what they hold, and the limit of what floats hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # For code that works on any content.
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]  # Positions, counts and offsets.
Numbers = NDArray[Any]  # Floats, or exact numbers in an object array.
Rows = NDArray[np.integer[Any]]  # The players of a lineage or a repair, by number.
Nodes = NDArray[np.integer[Any]]  # The nodes of a formula, a circuit or a tree, by number.
Entities = NDArray[np.floating[Any]]  # A model's inputs: a row of feature codes for each entity.

WHOLE_FLOATS = 2**53  # From here on, floats skip whole numbers.
