"""The classes and arguments of a catalogue's instances, which all its filtered views share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.spelling import Arg


@dataclass(frozen=True, eq=False)
class Library:
    """Row `i` of `codes` has the positions in `values` of the arguments of instance `ids[i]`."""

    ids: "pd.Index[str]"
    classes: tuple[KernelClass, ...]
    class_codes: NDArray[np.int32]
    codes: NDArray[np.int32]
    values: tuple[Arg, ...]

    @cached_property
    def _pool(self) -> NDArray[np.object_]:
        return np.array(self.values, dtype=object)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids.tolist())}

    def instance(self, instance_id: str) -> Instance:
        row = self._rows[instance_id]
        kernel_class = self.classes[self.class_codes[row]]
        return Instance(kernel_class, tuple(self._pool[self.codes[row, : len(kernel_class.names)]]))

    def groups(
        self, ids: "pd.Index[str]"
    ) -> Iterator[tuple[KernelClass, "pd.Index[str]", NDArray[np.object_]]]:
        """These instances class by class, with a row of arguments for each."""
        rows = np.arange(len(ids)) if ids is self.ids else self.ids.get_indexer(ids)
        class_codes = self.class_codes[rows]
        for code in np.unique(class_codes):
            kernel_class, chosen = self.classes[code], rows[class_codes == code]
            arguments = self._pool[self.codes[chosen, : len(kernel_class.names)]]
            yield kernel_class, self.ids[chosen], arguments
