"""The test of whether one time counts as slower than another."""

import numpy as np
from numpy.typing import ArrayLike

from ck_explorer.analysis.arrays import Mask

#: This slack lets 1.05 be within 5% of 1, which binary fractions alone would not.
ROUNDING = 1e-12


def exceeds(ratios: ArrayLike, tolerance: float) -> Mask:
    """Mark the ratios of two times that are above 1 by more than the tolerance."""
    return np.asarray(ratios, dtype=float) > 1 + tolerance + ROUNDING
