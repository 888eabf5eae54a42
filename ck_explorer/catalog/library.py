"""The classes and arguments of a catalogue's instances, which its filtered views share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ck_explorer.reflect.columns import COLUMNS, Table
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.own_instances import remember_own_instances
from ck_explorer.reflect.spelling import Arg, typed

#: The key in `Library.extras` of a frame with the `file` and `text` of each header of a scan.
HEADERS = "headers"
#: The key of the macros that a scan was made with.
MACROS = "macros"


@dataclass(frozen=True, eq=False)
class Library:
    """The template arguments of many instances, stored as positions in one pool of values.

    Instance `ids[i]` is of class `classes[class_codes[i]]`, and its j-th argument is
    `values[codes[i, j]]`.
    """

    ids: "pd.Index[str]"
    classes: tuple[KernelClass, ...]
    class_codes: NDArray[np.int32]
    codes: NDArray[np.int32]
    values: tuple[Arg, ...]
    #: What else a scan keeps, by name: JSON values and frames. An earlier file may lack any.
    extras: Mapping[str, Any] = field(default_factory=dict)
    #: The files and folders that it was read from, which no save or export writes over.
    #: They are never saved.
    inputs: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        remember_own_instances(self.classes, self.class_codes, self.codes, self.values)

    @cached_property
    def _pool(self) -> NDArray[np.object_]:
        return np.array([typed(value) for value in self.values], dtype=object)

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
        """Yield these instances class by class, with a row of arguments for each."""
        rows = np.arange(len(ids)) if ids is self.ids else self.ids.get_indexer(ids)
        class_codes = self.class_codes[rows]
        for code in np.unique(class_codes):
            kernel_class, chosen = self.classes[code], rows[class_codes == code]
            arguments = self._pool[self.codes[chosen, : len(kernel_class.names)]]
            yield kernel_class, self.ids[chosen], arguments


def instance_frame(tables: Iterable[Table]) -> pd.DataFrame:
    """Build `Catalog.instances` from the table that `tabulate` returns for each class."""
    data: dict[str, list[Any]] = {name: [] for name in ("id", *COLUMNS)}
    for table in tables:
        for name, values in table.items():
            data[name] += values
    columns = {
        name: _numbers(data[name]) if kind is int else categorical(data[name])
        for name, kind in COLUMNS.items()
    }
    return pd.DataFrame(columns, index=pd.Index(data["id"], name="id", dtype=str))


def _numbers(values: list[int | None]) -> pd.arrays.IntegerArray:
    try:
        numbers = pa.array(values, pa.int64())
    except (pa.ArrowException, OverflowError):
        # A class can give a known parameter's name to a type, or to a number beyond 64 bits.
        fitting = [value if _fits_int64(value) else None for value in values]
        numbers = pa.array(fitting, pa.int64())
    missing = numbers.is_null().to_numpy(zero_copy_only=False)
    return pd.arrays.IntegerArray(numbers.fill_null(0).to_numpy().copy(), missing)


def _fits_int64(value: object) -> bool:
    return type(value) is int and abs(value) < 2**63


def categorical(values: Sequence[str | tuple[str, ...] | None]) -> "pd.Categorical[Any]":
    """Make a text column, in which a tuple is joined with commas and None is missing."""
    distinct = sorted(set(values) - {None}, key=str)
    codes = {value: code for code, value in enumerate(distinct)} | {None: -1}
    texts = [",".join(value) if isinstance(value, tuple) else value for value in distinct]
    categories = pd.Index(texts, dtype=str)
    coded = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
    return pd.Categorical.from_codes(coded, categories)


def with_dtypes(frame: pd.DataFrame, dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """Select these columns with these dtypes. Unlike `astype`, it copies none that is right."""
    if list(frame.columns) != list(dtypes):
        frame = frame[list(dtypes)]
    present = frame.dtypes.to_dict()
    wrong = [name for name, dtype in dtypes.items() if present[name] != dtype]
    return frame.assign(**{name: frame[name].astype(dtypes[name]) for name in wrong})
