"""CK against its rivals, which are MIOpen's other solvers and aiter's other back ends."""

import numpy as np
import pandas as pd

from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.timings.groups import fastest_positions, problem_codes, usable
from ck_explorer.timings.schema import RIVAL_COLUMNS


def against_rivals(timings: pd.DataFrame) -> pd.DataFrame:
    """Return CK's fastest row of each problem that a rival ran, with the fastest rival's columns.

    The added column `rival_ratio` is CK's speed as a multiple of the rival's. Below 1, CK loses.
    """
    if "rival_ms" not in timings or timings["rival_ms"].isna().all():
        return timings.iloc[:0].assign(rival_ratio=np.nan)
    is_usable = usable(timings)
    rows = timings if is_usable.all() else timings[is_usable]
    problems = problem_codes(rows)
    rival_times = rows["rival_ms"].to_numpy(dtype=float, na_value=np.inf)
    best_ck = fastest_positions(problems, rows["time_ms"].to_numpy(dtype=float))
    best_rival = fastest_positions(problems, rival_times)
    has_rival = np.isfinite(rival_times[best_rival])
    rival_columns = {
        name: rows[name].array.take(best_rival[has_rival]) for name in RIVAL_COLUMNS if name in rows
    }
    found: pd.DataFrame = rows.iloc[best_ck[has_rival]].assign(**rival_columns)
    return found.assign(rival_ratio=found["rival_ms"] / found["time_ms"])


def contest_on(timings: pd.DataFrame, problem: Problem, gpu: Gpu) -> "pd.Series[float] | None":
    """Return the row of `against_rivals` for this very problem and GPU, if a rival ran it."""
    is_own = (timings["gpu"] == gpu.name) & (timings["problem"] == str(problem))
    rows = against_rivals(timings[is_own.to_numpy(dtype=bool, na_value=False)])
    return None if rows.empty else rows.iloc[rows["rival_ratio"].argmin()]


def timings_like(timings: pd.DataFrame, problem: Problem, gpu: Gpu) -> pd.DataFrame:
    """Return this GPU's timings of the problem's direction, data type and layout."""
    is_alike = (timings["gpu"] == gpu.name) & (timings["data_type"] == problem.data_type)
    is_alike &= timings["layout"] == problem.layout
    if isinstance(problem, ConvProblem):
        is_alike &= timings["direction"] == str(problem.direction)
    else:
        is_alike &= timings["operation"] != "conv"
    return timings[is_alike.to_numpy(dtype=bool, na_value=False)]
