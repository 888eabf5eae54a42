"""Working once for each distinct combination of a few columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Codes = NDArray[np.intp]


def group_codes(frame: pd.DataFrame, names: Sequence[str]) -> Codes:
    """A number for each row, counted from 0 in order of appearance. Missing is a value too."""
    codes = np.zeros(len(frame), dtype=np.intp)
    count = 1
    for name in names:
        column = frame[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            own, size = column.cat.codes.to_numpy(), len(column.cat.categories) + 1
        else:
            own, values = pd.factorize(column)
            size = len(values) + 1
        if count * size >= 2**62:
            codes, seen = pd.factorize(codes)
            count = len(seen)
        codes, count = codes * size + own + 1, count * size
    return pd.factorize(codes)[0]


def first_rows(codes: Codes) -> Codes:
    """Where each code of `group_codes` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def distinct(frame: pd.DataFrame, names: Sequence[str]) -> tuple[list[dict[str, Any]], Codes]:
    """Each combination as a dict, with None for missing, and which of them each row has."""
    codes = group_codes(frame, names)
    firsts = frame[list(names)].iloc[first_rows(codes)]
    columns = [[None if pd.isna(v) else v for v in firsts[name].tolist()] for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)], codes
