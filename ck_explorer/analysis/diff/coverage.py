"""How many instances can run each of a user's problems, before and after a change."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support import candidate_rows, judge

_COUNTS = ("before", "after", "undecided_before", "undecided_after")


def coverage(
    old: Catalog,
    new: Catalog,
    problems: Mapping[str, Problem],
    gpu: Gpu | None,
    broken_ids: Collection[str],
) -> pd.DataFrame:
    """Count on both sides the instances that run each problem, and those of which it is unknown.

    `broken_ids` are the new side's instances with new lint errors. Those will not compile.
    """
    frame = pd.DataFrame(0, index=range(len(problems)), columns=list(_COUNTS), dtype="int64")
    if gpu and problems:
        asked = list(problems.values())
        frame["before"], frame["undecided_before"] = _counts(old, asked, gpu, ())
        frame["after"], frame["undecided_after"] = _counts(new, asked, gpu, broken_ids)
    frame.insert(0, "problem", pd.Series(list(problems), dtype="string"))
    return frame


def changed_coverage(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the problems whose counts differ."""
    differs = frame["before"] != frame["after"]
    differs |= frame["undecided_before"] != frame["undecided_after"]
    return frame[differs]


def _counts(
    catalog: Catalog, problems: list[Problem], gpu: Gpu, broken_ids: Collection[str]
) -> tuple[Indices, Indices]:
    """Count for each problem the instances that run it, and those of which that is unknown."""
    is_broken = catalog.instances.index.isin(broken_ids)
    candidates = [candidate_rows(catalog, problem) for problem in problems]
    candidates = [rows[~is_broken[rows]] for rows in candidates]
    which = np.repeat(np.arange(len(problems)), [len(rows) for rows in candidates])
    runs = judge(catalog, problems, which, np.concatenate(candidates), gpu)["runs"]
    return (
        np.bincount(which[runs.to_numpy(dtype=bool, na_value=False)], minlength=len(problems)),
        np.bincount(which[runs.isna().to_numpy()], minlength=len(problems)),
    )
