"""A catalogue's raw template arguments as frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.reflect.kernel_class import BOOL, INT, KernelClass

_DTYPES = {INT: np.int64, BOOL: np.bool_}


def argument_frames(catalog: Catalog) -> Iterator[tuple[KernelClass, pd.DataFrame]]:
    """Each class with its instances: a column for each parameter, indexed by id."""
    for kernel_class, ids, arguments in catalog._library.groups(catalog.instances.index):
        columns: dict[str, NDArray[Any]] = {
            parameter.name: arguments[:, index].astype(_DTYPES.get(parameter.type, object))
            for index, parameter in enumerate(kernel_class.parameters)
        }
        yield kernel_class, pd.DataFrame(columns, index=ids)
