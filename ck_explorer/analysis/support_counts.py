"""How many instances run a problem, rule by rule and size by size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support import judge, runnable_rows
from ck_explorer.rules.support.checks import REFUSING, UNDECIDED
from ck_explorer.rules.support.status import FAULTY, Status, is_in_build

#: The columns of `support` that the funnel reads.
FUNNEL_COLUMNS = ("status", "rule", "reason", "build_reason")
#: These steps come before the matching instances, which answers and charts start from.
UNMATCHED_STEPS = ("signature", "available")
_STEPS = (*UNMATCHED_STEPS, *REFUSING[1:], "kernel", *UNDECIDED)
_OTHER_SIGNATURE = "it is for another operation, direction, dimension count, data type or layout"
_PAIRS_AT_ONCE = 500_000


def funnel_steps(verdicts: pd.DataFrame) -> "pd.Series[str]":
    """Name the step of the funnel that removes each instance. It is empty for one that runs."""
    status = verdicts["status"]
    steps = verdicts["rule"].to_numpy(dtype=object, copy=True)
    steps[(status == Status.UNKNOWN).to_numpy() & (steps == "")] = "not_modelled"
    steps[status.isin(FAULTY)] = "kernel"
    steps[~is_in_build(status)] = "available"
    steps[status == Status.OTHER_SIGNATURE] = "signature"
    return pd.Series(steps, index=verdicts.index, dtype=object)


def funnel(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Count by step the instances that it removes and that remain, with its commonest reason."""
    steps = funnel_steps(verdicts).to_numpy()
    reasons = verdicts["reason"].to_numpy(dtype=object, copy=True)
    by_build = (reasons == "") | (steps == "available") | (steps == "kernel")
    reasons[by_build] = verdicts["build_reason"].to_numpy(dtype=object)[by_build]
    reasons[steps == "signature"] = _OTHER_SIGNATURE

    rows, remaining = {"all": (0, len(verdicts), "")}, len(verdicts)
    for step in _STEPS:
        removed = reasons[steps == step]
        if len(removed):
            remaining -= len(removed)
            rows[step] = len(removed), remaining, pd.Series(removed).mode().iloc[0]
    index = pd.Index(list(rows), name="rule")
    return pd.DataFrame(list(rows.values()), index, ["removed", "remaining", "reason"])


def matching_count(steps: pd.DataFrame) -> int:
    """Count the instances of a funnel that have the signature and may be built for the GPU."""
    return int(steps.loc[steps.index.isin(["all", *UNMATCHED_STEPS]), "remaining"].min())


def unknown_count(steps: pd.DataFrame) -> int:
    return int(steps.loc[steps.index.isin(UNDECIDED), "removed"].sum())


def sweep(
    catalog: Catalog, problems: Sequence[Problem], splits: Sequence[int], gpu: Gpu
) -> pd.DataFrame:
    """Count the instances that run each of several problems of one kind, and explain the zeros."""
    rows, split_k = runnable_rows(catalog, problems[0], gpu), np.array(splits)
    rule, reason = np.full((2, len(problems)), "", dtype=object)
    progress, runs, unknown = _judge_grid(catalog, problems, split_k, rows, gpu)
    holes = np.flatnonzero(~runs.any(axis=1))
    if not len(rows):
        rule[:], reason[:] = "signature", "no instance for this GPU has the problem's signature"
    elif len(holes):
        # Of the instances that get furthest, take the one that runs at most of the other sizes.
        nearest = rows[(progress[holes] + runs.mean(axis=0) / 2).argmax(axis=1)]
        judged = judge(catalog, problems, holes, nearest, gpu, split_k[holes], reasons=True)
        rule[holes], reason[holes] = judged["rule"], judged["reason"]
        rule[holes[judged["verdict"] == "yes"]] = "not_modelled"
    counts = {"runs": runs.sum(axis=1), "unknown": unknown.sum(axis=1)}
    return pd.DataFrame({**counts, "rule": rule, "reason": reason})


def _judge_grid(
    catalog: Catalog,
    problems: Sequence[Problem],
    split_k: NDArray[np.int64],
    rows: NDArray[np.int64],
    gpu: Gpu,
) -> tuple[NDArray[np.int8], NDArray[np.bool_], NDArray[np.bool_]]:
    """Return for each pair the rules passed, whether it runs, and whether that is unknown."""
    progress = np.zeros((len(problems), len(rows)), dtype=np.int8)
    runs, unknown = np.zeros((2, *progress.shape), dtype=bool)
    step = max(_PAIRS_AT_ONCE // max(len(rows), 1), 1)
    for start in range(0, len(problems), step):
        part = slice(start, start + step)
        shape = progress[part].shape
        which = np.arange(shape[0])[:, None]
        judged = judge(catalog, problems[part], which, rows, gpu, split_k[part, None])
        progress[part] = judged["rule"].cat.codes.to_numpy().reshape(shape)
        runs[part] = judged["runs"].to_numpy(dtype=bool, na_value=False).reshape(shape)
        unknown[part] = judged["runs"].isna().to_numpy().reshape(shape)
    return progress, runs, unknown
