"""Names for the array types that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.int64]  # [n], packed as game.py describes
Observations = NDArray[np.float32]  # [n, 84]
Masks = NDArray[np.int8]  # [n, 7]
Actions = NDArray[np.int64]  # [n]
Streams = NDArray[np.uint64]  # [n], the state of each game's random stream
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Values = NDArray[np.int8]
Integers = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
