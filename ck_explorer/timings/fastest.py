"""Which rows can be trusted, which belong to one problem, and which of those is fastest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.timings.groups import Codes, group_codes

IDENTITY = ("gpu", "cus", "problem", "includes_transposes", "source", "run")


def usable(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """The rows that ran, have a time and are not flagged."""
    good = (
        (frame["status"] == "ok")
        & frame["time_ms"].between(0, np.inf, "neither")
        & frame["flag"].isna()
    )
    return good.to_numpy(dtype=bool, na_value=False)


def problem_codes(frame: pd.DataFrame, also: Sequence[str] = ()) -> Codes:
    """One number for each problem on each GPU, and for each value of the columns in `also`.

    Where a source does not state the problem, each of its runs counts as a problem of its own.
    """
    unstated = ((frame["problem"] == "") | frame["problem"].isna()).to_numpy(dtype=bool)
    names = [*IDENTITY[:4], *also]
    if not unstated.any():
        return group_codes(frame, names)
    runs = group_codes(frame, ("source", "run", "data_type", "gemm_m", "gemm_n", "gemm_k"))
    return group_codes(frame[names].assign(_run=np.where(unstated, runs, -1)), [*names, "_run"])


def fastest_positions(codes: Codes, times: NDArray[np.float64]) -> Codes:
    """For each code in turn, the first row that has its least time."""
    least = np.full(codes.max(initial=-1) + 1, np.inf)
    np.minimum.at(least, codes, times)
    ties = np.flatnonzero(times == least[codes])
    return ties[np.unique(codes[ties], return_index=True)[1]]


def fastest(frame: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """The fastest usable row of each problem, or of each problem and value of `also`."""
    rows = frame if (good := usable(frame)).all() else frame[good]
    times = rows["time_ms"].to_numpy(dtype=float)
    return rows.iloc[np.sort(fastest_positions(problem_codes(rows, also), times))]
