"""The types of the NumPy arrays that the analyses pass to each other."""

import numpy as np
from numpy.typing import NDArray

#: Positions in a frame or in another array, or codes that number groups from 0.
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
Reals = NDArray[np.float64]
Texts = NDArray[np.object_]
