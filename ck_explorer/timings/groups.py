"""Groups of rows: those equal in some columns, those of one problem, and the fastest of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]
#: Times are of one problem if they agree in these.
_PROBLEM = ("gpu", "cus", "problem", "includes_transposes")
#: `problem_codes` needs these columns, and the sizes where a problem is not stated.
IDENTITY = (*_PROBLEM, "source", "run")


def group_codes(frame: pd.DataFrame, names: Sequence[str]) -> Codes:
    """Number the combinations of these columns from 0, in order of appearance.

    Missing is a value too. Each column's codes become one digit of a mixed-radix number.
    """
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
    """Find where each code of `group_codes` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def distinct(frame: pd.DataFrame, names: Sequence[str]) -> tuple[list[dict[str, Any]], Codes]:
    """Return each combination as a dict, with None for missing, and which one each row has."""
    codes = group_codes(frame, names)
    firsts = frame[list(names)].iloc[first_rows(codes)]
    columns = [[None if pd.isna(v) else v for v in firsts[name].tolist()] for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)], codes


def usable(frame: pd.DataFrame) -> Mask:
    """Mark the rows that ran, have a time and are not flagged."""
    good = (
        (frame["status"] == "ok")
        & frame["time_ms"].between(0, np.inf, "neither")
        & frame["flag"].isna()
    )
    return good.to_numpy(dtype=bool, na_value=False)


def problem_codes(frame: pd.DataFrame, also: Sequence[str] = ()) -> Codes:
    """Number each problem on each GPU, and each value of the columns in `also`.

    Where a source does not state the problem, each of its runs counts as a problem of its own.
    """
    unstated = ((frame["problem"] == "") | frame["problem"].isna()).to_numpy(dtype=bool)
    names = [*_PROBLEM, *also]
    if not unstated.any():
        return group_codes(frame, names)
    runs = group_codes(frame, ("source", "run", "data_type", "gemm_m", "gemm_n", "gemm_k"))
    return group_codes(frame[names].assign(_run=np.where(unstated, runs, -1)), [*names, "_run"])


def fastest_positions(codes: Codes, times: NDArray[np.float64]) -> Codes:
    """Find, for each code in turn, the first row that has its least time."""
    least = np.full(codes.max(initial=-1) + 1, np.inf)
    np.minimum.at(least, codes, times)
    ties = np.flatnonzero(times == least[codes])
    return ties[np.unique(codes[ties], return_index=True)[1]]


def fastest(frame: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """Keep the fastest usable row of each problem, or of each problem and value of `also`."""
    is_usable = usable(frame)
    rows = frame if is_usable.all() else frame[is_usable]
    times = rows["time_ms"].to_numpy(dtype=float)
    return rows.iloc[np.sort(fastest_positions(problem_codes(rows, also), times))]
