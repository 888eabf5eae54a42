"""Sentences on how CK fares against its rivals, and on which timings an answer rests."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

import pandas as pd

from ck_explorer.analysis.rivals import against_rivals, contest_on, timings_like
from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.timings.releases import BUNDLED_DATES, SYSTEM_DATABASES


def times(factor: float) -> str:
    """Write a factor with as many digits as it takes to tell it from 1.

    >>> times(7.48), times(34.2), times(1.031), times(1.002)
    ('7.5 times', '34 times', '1.03 times', '1.002 times')
    """
    for digits, least in enumerate((10, 1.1, 1.01)):
        if factor >= least:
            return f"{factor:.{digits}f} times"
    return f"{factor:.3f} times"


def rivals_sentence(timings: pd.DataFrame, noun: str = "problem") -> str:
    """Say how often, and by how much, another solver beats CK on the problems of these rows."""
    rows = against_rivals(timings)
    if rows.empty:
        return "No other solver's time is known."
    lost = rows[rows["rival_ratio"] < 1]
    among = counted(len(rows), noun)
    if lost.empty:
        return f"No other solver is faster than CK on the {among} that both ran."
    slowdowns = 1 / lost["rival_ratio"]
    sentence = (
        f"Another solver is faster than CK on {len(lost):,} of the {among} that both ran, by a "
        f"median {times(slowdowns.median())} and up to {times(slowdowns.max())}"
    )
    usual = lost["rival"].mode()
    if len(usual):
        sentence += f"; most often {usual.iloc[0]}"
    return f"{sentence}."


def rival_on(timings: pd.DataFrame, problem: Problem, gpu: Gpu) -> str:
    """Name the rival on this very problem, or else say how rivals do on problems of its kind."""
    row = contest_on(timings, problem, gpu)
    if row is None:
        kind = f"{problem.data_type} problem"
        if isinstance(problem, ConvProblem):
            direction = problem.direction.replace("_", " ")
            kind = f"{problem.data_type} {problem.layout} {direction} problem"
        return rivals_sentence(timings_like(timings, problem, gpu), kind)
    rival = row["rival"] if pd.notna(row["rival"]) else "another solver"
    took = f"{row['rival_ms']:.4g} ms against CK's {row['time_ms']:.4g} ms"
    if row["rival_ratio"] < 1:
        factor = times(1 / row["rival_ratio"])
        return f"Outside CK, {rival} is {factor} faster on this problem: {took}."
    return f"No other solver is faster than CK on this problem. The next is {rival}: {took}."


def other_releases(left_out: Sequence[str], whose: str = "The timings") -> str:
    """Say which releases an answer leaves out, so that it does not mix two."""
    if not left_out:
        return ""
    return f"{whose} also hold rows of {' and '.join(left_out)}. Those count only if given alone."


def data_age(sources: Iterable[object]) -> str:
    """Say how old the timings from these sources are.

    >>> data_age(["MIOpen system database", "db/gfx942130.HIP.3_6_0_f18b.ufdb.txt"])
    'The timings date from 2024-11 and MIOpen 3.6.0. CK and its rivals may have changed since.'
    """
    ages = {_age(str(source)) for source in sources}
    if ages == {""}:
        dated = "The files do not say how old the timings are."
    else:
        listed = " and ".join(sorted(age or "an unstated time" for age in ages))
        dated = f"The timings date from {listed}."
    return f"{dated} CK and its rivals may have changed since."


def _age(source: str) -> str:
    if source in BUNDLED_DATES:
        return BUNDLED_DATES[source]
    if source in SYSTEM_DATABASES:
        return SYSTEM_DATABASES[source].rocm
    version = FileName.of(PurePath(source)).version
    return f"MIOpen {'.'.join(version.split('_')[:3])}" if version else ""
