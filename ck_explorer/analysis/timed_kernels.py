"""The distinct kernels that a frame of timings names, with the instances that each can be."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices
from ck_explorer.catalog.catalog import Catalog, name_index_of
from ck_explorer.catalog.signature import Signature
from ck_explorer.timings.catalog_join import SIGNATURE_COLUMNS, row_signature
from ck_explorer.timings.groups import distinct


@dataclass(frozen=True)
class TimedKernel:
    """A kernel name, together with the signature of the problems that it was timed on."""

    name: str
    signature: Signature
    #: The catalogue's rows that the name fits. An ambiguous name fits several.
    rows: Indices
    #: True if the name is a CK instance's, but this CK prints it differently or not at all.
    other_version: bool


def timed_kernels(timings: pd.DataFrame, catalog: Catalog) -> tuple[list[TimedKernel], Indices]:
    """Return the distinct kernels, and for each row of the timings its position among them."""
    combinations, codes = distinct(timings, ("kernel", *SIGNATURE_COLUMNS))
    # Several combinations of columns can have one signature, as NCHW and NHWC do.
    numbers: dict[tuple[str, Signature], int] = {}
    number_of_combination = []
    for combination in combinations:
        name = str(combination.pop("kernel") or "")
        key = name, row_signature(combination)
        number_of_combination.append(numbers.setdefault(key, len(numbers)))

    kernels = []
    for name, signature in numbers:
        match = name_index_of(catalog).match(name, signature)
        rows = np.array([catalog.instances.index.get_loc(key) for key in match.ids], dtype=np.intp)
        other_version = name.startswith("Device") and not match.as_logged
        kernels.append(TimedKernel(name, signature, rows, other_version))
    return kernels, np.array(number_of_combination, dtype=np.intp)[codes]
