"""The one word that says whether an instance runs a problem, and if not, what stands in its way."""

from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_NEEDS = "needs "


class Status(StrEnum):
    """The fixed statuses. There is also one for each CMake option, such as `needs DL_KERNELS`."""

    RUNS = "runs"
    UNKNOWN = "unknown"
    REFUSED = "refused"
    EMPTY_KERNEL = "empty kernel"
    UNUSABLE = "unusable"
    DOES_NOT_COMPILE = "does not compile"
    NOT_BUILT = "not built"
    OTHER_SIGNATURE = "other signature"


#: The statuses of an instance that is built, but has no working kernel.
FAULTY = (Status.EMPTY_KERNEL, Status.UNUSABLE, Status.DOES_NOT_COMPILE)


def needing(option: str) -> str:
    """Return the status of an instance that would run in a build with this CMake option."""
    return _NEEDS + option


def needs_option(status: str) -> bool:
    return status.startswith(_NEEDS)


def is_in_build(statuses: "pd.Series[str]") -> NDArray[np.bool_]:
    """Find the matching instances: those of the signature that a default build may have."""
    return statuses.isin([Status.RUNS, Status.UNKNOWN, Status.REFUSED, *FAULTY]).to_numpy()
