"""CK against its rivals, MIOpen's other solvers: who is faster on a problem, and by how much."""

from collections.abc import Iterable
from pathlib import PurePath

import numpy as np
import pandas as pd

from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.timings.groups import fastest_positions, problem_codes, usable
from ck_explorer.timings.readers.miopen_records import FileName
from ck_explorer.timings.schema import RIVAL_COLUMNS
from ck_explorer.timings.storage import BUNDLED_DATES


def against_rivals(timings: pd.DataFrame) -> pd.DataFrame:
    """CK's fastest row of each problem that a rival ran, with the fastest rival that any row knows.

    `rival_ratio` is CK's speed as a multiple of the rival's. Below 1, CK loses.
    """
    if "rival_ms" not in timings or timings["rival_ms"].isna().all():
        return timings.iloc[:0].assign(rival_ratio=np.nan)
    rows = timings if (good := usable(timings)).all() else timings[good]
    codes, theirs = problem_codes(rows), rows["rival_ms"].to_numpy(dtype=float, na_value=np.inf)
    best = fastest_positions(codes, rows["time_ms"].to_numpy(dtype=float))
    rival = fastest_positions(codes, theirs)
    known = np.isfinite(theirs[rival])
    columns = {name: rows[name].array.take(rival[known]) for name in RIVAL_COLUMNS if name in rows}
    found: pd.DataFrame = rows.iloc[best[known]].assign(**columns)
    return found.assign(rival_ratio=found["rival_ms"] / found["time_ms"])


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


def rival_on(timings: pd.DataFrame, problem: Problem, gpu: Gpu) -> str:
    """The rival on this very problem, or else how rivals do on its direction and type."""
    on_gpu = (timings["gpu"] == gpu.name).to_numpy(dtype=bool, na_value=False)
    own = against_rivals(timings[on_gpu & (timings["problem"] == str(problem))])
    if own.empty:
        direction = str(getattr(problem, "direction", ""))
        alike = (timings["direction"] == direction) & (timings["data_type"] == problem.data_type)
        alike &= timings["layout"] == problem.layout
        rows = timings[on_gpu & alike.to_numpy(dtype=bool, na_value=False)]
        kind = f"{problem.data_type} {problem.layout} {direction.replace('_', ' ')} problem"
        return rivals_sentence(rows, kind)
    row = own.iloc[own["rival_ratio"].argmin()]
    rival = row["rival"] if pd.notna(row["rival"]) else "another solver"
    took = f"{row['rival_ms']:.4g} ms against {row['time_ms']:.4g} ms"
    if row["rival_ratio"] < 1:
        return f"Outside CK, {rival} is {times(1 / row['rival_ratio'])} faster here: {took}."
    return f"No other solver is faster here. The next is {rival}: {took}."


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
