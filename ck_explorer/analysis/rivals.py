"""CK against its rivals, which are MIOpen's other solvers and aiter's other back ends."""

from collections.abc import Iterable
from pathlib import PurePath

import numpy as np
import pandas as pd

from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.timings.groups import fastest_positions, problem_codes, usable
from ck_explorer.timings.releases import BUNDLED_DATES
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


def times(factor: float) -> str:
    """
    >>> times(7.48), times(34.2), times(1.031), times(1.002)
    ('7.5 times', '34 times', '1.03 times', '1.002 times')
    """
    digits = next((at for at, least in enumerate((10, 1.1, 1.01)) if factor >= least), 3)
    return f"{factor:.{digits}f} times"


def rivals_sentence(timings: pd.DataFrame, problems: str = "problem") -> str:
    """What is known of the other solvers on the problems of these rows."""
    rows = against_rivals(timings)
    if rows.empty:
        return "No other solver's time is known."
    lost, among = rows[rows["rival_ratio"] < 1], counted(len(rows), problems)
    if lost.empty:
        return f"No other solver is faster on the {among} with a rival's time."
    slowdowns, usual = 1 / lost["rival_ratio"], lost["rival"].mode()
    return (
        f"Another solver is faster on {len(lost):,} of the {among} with a rival's time, by a "
        f"median {times(slowdowns.median())} and up to {times(slowdowns.max())}"
        + (f"; most often {usual.iloc[0]}." if len(usual) else ".")
    )


def data_age(sources: Iterable[object]) -> str:
    """
    >>> data_age(["MIOpen system database", "db/gfx942130.HIP.3_6_0_f18b.ufdb.txt"])
    'The timings date from 2024-11 and MIOpen 3.6.0; both sides may have changed since.'
    """
    ages = set()
    for source in map(str, sources):
        version = FileName.of(PurePath(source)).version
        release = version and f"MIOpen {'.'.join(version.split('_')[:3])}"
        ages.add(BUNDLED_DATES.get(source) or release or "")
    if ages == {""}:
        return "The files do not say how old the timings are; both sides may have changed since."
    ages = {age or "an unstated time" for age in ages}
    return f"The timings date from {' and '.join(sorted(ages))}; both sides may have changed since."
