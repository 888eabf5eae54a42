"""Dictionary-encoded columns, which are what makes filtering, counting and sorting quick."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Cell = str | int | float | bool | None
#: A filter on one column lists the values that pass, or the whole numbers that do.
Allowed = tuple[Cell, ...] | range


def allows(allowed: Allowed, value: Cell) -> bool:
    if isinstance(allowed, range) and not isinstance(value, int):
        return False  # The range would compare the value with each of its members in turn.
    return value in allowed


def _natural_key(value: Cell) -> Any:
    """Return a key under which 32x64 sorts before 128x64."""
    if not isinstance(value, str):
        return value
    parts = re.split(r"([0-9]{1,18})", value.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


@dataclass(frozen=True, eq=False)
class CodedColumn:
    """A column in which row `i` has `values[codes[i]]`. The last value is None, for missing."""

    codes: Rows
    values: Sequence[Cell]

    @classmethod
    def encode(cls, column: "pd.Series[Any] | pd.Index[Any]") -> "CodedColumn":
        codes, values = pd.factorize(column)
        return cls(np.where(codes < 0, len(values), codes), [*values.tolist(), None])

    @property
    def has_values(self) -> bool:
        return len(self.values) > 1

    def mask(self, allowed: Allowed) -> Mask:
        if isinstance(allowed, range):
            passes = [allows(allowed, value) for value in self.values]
        else:
            wanted = set(allowed)
            passes = [value in wanted for value in self.values]
        return np.array(passes).take(self.codes)

    def counts(self, rows: Rows) -> Rows:
        """Count how many of these rows have each value."""
        if len(rows) == len(self.codes):
            return self.totals
        return np.bincount(self.codes.take(rows), minlength=len(self.values))

    @cached_property
    def totals(self) -> Rows:
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def ascending_codes(self) -> list[int]:
        missing = len(self.values) - 1
        return [*sorted(range(missing), key=lambda code: _natural_key(self.values[code])), missing]

    def ranks(self, descending: bool) -> Rows:
        """Give each row a number to sort by. Missing values come last in either direction."""
        *present, missing = self.ascending_codes
        if descending:
            present.reverse()
        return np.argsort([*present, missing]).take(self.codes)

    def at(self, rows: Rows) -> list[Cell]:
        return [self.values[code] for code in self.codes.take(rows).tolist()]


class CodedFrame:
    """A frame whose columns are encoded when first used. Its index counts as the column `id`."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.names = frozenset(frame.columns)
        self._encoded: dict[str, CodedColumn] = {}

    def __getitem__(self, name: str) -> CodedColumn:
        if name not in self._encoded:
            column = self.frame[name] if name in self.names else self.frame.index
            self._encoded[name] = CodedColumn.encode(column)
        return self._encoded[name]
